"""How our models, rows and losses are shown to Captum."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader

from exemplars.models import Inputs, objective
from exemplars.models.gradients import differentiating
from exemplars.models.randomness import seeded
from exemplars.models.rows import call
from exemplars.support.arrays import blocks


@contextmanager
def calling_captum() -> Iterator[None]:
    """Captum reseeds torch, needs gradients on, and remarks on the inputs' gradients, which we never read."""
    # Of torch's attention kernels, only the plain one has the second derivative that a Hessian needs.
    with seeded(), differentiating(), sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input Tensor", UserWarning)
        yield


def arguments(module: nn.Module, linear: bool) -> dict[str, Any]:
    """What Captum's influence classes share. Gradients are those of the margin.

    Captum's fast per-example gradients silently skip every layer but Linear and Conv2d, so they are used
    only if the module is one `linear` layer. Anything else gets one backward pass per example.
    """
    return {
        "model": _Model(module),
        "checkpoints_load_func": lambda *_: 1.0,  # the module is as it should be; this is the learning rate
        "loss_fn": Criterion(objective.margin, "sum" if linear else "none"),
        "sample_wise_grads_per_batch": linear,
    }


def loader(x: Inputs, labels: Tensor, size: int, weights: Tensor | None = None) -> DataLoader:
    """Unshuffled batches. A target is a label and its weight."""
    targets = torch.stack([labels.double(), (torch.ones_like(labels) if weights is None else weights).double()], 1)
    batches: Any = [(x[block], targets[block]) for block in blocks(len(x), size)]
    return DataLoader(batches, batch_size=None)


class Criterion(nn.Module):
    """A weighted function of logits and labels, in the form of torch's losses."""

    def __init__(self, function: Any, reduction: str) -> None:
        super().__init__()
        self.function, self.reduction = function, reduction

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        values = targets[:, 1].to(logits) * self.function(logits, targets[:, 0].long())
        return values.sum() if self.reduction == "sum" else values


class _Model(nn.Module):
    """Shows Captum only the chosen parameters, so that frozen ones need no special care."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Inputs) -> Tensor:
        return call(self.module, x)

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        return (p for p in super().parameters(recurse) if p.requires_grad)
