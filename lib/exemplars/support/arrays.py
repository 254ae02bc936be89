"""NumPy arrays from whatever the caller has."""

import hashlib
from typing import Any

import numpy as np

from exemplars.errors import InputError

MAX_CELLS = 200_000_000


def as_array(values: Any) -> np.ndarray:
    """A NumPy array of a list, an array, a pandas object or a torch tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if str(values.dtype) == "torch.bfloat16":  # which NumPy lacks
            values = values.float()
    return np.asarray(values)


def as_rows(x: Any, what: str) -> np.ndarray:
    """A private array of finite numbers, with at least one row."""
    try:
        rows = as_array(dense(x) if hasattr(x, "toarray") else x)
        rows = rows.astype(rows.dtype if rows.dtype.kind in "iuf" else float, "C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers ({error}).") from error
    if rows.ndim < 2 or not rows.size:
        raise InputError(f"{what} must be shaped (rows, features) and not be empty; got {rows.shape}.")
    if not np.isfinite(rows).all():
        raise InputError(f"{what} hold NaN or infinite values, first in row {np.argwhere(~np.isfinite(rows))[0, 0]}.")
    return rows


def dense(matrix: Any, rows: int = 0) -> np.ndarray:
    """A sparse matrix as an array, unless it, or the matrix of so many `rows` that it is part of, is too large."""
    if max(rows, matrix.shape[0]) * matrix.shape[-1] > MAX_CELLS:
        raise InputError(
            f"At most {MAX_CELLS:,} cells of a sparse matrix can be made dense, and this has {matrix.shape[-1]:,} "
            "columns. Keep fewer (max_features, say), or reduce them with TruncatedSVD."
        )
    return matrix.toarray()


def with_columns(x: Any, columns: list[Any] | None) -> Any:
    """A DataFrame of explananda, with the training columns in their order."""
    if not columns or not hasattr(x, "columns"):
        return x
    if missing := [name for name in columns if name not in x.columns]:
        raise InputError(f"The explananda lack the training columns {missing}.")
    return x[columns]


def blocks(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` positions."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def fingerprint(data: bytes) -> int:
    """A 64-bit hash that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
