"""Intervals for the metrics, from 500 resamples of the explananda.

A resample is a row of weights: how often each explanandum was drawn.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from exemplars.support.arrays import as_array, blocks

_RESAMPLES = 500
_BLOCK = 256


class Estimate(NamedTuple):
    """A value with its 95% bootstrap interval over explananda."""

    value: float
    low: float
    high: float


def around(value: float, resampled: np.ndarray) -> Estimate:
    """A value with the percentile interval of its resamples."""
    return Estimate(float(value), *np.nanquantile(resampled, [0.025, 0.975]).tolist())


def mean_estimate(values: Any, seed: int = 0) -> Estimate:
    """The mean of one value per explanandum, with a percentile interval."""
    return around(*_means(values, seed))


def difference_estimate(values: Any, others: Any, seed: int = 0) -> Estimate:
    """The mean over some explananda less the mean over others. Each group is resampled by itself."""
    (a, of_a), (b, of_b) = _means(values, seed), _means(others, seed + 1)
    return around(round(a - b, 12) + 0, (of_a - of_b).round(12) + 0)  # equal means differ by zero, not by rounding


def overlaps(rows: np.ndarray, seed: int) -> np.ndarray:
    """The overlap of each resample, in which a pair counts as often as the product of its weights."""
    members, weights, total = incidence(rows), _resamples(len(rows), seed), np.zeros(_RESAMPLES)
    for block in blocks(len(rows), _BLOCK):
        pairs = sparse.triu(members[block] @ members.T, k=block.start + 1, format="csr")  # only pairs that share
        pairs.data /= 2 * rows.shape[1] - pairs.data
        total += ((pairs @ weights.T) * weights[:, block].T).sum(0)
    count = (weights.sum(1) ** 2 - (weights**2).sum(1)) / 2
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)


def examples_used(rows: np.ndarray, seed: int) -> np.ndarray:
    """The number of distinct examples in each resample."""
    return np.count_nonzero(incidence(rows).T @ _resamples(len(rows), seed).T, axis=0)


def _means(values: Any, seed: int) -> tuple[float, np.ndarray]:
    each = as_array(values).astype(float)
    return each.mean(), _resamples(len(each), seed) @ each / len(each)


def incidence(rows: np.ndarray) -> sparse.csr_array:
    """Shaped (explananda, examples that are ever shown): 1 where the explanation holds the example."""
    columns = np.unique(rows.ravel(), return_inverse=True)[1]
    return sparse.csr_array((np.ones(rows.size), columns, np.arange(0, rows.size + 1, rows.shape[1])))


@lru_cache(maxsize=4)
def _resamples(count: int, seed: int) -> np.ndarray:
    drawn = np.random.default_rng(seed).integers(count, size=(_RESAMPLES, count))
    return np.array([np.bincount(row, minlength=count) for row in drawn], dtype=float, order="F")
