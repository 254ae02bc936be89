"""From scores to explanations: which N training examples are shown."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from exemplars.errors import InputError, check_choice, check_count
from exemplars.support.arrays import as_array

SELECTIONS = ("absolute", "supporters", "opposers", "both")
_ROWS_AT_ONCE = 256


class TopN(NamedTuple):
    """Both shaped (explananda, N), strongest first."""

    indices: np.ndarray
    scores: np.ndarray


def top_n(scores: ArrayLike, n: int, select: str = "absolute") -> TopN:
    """Pick the N examples to show from each row of a score matrix. Of equal scores, the earlier example comes first.

    Parameters
    ----------
    scores : array-like of shape (explananda, training examples)
        The score matrix. A tensor is ranked on its own device.
    n : int
        How many examples to show for each explanandum.
    select : {"absolute", "supporters", "opposers", "both"}, default "absolute"
        Take the largest absolute scores, the highest, the lowest, or a supporter and an opposer in turn.

    Returns
    -------
    TopN
        The examples' `indices` and `scores`, both shaped (explananda, n), strongest first.

    Examples
    --------
    >>> import exemplars as ex
    >>> scores = [[0.2, -0.9, 0.5, 0.1]]
    >>> ex.top_n(scores, 2).indices.tolist()
    [[1, 2]]
    >>> ex.top_n(scores, 2, "supporters").scores.tolist()
    [[0.5, 0.2]]
    """
    matrix = _as_matrix(scores)
    check_size(n, matrix.shape[1])
    check_choice(select, SELECTIONS, "way to select examples")
    chosen = torch.cat([_select(block.double(), n, select) for block in matrix.split(_ROWS_AT_ONCE)])
    return TopN(as_array(chosen), as_array(matrix.gather(1, chosen)))


def summarise(score_blocks: Iterable[np.ndarray], n: int, subsets: np.ndarray) -> dict[str, np.ndarray]:
    """All that metrics need of a score matrix, which comes a block at a time and is let go.

    That is the top N under each selection, and the sum of the scores over each subset of the training examples.
    """
    members = subsets.T.astype(float)
    parts = defaultdict(list)
    for scores in score_blocks:
        parts["sums"].append(scores @ members)
        for select in SELECTIONS:
            top = top_n(scores, n, select)
            parts[f"{select} indices"].append(top.indices)
            parts[f"{select} scores"].append(top.scores)
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def check_size(n: int, n_train: int) -> None:
    """Refuse an explanation size that the training set cannot fill."""
    if check_count(n, "N") > n_train:
        raise InputError(f"N is {n}, but there are only {n_train} training examples to choose from.")


def _as_matrix(scores: ArrayLike) -> Tensor:
    """A tensor stays where it is, so that only the N best leave a GPU."""
    values = scores.detach() if isinstance(scores, Tensor) else as_array(scores)
    are_numbers = values.dtype != torch.bool if isinstance(values, Tensor) else values.dtype.kind in "iuf"
    if values.ndim != 2 or 0 in values.shape or not are_numbers:
        raise InputError(f"Scores must be numbers shaped (explananda, training examples); got {tuple(values.shape)}.")
    return values if isinstance(values, Tensor) else torch.from_numpy(np.require(values, float, ["C", "W"]))


def _select(scores: Tensor, n: int, select: str) -> Tensor:
    extremes = torch.stack(scores.aminmax())  # quicker to check than every score
    if not extremes.isfinite().all():
        raise InputError("The scores hold NaN or infinite values.")
    if select == "absolute":
        return _largest(scores.abs(), n)
    if select == "opposers":
        return _largest(-scores, n)
    if select == "supporters" or n == 1:
        return _largest(scores, n)
    supporters = _largest(scores, (n + 1) // 2)
    opposers = _largest((-scores).scatter_(1, supporters, -torch.inf), n // 2)  # no example is shown twice
    in_turn = supporters.new_empty(len(scores), n)
    in_turn[:, ::2] = supporters
    in_turn[:, 1::2] = opposers
    return in_turn


def _largest(keys: Tensor, n: int) -> Tensor:
    """topk breaks ties as it pleases, so a row with a tie among its best is sorted in full."""
    best, chosen = keys.topk(min(n + 1, keys.shape[1]))
    tied = (best[:, 1:] == best[:, :-1]).any(1)
    chosen[tied, :n] = keys[tied].argsort(descending=True, stable=True)[:, :n]
    return chosen[:, :n]
