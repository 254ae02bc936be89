"""Keep torch's global state, as the caller has set it, out of our results, and leave it as it was."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_LOCK = threading.RLock()  # the generators are global, and a Dask worker runs its jobs in threads


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """Seed torch's generators, and put them back afterwards.

    A GPU's generator counts only once CUDA is in use, so work on the CPU never calls the driver.
    """
    gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    with _LOCK, ExitStack() as undo:
        for generator in (torch.default_generator, *gpus):
            undo.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed % 2**64)
        if torch.backends.mps.is_available():  # we never compute on Apple's GPU, but a user's `retrain` may
            undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            torch.mps.manual_seed(seed % 2**64)
        yield


def differentiating() -> torch.inference_mode:
    """A context in which gradients are on, whatever mode the caller is in: leaving inference mode ends no_grad too."""
    return torch.inference_mode(False)


def copied(module: nn.Module) -> nn.Module:
    """`deepcopy`, also of a module that keeps the result of a computation: an activation, or a pruned weight."""
    with torch.inference_mode(False), _Detaching():
        return deepcopy(module)


class _Detaching(TorchFunctionMode):
    """`deepcopy` refuses a tensor that is part of a graph. In this mode it copies the tensor's values."""

    def __torch_function__(self, function: Callable, types: tuple, args: tuple = (), kwargs: dict | None = None) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **(kwargs or {}))
