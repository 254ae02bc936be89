"""Losses other than cross-entropy, and whether an output layer is at the minimum of one.

A layer that fits no cross-entropy may only have stopped early, and then influence is an approximation. If another loss
fits it, it was trained on that, and the gradients of cross-entropy would be the wrong ones.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from exemplars.models import objective
from exemplars.models.optimum import LayerObjective


def _focal(logits: Tensor, labels: Tensor, gamma: float) -> Tensor:
    return objective.error(logits, labels) ** gamma * objective.loss(logits, labels)


def _one_against_the_rest(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, _one_hot(logits, labels), reduction="none").sum(1)


def _squared_error(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits - _one_hot(logits, labels)).square().sum(1)


def _brier(logits: Tensor, labels: Tensor) -> Tensor:
    return (objective.probabilities(logits) - _one_hot(logits, labels)).square().sum(1)


def _squared_hinge(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.multi_margin_loss(objective.per_class(logits), labels, p=2, reduction="none")


def _one_hot(logits: Tensor, labels: Tensor) -> Tensor:
    """Shaped like the logits. A single logit is the last class's."""
    outputs = logits.shape[1]
    return functional.one_hot(labels, max(outputs, 2))[:, -outputs:].to(logits)


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    **{f"a focal loss (gamma={gamma})": partial(_focal, gamma=gamma) for gamma in (0.5, 1, 1.5, 2, 3, 4, 5)},
    "a binary cross-entropy for each class": _one_against_the_rest,
    "the squared error of its outputs": _squared_error,
    "the squared error of its probabilities": _brier,
    "a squared hinge loss": _squared_hinge,
}


def fitting_loss(layer: LayerObjective, labels: np.ndarray, limit: float) -> str | None:
    """The loss that leaves the smallest Newton step with some weight decay, if that step is under `limit`."""
    steps = {name: _step_under(loss, layer, labels, limit) for name, loss in LOSSES.items()}
    best = min(steps, key=steps.__getitem__)
    return best if steps[best] < limit else None


def _step_under(
    loss: Callable[[Tensor, Tensor], Tensor], layer: LayerObjective, labels: np.ndarray, limit: float
) -> float:
    logits = torch.tensor(layer.logits, requires_grad=True)
    weights = torch.from_numpy(layer.targets.sum(1))
    (by_logits,) = torch.autograd.grad(loss(logits, torch.tensor(labels)) @ weights, logits)
    size = float(by_logits.norm())
    if not size > 0:
        return np.inf
    # On the scale of cross-entropy's errors, so that a loss does not fit merely by being small.
    errors = by_logits.numpy() * np.linalg.norm(layer.errors()) / size
    gradient = errors.T @ layer.features
    decay = max(-(gradient * layer.theta).sum(), 0) / (np.square(layer.theta).sum() or 1)
    return layer.step_size(gradient + decay * layer.theta, limit)
