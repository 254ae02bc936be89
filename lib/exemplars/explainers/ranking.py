"""From scores to explanations: which N training examples are shown."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from exemplars.errors import InputError, check_choice, check_count
from exemplars.support.arrays import as_array

SELECTIONS = ("absolute", "supporters", "opposers", "both")


class TopN(NamedTuple):
    """Both shaped (explananda, N), strongest first."""

    indices: np.ndarray
    scores: np.ndarray


def top_n(scores: Any, n: int, select: str = "absolute") -> TopN:
    """The N examples of each row of a score matrix. Of equal scores, the earlier example comes first.

    select: the largest "absolute" scores, the highest ("supporters"), the lowest ("opposers"), or
    "both", which takes a supporter and an opposer in turn.
    """
    values = scores.detach() if isinstance(scores, Tensor) else as_array(scores)
    numbers = values.dtype != torch.bool if isinstance(values, Tensor) else values.dtype.kind in "iuf"
    if values.ndim != 2 or 0 in values.shape or not numbers:
        shape = tuple(values.shape)
        raise InputError(f"Scores must be numbers shaped (explananda, training examples); got {shape}.")
    check_size(n, values.shape[1])
    check_choice(select, SELECTIONS, "way to select examples")
    # A tensor is ranked where it is, so that only the N best leave a GPU.
    values = values if isinstance(values, Tensor) else torch.from_numpy(np.require(values, float, ["C", "W"]))
    chosen = torch.cat([_select(block.to(torch.float64, copy=True), n, select) for block in values.split(256)])
    return TopN(as_array(chosen), as_array(values.gather(1, chosen)))


def summarise(score_blocks: Iterable[np.ndarray], n: int, subsets: np.ndarray) -> dict[str, np.ndarray]:
    """All that metrics need of a score matrix, which comes a block at a time and is let go.

    That is the top N under each selection, and the sum of the scores over each subset of the training examples.
    """
    members, parts = subsets.T.astype(float), []
    for scores in score_blocks:
        parts.append({"sums": scores @ members})
        for select in SELECTIONS:
            parts[-1] |= {f"{select} {part}": values for part, values in top_n(scores, n, select)._asdict().items()}
    return {label: np.concatenate([part[label] for part in parts]) for label in parts[0]}


def check_size(n: int, n_train: int) -> None:
    """Refuse an explanation size that the training set cannot fill."""
    if check_count(n, "N") > n_train:
        raise InputError(f"N is {n}, but there are only {n_train} training examples to choose from.")


def _select(scores: Tensor, n: int, select: str) -> Tensor:
    if not torch.stack(scores.aminmax()).isfinite().all():
        raise InputError("The scores hold NaN or infinite values.")
    if select != "both" or n == 1:
        return _largest(scores.abs() if select == "absolute" else -scores if select == "opposers" else scores, n)
    chosen = scores.new_empty(len(scores), n, dtype=torch.long)
    chosen[:, ::2] = _largest(scores, (n + 1) // 2)
    scores.scatter_(1, chosen[:, ::2], torch.inf)  # no example is shown twice
    chosen[:, 1::2] = _largest(-scores, n // 2)
    return chosen


def _largest(keys: Tensor, n: int) -> Tensor:
    """topk breaks ties as it pleases, so a row with a tie among its best is sorted in full."""
    best, chosen = keys.topk(min(n + 1, keys.shape[1]))
    tied = (best[:, 1:] == best[:, :-1]).any(1)
    chosen[tied, :n] = keys[tied].argsort(descending=True, stable=True)[:, :n]
    return chosen[:, :n]
