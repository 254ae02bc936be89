"""The objective of an output layer, how far the layer is from its minimum, and that minimum.

Influence assumes that a model is at the minimum. The Hessian is never written out here, so the features may be many,
and sparse.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from exemplars.models.objective import as_probabilities
from exemplars.models.solver import output_weights
from exemplars.models.trained import Matrix, Trained
from exemplars.support.arrays import as_array

CLOSE = 0.02  # a Newton step that moves the logits by less changes the scores by about as small a share
_ESTIMATE_ITERATIONS = 200  # of conjugate gradients, for the size of a step
_SOLVE_ITERATIONS = 2000  # and for the step itself
_MOST_HALVINGS = 30


@dataclass(frozen=True, eq=False)
class LayerObjective:
    """The summed objective  -sum(targets * log p) + rows * l2 / 2 * |theta|^2,  at one value of theta."""

    features: Matrix  # (rows, features), with a constant column whose weight is the bias
    theta: np.ndarray  # (logits, features)
    targets: np.ndarray  # (rows, classes): the probabilities that training aims at, times each row's weight
    l2: float

    @classmethod
    def of(cls, trained: Trained) -> Self:
        """The objective of a model's output layer."""
        targets = as_probabilities(trained.targets, len(trained.classes))
        weighted = as_array(targets * trained.weights[:, None]).astype(float)
        theta = as_array(output_weights(trained)).astype(float)
        return cls(trained.feature_matrix(trained.x), theta, weighted, trained.l2)

    @cached_property
    def logits(self) -> np.ndarray:
        """Shaped (rows, logits)."""
        return self.features @ self.theta.T

    @cached_property
    def log_p(self) -> np.ndarray:
        """The log of each class's probability, shaped (rows, classes). A single logit z stands for (0, z)."""
        missing = self.targets.shape[1] - len(self.theta)
        return special.log_softmax(np.pad(self.logits, ((0, 0), (missing, 0))), axis=1)

    @property
    def penalty(self) -> float:
        """The weight of the L2 term beside the summed loss."""
        return len(self.targets) * self.l2

    def value(self) -> float:
        """What training minimises."""
        return float(-(self.targets * self.log_p).sum() + self.penalty / 2 * np.square(self.theta).sum())

    def errors(self) -> np.ndarray:
        """The gradient of each row's weighted loss with respect to its logits."""
        return self._weights * self._p - self.targets[:, -len(self.theta) :]

    def gradient(self) -> np.ndarray:
        """Shaped like theta."""
        return self.errors().T @ self.features + self.penalty * self.theta

    def size_of(self, change: np.ndarray) -> float:
        """How far a change of theta moves a logit that matters: the root of change' H change over the curvature."""
        square = (change * self._hessian_times(change[None])[0]).sum()
        return float(max(square, 0) / self._total_curvature) ** 0.5

    def step_size(self, gradient: np.ndarray | None = None, limit: float = 1) -> float:
        """The `size_of` a Newton step, for this objective's gradient or for another.

        The estimate only grows from one iteration to the next, so they stop once it passes `limit`.
        """
        gradient = self.gradient() if gradient is None else gradient
        total = self._total_curvature
        size = 0.0
        for step, residual in self._conjugate_gradients(gradient[None], _ESTIMATE_ITERATIONS):
            size = float(max((gradient * step).sum(), 0) / total) ** 0.5
            is_negligible = (residual**2 / self._diagonal).sum() < 1e-14 * total
            is_bounded = (residual**2).sum() < 1e-6 * total * self.penalty  # as H is at least the penalty
            if size > limit or is_negligible or is_bounded:
                break
        return size

    def solve(self, gradients: np.ndarray, tolerance: float) -> tuple[np.ndarray, bool]:
        """H^-1 g for gradients shaped (count, logits, features), and whether each residual fell to `tolerance`."""
        allowed = tolerance**2 * _dot(gradients, gradients / self._diagonal)
        solutions = np.zeros_like(gradients)
        for solutions, residuals in self._conjugate_gradients(gradients, _SOLVE_ITERATIONS):
            if (_dot(residuals, residuals / self._diagonal) <= allowed).all():
                return solutions, True
        return solutions, False

    def minimum(self, most_steps: int) -> Self | None:
        """The objective at its minimum, by Newton's method, or None if so many steps do not reach one."""
        current = self
        for _ in range(most_steps):
            steps, _ = current.solve(current.gradient()[None], tolerance=1e-3)
            after = current._descended(steps[0])
            if np.abs(after.log_p - current.log_p).max() < 1e-5:
                return after
            current = after
        return None

    def _descended(self, step: np.ndarray) -> Self:
        """After the step, which is halved until it does not raise the value by more than rounding could."""
        highest = self.value() * (1 + 1e-12)
        for halvings in range(_MOST_HALVINGS):
            after = replace(self, theta=self.theta - step / 2**halvings)
            if after.value() <= highest:
                return after
        return self

    @cached_property
    def _p(self) -> np.ndarray:
        """The probability that belongs to each logit."""
        return np.exp(self.log_p[:, -len(self.theta) :])

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.targets.sum(1, keepdims=True)

    @cached_property
    def _curvature(self) -> np.ndarray:
        """The second derivative of each row's weighted loss by each of its logits."""
        return self._weights * self._p * (1 - self._p)

    @property
    def _total_curvature(self) -> float:
        return float(self._curvature.sum()) + 1e-9

    @cached_property
    def _diagonal(self) -> np.ndarray:
        """Of H. It is the preconditioner."""
        return self._curvature.T @ self.features**2 + self.penalty + 1e-12

    def _hessian_times(self, vectors: np.ndarray) -> np.ndarray:
        """H v for vectors shaped (count, logits, features)."""
        count, logits, width = vectors.shape
        changes = (self.features @ vectors.reshape(-1, width).T).reshape(-1, count, logits)  # of each row's logits
        p = self._p[:, None]
        mean_changes = (p * changes).sum(2, keepdims=True)
        by_logits = self._weights[:, None] * p * (changes - mean_changes)
        by_theta = by_logits.reshape(-1, count * logits).T @ self.features
        return by_theta.reshape(vectors.shape) + self.penalty * vectors

    def _conjugate_gradients(self, gradients: np.ndarray, iterations: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Ever better solutions x of H x = g, each with its residual g - H x, for several gradients side by side."""
        solutions = np.zeros_like(gradients)
        residuals = gradients
        directions = residuals / self._diagonal
        sizes = _dot(residuals, directions)
        for _ in range(iterations):
            products = self._hessian_times(directions)
            rates = _ratio(sizes, _dot(directions, products))
            solutions = solutions + rates * directions
            residuals = residuals - rates * products
            yield solutions, residuals
            preconditioned = residuals / self._diagonal
            new_sizes = _dot(residuals, preconditioned)
            directions = preconditioned + _ratio(new_sizes, sizes) * directions
            sizes = new_sizes


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("clf,clf->c", a, b)[:, None, None]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Zero where the denominator is, as for a gradient that has been solved exactly."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
