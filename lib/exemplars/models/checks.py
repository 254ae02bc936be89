"""The caller's labels and weights, checked and made into tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from exemplars.errors import InputError
from exemplars.support.arrays import as_array


def column_names(x: Any) -> list[Any] | None:
    """A DataFrame's columns, by which later rows are matched."""
    return list(x.columns) if hasattr(x, "columns") else None


def row_names(x: Any) -> np.ndarray | None:
    """The index of a DataFrame or a Series."""
    return x.index.to_numpy() if hasattr(x, "iloc") else None


def as_weights(weights: Any, classes: np.ndarray, y: Tensor) -> Tensor:
    """One weight per row, from None, a number for each row or for each class, or a mapping from class to weight."""
    if isinstance(weights, Mapping):
        if unknown := [name for name in weights if name not in classes.tolist()]:
            raise InputError(f"weights names {unknown}, but the classes are {classes[:20].tolist()}.")
        weights = np.array([weights.get(name, 1) for name in classes.tolist()])[as_array(y)]
    try:
        values = np.ones(len(y)) if weights is None else as_array(weights).astype(float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape == (len(classes),) != y.shape:
        values = values[as_array(y)]
    if values.shape != y.shape or not (np.isfinite(values) & (values >= 0)).all() or not values.any():
        raise InputError(
            f"weights must be {len(y)} numbers, one for each row, or {len(classes)}, one for each class, or a "
            "mapping from class to number. None may be negative, and not all zero."
        )
    return torch.tensor(values, device=y.device)


def positions_in(classes: np.ndarray, labels: np.ndarray) -> Tensor:
    """Each label's position among a model's classes."""
    position = {name: index for index, name in enumerate(classes.tolist())}
    if unknown := set(labels.tolist()) - set(position):
        raise InputError(
            f"The label {min(unknown)!r} is not among the model's classes, {classes[:10].tolist()}. Give a torch model "
            "`classes`, the label of each output in order. Regression is not supported."
        )
    return torch.tensor([position[label] for label in labels.tolist()])


def as_positions(labels: Any, classes: np.ndarray, count: int) -> Tensor:
    """Labels that are given as positions among the classes, one for each of so many rows."""
    positions = as_array(labels)
    if positions.shape != (count,) or not np.isin(positions, range(len(classes))).all():
        raise InputError(f"labels must be {count} positions among the {len(classes)} classes.")
    return torch.tensor(positions.astype(int))


def following_labels(weights: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """The rows' weights after relabelling. Weights that depend on the class alone follow the new label."""
    by_class = weights.new_ones(int(old.maximum(new).max()) + 1).scatter(0, old, weights)
    return by_class[new] if by_class[old].equal(weights) else weights


def check_dtype(dtype: Any) -> torch.dtype:
    """Return `dtype` if it is precise enough to invert a curvature in."""
    if dtype not in (torch.float32, torch.float64):
        raise InputError(
            f"dtype must be torch.float32 or torch.float64, not {dtype!r}. It is the precision of the explainers' "
            "own copy, so a model or data in half precision can be passed as they are."
        )
    return dtype


def as_labels(y: Any, count: int) -> np.ndarray:
    """One label per row, from labels shaped (n,) or (n, 1), of two or more classes."""
    labels = as_array(y)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"The labels are shaped {labels.shape}; for {count} rows pass ({count},) or ({count}, 1).")
    labels = labels.ravel()
    if any(label is None or str(label) in ("nan", "<NA>") and not isinstance(label, str) for label in labels):
        raise InputError("Some labels are missing (None or NaN).")
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("The labels mix text and numbers. Make them all one or the other.")
    if len(set(labels)) < 2:
        raise InputError(f"The labels hold a single class, {labels[0]}. A classifier needs at least two.")
    if labels.dtype.kind == "f" and (labels % 1).any() and len(set(labels)) > 2:
        raise InputError(
            "The labels are continuous numbers, and regression is not supported. If they do name classes, pass them "
            "as text."
        )
    return labels
