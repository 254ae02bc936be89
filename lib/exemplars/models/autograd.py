"""Questions that plain autograd answers about a model. Every short cut to its gradients is held to these."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.models import objective
from exemplars.models.modes import differentiating
from exemplars.models.trained import Trained
from exemplars.support.arrays import blocks

_MANY_PARAMETERS = 2_000_000  # from here on, the gradients of only three rows are written out


def agrees_with_autograd(trained: Trained, products: Callable[[np.ndarray], Tensor]) -> bool:
    """Whether a short cut gives the right dot products of gradients among a few training rows.

    `products` gets the rows' positions. The gradients are the directions u of `objective.loss_over_error`, at the
    rows' labels.
    """
    rows = trained.few_rows(8 if trained.n_parameters < _MANY_PARAMETERS else 3)
    gradients = trained.gradients(trained.x[rows], trained.y[rows], of=objective.loss_over_error).double()
    expected = gradients @ gradients.T
    try:
        gap = (products(rows) - expected).norm()
    except RuntimeError:  # as from shapes that do not fit
        return False
    return bool(gap <= 1e-4 * expected.norm())


def used_parameters(trained: Trained) -> set[nn.Parameter]:
    """Those of the explained parameters on which the output for some training row depends."""
    unused = list(trained.parameters.values())
    with differentiating():
        for block in blocks(len(trained.y), trained.batch_size):
            logits = trained.call(trained.module, trained.x[block])
            gradients = torch.autograd.grad(logits.sum(), unused, allow_unused=True)
            unused = [parameter for parameter, gradient in zip(unused, gradients, strict=True) if gradient is None]
            if not unused:
                break
    return set(trained.parameters.values()) - set(unused)
