"""The last step of replacing several files together: the renames, which are all made or all undone.

This file is also a script. It runs as a process of its own, so that it goes on when the command that started it is
stopped or killed. It imports nothing of ours, and so starts at once.
"""

import json
import signal
import sys
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    """One file's change. The paths are relative to the journal's folder."""

    target: str
    new: str | None  # the hidden file that takes the target's place; None deletes the target
    earlier: str | None  # a hidden copy of the target, to undo the step with; None if there was no such file


def finish(journal: Path) -> None:
    """Take the steps that the journal lists, or those that are left of them, and then delete it."""
    folder = journal.parent
    steps = [Step(*step) for step in json.loads(journal.read_bytes())]
    names = [Path(name) for step in steps for name in step if name]
    if any(name.anchor or ".." in name.parts for name in names):
        raise OSError(f"{journal} names files outside its folder, so it is not ours. Delete it.")
    if any(step.new and (folder / step.new).exists() for step in steps):
        for position, step in enumerate(steps):
            try:
                _take(step, folder)
            except OSError:
                _undo(steps[:position], folder)
                journal.unlink()
                discard(steps, folder)
                raise
    journal.unlink()
    discard(steps, folder)


def discard(steps: list[Step], folder: Path) -> None:
    """Delete the steps' hidden files."""
    for step in steps:
        for name in (step.new, step.earlier):
            if name:
                (folder / name).unlink(missing_ok=True)


def _take(step: Step, folder: Path) -> None:
    if step.new is None:
        (folder / step.target).unlink(missing_ok=True)
    elif (folder / step.new).exists():  # otherwise an earlier attempt has taken this step
        (folder / step.new).replace(folder / step.target)


def _undo(steps: list[Step], folder: Path) -> None:
    for step in reversed(steps):
        if step.earlier is None:
            (folder / step.target).unlink(missing_ok=True)
        else:
            (folder / step.earlier).replace(folder / step.target)


if __name__ == "__main__":
    for signal_name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, signal_name):
            signal.signal(getattr(signal, signal_name), signal.SIG_IGN)
    try:
        finish(Path(sys.argv[1]))
    except OSError as error:
        print(ascii(str(error))[1:-1])
