"""From scores to explanations: which N training examples are shown."""

from typing import Any, NamedTuple

import numpy as np

from exemplars.arrays import as_array, blocks
from exemplars.errors import InputError, check_choice, check_count

SELECTIONS = ("absolute", "supporters", "opposers", "both")


class TopN(NamedTuple):
    """Both shaped (explananda, N), strongest first."""

    indices: np.ndarray
    scores: np.ndarray

    def first(self, n: int) -> "TopN":
        """The explanations of a smaller size."""
        return TopN(self.indices[:, :n], self.scores[:, :n])


def top_n(scores: Any, n: int, select: str = "absolute") -> TopN:
    """The N examples of each row of a score matrix. Of equal scores, the earlier example comes first.

    select: the largest "absolute" scores, the highest ("supporters"), the lowest ("opposers"), or
    "both", which takes a supporter and an opposer in turn.
    """
    values = as_array(scores)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "iuf":
        raise InputError(f"Scores must be numbers shaped (explananda, training examples); got {values.shape}.")
    check_size(n, values.shape[1])
    check_choice(select, SELECTIONS, "way to select examples")
    indices = np.concatenate([_select(values[block].astype(float), n, select) for block in blocks(len(values), 256)])
    return TopN(indices, np.take_along_axis(values, indices, axis=1))


def check_size(n: int, n_train: int) -> None:
    """Refuse an explanation size that the training set cannot fill."""
    if check_count(n, "N") > n_train:
        raise InputError(f"N is {n}, but there are only {n_train} training examples to choose from.")


def _select(scores: np.ndarray, n: int, select: str) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise InputError("The scores hold NaN or infinite values.")
    if select != "both" or n == 1:
        return _largest(np.abs(scores) if select == "absolute" else -scores if select == "opposers" else scores, n)
    chosen = np.empty((len(scores), n), dtype=np.intp)
    chosen[:, ::2] = _largest(scores, (n + 1) // 2)
    np.put_along_axis(scores, chosen[:, ::2], np.inf, axis=1)  # no example is shown twice
    chosen[:, 1::2] = _largest(-scores, n // 2)
    return chosen


def _largest(keys: np.ndarray, n: int) -> np.ndarray:
    cut = np.partition(keys, -n, axis=1)[:, -n, None]
    rows, columns = np.nonzero(keys >= cut)
    order = np.lexsort((-keys[rows, columns], rows))
    return columns[order][np.searchsorted(rows, np.arange(len(keys)))[:, None] + np.arange(n)]
