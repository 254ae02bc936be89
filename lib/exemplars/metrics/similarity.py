"""How alike two things are: the cosine of their vectors, or the correlation of their ranks."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exemplars.metrics.formulas import checked_indices
from exemplars.support.arrays import as_array


def cosine(explananda: ArrayLike, train: ArrayLike, indices: ArrayLike | None = None) -> np.ndarray:
    """The cosine similarity of explananda and training examples, clipped to [0, 1].

    Parameters
    ----------
    explananda : array, shaped (explananda, features)
        Their vectors.
    train : array, shaped (training examples, features)
        The training examples' vectors.
    indices : array of int, shaped (explananda, N), optional
        Compare each explanandum with these examples alone.

    Returns
    -------
    array
        Shaped (explananda, training examples), or like `indices`.

    Examples
    --------
    >>> from exemplars.metrics import cosine
    >>> cosine([[1, 0]], [[2, 0], [3, 4], [-1, 0]]).tolist()
    [[1.0, 0.6, 0.0]]
    """
    directions = _unit_rows(explananda)
    train = as_array(train)
    if indices is None:
        return (directions @ _unit_rows(train).T).clip(0, 1)
    columns = checked_indices(indices, len(train)).T
    by_rank = [np.vecdot(directions, _unit_rows(train[examples])) for examples in columns]
    return np.transpose(by_rank).clip(0, 1)


def rank_correlations(predicted: ArrayLike, actual: ArrayLike) -> np.ndarray:
    """Spearman's correlation of each row of one array with the same row of another.

    Parameters
    ----------
    predicted, actual : array, shaped (explananda, subsets)
        For the LDS, the sums of the scores over each subset, and the margins after retraining on it.

    Returns
    -------
    array, shaped (explananda,)
        Zero where either row is constant.

    Examples
    --------
    >>> from exemplars.metrics import rank_correlations
    >>> rank_correlations([[1, 2, 3], [1, 2, 3]], [[1, 4, 9], [3, 2, 1]]).round(6).tolist()
    [1.0, -1.0]
    """
    return np.vecdot(standard_ranks(predicted), standard_ranks(actual))


def standard_ranks(values: ArrayLike) -> np.ndarray:
    """The ranks within each row, centred and of length 1, so that the product of two rows is their correlation."""
    ranks = pd.DataFrame(as_array(values)).rank(axis=1).to_numpy()
    return _unit_rows(ranks - ranks.mean(axis=1, keepdims=True))


def _unit_rows(vectors: ArrayLike) -> np.ndarray:
    """Each row over its length. A row of zeros stays as it is."""
    rows = as_array(vectors).astype(float)
    lengths = np.sqrt(np.vecdot(rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return rows
