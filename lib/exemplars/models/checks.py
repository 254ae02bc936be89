"""The caller's labels and weights, checked and made into tensors."""

from collections.abc import Hashable, Mapping
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from exemplars.errors import InputError
from exemplars.support.arrays import as_array

Weights: TypeAlias = ArrayLike | Mapping | None


def column_names(x: object) -> list[Hashable] | None:
    """A DataFrame's columns, by which later rows are matched."""
    return list(x.columns) if hasattr(x, "columns") else None


def row_names(x: object) -> np.ndarray | None:
    """The index of a DataFrame or a Series."""
    return x.index.to_numpy() if hasattr(x, "iloc") and hasattr(x, "index") else None


def as_weights(weights: Weights, classes: np.ndarray, y: Tensor) -> Tensor:
    """One weight per row, from None, a number for each row or for each class, or a mapping from class to weight."""
    rule = (
        f"weights must be {len(y)} numbers, one for each row, or {len(classes)}, one for each class, or a "
        "mapping from class to number. None may be negative, and not all zero."
    )
    if isinstance(weights, Mapping):
        unknown = [name for name in weights if name not in classes.tolist()]
        if unknown:
            raise InputError(f"weights names {unknown}, but the classes are {classes[:20].tolist()}.")
        weights = np.array([weights.get(name, 1) for name in classes.tolist()])[as_array(y)]
    try:
        values = np.ones(len(y)) if weights is None else as_array(weights).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(rule) from error
    if values.shape == classes.shape and values.shape != y.shape:
        values = values[as_array(y)]
    if values.shape != y.shape or not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise InputError(rule)
    return torch.tensor(values, device=y.device)


def positions_in(classes: np.ndarray, labels: np.ndarray) -> Tensor:
    """Each label's position among a model's classes."""
    position = {name: index for index, name in enumerate(classes.tolist())}
    unknown = set(labels.tolist()) - set(position)
    if unknown:
        raise InputError(
            f"The label {min(unknown)!r} is not among the model's classes, {classes[:10].tolist()}. Give a torch model "
            "`classes`, the label of each output in order. Regression is not supported."
        )
    return torch.tensor([position[label] for label in labels.tolist()])


def as_positions(labels: ArrayLike, classes: np.ndarray, count: int) -> Tensor:
    """Labels that are given as positions among the classes, one for each of so many rows."""
    positions = as_array(labels)
    if positions.shape != (count,) or not np.isin(positions, range(len(classes))).all():
        raise InputError(f"labels must be {count} positions among the {len(classes)} classes.")
    return torch.tensor(positions.astype(int))


def following_labels(weights: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """The rows' weights after relabelling. Weights that depend on the class alone follow the new label."""
    n_classes = int(old.maximum(new).max()) + 1
    by_class = weights.new_ones(n_classes).scatter(0, old, weights)
    depends_on_class_alone = by_class[old].equal(weights)
    return by_class[new] if depends_on_class_alone else weights


def check_dtype(dtype: torch.dtype) -> torch.dtype:
    """Return `dtype` if it is precise enough to invert a curvature in."""
    if dtype not in (torch.float32, torch.float64):
        raise InputError(
            f"dtype must be torch.float32 or torch.float64, not {dtype!r}. It is the precision of the explainers' "
            "own copy, so a model or data in half precision can be passed as they are."
        )
    return dtype


def as_labels(y: ArrayLike, count: int) -> np.ndarray:
    """One label per row, from labels shaped (n,) or (n, 1), of two or more classes."""
    labels = as_array(y)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"The labels are shaped {labels.shape}; for {count} rows pass ({count},) or ({count}, 1).")
    labels = labels.ravel()
    if any(_is_missing(label) for label in labels):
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


def _is_missing(label: object) -> bool:
    """None, NaN or pandas' NA. The text "nan" is a label like any other."""
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>")
