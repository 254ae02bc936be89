"""The paper's five metrics (§3), on plain arrays, so that they can score any library's explanations.

`indices` is shaped (explananda, N): row t holds the training examples that explain explanandum t.
"""

from collections.abc import Iterator
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from exemplars.errors import InputError, check_choice, check_count
from exemplars.support.arrays import as_array, blocks


def relevance(indices: ArrayLike, similarity: ArrayLike) -> float:
    """The mean similarity of an explanandum to its examples (§3.2).

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The training examples that explain each explanandum.
    similarity : array, shaped (explananda, training examples)
        How alike each pair is, such as `cosine` gives.

    Returns
    -------
    float
        Higher is better.

    Examples
    --------
    >>> from exemplars.metrics import relevance
    >>> relevance([[0, 2]], similarity=[[1.0, 0.0, 0.5]])
    0.75
    """
    return float(relevance_of_each(indices, similarity).mean())


def relevance_of_each(indices: ArrayLike, similarity: ArrayLike) -> np.ndarray:
    """Each explanandum's mean similarity to its examples."""
    similarity = as_array(similarity)
    if similarity.ndim != 2 or len(similarity) != len(as_array(indices)):
        raise InputError(f"similarity is shaped {similarity.shape}; pass one row for each of the explanations.")
    indices = checked_indices(indices, n_train=similarity.shape[1])
    to_examples = np.take_along_axis(similarity, indices, axis=1)
    if not np.isfinite(to_examples).all():
        raise InputError("similarity holds NaN or infinite values.")
    return to_examples.mean(axis=1)


def popularity(indices: ArrayLike, n_train: int) -> np.ndarray:
    """The share of the explanations that each training example appears in (§3.3).

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The training examples that explain each explanandum.
    n_train : int
        The number of training examples.

    Returns
    -------
    array, shaped (training examples,)
        From 0, for an example that is never shown, to 1, for one that always is.

    Examples
    --------
    >>> from exemplars.metrics import popularity
    >>> popularity([[0, 1], [0, 2]], n_train=4).tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    indices = checked_indices(indices, n_train)
    times_shown = np.bincount(indices.ravel(), minlength=n_train)
    return times_shown / len(indices)


def active_domain(indices: ArrayLike, n_train: int, per: str = "train") -> float:
    """The number of distinct training examples that are ever shown, as a share (§3.3).

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The training examples that explain each explanandum.
    n_train : int
        The number of training examples.
    per : {"train", "slot"}
        Divide by `n_train`, or by the number of slots, which is N times the number of explananda.

    Returns
    -------
    float
        Higher is better.

    Examples
    --------
    >>> from exemplars.metrics import active_domain
    >>> active_domain([[0, 1], [0, 2]], n_train=10)
    0.3
    >>> active_domain([[0, 1], [0, 2]], n_train=10, per="slot")
    0.75
    """
    indices = checked_indices(indices, n_train)
    check_choice(per, ("train", "slot"), "normalisation")
    distinct = len(np.unique(indices))
    return distinct / (n_train if per == "train" else indices.size)


def overlap(indices: ArrayLike) -> float:
    """The mean Jaccard similarity, ``|A ∩ B| / |A ∪ B|``, over all pairs of explanations A and B (§3.3).

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The training examples that explain each explanandum.

    Returns
    -------
    float
        Lower is better. It is 1 if every explanandum gets the same examples.

    Examples
    --------
    >>> from exemplars.metrics import overlap
    >>> overlap([[0, 1, 2], [0, 1, 3]])
    0.5
    """
    indices = checked_indices(indices)
    if len(indices) < 2:
        raise InputError("Overlap needs at least two explanations.")
    total = sum(similarities.sum() for _, similarities in jaccard_similarities(indices))
    return float(total / comb(len(indices), 2))


def jaccard_similarities(indices: np.ndarray) -> Iterator[tuple[slice, sparse.csr_array]]:
    """Each explanation's Jaccard similarity to every later one, for a block of explanations at a time.

    The matrices are sparse, since most pairs share no example.
    """
    size = indices.shape[1]
    members = membership(indices)
    for block in blocks(len(indices), 256):
        pairs = sparse.triu(members[block] @ members.T, k=block.start + 1, format="csr")
        intersection = pairs.data
        union = 2 * size - intersection
        pairs.data = intersection / union
        yield block, pairs


def correctness(indices: ArrayLike, train_meets_rule: ArrayLike) -> float:
    """The share of the examples that meet a rule's condition, whether they follow the rule or break it (§3.4).

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The explanations of those explananda that meet the condition, and of no others.
    train_meets_rule : array of bool, shaped (training examples,)
        Which training examples meet it.

    Returns
    -------
    float
        Higher is better.

    Examples
    --------
    >>> from exemplars.metrics import correctness
    >>> correctness([[0, 1], [0, 2]], train_meets_rule=[True, True, False])
    0.75
    """
    return float(correctness_of_each(indices, train_meets_rule).mean())


def correctness_of_each(indices: ArrayLike, train_meets_rule: ArrayLike) -> np.ndarray:
    """The share of each explanandum's examples that meet the condition."""
    meets = as_array(train_meets_rule)
    if meets.ndim != 1 or not np.isin(meets, (0, 1)).all():
        raise InputError("train_meets_rule must hold one true/false value per training example.")
    indices = checked_indices(indices, n_train=len(meets))
    return meets[indices].mean(axis=1)


def membership(indices: np.ndarray) -> sparse.csr_array:
    """Shaped (explananda, examples that are ever shown), with a 1 where the explanation holds the example."""
    _, columns = np.unique(indices.ravel(), return_inverse=True)
    row_starts = np.arange(0, indices.size + 1, indices.shape[1])
    return sparse.csr_array((np.ones(indices.size), columns, row_starts))


def checked_indices(indices: ArrayLike, n_train: int | None = None) -> np.ndarray:
    """`indices` as an array, if each of its rows names distinct training examples."""
    rows = as_array(indices)
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "iu":
        raise InputError(f"indices must be whole numbers shaped (explananda, N), and not empty; got {rows.shape}.")
    too_high = n_train is not None and rows.max() >= check_count(n_train, "n_train")
    if rows.min() < 0 or too_high:
        raise InputError(f"indices run from {rows.min()} to {rows.max()}, outside the training examples.")
    in_order = np.sort(rows, axis=1)
    if (in_order[:, 1:] == in_order[:, :-1]).any():
        raise InputError("An explanation lists the same training example twice.")
    return rows.astype(np.intp)
