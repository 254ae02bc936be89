"""95% intervals for a mean over explananda, and for sums and differences of estimates.

`tests/unit/metrics/test_coverage.py` checks by simulation that each holds the truth in at least 90% of trials.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from exemplars.errors import InputError
from exemplars.support.arrays import as_array

RESAMPLES = 1000


class Estimate(NamedTuple):
    """A value with its 95% interval.

    Parameters
    ----------
    value : float
        What was measured.
    low, high : float
        The ends of the interval, or NaN where there are too few observations to have one.

    Examples
    --------
    >>> from exemplars.metrics import Estimate
    >>> Estimate(0.5, low=0.4, high=0.7).high
    0.7
    """

    value: float
    low: float
    high: float


def mean_estimate(values: ArrayLike, seed: int = 0) -> Estimate:
    """The mean of one value for each explanandum, with its interval.

    The interval is the bootstrap-t, which allows for a long tail. Values from 0 to 1 that reach either end are taken
    for shares, and get an interval that allows for rare cases which the sample has missed.

    Parameters
    ----------
    values : array, shaped (explananda,)
        Numbers, or true and false.
    seed : int
        Fixes the resamples.

    Returns
    -------
    Estimate

    Examples
    --------
    Fifty successes in fifty tries do not show that failure is impossible.

    >>> from exemplars.metrics import mean_estimate
    >>> [round(number, 2) for number in mean_estimate([True] * 50)]
    [1.0, 0.95, 1.0]
    """
    values = as_array(values).astype(float)
    if values.ndim != 1 or not len(values):
        raise InputError(f"values are shaped {values.shape}; pass one number for each explanandum.")
    within_bounds = values.min() >= 0 and values.max() <= 1
    reaches_a_bound = values.min() == 0 or values.max() == 1
    if within_bounds and reaches_a_bound:
        return _share_estimate(values, seed)
    return bootstrap_t(values, seed)


def difference_estimate(values: ArrayLike, others: ArrayLike, seed: int = 0) -> Estimate:
    """The mean over some explananda less the mean over other ones, with its interval.

    Parameters
    ----------
    values, others : array
        A value for each explanandum of two separate groups. `paired_estimate` takes two values of the same ones.
    seed : int
        Fixes the resamples.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from exemplars.metrics import difference_estimate
    >>> difference_estimate([5, 6, 7, 6], [2, 3, 2, 3]).value
    3.5
    """
    first = mean_estimate(values, seed)
    second = mean_estimate(others, seed)
    minus_second = Estimate(-second.value, -second.high, -second.low)
    difference = sum_of_estimates([first, minus_second])
    return Estimate(*(round(number, 12) + 0 for number in difference))  # equal means differ by 0, not by rounding


def paired_estimate(values: ArrayLike, others: ArrayLike, seed: int = 0) -> Estimate:
    """The mean difference between two values of the same explananda, with its interval.

    Parameters
    ----------
    values, others : array, shaped (explananda,)
        Such as the relevance of two explainers' examples.
    seed : int
        Fixes the resamples.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from exemplars.metrics import paired_estimate
    >>> paired_estimate([11, 22, 31, 42], [10, 20, 30, 40]).low > 0
    True
    """
    first = as_array(values).astype(float)
    second = as_array(others).astype(float)
    if first.ndim != 1 or first.shape != second.shape or not len(first):
        raise InputError(f"Pass two values for each explanandum, not arrays shaped {first.shape} and {second.shape}.")
    return bootstrap_t(first - second, seed)


def sum_of_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """The sum of independent estimates. On each side, their errors add in quadrature (Newcombe's method)."""
    values, lows, highs = np.transpose(estimates)
    total = float(values.sum())
    below = float(np.linalg.norm(values - lows))
    above = float(np.linalg.norm(highs - values))
    return Estimate(total, total - below, total + above)


def bootstrap_t(values: np.ndarray, seed: int) -> Estimate:
    """A mean, with an interval from the t statistics of its resamples. It is never narrower than Student's."""
    count = len(values)
    mean = float(values.mean())
    if count < 2:
        return Estimate(mean, np.nan, np.nan)
    deviations = values - mean
    standard_error = deviations.std(ddof=1) / np.sqrt(count)

    times_drawn = resamples(count, seed)
    shifts = times_drawn @ deviations / count
    variances = (times_drawn @ deviations**2 / count - shifts**2) / (count - 1)
    varied = variances > 1e-9 * standard_error**2  # a resample of equal values has no t statistic
    t_statistics = shifts[varied] / np.sqrt(variances[varied])

    lowest_t, highest_t = np.quantile(t_statistics, [0.025, 0.975]) if varied.any() else (0, 0)
    low = mean - max(highest_t, students_t(count)) * standard_error
    high = mean + max(-lowest_t, students_t(count)) * standard_error
    return Estimate(mean, float(low), float(high))


def students_t(count: int) -> float:
    """The number of standard errors on each side of a 95% interval, from this many observations."""
    return float(stdtrit(count - 1, 0.975))


@lru_cache(maxsize=4)
def resamples(count: int, seed: int) -> np.ndarray:
    """Shaped (resamples, count): how often each of `count` things is drawn, with replacement, in each resample."""
    drawn = np.random.default_rng(seed).integers(count, size=(RESAMPLES, count))
    return np.array([np.bincount(row, minlength=count) for row in drawn], dtype=float)


def _share_estimate(shares: np.ndarray, seed: int) -> Estimate:
    """The Bayesian bootstrap, with half an observation added: a 0 for the low end, and a 1 for the high end.

    A plain bootstrap of shares that are all 1 gives an interval of no width. For true and false, this is close to
    Jeffreys' interval.
    """
    weights, added_weight = _random_weights(len(shares), seed)
    without_added = weights @ shares
    low = np.quantile(without_added, 0.025)
    high = np.quantile(without_added + added_weight, 0.975)
    return Estimate(float(shares.mean()), float(low), min(round(float(high), 12), 1.0))


@lru_cache(maxsize=4)
def _random_weights(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """In each resample, the weights of `count` observations and that of the added half, which sum to 1."""
    weights = np.random.default_rng(seed).dirichlet([*np.ones(count), 0.5], size=RESAMPLES)
    return weights[:, :-1].copy(), weights[:, -1]
