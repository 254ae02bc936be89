"""Mark many notebooks side by side."""

import threading
from collections.abc import Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field

from joblib import cpu_count

from grading.cells import Cell, cells_of, read_notebook
from grading.errors import SourceError
from grading.judge import Judge
from grading.results import Outcome, Result
from grading.session import Session
from grading.sources import Assignment
from grading.submissions import Submission, best_matches
from grading.written import written_answers

DEFAULT_TIMEOUT = 60
DEFAULT_JOBS = min(cpu_count(), 8)


@dataclass
class Marker:
    assignments: list[Assignment]
    timeout: int = DEFAULT_TIMEOUT
    named: Assignment | None = None  # the one that the teacher says every notebook is
    cancelled: threading.Event = field(default_factory=threading.Event)

    def mark_all(self, submissions: list[Submission], jobs: int) -> Generator[Result, None, None]:
        """Each result as it is ready. Closing the generator stops the notebooks that are still running."""
        doubtful = []
        with ThreadPoolExecutor(jobs) as pool:
            try:
                for future in as_completed([pool.submit(self.mark, submission) for submission in submissions]):
                    result = future.result()
                    if result.timed_out and result.failed:
                        doubtful.append(result)
                    else:
                        yield result
            except BaseException:
                self.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise
        for result in doubtful:  # a time limit costs marks only if it is passed again, with no other notebook running
            yield max(self.mark(result.submission), result, key=lambda attempt: attempt.marks)

    def mark(self, submission: Submission) -> Result:
        """Read a file, tell which assignment it is, and mark it."""
        if submission.problem:
            return Result(submission, self.named, notes=[submission.problem])
        try:
            cells = cells_of(read_notebook(submission.path))
        except Exception:  # nbformat has no one error for a damaged file
            return Result(submission, self.named, notes=["This is not a readable notebook. Ask for the file again."])

        matches = best_matches(submission.path, cells, self.assignments)
        if not matches and not self.named:
            advice = "Ask for the right file, or name the assignment with --assignment."
            return Result(submission, notes=[f"This is not one of the assignments. {advice}"])
        assignment = self.named or matches[0]
        try:
            result = self.mark_cells(submission, cells, assignment)
        except (SourceError, CancelledError):
            raise
        except Exception as error:  # whatever one submission does, the others are marked
            return Result(submission, assignment, notes=[f"It could not be run, so mark it by hand: {error!r}"])

        others = " and ".join(other.name for other in matches if other is not assignment)
        if others and self.named not in matches:
            result.notes.append(f"It was marked as {assignment.name}, but may be {others}. See --assignment.")
        return result

    def mark_cells(self, submission: Submission, cells: list[Cell], assignment: Assignment) -> Result:
        with closing(Session(assignment, self.timeout, self.cancelled)) as session:
            judge = Judge(assignment, session)
            judge.mark(cells)
        notes = judge.notes
        for question, verdict in judge.verdicts.items():
            is_import_error = verdict.message.startswith(("ModuleNotFoundError", "ImportError"))
            if verdict.outcome in (Outcome.STOPPED, Outcome.MISSING) or is_import_error:
                notes.append(f"{question.title}: {verdict.message}")
        answers = written_answers(cells, assignment)
        return Result(submission, assignment, judge.verdicts, notes, answers, session.timed_out)
