"""Intervals for overlap and active domain, which are not means over explananda.

Both come from the jackknife: how much the metric changes when one explanandum is left out.
"""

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
    indices = formulas.checked_indices(indices)
    count = len(indices)
    if count == 2:  # one pair says nothing about other pairs
        return Estimate(value, 0.0, 1.0)

    with_others = np.zeros(count)  # each explanation's summed similarity to all the others
    for block, similarities in formulas.jaccard_similarities(indices):
        with_others[block] += similarities.sum(axis=1)
        with_others += similarities.sum(axis=0)
    pairs_left = (count - 1) * (count - 2) / 2
    without_each = (with_others.sum() / 2 - with_others) / pairs_left
    pseudo_values = count * value - (count - 1) * without_each

    _, low, high = mean_estimate(pseudo_values.round(9), seed)
    return Estimate(value, max(min(low, value), 0.0), min(max(high, value), 1.0))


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
