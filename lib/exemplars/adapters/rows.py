"""Rows of any kind of input, and how a module is called on them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.backends import cudnn

from exemplars.errors import InputError
from exemplars.models import Inputs
from exemplars.support.arrays import as_array, blocks

_BATCH, _BATCH_CELLS = 512, 2_000_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Inputs that are not one tensor. `fetch` makes the batch of some positions: a tuple or a dict of arguments."""

    fetch: Callable[[np.ndarray], Any]
    positions: np.ndarray
    batch_size: int = 32

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, which: Any) -> Self:
        chosen = self.positions[which if isinstance(which, slice) else as_array(which)]
        return replace(self, positions=np.atleast_1d(chosen))

    def arguments(self) -> Any:
        """All these rows as one batch."""
        return self.fetch(self.positions)


def batch_size(x: Inputs) -> int:
    """As many rows as one forward pass should take."""
    return x.batch_size if isinstance(x, Rows) else max(1, min(_BATCH, _BATCH_CELLS // x[0].numel()))


def batches(x: Inputs) -> Iterator[Inputs]:
    """The rows in order, that many at a time."""
    return (x[block] for block in blocks(len(x), batch_size(x)))


def call(module: nn.Module, x: Inputs) -> Tensor:
    """A module's logits for one batch, shaped (rows, logits)."""
    given = x.arguments() if isinstance(x, Rows) else (x,)
    if (like := next(module.parameters(), None)) is not None:
        given = moved(given, like)
    enabled = cudnn.enabled
    cudnn.enabled = enabled and not torch.is_grad_enabled()  # it has no backward pass for an RNN in evaluation mode
    try:
        output = module(**given) if isinstance(given, dict) else module(*given)
    finally:
        cudnn.enabled = enabled
    logits = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", output)
    if isinstance(logits, tuple | list) and logits:
        logits = logits[0]
    if not isinstance(logits, Tensor):
        raise InputError(
            f"The model returns {type(output).__name__}, which holds no logits. It must be a classifier that returns "
            "a tensor, a tuple that starts with one, or something with `.logits`."
        )
    if logits.squeeze().ndim > 1 + (len(x) > 1):
        raise InputError(
            f"The model returns logits shaped {tuple(logits.shape)}, for each token or pixel. Language models and "
            "others with several predictions for a row are not supported."
        )
    # Rows may be routed past every chosen layer. Their gradients are then zero, and no error.
    return logits.reshape(len(x), -1).requires_grad_(torch.is_grad_enabled())


def forward(module: nn.Module, x: Inputs) -> Tensor:
    """A module's logits, shaped (rows, logits), in batches and without gradients."""
    with torch.no_grad():
        return torch.cat([call(module, part) for part in batches(x)])


def moved(given: Any, like: Tensor) -> Any:
    """Tensors on the model's device and in its precision. They are copies, which it is free to change in place."""
    return mapped(lambda t: t.to(like.device, like.dtype if t.is_floating_point() else t.dtype, copy=True), given)


def mapped(function: Callable, given: Any) -> Any:
    """The function of each tensor in a dict or tuple of arguments."""
    if isinstance(given, dict):
        return {name: mapped(function, value) for name, value in given.items()}
    if type(given) is tuple:
        return tuple(mapped(function, value) for value in given)
    return function(given) if isinstance(given, Tensor) else given
