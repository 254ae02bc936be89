"""The paper's metrics (§3), on plain arrays, so that they can score any library's explanations.

`indices` is shaped (explananda, N): row t holds the training examples that explain explanandum t.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from exemplars.errors import InputError, check_choice, check_count
from exemplars.support.arrays import as_array, blocks

_RESAMPLES = 500
_BLOCK = 256


class Estimate(NamedTuple):
    """A value with its 95% bootstrap interval over explananda."""

    value: float
    low: float
    high: float


def cosine(explananda: Any, train: Any, indices: Any = None) -> np.ndarray:
    """Cosine similarity clipped to [0, 1]: with every training example, or only with those in `indices`."""
    a, b = _unit(explananda), _unit(train)
    if indices is None:
        return (a @ b.T).clip(0, 1)
    return np.stack([(a * b[column]).sum(1) for column in _checked(indices, len(b)).T], axis=1).clip(0, 1)


def relevance(indices: Any, similarity: Any) -> float:
    """The mean similarity of an explanandum to its examples. `similarity` is (explananda, training examples)."""
    values = as_array(similarity)
    if values.ndim != 2 or len(values) != len(as_array(indices)):
        raise InputError(f"similarity is shaped {values.shape}; pass one row for each of the explanations.")
    chosen = np.take_along_axis(values, _checked(indices, values.shape[1]), axis=1)
    if not np.isfinite(chosen).all():
        raise InputError("similarity holds NaN or infinite values.")
    return float(chosen.mean())


def popularity(indices: Any, n_train: int) -> np.ndarray:
    """The share of the explanations that each training example appears in."""
    rows = _checked(indices, n_train)
    return np.bincount(rows.ravel(), minlength=n_train) / len(rows)


def active_domain(indices: Any, n_train: int, per: str = "train") -> float:
    """The number of distinct examples used, over `n_train`; with per="slot", over N x explananda."""
    rows = _checked(indices, n_train)
    return len(np.unique(rows)) / _domain_size(rows, n_train, per)


def overlap(indices: Any) -> float:
    """The mean Jaccard similarity over distinct pairs of explanations."""
    rows = _checked(indices)
    return float(_weighted_overlap(rows, np.ones((1, len(rows))))[0])


def correctness(indices: Any, train_meets_rule: Any) -> float:
    """The share of examples that meet the rule. Pass only the explanations of explananda that meet it."""
    meets = as_array(train_meets_rule)
    if meets.ndim != 1 or not np.isin(meets, (0, 1)).all():
        raise InputError("train_meets_rule must hold one true/false value per training example.")
    return float(meets[_checked(indices, len(meets))].mean())


def rank_correlations(predicted: Any, actual: Any) -> np.ndarray:
    """Spearman's correlation of each row of one array with the same row of another; zero if either is constant."""
    from scipy.stats import rankdata

    a, b = (rankdata(as_array(values), axis=1) for values in (predicted, actual))
    return (_unit(a - a.mean(1, keepdims=True)) * _unit(b - b.mean(1, keepdims=True))).sum(1)


def mean_estimate(values: Any, seed: int = 0) -> Estimate:
    """The mean of one value per explanandum, with a percentile interval."""
    each = as_array(values).astype(float)
    return _estimate(_resample(len(each), seed) @ each / len(each))


def difference_estimate(values: Any, others: Any, seed: int = 0) -> Estimate:
    """The mean over some explananda less the mean over others. Each group is resampled by itself."""
    a, b = (as_array(group).astype(float) for group in (values, others))
    gaps = _resample(len(a), seed) @ a / len(a) - _resample(len(b), seed + 1) @ b / len(b)
    return _estimate(gaps.round(12) + 0)  # equal means differ by zero, and not by their rounding


def overlap_estimate(indices: Any, seed: int = 0) -> Estimate:
    """`overlap` with a percentile interval. An explanandum drawn twice is not paired with itself."""
    rows = _checked(indices)
    return _estimate(_weighted_overlap(rows, _resample(len(rows), seed)))


def active_domain_estimate(indices: Any, n_train: int, per: str = "train", seed: int = 0) -> Estimate:
    """`active_domain` with an interval. A resample repeats explananda and so uses fewer examples: its
    spread is kept, and moved to centre on the value."""
    rows = _checked(indices, n_train)
    uses = _incidence(rows).T @ _resample(len(rows), seed).T
    shares = np.count_nonzero(uses, axis=0) / _domain_size(rows, n_train, per)
    shares[1:] += shares[0] - shares[1:].mean()
    return _estimate(shares.clip(0, 1))


def _domain_size(rows: np.ndarray, n_train: int, per: str) -> int:
    return n_train if check_choice(per, ("train", "slot"), "normalisation") == "train" else rows.size


def _weighted_overlap(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The overlap when explanandum t counts weights[r, t] times, for each r."""
    if len(rows) < 2:
        raise InputError("Overlap needs at least two explanations.")
    members, total = _incidence(rows), np.zeros(len(weights))
    for block in blocks(len(rows), _BLOCK):
        pairs = sparse.triu(members[block] @ members.T, k=block.start + 1, format="csr")  # only pairs that share
        pairs.data /= 2 * rows.shape[1] - pairs.data
        total += ((pairs @ weights.T) * weights[:, block].T).sum(0)
    count = (weights.sum(1) ** 2 - (weights**2).sum(1)) / 2
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)


def _incidence(rows: np.ndarray) -> sparse.csr_array:
    columns = np.unique(rows.ravel(), return_inverse=True)[1]
    return sparse.csr_array((np.ones(rows.size), columns, np.arange(0, rows.size + 1, rows.shape[1])))


@lru_cache(maxsize=4)
def _resample(count: int, seed: int) -> np.ndarray:
    """How often each explanandum counts: once in the first row, and as drawn with replacement in the others."""
    drawn = np.random.default_rng(seed).integers(count, size=(_RESAMPLES, count))
    return np.vstack([np.ones(count), *(np.bincount(row, minlength=count) for row in drawn)])


def _estimate(values: np.ndarray) -> Estimate:
    return Estimate(float(values[0]), *map(float, np.nanquantile(values[1:], [0.025, 0.975])))


def _unit(vectors: Any) -> np.ndarray:
    values = as_array(vectors).astype(float)
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    values /= np.where(norms > 0, norms, 1)
    return values


def _checked(indices: Any, n_train: int | None = None) -> np.ndarray:
    rows = as_array(indices)
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "iu":
        raise InputError(f"indices must be whole numbers shaped (explananda, N), and not empty; got {rows.shape}.")
    if rows.min() < 0 or (n_train is not None and rows.max() >= check_count(n_train, "n_train")):
        raise InputError(f"indices run from {rows.min()} to {rows.max()}, outside the training examples.")
    if (np.diff(np.sort(rows, axis=1), axis=1) == 0).any():
        raise InputError("An explanation lists the same training example twice.")
    return rows.astype(np.intp)
