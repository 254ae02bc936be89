"""The disk cache that notebooks share.

An entry is an .npz or Parquet file's content and a checksum. Neither format runs code when read. It is named by a hash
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
from functools import cache
from importlib.metadata import distributions
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from exemplars.errors import InputError, as_number, check_number
from exemplars.paths import cache_dir
from exemplars.support.arrays import as_array
from exemplars.support.code_hash import AT_IMPORT, code_hash

Arrays = dict[str, np.ndarray]
LIMIT_VARIABLE = "EXEMPLARS_CACHE_GB"
_PACKAGES = "captum kronfluence numpy pandas pillow scikit-learn scipy timm tokenizers torch torchvision transformers"
_ENTRY = re.compile(r".*-[0-9a-f]{32}\.(entry|partial|npz|parquet)")  # 0.1 wrote the last two
_CHECKSUM_BYTES = 32
_room: dict[tuple[Path, int], int] = {}  # the bytes that this process has freed and not yet filled


def cached(name: str, key: tuple | None, compute: Callable[[], Arrays | pd.DataFrame]) -> Any:
    """Named arrays or a table from the cache, computed and stored if absent. `key` holds all that they depend on."""
    if key is None or _edited():
        return compute()
    stem = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:80]
    path = cache_dir() / "results" / f"{stem}-{digest(name, key, AT_IMPORT, _versions())}.entry"
    with ExitStack() as stack:
        # A second run that needs this entry waits for it. The system frees the lock if its holder dies.
        with suppress(OSError, NotImplementedError):  # a disk without locks can still be read and written
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if not (content := _load(path)):
            _store(path, content := _packed(compute()))
    file = BytesIO(content)  # read on a cold run too, so that it sees the very value that a warm one does
    return pd.read_parquet(file) if content.startswith(b"PAR1") else dict(np.load(file, allow_pickle=False))


def digest(*parts: Any) -> str:
    """A hash of plain values, arrays and tables, by content. Every cache key is made here."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, pd.DataFrame | pd.Series):
            part = (repr(pd.DataFrame(part).dtypes.to_dict()), pd.util.hash_pandas_object(part).to_numpy())
        if hasattr(part, "__array__"):
            part = as_array(part)
            content = repr(part.tolist()) if part.dtype == object else hashlib.sha256(part.tobytes()).hexdigest()
            part = (part.dtype.str, part.shape, content)
        if isinstance(part, dict):
            part = sorted(map(digest, part.items()))
        if isinstance(part, tuple | list):
            part = [digest(*part)]
        elif not isinstance(part, None | int | float | str | bytes | range | PurePath):
            raise InputError(f"A cache key takes numbers, text, arrays and lists of them, not {type(part).__name__}.")
        state.update(f"{part!r},".encode())
    return state.hexdigest()[:32]


def limit() -> int:
    """The most bytes that the entries may take together."""
    gigabytes = as_number(os.environ.get(LIMIT_VARIABLE) or 5)
    return int(1e9 * check_number(gigabytes, f"{LIMIT_VARIABLE}, in gigabytes,", 0))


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


def _edited() -> bool:
    if edited := code_hash() != AT_IMPORT:
        _say("The library was edited after this Python started, so the cache is not used. Restart it to use the cache.")
    return edited


@cache
def _versions() -> list[str]:
    return [f"{name} {found.version}" for name in _PACKAGES.split() for found in distributions(name=name)]


def _packed(result: Arrays | pd.DataFrame) -> bytes:
    if isinstance(result, pd.DataFrame):
        return result.to_parquet()
    np.savez(file := BytesIO(), allow_pickle=False, **result)
    return file.getvalue()


def _load(path: Path) -> bytes:
    """An entry's content, or nothing if it is absent or damaged."""
    stored = b""
    with suppress(OSError):
        stored = path.read_bytes()
        os.utime(path)
    content = stored[:-_CHECKSUM_BYTES]
    return content if stored.endswith(_checksum(path, content)) else b""


def _store(path: Path, content: bytes) -> None:
    partial, size, most = path.with_suffix(".partial"), len(content) + _CHECKSUM_BYTES, limit()
    if size > most or _edited():
        return
    try:
        if _room.get(place := (path.parent, most), 0) < size:
            _room[place] = max(size, most // 100)  # listing the entries is slow, so free more than is needed now
            shrink(most - _room[place])
        _room[place] -= size
        partial.write_bytes(content + _checksum(path, content))
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        _say(
            f"The cache at {cache_dir()} cannot be written ({error.strerror}), so the work goes on without it. "
            "Set EXEMPLARS_CACHE to another folder, or make room with `exemplars cache --clear`."
        )


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


@cache
def _say(message: str) -> None:
    print(message, file=sys.stderr)
