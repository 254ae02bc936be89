"""Train many logistic heads at once, each to convergence.

Head m minimises  sum_i weights[m, i] * loss_i + penalty / 2 * |theta|^2.  The heads share their
features, so one step of all of them is two matrix products. The method is preconditioned conjugate
gradients with a Newton line search.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from exemplars.errors import InputError
from exemplars.models.modes import seeded
from exemplars.models.objective import as_probabilities, probabilities
from exemplars.models.trained import Trained

UNCONVERGED = "Training does not converge on these features. Put their columns on one scale, or raise l2."

_RANK = 96  # of the preconditioner
_ROUNDS = 40  # each with a new preconditioner
_STEPS_PER_ROUND = 100
_LINE_SEARCH_STEPS = 8


class Preconditioner(NamedTuple):
    """A rough inverse of the Hessian, which shortens a gradient along the directions of the highest curvature."""

    eigenvectors: Tensor  # (features, rank)
    shrinkage: Tensor  # how much of each is taken off a gradient

    def apply(self, gradient: Tensor) -> Tensor:
        """The gradient, shortened."""
        return gradient - (gradient @ self.eigenvectors * self.shrinkage) @ self.eigenvectors.T


class _Search(NamedTuple):
    """Where the unfinished heads stand. The first axis of each field runs over those heads."""

    positions: Tensor  # among all the heads
    weights: Tensor
    theta: Tensor
    logits: Tensor
    direction: Tensor  # of the last step
    gradient: Tensor  # before that step
    gradient_size: Tensor  # its product with its preconditioned self
    moved: Tensor  # how far that step moved any logit


@dataclass(frozen=True)
class Problem:
    """What the heads share. Their parameters are shaped (heads, logits, features)."""

    features: Tensor  # (rows, features), with a column of ones for the bias
    targets: Tensor  # (logits, rows): the probabilities that would give the least loss
    penalty: float
    start: Tensor  # (logits, features)
    preconditioner: Preconditioner | None = None

    def centred_on(self, heads: Tensor, weights: Tensor) -> Self:
        """The problem, started from the mean of these heads and preconditioned by their mean Hessian."""
        return replace(self, start=heads.mean(0), preconditioner=self._preconditioner_at(heads, weights))

    def solve(self, weights: Tensor, tolerance: float) -> Tensor:
        """One head per row of `weights`, trained until two steps together move no logit by `tolerance`."""
        heads = self.start.repeat(len(weights), 1, 1)
        preconditioner = self.preconditioner or self._preconditioner_at(heads, weights)
        unfinished = torch.arange(len(weights), device=weights.device)
        for _ in range(_ROUNDS):
            search = self._begin(unfinished, heads[unfinished], weights[unfinished])
            for _ in range(_STEPS_PER_ROUND):
                moved_before = search.moved
                search = self._step(search, preconditioner)
                heads[search.positions] = search.theta
                still_moving = (moved_before + search.moved >= tolerance).flatten()
                if not still_moving.any():
                    return heads
                search = _Search(*(values[still_moving] for values in search))
            unfinished = search.positions
            preconditioner = self._preconditioner_at(search.theta, weights[unfinished])
        raise InputError(UNCONVERGED)

    def _preconditioner_at(self, heads: Tensor, weights: Tensor) -> Preconditioner:
        """Bring the top eigenvalues of the heads' mean Hessian down to the level of the rest."""
        p = probabilities(heads @ self.features.T, dim=1)
        curvature = (weights * (p * (1 - p)).mean(1)).mean(0)
        rank = min(_RANK, *self.features.shape)
        with seeded():
            _, singular, eigenvectors = torch.svd_lowrank(self.features * curvature.sqrt()[:, None], rank, niter=1)
        eigenvalues = singular**2 + self.penalty
        rest = eigenvalues[-1] if rank < len(curvature) else self.penalty
        kept = (rest / eigenvalues).clamp(min=100 * torch.finfo(eigenvalues.dtype).eps)
        return Preconditioner(eigenvectors, 1 - kept)

    def _begin(self, positions: Tensor, theta: Tensor, weights: Tensor) -> _Search:
        """A search with no last step: it has no momentum, and cannot end after one step."""
        zeros = torch.zeros_like(theta)
        infinite = theta.new_full((len(theta), 1, 1), torch.inf)
        logits = theta @ self.features.T
        return _Search(positions, weights[:, None], theta, logits, zeros, zeros, infinite, infinite)

    def _step(self, last: _Search, preconditioner: Preconditioner) -> _Search:
        """One step of conjugate gradients, with the momentum of Polak and Ribière."""
        residuals = last.weights * (probabilities(last.logits, 1) - self.targets)
        gradient = residuals @ self.features + self.penalty * last.theta
        scaled = preconditioner.apply(gradient)
        momentum = (_dot(scaled, gradient - last.gradient) / last.gradient_size).nan_to_num(0, 0, 0).relu()
        direction = momentum * last.direction - scaled
        moved = self._advance(last.theta, last.logits, direction, last.weights)
        return last._replace(direction=direction, gradient=gradient, gradient_size=_dot(scaled, gradient), moved=moved)

    def _advance(self, theta: Tensor, logits: Tensor, direction: Tensor, weights: Tensor) -> Tensor:
        """Move `theta` and its `logits`, in place, to the minimum along `direction`. Returns how far a logit moved."""
        change = direction @ self.features.T  # of the logits, for a step of 1
        largest_change = change.abs().amax((1, 2), keepdim=True)
        weighted = weights * change
        fixed_slope = self.penalty * _dot(theta, direction) - _dot(weighted, self.targets)
        penalty_curvature = self.penalty * _dot(direction, direction)
        step = torch.zeros_like(largest_change)
        for _ in range(_LINE_SEARCH_STEPS):
            p = probabilities(logits.addcmul(step, change), 1)
            slope = _dot(weighted, p) + fixed_slope + step * penalty_curvature
            curvature = _dot(weighted * p, change - (p * change).sum(1, keepdim=True)).relu() + penalty_curvature
            newton = (-slope / curvature).nan_to_num(0, 0, 0)
            # The loss's curvature changes at most e-fold per logit moved, so this shortened step always descends.
            distance = (newton.abs() * largest_change).clamp(min=1e-12)
            step += newton * distance.log1p() / distance
            if ((distance < 0.1) | (newton.abs() < 0.1 * step.abs())).all():
                break
        theta += step * direction
        logits += step * change
        return step.abs() * largest_change


def head_problem(trained: Trained, dtype: torch.dtype = torch.float64) -> Problem:
    """The convex problem of the output layer, started from its present weights."""
    start = output_weights(trained)
    targets = as_probabilities(trained.targets, len(trained.classes))
    targets = targets.T[-len(start) :]  # a single logit is the last class's
    features = trained.padded_features(trained.x)
    return Problem(features.to(dtype), targets.to(dtype), trained.penalty, start.to(dtype))


def output_weights(trained: Trained) -> Tensor:
    """The output layer's weights with its bias as a last column, shaped (logits, padded features)."""
    assert trained.output is not None
    return torch.column_stack(list(trained.output.parameters())).detach()


def _dot(a: Tensor, b: Tensor) -> Tensor:
    """One dot product for each head."""
    return (a * b).sum((1, 2), keepdim=True)
