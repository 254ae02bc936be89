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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import distributions
from io import BytesIO
from pathlib import Path, PurePath
from typing import TypeVar, cast
from uuid import uuid4

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from exemplars.errors import InputError, as_number, check_number
from exemplars.paths import cache_dir
from exemplars.support.arrays import as_array
from exemplars.support.code_hash import AT_IMPORT, code_hash

Arrays = dict[str, np.ndarray]
Result = TypeVar("Result", bound=Arrays | pd.DataFrame)
LIMIT_VARIABLE = "EXEMPLARS_CACHE_GB"
WAITING = "Waiting for another run"
_QUIET_SECONDS = 3
_WAIT_SECONDS = 60
_PACKAGES = "captum kronfluence numpy pandas pillow scikit-learn scipy timm tokenizers torch torchvision transformers"
_ENTRY = re.compile(r".*-[0-9a-f]{32}\.(entry|partial|npz|parquet)")  # 0.1 wrote the last two
_CHECKSUM_BYTES = 32
_room: dict[tuple[Path, int], int] = {}  # by folder and limit, the bytes that this process has freed and not yet filled


def cached(name: str, key: tuple | None, compute: Callable[[], Result]) -> Result:
    """Named arrays or a table from the cache, computed and stored if absent. `key` holds all that they depend on."""
    if key is None or _library_was_edited():
        return compute()
    stem = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:80]
    path = cache_dir() / "results" / f"{stem}-{digest(name, key, AT_IMPORT, _versions())}.entry"
    content = _load(path)
    if not content:
        with _our_turn(path, stem):
            content = _load(path)  # another run may have stored it while we waited
            if not content:
                content = _packed(compute())
                _store(path, content)
    return cast(Result, _unpacked(content))  # on a cold run too, so that it sees the very value that a warm one does


def digest(*parts: object) -> str:
    """A hash of plain values, arrays and tables, by content. Every cache key is made here."""
    state = hashlib.sha256()
    for part in parts:
        state.update(f"{_plain(part)!r},".encode())
    return state.hexdigest()[:32]


def _plain(part: object) -> object:
    """A value whose `repr` stands for the whole content of `part`."""
    if isinstance(part, pd.DataFrame | pd.Series):
        dtypes = repr(pd.DataFrame(part).dtypes.to_dict())
        return [digest(dtypes, pd.util.hash_pandas_object(part).to_numpy())]
    if hasattr(part, "__array__"):
        array = as_array(part)
        content = repr(array.tolist()) if array.dtype == object else hashlib.sha256(array.tobytes()).hexdigest()
        return [digest(array.dtype.str, array.shape, content)]
    if isinstance(part, dict):
        return [digest(*sorted(digest(item) for item in part.items()))]
    if isinstance(part, tuple | list):
        return [digest(*part)]
    if isinstance(part, None | int | float | str | bytes | range | PurePath):
        return part
    raise InputError(f"A cache key takes numbers, text, arrays and lists of them, not {type(part).__name__}.")


def limit() -> int:
    """The most bytes that the entries may take together."""
    gigabytes = as_number(os.environ.get(LIMIT_VARIABLE) or 5)
    return int(1e9 * check_number(gigabytes, f"{LIMIT_VARIABLE}, in gigabytes,", 0))


def entries() -> dict[Path, int]:
    """The size of each entry, the last used first. Other files in the folder are not ours to count or delete."""
    stats = {}
    for path in (cache_dir() / "results").glob("*"):
        with suppress(FileNotFoundError):  # another run has just removed it
            if _ENTRY.fullmatch(path.name):
                stats[path] = path.stat()
    last_used_first = sorted(stats, key=lambda path: stats[path].st_mtime_ns, reverse=True)
    return {path: stats[path].st_size for path in last_used_first}


def shrink(most: int) -> None:
    """Delete the entries that were used longest ago, until the rest take at most this many bytes."""
    total = 0
    for path, size in entries().items():
        total += size
        if total > most:
            _delete(path)


def clear() -> None:
    """Delete every entry."""
    for path in entries():
        _delete(path)


def _delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):  # Windows keeps a lock that is held
        path.with_suffix(".lock").unlink()


@contextmanager
def _our_turn(path: Path, name: str) -> Iterator[None]:
    """Wait while another run computes this entry, but not for ever: that run may have been suspended.

    The lock only saves work. Two runs that compute an entry at once store the same content, each in one step.
    """
    lock = FileLock(path.with_suffix(".lock"))  # the system frees it if its holder dies
    with suppress(OSError, NotImplementedError):  # a second Timeout, or a disk without locks
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=_QUIET_SECONDS)
        except Timeout:
            message = f"{WAITING}, which is computing {name}. After {_WAIT_SECONDS} s, this run will compute it too."
            print(message, file=sys.stderr, flush=True)
            lock.acquire(timeout=_WAIT_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _library_was_edited() -> bool:
    if code_hash() == AT_IMPORT:
        return False
    _say_once(
        "The library was edited after this Python started, so the cache is not used. Restart it to use the cache."
    )
    return True


@cache
def _versions() -> list[str]:
    return [f"{name} {found.version}" for name in _PACKAGES.split() for found in distributions(name=name)]


def _packed(result: Arrays | pd.DataFrame) -> bytes:
    if isinstance(result, pd.DataFrame):
        return result.to_parquet()
    file = BytesIO()
    np.savez(file, allow_pickle=False, **result)
    return file.getvalue()


def _unpacked(content: bytes) -> Arrays | pd.DataFrame:
    is_parquet = content.startswith(b"PAR1")
    if is_parquet:
        return pd.read_parquet(BytesIO(content))
    return dict(np.load(BytesIO(content), allow_pickle=False))


def _load(path: Path) -> bytes:
    """An entry's content, or nothing if it is absent or damaged."""
    stored = b""
    with suppress(OSError):
        stored = path.read_bytes()
        os.utime(path)  # marks it as used
    content = stored[:-_CHECKSUM_BYTES]
    return content if stored.endswith(_checksum(path, content)) else b""


def _store(path: Path, content: bytes) -> None:
    size = len(content) + _CHECKSUM_BYTES
    if size > limit() or _library_was_edited():
        return
    partial = path.with_name(f"new-{uuid4().hex}.partial")
    try:
        _make_room(path.parent, size)
        partial.write_bytes(content + _checksum(path, content))
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        _say_once(
            f"The cache at {cache_dir()} cannot be written ({error.strerror}), so the work goes on without it. "
            "Set EXEMPLARS_CACHE to another folder, or make room with `exemplars cache --clear`."
        )


def _make_room(folder: Path, size: int) -> None:
    """Listing the entries is slow, so this frees a hundredth of the limit at a time, and remembers what is left."""
    most = limit()
    room = _room.get((folder, most), 0)
    if room < size:
        room = max(size, most // 100)
        shrink(most - room)
    _room[folder, most] = room - size


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)
