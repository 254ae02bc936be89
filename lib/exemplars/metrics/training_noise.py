"""Intervals for what is measured by retraining, where training itself is random.

`repeated` holds the explananda's margins after retrainings with nothing removed, shaped (explananda, retrainings).
A seed can move all the margins together, and no resampling of the explananda would see that.
"""

import numpy as np
from scipy.special import chdtri

from exemplars.metrics.intervals import Estimate, mean_estimate, students_t, sum_of_estimates


def margin_drop_estimate(drops: np.ndarray, repeated: np.ndarray | None = None) -> Estimate:
    """The mean of the explananda's margin drops. With `repeated`, the interval covers the seeds of training too."""
    over_explananda = mean_estimate(drops)
    if repeated is None:
        return over_explananda
    mean_margins = repeated.mean(axis=0)
    standard_error = np.sqrt(2) * mean_margins.std(ddof=1)  # a drop is the difference of two trainings
    error = students_t(len(mean_margins)) * float(standard_error)
    return sum_of_estimates([over_explananda, Estimate(0.0, -error, error)])


def margin_spread_estimate(repeated: np.ndarray) -> Estimate:
    """The standard deviation of a margin between retrainings, as a mean over the explananda."""
    over_explananda = mean_estimate(repeated.std(axis=1, ddof=1))
    degrees_of_freedom = repeated.shape[1] - 1
    low_ratio, high_ratio = np.sqrt(degrees_of_freedom / chdtri(degrees_of_freedom, [0.025, 0.975]))
    spread = over_explananda.value
    over_retrainings = Estimate(0.0, spread * (low_ratio - 1), spread * (high_ratio - 1))
    total = sum_of_estimates([over_explananda, over_retrainings])
    return total._replace(low=max(total.low, 0.0))
