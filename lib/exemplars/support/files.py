"""The one way to write a result: whole or not at all, and never over a file that is someone's own.

Each folder that we write to has a hidden list of the checksums of what we wrote there. A file that is not on it was
made or changed by someone else.
"""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Mapping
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
    if check(path, data):
        kept = path.parent / "replaced" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:4]}-{path.name}"
        kept.parent.mkdir(exist_ok=True)
        print(f"The earlier {path.name} is kept at {shutil.copy2(path, kept)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    if (line := _line(path, data)) not in _recorded(path.parent):
        with (path.parent / RECORD).open("ab") as record:  # first, so that a killed run leaves no file unaccounted for
            record.write(b"\n" + line)
    write_whole(path, data)
    return path


def replace(folder: Path, maker: str, made: Mapping[str, bytes]) -> None:
    """Write the files that one notebook, sweep or site made, and delete the rest of what it made there last time.

    If any of them would be refused, nothing changes.
    """
    for name, data in made.items():
        check(folder / name, data)
    listing = folder / f".exemplars-files-{maker}"
    for name in json.loads(listing.read_bytes()) if listing.exists() else ():
        if name not in made and is_ours(folder / name):
            (folder / name).unlink()
    write_whole(listing, json.dumps(list(made)).encode())
    for name, data in made.items():
        write(folder / name, data)


def read_all(folder: Path) -> dict[str, bytes]:
    """The files in a folder and below it, by their relative paths, but for hidden ones."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def check(path: str | Path, data: bytes | None = None) -> bool:
    """Refuse now what `write` would refuse after the work is done. Returns whether someone's file is in the way."""
    path = Path(path).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file, so a result cannot be written there.")
    try:
        if path.exists():
            path.open("ab").close()
        tempfile.TemporaryFile(dir=next(filter(Path.exists, path.parents))).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    theirs = path.exists() and not is_ours(path) and path.read_bytes() != data
    if theirs and not os.environ.get(OVERWRITE_VARIABLE):
        raise NotOursError(
            f"{path} has been changed, or there is no record that exemplars wrote it, so it was left as it is. "
            f"Write somewhere else, move it, or pass --overwrite (from Python, set {OVERWRITE_VARIABLE}=1)."
        )
    return theirs


def is_ours(path: Path) -> bool:
    """Whether this file is just as `write` left it."""
    return path.is_file() and _line(path, path.read_bytes()) in _recorded(path.parent)


def write_whole(path: Path, data: bytes) -> None:
    """Put `data` at `path` in one step, with the mode of the file that is there. A failure leaves that file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _line(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode() + b"  " + os.fsencode(path.name)


def _recorded(folder: Path) -> list[bytes]:
    return (folder / RECORD).read_bytes().splitlines() if (folder / RECORD).exists() else []
