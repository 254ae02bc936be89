"""Intervals for overlap and active domain, which are not means over explananda.

Both come from the jackknife: how much the metric changes when one explanandum is left out.
"""

from math import comb

import numpy as np
from numpy.typing import ArrayLike

from exemplars.metrics import formulas
from exemplars.metrics.intervals import Estimate, mean_estimate, students_t


def overlap_estimate(indices: ArrayLike, seed: int = 0) -> Estimate:
    """`overlap`, with its interval.

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The training examples that explain each explanandum.
    seed : int
        Fixes the resamples.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from exemplars.metrics import overlap_estimate
    >>> estimate = overlap_estimate([[0, 1], [0, 2], [0, 1], [3, 4]] * 10)
    >>> estimate.low < estimate.value < estimate.high
    True
    """
    value = formulas.overlap(indices)
    pseudo_values = overlap_pseudo_values(indices)
    if len(pseudo_values) == 2:  # one pair says nothing about other pairs
        return Estimate(value, 0.0, 1.0)
    _, low, high = mean_estimate(pseudo_values, seed)
    return Estimate(value, max(min(low, value), 0.0), min(max(high, value), 1.0))


def overlap_pseudo_values(indices: ArrayLike) -> np.ndarray:
    """The jackknife's share of the overlap for each explanandum. Their mean is the overlap.

    They can be treated like any values with one for each explanandum, as by `paired_estimate`.

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The training examples that explain each explanandum.

    Returns
    -------
    array, shaped (explananda,)

    Examples
    --------
    >>> from exemplars.metrics import overlap_pseudo_values
    >>> overlap_pseudo_values([[0], [0], [1]]).tolist()
    [1.0, 1.0, -1.0]
    """
    indices = formulas.checked_indices(indices)
    count = len(indices)
    if count < 3:
        return np.full(count, formulas.overlap(indices))
    with_others = np.zeros(count)  # each explanation's summed similarity to all the others
    for block, similarities in formulas.jaccard_similarities(indices):
        with_others[block] += similarities.sum(axis=1)
        with_others += similarities.sum(axis=0)
    over_pairs = with_others.sum() / 2
    with_all = over_pairs / comb(count, 2)
    without_each = (over_pairs - with_others) / comb(count - 1, 2)
    return (count * with_all - (count - 1) * without_each).round(9)


def active_domain_estimate(indices: ArrayLike, n_train: int, per: str = "train", seed: int = 0) -> Estimate:
    """`active_domain`, with an interval for its mean over samples of this many explananda.

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The training examples that explain each explanandum.
    n_train : int
        The number of training examples.
    per : {"train", "slot"}
        Divide by `n_train`, or by N times the number of explananda.
    seed : int
        Has no effect, since this interval draws no resamples. Every estimate takes one.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from exemplars.metrics import active_domain_estimate
    >>> active_domain_estimate([[0, 1], [0, 2], [0, 1], [3, 4]], n_train=100).value
    0.05
    """
    value = formulas.active_domain(indices, n_train, per)
    indices = formulas.checked_indices(indices)
    if len(indices) < 2:
        return Estimate(value, np.nan, np.nan)

    times_shown = np.bincount(indices.ravel())
    lost_without_each = (times_shown[indices] == 1).sum(axis=1)
    variance = len(indices) * lost_without_each.var() + 1  # the 1 stands for a rare example that this sample missed
    relative_error = students_t(len(indices)) * float(np.sqrt(variance)) / int(np.count_nonzero(times_shown))
    return Estimate(value, max(value * (1 - relative_error), 0.0), min(value * (1 + relative_error), 1.0))
