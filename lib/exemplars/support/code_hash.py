"""One hash of the library's files, which is part of every cache key."""

import hashlib
from functools import lru_cache
from pathlib import Path

_DISPLAY = ("cli", "plots", "widgets")  # nothing that computes a result may import these
_PACKAGE = Path(__file__).parents[1]
FILES = sorted(file for file in _PACKAGE.rglob("*.py") if file.relative_to(_PACKAGE).parts[0] not in _DISPLAY)


def code_hash() -> str:
    """The hash of the files as they are now. They are read again only when one has been written to."""
    return _hash(tuple((file, file.stat().st_mtime_ns) for file in FILES if file.is_file()))


@lru_cache(maxsize=1)
def _hash(files: tuple) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file, _ in files)).hexdigest()


AT_IMPORT = code_hash()
