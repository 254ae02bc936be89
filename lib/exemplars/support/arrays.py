"""NumPy arrays from whatever the caller has."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import Protocol, TypeVar, cast

import numpy as np

from exemplars.errors import InputError

MAX_CELLS = 200_000_000
Rows = TypeVar("Rows")


class Sparse(Protocol):
    """A SciPy sparse matrix or array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def toarray(self) -> np.ndarray: ...


def as_array(values: object) -> np.ndarray:
    """A NumPy array of a list, an array, a pandas object or a torch tensor on any device."""
    if not hasattr(values, "detach"):
        return np.asarray(values)
    tensor = values.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":  # which NumPy lacks
        tensor = tensor.float()
    return np.asarray(tensor)


def as_rows(x: object, what: str) -> np.ndarray:
    """A private array of finite numbers, with at least one row."""
    try:
        rows = dense(cast(Sparse, x)) if hasattr(x, "toarray") else as_array(x)
        is_numeric = rows.dtype.kind in "iuf"
        rows = rows.astype(rows.dtype if is_numeric else float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers ({error}).") from error
    if rows.ndim < 2 or not rows.size:
        raise InputError(f"{what} must be shaped (rows, features) and not be empty; got {rows.shape}.")
    if not np.isfinite(rows).all():
        first = np.argwhere(~np.isfinite(rows))[0, 0]
        raise InputError(f"{what} hold NaN or infinite values, first in row {first}.")
    return rows


def dense(matrix: Sparse, rows: int = 0) -> np.ndarray:
    """A sparse matrix as an array, unless it, or the matrix of so many `rows` that it is part of, is too large."""
    if max(rows, matrix.shape[0]) * matrix.shape[-1] > MAX_CELLS:
        raise InputError(
            f"At most {MAX_CELLS:,} cells of a sparse matrix can be made dense, and this has {matrix.shape[-1]:,} "
            "columns. Keep fewer (max_features, say), or reduce them with TruncatedSVD."
        )
    return matrix.toarray()


def with_columns(x: Rows, columns: Sequence[Hashable] | None) -> Rows:
    """A DataFrame of explananda, with the training columns in their order. Other rows come back as they are."""
    if not columns or not hasattr(x, "columns"):
        return x
    missing = [name for name in columns if name not in x.columns]
    if missing:
        raise InputError(f"The explananda lack the training columns {missing}.")
    return x[list(columns)]  # type: ignore[index]


def blocks(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` positions."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def fingerprint(data: bytes) -> int:
    """A 64-bit hash that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
