"""Train many logistic heads at once, each to convergence.

Head m minimises  sum_i weights[m, i] * loss_i + penalty / 2 * |theta|^2.  The heads share their
features, so one step of all of them is two matrix products. The method is preconditioned conjugate
gradients with a Newton line search.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from exemplars.errors import InputError
from exemplars.models.modes import seeded
from exemplars.models.objective import probabilities

_RANK = 96
_ROUNDS, _STEPS = 40, 100
UNCONVERGED = "Training does not converge on these features. Put their columns on one scale, or raise l2."


@dataclass(frozen=True)
class Problem:
    """What the heads share. Parameters are shaped (heads, logits, features)."""

    features: Tensor  # (rows, features), with a column of ones for the bias
    targets: Tensor  # (logits, rows): the probabilities that would give zero loss
    penalty: float
    start: Tensor  # (logits, features)
    directions: Any = None  # the Hessian's top eigenvectors, and ...
    shrinkage: Any = None  # ... how much of each the preconditioner takes off a gradient

    def centred_on(self, heads: Tensor, weights: Tensor) -> Self:
        """The problem, started from the mean of these heads and preconditioned by their mean Hessian."""
        p = probabilities(heads @ self.features.T, dim=1)
        curvature = (weights * (p * (1 - p)).mean(1)).mean(0)
        with seeded():
            rank = min(_RANK, *self.features.shape)
            _, singular, directions = torch.svd_lowrank(self.features * curvature.sqrt()[:, None], rank, niter=1)
        eigenvalues = singular**2 + self.penalty
        rest = eigenvalues[-1] if rank < len(curvature) else self.penalty
        shrinkage = 1 - (rest / eigenvalues).clamp(min=100 * torch.finfo(eigenvalues.dtype).eps)
        return replace(self, start=heads.mean(0), directions=directions, shrinkage=shrinkage)

    def solve(self, weights: Tensor, tolerance: float) -> Tensor:
        """One head per row of `weights`, trained until two steps together move no logit by `tolerance`."""
        heads = self.start.repeat(len(weights), 1, 1)
        problem = self.centred_on(heads, weights) if self.directions is None else self
        todo = torch.arange(len(weights), device=weights.device)
        for _ in range(_ROUNDS):
            theta, own = heads[todo], weights[todo, None]
            logits = theta @ self.features.T
            direction = previous = torch.zeros_like(theta)
            size = moved = theta[:, :1, :1] + torch.inf
            for _ in range(_STEPS):
                gradient = (own * (probabilities(logits, 1) - self.targets)) @ self.features + self.penalty * theta
                scaled = gradient - (gradient @ problem.directions * problem.shrinkage) @ problem.directions.T
                momentum = (_dot(scaled, gradient - previous) / size).nan_to_num(0, 0, 0).relu()  # Polak-Ribière
                direction, size = momentum * direction - scaled, _dot(scaled, gradient)
                distance = self._advance(theta, logits, direction, own)
                heads[todo], going = theta, (moved + distance >= tolerance).flatten()
                if not going.any():
                    return heads
                state = todo, theta, logits, own, direction, gradient, size, distance
                todo, theta, logits, own, direction, previous, size, moved = (part[going] for part in state)
            problem = problem.centred_on(theta, own[:, 0])
        raise InputError(UNCONVERGED)

    def _advance(self, theta: Tensor, logits: Tensor, direction: Tensor, weights: Tensor) -> Tensor:
        """Move `theta` and its `logits` to the minimum along `direction`. Returns how far any logit has moved."""
        change = direction @ self.features.T
        reach, weighted = change.abs().amax((1, 2), keepdim=True), weights * change
        offset = self.penalty * _dot(theta, direction) - _dot(weighted, self.targets)
        stiffness = self.penalty * _dot(direction, direction)
        step = torch.zeros_like(reach)
        for _ in range(8):
            p = probabilities(logits.addcmul(step, change), 1)
            slope = _dot(weighted, p) + offset + step * stiffness
            curvature = _dot(weighted * p, change - (p * change).sum(1, keepdim=True)).relu() + stiffness
            newton = (-slope / curvature).nan_to_num(0, 0, 0)
            # The loss's curvature changes at most e-fold per logit moved, so this shortened step always descends.
            distance = (newton.abs() * reach).clamp(min=1e-12)
            step += newton * distance.log1p() / distance
            if ((distance < 0.1) | (newton.abs() < 0.1 * step.abs())).all():
                break
        theta += step * direction
        logits += step * change
        return step.abs() * reach


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2), keepdim=True)
