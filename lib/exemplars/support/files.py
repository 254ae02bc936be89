"""The one way to write results: whole or not at all, and never over a file that is someone's own.

Each folder that we write to has a hidden record of the checksums of what we wrote there. A file that is not on it was
made or changed by someone else. The folder also has a hidden list for each *maker* (a notebook, a sweep or a site) of
the files that it made last time.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from uuid import uuid4

from exemplars.errors import InputError
from exemplars.support import renames

RECORD = ".exemplars-written"
JOURNAL = ".exemplars-journal"
STAGED = ".exemplars-{}.partial"
OVERWRITE_VARIABLE = "EXEMPLARS_OVERWRITE"
PARAMETERS_SUFFIX = ".parameters.json"
_LIST_PREFIX = ".exemplars-files-"


class NotOursError(InputError):
    """A result would replace a file that we did not write, or that has changed since."""


def write(path: str | Path, content: bytes | str) -> Path:
    """Write a result, making its folder if need be. Text is saved as UTF-8."""
    path = Path(path).expanduser().resolve()
    data = content.encode() if isinstance(content, str) else content
    _claim(path, data)
    write_whole(path, data)
    return path


def write_whole(path: Path, data: bytes) -> None:
    """Put `data` at `path` in one step, with the mode of the file that is there. A failure leaves that file."""
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        _write_beside(path, partial, data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace(folder: Path, maker: str, made: Mapping[str, bytes]) -> None:
    """Write the files that one maker made, and delete the rest of what it made there last time: all, or nothing."""
    with switching(folder) as switch:
        switch.replace(folder, maker, made)


class Switch:
    """Changes to files below one folder. Each new file waits beside its place, under a hidden name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps: list[renames.Step] = []

    def write(self, path: Path, data: bytes) -> None:
        """Stage one result."""
        _claim(path, data)
        self._stage(path, data)

    def delete(self, path: Path) -> None:
        """Stage the removal of a file, if it is ours."""
        if is_ours(path):
            self._stage(path, None)

    def replace(self, folder: Path, maker: str, made: Mapping[str, bytes], keep_rest: bool = False) -> None:
        """Stage a maker's files, and the removal of its earlier ones unless `keep_rest` is set."""
        others = made_by_others(folder, maker)
        placed = {}
        for name, data in made.items():
            if name.endswith(PARAMETERS_SUFFIX):  # only a record, so an edited one is no reason to refuse the results
                name = free_name(folder, name, data)
            check(folder / name, data)
            placed[name] = data
        for name in [] if keep_rest else made_by(folder, maker):
            if name not in placed and name not in others:
                self.delete(folder / name)
        for name, data in placed.items():
            self.write(folder / name, data)
        self._stage(folder / f"{_LIST_PREFIX}{maker}", json.dumps(list(placed)).encode())

    def _stage(self, path: Path, data: bytes | None) -> None:
        target = path.relative_to(self.folder)
        new = None if data is None else _hidden_name(target)
        earlier = _hidden_name(target) if path.exists() else None
        self.steps.append(renames.Step(str(target), new, earlier))
        if earlier:
            try:
                (self.folder / earlier).hardlink_to(path)  # a second name takes no room
            except OSError:
                shutil.copy2(path, self.folder / earlier)
        if new and data is not None:
            _write_beside(path, self.folder / new, data)


@contextmanager
def switching(folder: Path) -> Iterator[Switch]:
    """Collect changes, and make them together when the block ends. After an error, none is made.

    All that needs room on the disk happens first. What is left is a list of renames, which is written to a journal and
    carried out by a process that no signal to ours can stop. After a power cut, the next run finishes the journal.
    """
    journal = folder / JOURNAL
    finish_switch(folder)
    switch = Switch(folder)
    try:
        yield switch
        write_whole(journal, json.dumps(switch.steps).encode())
    except BaseException:
        journal.unlink(missing_ok=True)
        renames.discard(switch.steps, folder)
        raise
    failure = ""
    with suppress(OSError):  # if no process can be started, this one does the work below
        command = [sys.executable, "-I", "-S", renames.__file__, str(journal)]
        helper = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
        try:
            failure, _ = helper.communicate()
        finally:
            helper.wait()
    if failure:
        raise OSError(f"The results in {folder} were not replaced: {failure.strip()}")
    finish_switch(folder)


def finish_switch(folder: Path) -> None:
    """Finish a switch that was cut short in this folder, if there is one."""
    if (folder / JOURNAL).exists():
        renames.finish(folder / JOURNAL)


def read_all(folder: Path) -> dict[str, bytes]:
    """The files in a folder and below it, by their relative paths, but for hidden ones."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def made_by(folder: Path, maker: str) -> list[str]:
    """The files that a maker left in this folder last time."""
    listing = folder / f"{_LIST_PREFIX}{maker}"
    return json.loads(listing.read_bytes()) if listing.exists() else []


def made_by_others(folder: Path, maker: str) -> set[str]:
    """The files in this folder that belong to any other maker."""
    own = folder / f"{_LIST_PREFIX}{maker}"
    names: set[str] = set()
    for listing in folder.glob(f"{_LIST_PREFIX}*"):
        if not (own.exists() and own.samefile(listing)):
            names.update(json.loads(listing.read_bytes()))
    return {name for name in names if (folder / name).exists()}


def check(path: str | Path, data: bytes | None = None) -> bool:
    """Refuse now what `write` would refuse after the work is done. Returns whether someone's file is in the way."""
    path = Path(path).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file, so a result cannot be written there.")
    try:
        if path.exists():
            path.open("ab").close()
        # Not `tempfile`: on Windows, it tries one name after another in a folder that it may not write to.
        nearest_folder = next(parent for parent in path.parents if parent.exists())
        probe = nearest_folder / f".{uuid4().hex}.partial"
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    in_the_way = path.exists() and not is_ours(path) and path.read_bytes() != data
    if in_the_way and not os.environ.get(OVERWRITE_VARIABLE):
        raise NotOursError(
            f"{path} has been changed, or there is no record that exemplars wrote it, so it was left as it is. "
            f"Write somewhere else, move it, or pass --overwrite (from Python, set {OVERWRITE_VARIABLE}=1)."
        )
    return in_the_way


def free_name(folder: Path, name: str, data: bytes, reserved: Collection[str] = ()) -> str:
    """`name`, or if someone's file has that name, the first of NAME-2, NAME-3 and so on that we may write."""
    stem, _, suffix = name.rpartition(".")
    candidates = (name if number == 1 else f"{stem}-{number}.{suffix}" for number in count(1))
    return next(each for each in candidates if each not in reserved and _is_free(folder / each, data))


def is_ours(path: Path) -> bool:
    """Whether this file is just as we left it."""
    return path.is_file() and _record_line(path, path.read_bytes()) in _recorded(path.parent)


def _is_free(path: Path, data: bytes) -> bool:
    if not path.exists():
        return True
    try:
        check(path, data)
    except InputError:
        return False
    return True


def _claim(path: Path, data: bytes) -> None:
    """Record that `data` at `path` is ours. Under `--overwrite`, first keep a copy of someone's file that is there.

    This comes before the writing, so that a killed run leaves no file unaccounted for.
    """
    if check(path, data):
        kept = path.parent / "replaced" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:4]}-{path.name}"
        kept.parent.mkdir(exist_ok=True)
        shutil.copy2(path, kept)
        print(f"The earlier {path.name} is kept at {kept}")
    path.parent.mkdir(parents=True, exist_ok=True)
    line = _record_line(path, data)
    if line not in _recorded(path.parent):
        with (path.parent / RECORD).open("ab") as record:
            record.write(b"\n" + line)


def _write_beside(path: Path, partial: Path, data: bytes) -> None:
    """Write the file that is to become `path`, right down to the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _hidden_name(target: Path) -> str:
    return str(target.with_name(STAGED.format(uuid4().hex)))


def _record_line(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode() + b"  " + os.fsencode(path.name)


def _recorded(folder: Path) -> list[bytes]:
    record = folder / RECORD
    return record.read_bytes().splitlines() if record.exists() else []
