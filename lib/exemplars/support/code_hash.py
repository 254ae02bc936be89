"""One hash of the library's files, which is part of every cache key."""

import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_DISPLAY = ("cli", "plots", "widgets")  # nothing that computes a result may import these


def code_hash() -> str:
    """The hash of the files as they are on the disk now."""
    files = (file for file in _PACKAGE.rglob("*.py") if file.parent.name not in _DISPLAY and file.is_file())
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files, key=str))).hexdigest()


AT_IMPORT = code_hash()
