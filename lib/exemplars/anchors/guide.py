"""A cheap stand-in for the model, which tells the search where to spend the real model's time."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from exemplars.anchors.bins import Bins

_RIDGE = 0.1  # Pulls a bin's effect towards zero.
_SMOOTHING = 1.0  # Pulls the effects of neighbouring bins together.
_MEMORY = 0.5  # What older samples still weigh after each new batch.
_STEPS = 25


class Guide:
    """A logistic regression of "the model kept its prediction" on the bin of each value.

    It only proposes rules. No figure that is reported comes from it, so a poor fit costs coverage, not validity.
    """

    def __init__(self, columns: list[Bins]) -> None:
        self._columns = columns
        self._offsets = np.cumsum([0] + [column.count for column in columns])
        size = self._offsets[-1]
        left = np.concatenate([at + np.arange(c.ordered - 1) for at, c in zip(self._offsets, columns, strict=False)])
        identity = sparse.eye_array(size, format="csr")
        steps = identity[left] - identity[left + 1]
        self._penalty = _RIDGE * identity + _SMOOTHING * steps.T @ steps
        self._design = sparse.csr_array((0, size))
        self._hits, self._weights, self._effects = np.empty(0), np.empty(0), np.zeros(size)

    def learn(self, sources: np.ndarray, hits: np.ndarray) -> None:
        """Add perturbations, with whether the model kept its prediction on each."""
        cells = np.array([column.codes[rows] for column, rows in zip(self._columns, sources, strict=True)]).T
        rows = (np.ones(cells.size), (cells + self._offsets[:-1]).ravel(), np.arange(len(hits) + 1) * len(sources))
        batch = sparse.csr_array(rows, shape=(len(hits), len(self._effects)))
        self._design = sparse.vstack([self._design, batch], format="csr")
        self._hits = np.r_[self._hits, hits]
        self._weights = np.r_[_MEMORY * self._weights, np.ones(len(hits))]

    def effects(self) -> list[np.ndarray]:
        """Refit, and return for each column what each of its bins adds to the log-odds."""
        design, transposed, hits, weights = self._design, self._design.T, self._hits, self._weights
        chance = expit(design @ self._effects)
        # Dividing by the root of the curvature lets rare bins converge as fast as common ones.
        scale = (transposed @ (weights * chance * (1 - chance)) + self._penalty.diagonal()) ** -0.5

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            effects = scale * scaled
            logits, pull = (design @ effects).clip(-50, 50), self._penalty @ effects
            total = 1 + np.exp(logits)
            value = weights @ (np.log(total) - hits * logits) + effects @ pull / 2
            return value, scale * (transposed @ (weights * (1 - 1 / total - hits)) + pull)

        fit = minimize(loss, self._effects / scale, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
        self._effects = scale * fit.x
        return np.split(self._effects, self._offsets[1:-1])
