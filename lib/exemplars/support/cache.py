"""The disk cache that notebooks share.

An entry is an .npz or Parquet file followed by its checksum. It is named by a hash of its key and of the code that
made it. Neither format runs code when read. A cache that cannot be used slows the work down, and never stops it.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import fields, is_dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
import pandas as pd
from filelock import FileLock

from exemplars import sources as code
from exemplars.errors import InputError
from exemplars.paths import cache_dir

T = TypeVar("T")
Arrays = dict[str, np.ndarray]
LIMIT_VARIABLE = "EXEMPLARS_CACHE_GB"
_ENTRY = re.compile(r".*-[0-9a-f]{32}\.(npz|parquet|partial)")
_CHECKSUM_BYTES = 32
_room: dict[tuple[Path, int], int] = {}  # the bytes that this process has freed and not yet filled


def cached_arrays(
    name: str, key: tuple, compute: Callable[[], Arrays], sources: Sequence[Any] = code.EVERYTHING
) -> Arrays:
    """Named arrays from the cache, computed and stored if absent. For `sources`, see `sources.fingerprint`."""
    return _cached(name, "npz", key, compute, sources, _read_arrays, _write_arrays)


def cached_table(
    name: str, key: tuple, compute: Callable[[], pd.DataFrame], sources: Sequence[Any] = code.EVERYTHING
) -> pd.DataFrame:
    """A table from the cache, computed and stored if absent."""
    return _cached(name, "parquet", key, compute, sources, pd.read_parquet, pd.DataFrame.to_parquet)


def digest(*parts: Any) -> str:
    """A hash of plain values, arrays, tables and dataclasses, by content."""
    state = hashlib.sha256()
    for part in parts:
        if is_dataclass(part):
            part = {field.name: getattr(part, field.name) for field in fields(part)}
        if isinstance(part, pd.DataFrame | pd.Series):
            part = (list(pd.DataFrame(part).dtypes.items()), pd.util.hash_pandas_object(part).to_numpy())
        if isinstance(part, np.ndarray):
            content = part.tolist() if part.dtype == object else hashlib.sha256(part.tobytes()).hexdigest()
            part = (part.dtype.str, part.shape, content)
        if isinstance(part, dict):
            part = sorted(part.items())
        state.update((f"({digest(*part)})" if isinstance(part, tuple | list) else f"{part!r},").encode())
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


def _cached(
    name: str,
    suffix: str,
    key: tuple,
    compute: Callable[[], T],
    sources: Sequence[Any],
    read: Callable[[BinaryIO], T],
    write: Callable[[T, BinaryIO], None],
) -> T:
    version, most = code.fingerprint(sources, compute, code.AT_IMPORT), limit()
    path = (
        cache_dir() / "results" / f"{re.sub(r'[^a-zA-Z0-9_-]', '_', name)[:80]}-{digest(name, key, version)}.{suffix}"
    )

    def unedited() -> bool:
        library = code.snapshot()
        if library == code.AT_IMPORT or code.fingerprint(sources, compute, library) == version:
            return True
        _say("The library was edited after this Python started, so the cache is not used. Restart it to use the cache.")
        return False

    with ExitStack() as stack:
        usable = unedited()
        if usable and (stored := _load(path)):
            return read(BytesIO(stored))
        try:  # A second run that needs this entry waits for it. The system frees the lock if its holder dies.
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        except (OSError, NotImplementedError):  # a disk without locks can still store, and one that cannot says so then
            pass
        if usable and (stored := _load(path)):
            return read(BytesIO(stored))
        write(compute(), buffer := BytesIO())
        if usable and unedited() and buffer.getbuffer().nbytes + _CHECKSUM_BYTES <= most:
            _store(path, buffer.getvalue(), most)
        buffer.seek(0)
        return read(buffer)  # so that a cold run and a warm run see the very same value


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
        with partial.open("wb") as file:
            file.writelines([content, _checksum(path, content)])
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
    state = hashlib.sha256(path.name.encode())
    state.update(content)
    return state.digest()


@cache
def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _read_arrays(file: BinaryIO) -> Arrays:
    with np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def _write_arrays(arrays: Arrays, file: BinaryIO) -> None:
    np.savez(file, allow_pickle=False, **arrays)
