"""A cheap stand-in for the model, which tells the search where to spend the real model's time."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from exemplars.anchors.bins import Bins

_RIDGE = 0.1  # Pulls a bin's effect towards zero.
_SMOOTHING = 2.0  # Pulls the effects of neighbouring bins together.
_MEMORY = 0.8  # What older samples still weigh after each refit.
_STEPS = 25
_RECRUITS = 20  # The most columns that one refit takes in.
_CLEAR = 4.0  # The standard errors by which a column must matter, to be taken in after the first fit.


class Guide:
    """A logistic regression of "the model kept its prediction" on the bin of each value.

    It proposes rules, and says which perturbations are worth asking about. A poor fit costs coverage and samples,
    not validity. On a wide table it uses only the columns that have shown an effect.
    """

    def __init__(self, columns: list[Bins]) -> None:
        self._columns = columns
        self._effects: dict[int, np.ndarray] = {}
        self._codes = np.empty((len(columns), 0), dtype=np.uint8)
        self._hits, self._weights = np.empty(0), np.empty(0)

    def learn(self, sources: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> None:
        """Add perturbations, with whether the model kept its prediction on each and how many each stands for."""
        codes = np.array([column.codes[rows] for column, rows in zip(self._columns, sources, strict=True)])
        self._codes, self._hits = np.hstack([self._codes, codes]), np.r_[self._hits, hits]
        weights = np.sqrt(weights)  # Halfway between the truest fit and the steadiest.
        self._weights = np.r_[self._weights, weights / weights.mean()]

    def doubts(self, sources: np.ndarray) -> np.ndarray:
        """For each perturbation, the chance that the model changes its prediction, by the last fit."""
        return expit(-sum(effect[self._columns[j].codes[sources[j]]] for j, effect in self._effects.items()))

    def effects(self) -> dict[int, np.ndarray]:
        """Refit, and return for each column in use what each of its bins adds to the log-odds."""
        self._recruit()
        used, hits, weights = list(self._effects), self._hits, self._weights
        offsets = np.cumsum([0] + [self._columns[j].count for j in used])
        left = np.concatenate([offsets[i] + np.arange(self._columns[j].ordered - 1) for i, j in enumerate(used)])
        identity = sparse.eye_array(offsets[-1], format="csr")
        steps = identity[left] - identity[left + 1]
        penalty = _RIDGE * identity + _SMOOTHING * steps.T @ steps
        cells = (self._codes[used].T + offsets[:-1]).ravel()
        rows = (np.ones(cells.size), cells, np.arange(len(hits) + 1) * len(used))
        design = sparse.csr_array(rows, shape=(len(hits), offsets[-1]))
        transposed, start = design.T, np.concatenate(list(self._effects.values()))
        chance = expit(design @ start)
        # Dividing by the root of the curvature lets rare bins converge as fast as common ones.
        scale = (transposed @ (weights * chance * (1 - chance)) + penalty.diagonal()) ** -0.5

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            effects = scale * scaled
            logits, pull = (design @ effects).clip(-50, 50), penalty @ effects
            total = 1 + np.exp(logits)
            value = weights @ (np.log(total) - hits * logits) + effects @ pull / 2
            return value, scale * (transposed @ (weights * (1 - 1 / total - hits)) + pull)

        fit = minimize(loss, start / scale, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
        self._effects = dict(zip(used, np.split(scale * fit.x, offsets[1:-1]), strict=True))
        self._weights = _MEMORY * weights
        return self._effects

    def _recruit(self) -> None:
        """Take in the columns that best explain what the last fit gets wrong."""
        logits = sum(effect[self._codes[j]] for j, effect in self._effects.items())
        errors = self._weights * (self._hits - expit(logits))
        errors -= errors.mean()
        scores = {j: self._score(j, errors) for j in range(len(self._columns)) if j not in self._effects}
        least = _CLEAR if self._effects else 0
        for j in sorted(scores, key=lambda j: -scores[j])[:_RECRUITS]:
            if scores[j] >= least:
                self._effects[j] = np.zeros(self._columns[j].count)

    def _score(self, j: int, errors: np.ndarray) -> float:
        """The largest z-score of the errors' sum over one bin of a column, or over its bins up to one."""
        parts = (errors, errors**2, None)
        sums = np.array([np.bincount(self._codes[j], part, self._columns[j].count) for part in parts])
        total, squares, count = np.hstack([sums, sums.cumsum(axis=1)])
        share = count / len(errors)
        variance = squares * (1 - share) ** 2 + (squares[-1] - squares) * share**2
        return np.max(np.abs(total) / np.sqrt(variance + 1e-9))
