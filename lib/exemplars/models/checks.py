"""The caller's features, labels and weights, checked and made into tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from exemplars.errors import InputError
from exemplars.support.arrays import as_array

MAX_CELLS = 200_000_000


def as_inputs(x: Any, what: str) -> Tensor:
    """A private tensor of finite numbers, with at least one row."""
    if sparse.issparse(x):
        check_dense(x.shape[0], x.shape[-1], what)
        x = x.toarray()
    try:
        values = as_array(x)
        rows = torch.from_numpy(np.array(values, dtype=None if values.dtype.kind in "iuf" else float, order="C"))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers ({error}).") from error
    if rows.ndim < 2 or not rows.numel():
        raise InputError(f"{what} must be shaped (rows, features) and not be empty; got {tuple(rows.shape)}.")
    bad = np.flatnonzero(~np.isfinite(rows.numpy()).reshape(len(rows), -1).all(1))
    if len(bad):
        raise InputError(f"{what} hold NaN or infinite values in {len(bad)} rows, first in row {int(bad[0])}.")
    return rows


def check_dense(rows: int, columns: int, what: str) -> None:
    """Refuse a sparse matrix that is too large to make dense."""
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{what} are a sparse matrix of {rows:,} x {columns:,}, and at most {MAX_CELLS:,} cells can be made "
            "dense. Keep fewer columns (max_features, say), or reduce them with TruncatedSVD."
        )


def column_names(x: Any) -> list[Any] | None:
    """A DataFrame's columns, by which later rows are matched."""
    return list(x.columns) if hasattr(x, "columns") else None


def row_names(x: Any) -> np.ndarray | None:
    """The index of a DataFrame or a Series."""
    return x.index.to_numpy() if hasattr(x, "iloc") else None


def with_columns(x: Any, columns: list[Any] | None) -> Any:
    """A DataFrame of explananda, with the training columns in their order."""
    if columns is None or not hasattr(x, "columns"):
        return x
    if missing := [name for name in columns if name not in x.columns]:
        raise InputError(f"The explananda lack the training columns {missing}.")
    return x[columns]


def read_like(example: Tensor, columns: list[Any] | None, x: Any) -> Tensor:
    """Explananda as a tensor like `example`, after checking their shape and values."""
    rows = as_inputs(with_columns(x, columns), "The explananda")
    if rows.shape[1:] != example.shape[1:]:
        wanted = ", ".join(map(str, example.shape[1:]))
        raise InputError(f"The explananda are shaped {tuple(rows.shape)}, but the model takes (rows, {wanted}).")
    return rows.to(example)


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
    return labels
