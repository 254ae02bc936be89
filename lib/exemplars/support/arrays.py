"""NumPy arrays from whatever the caller has."""

import hashlib
from typing import Any

import numpy as np


def as_array(values: Any) -> np.ndarray:
    """A NumPy array of a list, an array, a pandas object or a torch tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if str(values.dtype) == "torch.bfloat16":  # which NumPy lacks
            values = values.float()
    return np.asarray(values)


def blocks(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` positions."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def fingerprint(data: bytes) -> int:
    """A 64-bit hash that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
