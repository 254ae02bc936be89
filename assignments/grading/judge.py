"""Mark one notebook, judging each question on its own code.

The student's statements run one at a time, from the top. Whenever one defines an answer, that question's check runs.
A question that passes keeps its marks, whatever comes after. One that has not passed by the end gets a last try, in
case its answer needed something further down.
"""

import re

from grading.cells import Cell
from grading.process import Reply
from grading.results import Outcome, Verdict
from grading.session import Session
from grading.sources import Assignment, Question
from grading.statements import Statement, seems_to_define, statements_of

_NO_HINT = "The result is not the one that the check expects."


class Judge:
    def __init__(self, assignment: Assignment, session: Session) -> None:
        self.verdicts = dict.fromkeys(assignment.questions, Verdict(Outcome.MISSING))
        self.notes: list[str] = []
        self._assignment = assignment
        self._session = session

    def mark(self, cells: list[Cell]) -> None:
        """Fill in `verdicts` and `notes`."""
        for cell in cells:
            for statement in statements_of(self._code_in(cell)):
                if statement not in self._assignment.redundant:
                    self._run(statement, cell)
        for question, verdict in self.verdicts.items():
            if verdict.outcome is not Outcome.STOPPED:
                self._try(question)

    def _code_in(self, cell: Cell) -> str:
        """A code cell's text, or that of another cell if it holds an answer that is still wanted."""
        if cell.is_code:
            return re.sub(r"\A\s*%%(time|capture)\b.*", "", cell.text)  # they would make the cell one statement
        text = re.sub(r"^\s*```.*", "", cell.text, flags=re.MULTILINE)
        text = re.sub(r"^#+ (?=def )", "", text)  # the keys 1 to 6 make a heading of a cell's first line
        wanted = [name for question, verdict in self.verdicts.items() if not verdict.passed for name in question.names]
        if not any(seems_to_define(text, name) for name in wanted):
            return ""
        if any(cell.text == ours.text for ours in self._assignment.cells if not ours.is_code):
            return ""
        self.notes.append(f"Cell {cell.number} is Markdown or raw text, but it holds an answer, so it was run as code.")
        return text

    def _run(self, statement: Statement, cell: Cell) -> None:
        reply = self._session.run(statement.code)
        if not reply.succeeded and reply.error != "NotImplementedError":
            fault = reply.stopped or f"raised {reply.error_text}"
            self.notes.append(f"Cell {cell.number}, at `{statement.first_line}`, {fault.rstrip('.')}.")
        for question in self._assignment.questions:
            if question.names.intersection(reply.defined):
                self._try(question)
            elif not reply.succeeded and any(seems_to_define(statement.code, name) for name in question.names):
                self._keep_best(question, _verdict(reply, Outcome.ERROR))

    def _try(self, question: Question) -> None:
        if self.verdicts[question].passed:
            return
        first_way, *other_ways = self._ways_to_borrow(question)
        verdict = self._check(question, first_way)
        if verdict.outcome in (Outcome.ERROR, Outcome.FAILED_PUBLIC, Outcome.FAILED_HIDDEN):
            # Only a pass counts here, since a failure may be an earlier answer's fault.
            retries = (self._check(question, borrowed) for borrowed in other_ways)
            verdict = next((retry for retry in retries if retry.passed), verdict)
        self._keep_best(question, verdict)

    def _ways_to_borrow(self, question: Question) -> list[frozenset[str]]:
        """The earlier answers to take from our solution, in each try.

        First all of them, so that only this question's code is tested. But it may rely on something that the student's
        own versions do, such as take an extra argument. So next come those that failed, and last those that hang.
        """
        earlier = self._assignment.questions[: self._assignment.questions.index(question)]
        failed = [other for other in earlier if not self.verdicts[other].passed]
        stopped = [other for other in earlier if self.verdicts[other].outcome is Outcome.STOPPED]
        ways = []
        for group in (earlier, failed, stopped):
            names = frozenset(name for other in group for name in other.names) - question.names
            if names not in ways:
                ways.append(names)
        return ways

    def _check(self, question: Question, borrowed: frozenset[str]) -> Verdict:
        reply = self._session.check(question.public_check, question, borrowed)
        if not reply.succeeded:
            return _verdict(reply, Outcome.FAILED_PUBLIC if reply.error == "AssertionError" else Outcome.ERROR)
        reply = self._session.check(question.whole_check, question, borrowed)
        if reply.succeeded:
            return Verdict(Outcome.PASSED)
        if reply.error == "AssertionError" and not reply.is_hint:  # numpy.testing's message has the expected values
            return Verdict(Outcome.FAILED_HIDDEN, _NO_HINT, reply.line)
        return _verdict(reply, Outcome.FAILED_HIDDEN)

    def _keep_best(self, question: Question, verdict: Verdict) -> None:
        if verdict.outcome >= self.verdicts[question].outcome:
            self.verdicts[question] = verdict


def _verdict(reply: Reply, outcome: Outcome) -> Verdict:
    """The verdict for a reply that did not succeed. It has this outcome, unless a more telling one fits."""
    if reply.missing:
        names = " or ".join(f"`{name}`" for name in reply.missing)
        return Verdict(Outcome.MISSING, f"The notebook does not define {names}. Keep the name that the question gives.")
    if reply.stopped:
        return Verdict(Outcome.STOPPED, f"The answer {reply.stopped}.")
    if reply.error == "NotImplementedError":
        return Verdict(Outcome.BLANK, "The line `raise NotImplementedError()` is still there.")
    if reply.is_hint:
        return Verdict(outcome, reply.message or _NO_HINT, reply.line)
    return Verdict(outcome, reply.error_text, reply.line)
