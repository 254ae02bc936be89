"""The default damping of a network: as little as keeps its linearisation true.

Influence takes a network for linear in its parameters. So take the step that it predicts for a random half of the
training rows against the other half, and compare the real change in the logits with the linear one. Less damping
makes a longer step and a larger error.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from exemplars.models import Trained, objective
from exemplars.models.modes import copied, differentiating
from exemplars.support.arrays import blocks

ERROR = 0.15  # retraining was predicted best at errors from 0.1 to 0.2, on the networks of benchmarks/damping.py
_CHECKED_ROWS = 256
_MOST_TRIES = 8


def search(error_at: Callable[[float], float], guess: float, floor: float) -> None:
    """Try dampings, none under `floor`, until the last one's error is near `ERROR`. It falls about as they rise."""
    damping = max(guess, floor)
    for _ in range(_MOST_TRIES):
        excess = error_at(damping) / ERROR
        is_near = 1 / 1.5 <= excess <= 1.5
        if is_near or (excess < 1 and damping == floor):
            break
        factor = max(excess, 0.01) if excess < 100 else 100  # written so that NaN also gives 100
        damping = max(floor, damping * factor)


def linearisation_error(trained: Trained, steps: Tensor, changes: Tensor) -> float:
    """The relative error of `changes` in the logits, for steps given as mixtures of the logits' gradients.

    Both are shaped (steps, rows, classes - 1).
    """
    checked = slice(None, None, math.ceil(len(trained.y) / _CHECKED_ROWS))
    before = trained.logits(trained.x)[checked]
    after = torch.stack([trained.forward(module, trained.x[checked]) for module in _moved(trained, steps)])
    real = objective.contrasts(after - before)
    expected = changes[:, checked]
    return float((real - expected).norm() / expected.norm().clamp(min=1e-300))


@differentiating()
def _moved(trained: Trained, steps: Tensor) -> list[nn.Module]:
    """For each step, a copy of the model that has taken it."""
    modules = [copied(trained.module) for _ in steps]
    parameters = trained.parameters
    for block in blocks(len(trained.y), trained.batch_size):
        logits = objective.contrasts(trained.call(trained.module, trained.x[block]))
        for module, mixture in zip(modules, steps[:, block].to(logits, copy=True), strict=True):
            changes = torch.autograd.grad(
                logits, list(parameters.values()), mixture, retain_graph=True, materialize_grads=True
            )
            for name, change in zip(parameters, changes, strict=True):
                module.get_parameter(name).data += change
    return modules
