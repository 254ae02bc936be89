"""The one way to write a result: whole or not at all, and never over a file that is someone's own.

Each folder that we write to has a hidden list of the checksums of what we wrote there. A file that is not on it was
made or changed by someone else.
"""

import hashlib
import os
import time
from pathlib import Path
from uuid import uuid4

from exemplars.errors import InputError

RECORD = ".exemplars-written"
OVERWRITE_VARIABLE = "EXEMPLARS_OVERWRITE"


class NotOursError(InputError):
    """A result would replace a file that we did not write, or that has changed since."""


def write(path: str | Path, content: bytes | str) -> Path:
    """Write a result, making its folder if need be. Text is saved as UTF-8.

    Under `--overwrite`, a file that is not ours is replaced too, and a copy of it is kept in `replaced/` beside it.
    """
    path, data = Path(path).expanduser().resolve(), content.encode() if isinstance(content, str) else content
    if _in_the_way(path) and not (path.is_file() and path.read_bytes() == data):
        check(path)
        kept = path.parent / "replaced" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:4]}-{path.name}"
        write_whole(kept, path.read_bytes())
        print(f"The earlier {path.name} is kept at {kept}")
    path.parent.mkdir(parents=True, exist_ok=True)
    if (line := _line(path, data)) not in _recorded(path.parent):
        with (path.parent / RECORD).open("ab") as record:  # first, so that a killed run leaves no file unaccounted for
            record.write(b"\n" + line)
    write_whole(path, data)
    return path


def check(path: str | Path) -> None:
    """Refuse now what `write` would refuse after the work is done."""
    path = Path(path).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file, so a result cannot be written there.")
    if _in_the_way(path) and not os.environ.get(OVERWRITE_VARIABLE):
        raise NotOursError(
            f"{path} has been changed, or there is no record that exemplars wrote it, so it was left as it is. "
            f"Write somewhere else, move it, or pass --overwrite (from Python, set {OVERWRITE_VARIABLE}=1)."
        )


def is_ours(path: Path) -> bool:
    """Whether this file is just as `write` left it."""
    return path.is_file() and _line(path, path.read_bytes()) in _recorded(path.parent)


def write_whole(path: Path, data: bytes) -> None:
    """Put `data` at `path` in one step, whoever owns what is there. A failure leaves the earlier file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _in_the_way(path: Path) -> bool:
    return path.exists() and not is_ours(path)


def _line(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode() + b"  " + os.fsencode(path.name)


def _recorded(folder: Path) -> list[bytes]:
    return (folder / RECORD).read_bytes().splitlines() if (folder / RECORD).exists() else []
