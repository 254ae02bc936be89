"""The process that runs one student's code. It reads requests and writes replies, each as a line of JSON.

It keeps two sets of global names. Ours come from the teacher's notebook, and the checks run among them. The student's
start as a copy of ours without the answers. So whatever a student deletes or renames, a check sees only their answer.

This file runs alone, and imports nothing from its folder.
"""

import json
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TextIO

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from traitlets.config import Config

Names = dict[str, object]
Reply = dict[str, object]  # the fields of session.Reply
LONGEST_MESSAGE = 400


class QuietShell(InteractiveShell):
    """IPython with no windows and no shell commands: `!anything`, `%pip` and `exit()` do nothing."""

    def system(self, cmd: str) -> None:
        pass

    def ask_exit(self) -> None:
        pass

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"

    def showtraceback(self, *arguments: object, **options: object) -> None:
        pass


class Worker:
    def __init__(self) -> None:
        self.shell = QuietShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
        self.students: Names = self.shell.user_ns
        self.ours: Names = {"__name__": "__main__", "get_ipython": self.shell.get_ipython, "display": display}
        self.answer_names: list[str] = []

    def run_ours(self, code: str) -> Reply:
        try:
            exec(self.shell.transform_cell(code), self.ours)
        except BaseException as error:
            return self._describe(error)
        return {}

    def begin(self, answer_names: list[str]) -> Reply:
        """Give the student all that our notebook defined, but for the answers."""
        self.answer_names = answer_names
        for name, value in self.ours.items():
            if name not in answer_names and not name.startswith("__"):
                self.students[name] = value
        return {}

    def run(self, code: str) -> Reply:
        """Run a student's statement, and say which answers it defined."""
        before = dict(self.students)
        result = self.shell.run_cell(code, silent=True)
        error = result.error_before_exec or result.error_in_exec
        reply = self._describe(error) if error else {}
        reply["defined"] = [name for name in self.answer_names if self.students.get(name) is not before.get(name)]
        return reply

    def check(self, code: str, names: list[str], required: list[str], borrowed: list[str]) -> Reply:
        """Run our check on the student's `names`, while their code sees our version of the `borrowed` names."""
        missing = [name for name in required if name not in self.students]
        if missing:
            return {"missing": missing}
        with _taken(names, self.students, self.ours), _taken(borrowed, self.ours, self.students):
            return self.run_ours(code)

    def _describe(self, error: BaseException) -> Reply:
        frames = _frames(error)
        is_hint = isinstance(error, AssertionError) and frames[-1][0].f_globals is self.ours
        line = error.text if isinstance(error, SyntaxError) else ""
        for frame, number in frames + _frames(error.__cause__):
            if frame.f_globals is self.students:
                line = traceback.StackSummary.extract(iter([(frame, number)]))[0].line
        message = error.msg if isinstance(error, SyntaxError) else str(error)
        return {
            "error": type(error).__name__,
            "message": message.strip()[:LONGEST_MESSAGE],
            "is_hint": is_hint,
            "line": (line or "").strip()[:LONGEST_MESSAGE],
        }


def _frames(error: BaseException | None) -> list[tuple[FrameType, int]]:
    return list(traceback.walk_tb(error.__traceback__)) if error else []


@contextmanager
def _taken(names: list[str], source: Names, target: Names) -> Iterator[None]:
    """For a while, these names mean in `target` what they mean in `source`, even if that is nothing."""
    before = dict(target)
    _copy(names, source, target)
    try:
        yield
    finally:
        _copy(names, before, target)


def _copy(names: list[str], source: Names, target: Names) -> None:
    for name in names:
        if name in source:
            target[name] = source[name]
        else:
            target.pop(name, None)


def _listen(requests: TextIO, waiting: queue.Queue[str]) -> None:
    for line in requests:
        waiting.put(line)
    os._exit(0)  # the grader has gone, and an endless loop must not outlive it


def main() -> None:
    # Keep the pipes for ourselves. The student's code reads nothing, and what it prints goes nowhere.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    sys.path.append("")  # as in Jupyter, a notebook can import a file that it has written

    waiting: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    worker = Worker()
    while True:
        request = json.loads(waiting.get())
        action: Callable[..., Reply] = getattr(worker, request.pop("action"))
        replies.write(json.dumps(action(**request)) + "\n")
        replies.flush()


if __name__ == "__main__":
    main()
