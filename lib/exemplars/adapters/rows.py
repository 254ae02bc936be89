"""Rows of any kind of input, and how a module is called on them."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.backends import cudnn, mha

from exemplars.errors import InputError
from exemplars.models import Inputs
from exemplars.support.arrays import as_array, blocks

Arguments: TypeAlias = tuple | dict  # what a model is called with for one batch, by position or by keyword

_MOST_ROWS = 512  # in one batch
_MOST_CELLS = 2_000_000
_FLAGS = threading.RLock()  # torch's switches are global, and a Dask worker runs its jobs in threads


@dataclass(frozen=True, eq=False)
class Rows:
    """Inputs that are not one tensor. `fetch` makes the batch of some positions."""

    fetch: Callable[[np.ndarray], Arguments]
    positions: np.ndarray
    batch_size: int = 32

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, which: slice | ArrayLike) -> Self:
        index = which if isinstance(which, slice) else as_array(which)
        return replace(self, positions=np.atleast_1d(self.positions[index]))

    def arguments(self) -> Arguments:
        """All these rows as one batch."""
        return self.fetch(self.positions)


def arguments_of(x: Inputs) -> Arguments:
    """What a model is called with for these rows."""
    return x.arguments() if isinstance(x, Rows) else (x,)


def batch_size(x: Inputs) -> int:
    """As many rows as one forward pass should take."""
    if isinstance(x, Rows):
        return x.batch_size
    return max(1, min(_MOST_ROWS, _MOST_CELLS // x[0].numel()))


def batches(x: Inputs) -> Iterator[Inputs]:
    """The rows in order, that many at a time."""
    return (x[block] for block in blocks(len(x), batch_size(x)))


def call(module: nn.Module, x: Inputs, fast_path: bool = False) -> Tensor:
    """A module's logits for one batch, shaped (rows, logits). `fast_path` allows that of torch's transformer layers."""
    arguments = arguments_of(x)
    parameter = next(module.parameters(), None)
    if parameter is not None:
        arguments = moved(arguments, parameter)
    with _kernels_of_training(fast_path):
        output = module(**arguments) if isinstance(arguments, dict) else module(*arguments)
    logits = _logits_in(output, len(x))
    if parameter is not None:
        logits = logits.to(parameter.dtype)  # a model may end in `.float()`
    if torch.is_grad_enabled():
        logits.requires_grad_()  # rows may be routed past every chosen layer: their gradients are zero, and no error
    return logits


@torch.no_grad()
def forward(module: nn.Module, x: Inputs) -> Tensor:
    """A module's logits, shaped (rows, logits), in batches and without gradients."""
    return torch.cat([call(module, batch) for batch in batches(x)])


def moved(given: Any, like: Tensor) -> Any:
    """Copies of the tensors in a batch, on a model's device and in its precision. It may change them in place."""
    if isinstance(given, dict):
        return {name: moved(value, like) for name, value in given.items()}
    if type(given) in (tuple, list):
        return type(given)(moved(value, like) for value in given)
    if not isinstance(given, Tensor):
        return given
    dtype = like.dtype if given.is_floating_point() else given.dtype
    if given.device == like.device:
        return given.to(dtype, copy=True)
    return given.cpu().to(dtype).to(like.device)  # converted on the CPU, since mps has no double precision


@contextmanager
def _kernels_of_training(fast_path: bool) -> Iterator[None]:
    """Switch off two short cuts that torch takes in evaluation mode.

    The fast path of its transformer layers writes zeros at padded positions, so it computes another function than the
    one that was trained. And cuDNN has no backward pass for a recurrent layer.
    """
    with _FLAGS:
        had_fast_path = mha.get_fastpath_enabled()
        had_cudnn = cudnn.enabled
        mha.set_fastpath_enabled(fast_path and had_fast_path)
        cudnn.enabled = had_cudnn and not torch.is_grad_enabled()
        try:
            yield
        finally:
            mha.set_fastpath_enabled(had_fast_path)
            cudnn.enabled = had_cudnn


def _logits_in(output: object, count: int) -> Tensor:
    """The logits of `count` rows, out of whatever a model returned."""
    logits = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", output)
    if isinstance(logits, tuple | list) and logits:
        logits = logits[0]
    if not isinstance(logits, Tensor):
        raise InputError(
            f"The model returns {type(output).__name__}, which holds no logits. It must be a classifier that returns "
            "a tensor, a tuple that starts with one, or something with `.logits`."
        )
    most_axes = 2 if count > 1 else 1
    if logits.squeeze().ndim > most_axes:
        raise InputError(
            f"The model returns logits shaped {tuple(logits.shape)}, for each token or pixel. Language models and "
            "others with several predictions for a row are not supported."
        )
    return logits.reshape(count, -1)
