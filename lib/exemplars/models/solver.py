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
        heads = self.start.expand(len(weights), -1, -1).clone()
        problem = self.centred_on(heads, weights) if self.directions is None else self
        todo = torch.arange(len(weights), device=weights.device)
        for _ in range(_ROUNDS):
            todo = problem._descend(heads, todo, weights[todo], tolerance)
            if not len(todo):
                return heads
            problem = problem.centred_on(heads[todo], weights[todo])
        raise InputError(UNCONVERGED)

    def _descend(self, heads: Tensor, todo: Tensor, weights: Tensor, tolerance: float) -> Tensor:
        """Improve `heads[todo]` in place, and return the positions of those that have not converged."""
        theta, weights = heads[todo], weights[:, None]
        logits = theta @ self.features.T
        direction = previous = torch.zeros_like(theta)
        size = moved = torch.full_like(theta[:, :1, :1], torch.inf)
        for _ in range(_STEPS):
            gradient = (weights * (probabilities(logits, 1) - self.targets)) @ self.features + self.penalty * theta
            scaled = gradient - (gradient @ self.directions * self.shrinkage) @ self.directions.T
            momentum = (_dot(scaled, gradient - previous) / size).nan_to_num(0, 0, 0).clamp(min=0)  # Polak-Ribière
            direction, previous, size = momentum * direction - scaled, gradient, _dot(scaled, gradient)
            change = direction @ self.features.T
            reach = change.abs().amax((1, 2), keepdim=True)
            step = self._line_search(theta, direction, logits, change, reach, weights)
            theta, logits = theta + step * direction, logits + step * change
            going, moved = (moved + step.abs() * reach >= tolerance).flatten(), step.abs() * reach
            if not going.all():
                heads[todo] = theta
                state = (todo, theta, logits, weights, direction, previous, size, moved)
                todo, theta, logits, weights, direction, previous, size, moved = (part[going] for part in state)
                if not len(todo):
                    break
        heads[todo] = theta
        return todo

    def _line_search(
        self, theta: Tensor, direction: Tensor, logits: Tensor, change: Tensor, reach: Tensor, weights: Tensor
    ) -> Tensor:
        weighted = weights * change
        offset = self.penalty * _dot(theta, direction) - _dot(weighted, self.targets)
        stiffness = self.penalty * _dot(direction, direction)
        step = torch.zeros_like(reach)
        for _ in range(8):
            p = probabilities(torch.addcmul(logits, step, change), 1)
            centred = change - (p * change).sum(1, keepdim=True)
            pull = weighted * p
            slope = pull.sum((1, 2), keepdim=True) + offset + step * stiffness
            newton = (-slope / (_dot(pull, centred).clamp(min=0) + stiffness)).nan_to_num(0, 0, 0)
            # The loss's curvature changes at most e-fold per logit moved, so this shortened step always descends.
            distance = (newton.abs() * reach).clamp(min=1e-12)
            step = step + newton * distance.log1p() / distance
            if ((distance < 0.1) | (newton.abs() < 0.1 * step.abs())).all():
                break
        return step


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2), keepdim=True)
