"""The disk cache that notebooks share.

An entry is an .npz or Parquet file followed by its checksum. Neither format runs code when read. It is named by a hash
of its key, of the library's files and of the versions of the numerical packages. A cache that cannot be used slows the
work down, and never stops it.

No key can cover a user's code, which may import or read anything. Its results get the key None, and so stay off the
disk, unless the user has given that code a version.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import is_dataclass
from functools import cache
from importlib.metadata import distributions
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TypeVar

import numpy as np
import pandas as pd
from filelock import FileLock

from exemplars.errors import InputError
from exemplars.paths import cache_dir
from exemplars.support.arrays import as_array
from exemplars.support.code_hash import AT_IMPORT, code_hash

T = TypeVar("T")
Arrays = dict[str, np.ndarray]
LIMIT_VARIABLE = "EXEMPLARS_CACHE_GB"
_PACKAGES = (
    "captum cleanlab kronfluence numpy pandas pillow scikit-learn scipy timm tokenizers torch torchvision transformers"
)
_ENTRY = re.compile(r".*-[0-9a-f]{32}\.(npz|parquet|partial)")
_CHECKSUM_BYTES = 32
_room: dict[tuple[Path, int], int] = {}  # the bytes that this process has freed and not yet filled


def cached_arrays(name: str, key: tuple | None, compute: Callable[[], Arrays]) -> Arrays:
    """Named arrays from the cache, computed and stored if absent. `key` holds all that they depend on."""
    return _cached(name, "npz", key, compute, _read_arrays, _write_arrays)


def cached_table(name: str, key: tuple | None, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The same for a table."""
    return _cached(name, "parquet", key, compute, pd.read_parquet, pd.DataFrame.to_parquet)


def digest(*parts: Any) -> str:
    """A hash of plain values, arrays, tables and dataclasses, by content. Every cache key is made here."""
    state = hashlib.sha256()
    for part in parts:
        if is_dataclass(part):
            part = vars(part)
        if isinstance(part, pd.DataFrame | pd.Series):
            part = (repr(pd.DataFrame(part).dtypes.to_dict()), pd.util.hash_pandas_object(part).to_numpy())
        if hasattr(part, "__array__"):
            part = as_array(part)
            content = repr(part.tolist()) if part.dtype == object else hashlib.sha256(part.tobytes()).hexdigest()
            part = (part.dtype.str, part.shape, content)
        if isinstance(part, dict | set | frozenset):
            part = sorted(map(digest, part.items() if isinstance(part, dict) else part))
        if isinstance(part, tuple | list):
            part = [digest(*part)]
        elif not isinstance(part, None | int | float | str | bytes | range | PurePath):
            raise InputError(f"A cache key takes numbers, text, arrays and lists of them, not {type(part).__name__}.")
        state.update(f"{part!r},".encode())
    return state.hexdigest()[:32]


def limit() -> int:
    """The most bytes that the entries may take together."""
    text = os.environ.get(LIMIT_VARIABLE) or "5"
    with suppress(ValueError, OverflowError):
        if float(text) >= 0:
            return int(float(text) * 1e9)
    raise InputError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 5, not {text!r}.")


def entries() -> dict[Path, int]:
    """The size of each entry, the last used first. Other files in the folder are not ours to count or delete."""
    found = {}
    for path in (cache_dir() / "results").glob("*"):
        with suppress(FileNotFoundError):  # another run has just removed it
            if _ENTRY.fullmatch(path.name):
                found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda path: -found[path].st_mtime_ns)}


def shrink(most: int) -> None:
    """Delete the entries that were used longest ago, until the rest take at most this many bytes."""
    for path, size in entries().items():
        most -= size
        if most < 0:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # Windows keeps a lock that is held
                path.with_suffix(".lock").unlink()


def _cached(name: str, suffix: str, key: tuple | None, compute: Callable[[], T], read: Callable, write: Callable) -> T:
    if key is None or _edited():
        return compute()
    stem, most = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:80], limit()
    path = cache_dir() / "results" / f"{stem}-{digest(name, key, AT_IMPORT, _versions())}.{suffix}"
    with ExitStack() as stack:
        # A second run that needs this entry waits for it. The system frees the lock if its holder dies.
        with suppress(OSError, NotImplementedError):  # a disk without locks can still be read and written
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if not (content := _load(path)):
            write(compute(), buffer := BytesIO())
            content = buffer.getvalue()
            if len(content) + _CHECKSUM_BYTES <= most and not _edited():
                _store(path, content, most)
    return read(BytesIO(content))  # so that a cold run and a warm run see the very same value


def _edited() -> bool:
    if edited := code_hash() != AT_IMPORT:
        _say("The library was edited after this Python started, so the cache is not used. Restart it to use the cache.")
    return edited


@cache
def _versions() -> list[str]:
    return [f"{name} {found.version}" for name in _PACKAGES.split() for found in distributions(name=name)]


def _load(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[:-_CHECKSUM_BYTES]
    with suppress(OSError):
        os.utime(path)
    return content if stored[-_CHECKSUM_BYTES:] == _checksum(path, content) else None


def _store(path: Path, content: bytes, most: int) -> None:
    partial = path.with_suffix(".partial")
    try:
        _make_room(len(content) + _CHECKSUM_BYTES, most)
        partial.write_bytes(content + _checksum(path, content))
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        _say(
            f"The cache at {cache_dir()} cannot be written ({error.strerror}), so the work goes on without it. "
            "Set EXEMPLARS_CACHE to another folder, or make room with `exemplars cache --clear`."
        )


def _make_room(size: int, most: int) -> None:
    """Listing the entries is slow, so a hundredth of the limit is freed at a time."""
    if _room.get(key := (cache_dir(), most), 0) < size:
        _room[key] = max(size, most // 100)
        shrink(most - _room[key])
    _room[key] -= size


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


@cache
def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _read_arrays(file: BinaryIO) -> Arrays:
    return dict(np.load(file, allow_pickle=False))


def _write_arrays(arrays: Arrays, file: BinaryIO) -> None:
    np.savez(file, allow_pickle=False, **arrays)
