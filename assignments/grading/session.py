"""One student's Python. When something hangs or crashes it, a new one is brought to where the old one was."""

import math
import threading

from grading.errors import SourceError
from grading.process import Reply, WorkerProcess
from grading.sources import Assignment, Question

# The teacher's own cells get at least this long, so that a short --timeout cannot fail an import.
_LEAST_SECONDS_FOR_OURS = 60


class Session:
    def __init__(self, assignment: Assignment, timeout: int, cancelled: threading.Event) -> None:
        self.timed_out = False
        self._assignment = assignment
        self._timeout = timeout
        self._cancelled = cancelled
        self._process: WorkerProcess | None = None
        self._history: list[str] = []

    def run(self, code: str) -> Reply:
        """Run one of the student's statements."""
        reply = self._ask({"action": "run", "code": code})
        if not reply.stopped:
            self._history.append(code)
        return reply

    def check(self, code: str, question: Question, borrowed: frozenset[str]) -> Reply:
        """Run a question's check, with our answers under the `borrowed` names."""
        names = {"names": sorted(question.names), "required": sorted(question.required), "borrowed": sorted(borrowed)}
        return self._ask({"action": "check", "code": code, **names})

    def close(self) -> None:
        if self._process is not None:
            self._process.close()
            self._process = None

    def _ask(self, request: dict[str, object]) -> Reply:
        while self._process is None:
            self._start()
        reply = self._process.ask(request, self._timeout)
        self.timed_out |= reply.timed_out
        if reply.stopped:
            self.close()
        return reply

    def _start(self) -> None:
        """Run our notebook, and then the student's statements so far. One that now stops Python is dropped."""
        self._process = WorkerProcess(self._cancelled)
        for cell in self._assignment.solution:
            request: dict[str, object] = {"action": "run_ours", "code": cell.text}
            reply = self._process.ask(request, max(self._timeout, _LEAST_SECONDS_FOR_OURS))
            if not reply.succeeded:
                fault = reply.stopped or f"raised {reply.error_text}"
                place = f"cell {cell.number} ({cell.grade_id})" if cell.grade_id else f"cell {cell.number}"
                raise SourceError(f"{self._assignment.name}.ipynb, {place}: it {fault}")
        self._process.ask({"action": "begin", "answer_names": sorted(self._assignment.answer_names)}, math.inf)

        for index, code in enumerate(self._history):
            reply = self._process.ask({"action": "run", "code": code}, self._timeout)
            if reply.stopped:
                self.timed_out |= reply.timed_out
                del self._history[index]
                self.close()
                return
