"""The paper's five metrics (§3), on plain arrays, so that they can score any library's explanations.

`indices` is shaped (explananda, N): row t holds the training examples that explain explanandum t. The formulas come
first. Each function that ends in `_estimate` adds an interval, by the resampling in `bootstrap.py`.
"""

from math import comb
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from exemplars.errors import InputError, check_choice, check_count
from exemplars.metrics import bootstrap
from exemplars.metrics.bootstrap import Estimate as Estimate
from exemplars.metrics.bootstrap import difference_estimate as difference_estimate
from exemplars.metrics.bootstrap import mean_estimate as mean_estimate
from exemplars.support.arrays import as_array, blocks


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
    most = n_train if check_choice(per, ("train", "slot"), "normalisation") == "train" else rows.size
    return len(np.unique(rows)) / most


def overlap(indices: Any) -> float:
    """The mean Jaccard similarity, |A ∩ B| / |A ∪ B|, over distinct pairs of explanations A and B."""
    rows, total = _checked(indices), 0.0
    if len(rows) < 2:
        raise InputError("Overlap needs at least two explanations.")
    members = bootstrap.incidence(rows)  # a row for each explanation, with a 1 for each of its examples
    for block in blocks(len(rows), 256):
        shared = sparse.triu(members[block] @ members[block.start :].T, k=1).data  # |A ∩ B|, for each later B
        total += (shared / (2 * rows.shape[1] - shared)).sum()
    return float(total / comb(len(rows), 2))


def correctness(indices: Any, train_meets_rule: Any) -> float:
    """The share of examples that meet the rule. Pass only the explanations of explananda that meet it."""
    meets = as_array(train_meets_rule)
    if meets.ndim != 1 or not np.isin(meets, (0, 1)).all():
        raise InputError("train_meets_rule must hold one true/false value per training example.")
    return float(meets[_checked(indices, len(meets))].mean())


def cosine(explananda: Any, train: Any, indices: Any = None) -> np.ndarray:
    """Cosine similarity clipped to [0, 1]: with every training example, or only with those in `indices`."""
    a, b = _unit(explananda), as_array(train)
    if indices is None:
        return (a @ _unit(b).T).clip(0, 1)
    by_place = [np.einsum("ij,ij->i", a, _unit(b[column])) for column in _checked(indices, len(b)).T]
    return np.transpose(by_place).clip(0, 1)


def rank_correlations(predicted: Any, actual: Any) -> np.ndarray:
    """Spearman's correlation of each row of one array with the same row of another; zero if either is constant."""
    a, b = (pd.DataFrame(as_array(values)).rank(axis=1).to_numpy() for values in (predicted, actual))
    return (_unit(a - a.mean(1, keepdims=True)) * _unit(b - b.mean(1, keepdims=True))).sum(1)


def lds_ceiling(margins: Any, again: Any) -> Estimate:
    """The highest LDS that an explainer could have. Both are (explananda, subsets), retrained from different seeds.

    Each retraining is a signal plus noise. If the signal correlates with either at c, they correlate with each other
    at c², and no explainer can predict more than the signal.
    """
    agreement = mean_estimate(rank_correlations(margins, again))
    return Estimate(*np.sqrt(np.clip(agreement, 0, 1)).tolist())


def overlap_estimate(indices: Any, seed: int = 0) -> Estimate:
    """`overlap` with a percentile interval. An explanandum drawn twice is not paired with itself."""
    return bootstrap.around(overlap(indices), bootstrap.overlaps(_checked(indices), seed))


def active_domain_estimate(indices: Any, n_train: int, per: str = "train", seed: int = 0) -> Estimate:
    """`active_domain` with an interval. A resample repeats explananda and so uses fewer examples: its
    spread is kept, and moved to centre on the value."""
    value, rows = active_domain(indices, n_train, per), _checked(indices)
    used = bootstrap.examples_used(rows, seed) / len(np.unique(rows))
    return bootstrap.around(value, (value * (1 + used - used.mean())).clip(0, 1))


def _unit(vectors: Any) -> np.ndarray:
    values = as_array(vectors).astype(float)
    norms = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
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
