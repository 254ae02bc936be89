"""The linear datamodeling score (Park and others, 2023), and the most that it could be.

Every explanandum is measured on the same subsets and the same retrained models, so they share that noise. The
intervals therefore resample the subsets as well as the explananda.
"""

import numpy as np
from numpy.typing import ArrayLike

from exemplars.errors import InputError
from exemplars.metrics.intervals import Estimate, resamples, students_t
from exemplars.metrics.similarity import rank_correlations, standard_ranks
from exemplars.support.arrays import as_array

_NEARLY_ONE = 1 - 1e-12  # Fisher's transformation of a correlation of 1 is infinite


def lds_estimate(predicted: ArrayLike, actual: ArrayLike, seed: int = 0) -> Estimate:
    """The LDS: the rank correlation of predicted and real margins over subsets, as a mean over explananda.

    Parameters
    ----------
    predicted : array, shaped (explananda, subsets)
        The sum of an explainer's scores over each subset of the training examples.
    actual : array, shaped (explananda, subsets)
        The margin of the model that was retrained on each subset.
    seed : int
        Fixes the resamples.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars.metrics import lds_estimate
    >>> margins, noise = np.random.default_rng(0).normal(size=(2, 30, 100))
    >>> round(lds_estimate(margins + noise, margins).value, 1)
    0.7
    """
    shape = as_array(actual).shape
    if len(shape) != 2 or as_array(predicted).shape != shape:
        raise InputError(f"Pass two arrays shaped (explananda, subsets), not {as_array(predicted).shape} and {shape}.")
    value = float(rank_correlations(predicted, actual).mean())
    if shape[1] < 4:  # a correlation over so few subsets could be anything
        return Estimate(value, -1.0, 1.0)

    # Fisher's transformation makes a correlation's errors nearly normal.
    standard_error = _fisher(resampled_lds(predicted, actual, seed)).std()
    fewest = min(shape) if shape[0] > 1 else shape[1]
    error = students_t(fewest) * standard_error
    return Estimate(value, float(np.tanh(_fisher(value) - error)), float(np.tanh(_fisher(value) + error)))


def lds_ceiling(margins: ArrayLike, again: ArrayLike) -> Estimate:
    """The highest LDS that any explainer could have, where retraining is random.

    Each retraining is a signal plus noise. If the signal correlates with either at c, they correlate with each other
    at c², and no explainer can predict more than the signal.

    Parameters
    ----------
    margins, again : array, shaped (explananda, subsets)
        The margins after two retrainings on each subset, from different seeds.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars.metrics import lds_ceiling
    >>> signal, noise, other_noise = np.random.default_rng(0).normal(size=(3, 30, 100))
    >>> round(lds_ceiling(signal + noise, signal + other_noise).value, 1)
    0.7
    """
    agreement = lds_estimate(margins, again)
    return Estimate(*np.sqrt(np.clip(agreement, 0, 1)).tolist())


def resampled_lds(predicted: ArrayLike, actual: ArrayLike, seed: int = 0) -> np.ndarray:
    """The LDS in each resample of the explananda and of the subsets. One seed gives every explainer the same ones.

    A resample weighs each subset by how often it was drawn, and keeps the ranks that the subsets have in the whole.
    """
    x = standard_ranks(predicted)
    y = standard_ranks(actual)
    n_explananda, n_subsets = x.shape
    subset_weights = resamples(n_subsets, seed) / n_subsets
    explanandum_weights = resamples(n_explananda, seed + 1) / n_explananda

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Shaped (resamples, explananda)."""
        return subset_weights @ (a * b).T - (subset_weights @ a.T) * (subset_weights @ b.T)

    spreads = np.sqrt(covariance(x, x).clip(0) * covariance(y, y).clip(0))
    correlations = np.divide(covariance(x, y), spreads, out=np.zeros_like(spreads), where=spreads > 1e-9)
    return np.vecdot(correlations, explanandum_weights)


def _fisher(correlations: np.ndarray | float) -> np.ndarray:
    return np.arctanh(np.clip(correlations, -_NEARLY_ONE, _NEARLY_ONE))
