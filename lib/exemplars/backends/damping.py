"""The default damping of a network: as little as keeps its linearisation true.

Influence takes a network for linear in its parameters. So take the step that it predicts for a random half of the
training rows against the other half, and compare the real change in the logits with the linear one. Less damping
makes a longer step and a larger error.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from exemplars.models import Trained, objective
from exemplars.models.modes import copied, differentiating
from exemplars.support.arrays import blocks

ERROR = 0.15  # retraining was predicted best at errors from 0.1 to 0.2, on the networks of benchmarks/damping.py
_CHECKED_ROWS, _MOST_TRIES = 256, 8


def settle(error: Callable[[float], float], guess: float, floor: float) -> None:
    """Try dampings, none under `floor`, until the last one's `error` is near `ERROR`. It falls about as they rise."""
    damping = max(guess, floor)
    for _ in range(_MOST_TRIES):
        excess = error(damping) / ERROR
        if 1 / 1.5 <= excess <= 1.5 or (excess < 1 and damping == floor):
            break
        damping = max(floor, damping * (max(excess, 0.01) if excess < 100 else 100))


def linearisation_error(trained: Trained, steps: Tensor, changes: Tensor) -> float:
    """The relative error of `changes` in the logits, for steps given as mixtures of the logits' gradients.

    Both are shaped (steps, rows, classes - 1).
    """
    checked = slice(None, None, -(-len(trained.y) // _CHECKED_ROWS))
    moved, parameters = [copied(trained.module) for _ in steps], trained.parameters
    with differentiating():
        for block in blocks(len(trained.y), trained.batch_size):
            logits = objective.contrasts(trained.call(trained.module, trained.x[block]))
            for module, step in zip(moved, steps[:, block].to(logits, copy=True), strict=True):
                parts = torch.autograd.grad(
                    logits, [*parameters.values()], step, retain_graph=True, materialize_grads=True
                )
                for name, change in zip(parameters, parts, strict=True):
                    module.get_parameter(name).data += change
    after = torch.stack([trained.forward(module, trained.x[checked]) for module in moved])
    real = objective.contrasts(after - trained.logits(trained.x)[checked])
    expected = changes[:, checked]
    return float((real - expected).norm() / expected.norm().clamp(min=1e-300))
