"""One hash of the library's files, which is part of every cache key."""

import hashlib
from functools import lru_cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_DISPLAY = ("cli", "plots", "widgets")  # nothing that computes a result may import these, or their subfolders
FILES = sorted(file for file in _PACKAGE.rglob("*.py") if file.relative_to(_PACKAGE).parts[0] not in _DISPLAY)


def code_hash() -> str:
    """The hash of the files as they are now. They are read again only when one has been written to."""
    modified = tuple((file, file.stat().st_mtime_ns) for file in FILES if file.is_file())
    return _hash(modified)


@lru_cache(maxsize=1)
def _hash(modified: tuple[tuple[Path, int], ...]) -> str:
    contents = [file.read_bytes() for file, _ in modified]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


AT_IMPORT = code_hash()
