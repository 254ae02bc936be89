"""A cheap stand-in for the model, which tells the search where to spend the real model's time."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from exemplars.anchors.bins import Bins

Effects = dict[int, np.ndarray]  # For each column in use, what each of its bins adds to the log-odds of a hit.

_RIDGE = 0.1  # Pulls a bin's effect towards zero.
_SMOOTHING = 2.0  # Pulls the effects of neighbouring bins together.
_MEMORY = 0.8  # What older samples still weigh after each refit.
_ITERATIONS = 25
_MOST_NEW_COLUMNS = 20  # in one refit
_LEAST_Z_SCORE = 4.0  # How clearly a column must matter, to be taken in after the first fit.


class Guide:
    """A logistic regression of "the model kept its prediction" on the bin of each value.

    It proposes rules, and says which perturbations are worth asking about. A poor fit costs coverage and samples,
    not validity. On a wide table it uses only the columns that have shown an effect.
    """

    def __init__(self, columns: list[Bins]) -> None:
        self._columns = columns
        self._effects: Effects = {}
        self._codes = np.empty((len(columns), 0), dtype=np.uint8)  # the bin of each sample, in each column
        self._hits = np.empty(0)
        self._weights = np.empty(0)

    def learn(self, sources: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> None:
        """Add perturbations, with whether the model kept its prediction on each and how many each stands for."""
        codes = np.array([column.codes[rows] for column, rows in zip(self._columns, sources, strict=True)])
        weights = np.sqrt(weights)  # Halfway between the truest fit and the steadiest.
        self._codes = np.hstack([self._codes, codes])
        self._hits = np.concatenate([self._hits, hits])
        self._weights = np.concatenate([self._weights, weights / weights.mean()])

    def miss_probabilities(self, sources: np.ndarray) -> np.ndarray:
        """For each perturbation, the chance that the model changes its prediction, by the last fit."""
        logits = sum(effect[self._columns[j].codes[sources[j]]] for j, effect in self._effects.items())
        return expit(-logits)

    def refit(self) -> Effects:
        """Fit to the samples so far, starting from the last fit."""
        self._add_columns()
        used = list(self._effects)
        offsets = np.cumsum([0] + [self._columns[j].count for j in used])  # where each column's bins begin
        fitted = _logistic_regression(
            self._one_hot(used, offsets),
            self._hits,
            self._weights,
            self._penalty(used, offsets),
            start=np.concatenate(list(self._effects.values())),
        )
        self._effects = dict(zip(used, np.split(fitted, offsets[1:-1]), strict=True))
        self._weights = _MEMORY * self._weights
        return self._effects

    def _one_hot(self, used: list[int], offsets: np.ndarray) -> sparse.csr_array:
        """The design matrix: a row for each sample, with a 1 for its bin in each column."""
        samples = len(self._hits)
        bins = (self._codes[used].T + offsets[:-1]).ravel()
        row_starts = np.arange(samples + 1) * len(used)
        return sparse.csr_array((np.ones(bins.size), bins, row_starts), shape=(samples, offsets[-1]))

    def _penalty(self, used: list[int], offsets: np.ndarray) -> sparse.csr_array:
        """The matrix of a quadratic penalty on each effect, and on the step between ordered neighbours."""
        with_next = [offsets[i] + np.arange(self._columns[j].ordered_count - 1) for i, j in enumerate(used)]
        lower = np.concatenate(with_next)
        identity = sparse.eye_array(offsets[-1], format="csr")
        steps = identity[lower] - identity[lower + 1]
        return _RIDGE * identity + _SMOOTHING * steps.T @ steps

    def _add_columns(self) -> None:
        """Take in the columns that best explain what the last fit gets wrong."""
        logits = sum(effect[self._codes[j]] for j, effect in self._effects.items())
        residuals = self._weights * (self._hits - expit(logits))
        residuals -= residuals.mean()
        z_scores = {j: self._z_score(j, residuals) for j in range(len(self._columns)) if j not in self._effects}
        least = _LEAST_Z_SCORE if self._effects else 0
        for j in sorted(z_scores, key=lambda j: -z_scores[j])[:_MOST_NEW_COLUMNS]:
            if z_scores[j] >= least:
                self._effects[j] = np.zeros(self._columns[j].count)

    def _z_score(self, j: int, residuals: np.ndarray) -> float:
        """The largest z-score of the residuals' sum over one bin of column j, or over its bins up to one."""

        def sums(values: np.ndarray) -> np.ndarray:
            in_each_bin = np.bincount(self._codes[j], values, self._columns[j].count)
            return np.concatenate([in_each_bin, in_each_bin.cumsum()])

        share = sums(np.ones(len(residuals))) / len(residuals)
        squares_inside = sums(residuals**2)
        squares_outside = squares_inside[-1] - squares_inside
        variance = squares_inside * (1 - share) ** 2 + squares_outside * share**2
        return np.max(np.abs(sums(residuals)) / np.sqrt(variance + 1e-9))


def _logistic_regression(
    design: sparse.csr_array, hits: np.ndarray, weights: np.ndarray, penalty: sparse.csr_array, start: np.ndarray
) -> np.ndarray:
    """A few steps of L-BFGS on the weighted log loss. scikit-learn's has no penalty matrix, and is slow to import."""
    transposed = design.T
    probability = expit(design @ start)
    curvature = transposed @ (weights * probability * (1 - probability)) + penalty.diagonal()
    scale = curvature**-0.5  # Dividing by the root of the curvature lets rare bins converge as fast as common ones.

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        effects = scale * scaled
        logits = (design @ effects).clip(-50, 50)
        normaliser = 1 + np.exp(logits)
        penalty_gradient = penalty @ effects
        loss = weights @ (np.log(normaliser) - hits * logits) + effects @ penalty_gradient / 2
        gradient = transposed @ (weights * (1 - 1 / normaliser - hits)) + penalty_gradient
        return loss, scale * gradient

    fit = minimize(loss_and_gradient, start / scale, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    return scale * fit.x
