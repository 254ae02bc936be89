"""What marking finds."""

from dataclasses import dataclass, field
from enum import IntEnum

from grading.sources import Assignment, Question
from grading.submissions import Submission


class Outcome(IntEnum):
    """How far an answer got. Of a student's several tries at one question, the furthest counts."""

    MISSING = 0
    BLANK = 1
    ERROR = 2
    STOPPED = 3
    FAILED_PUBLIC = 4
    FAILED_HIDDEN = 5
    PASSED = 6


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    message: str = ""  # the hint, or the error
    line: str = ""  # the student's line on which an error arose

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED


@dataclass
class Result:
    """One row of the CSV."""

    submission: Submission
    assignment: Assignment | None = None
    verdicts: dict[Question, Verdict] = field(default_factory=dict)  # empty if nothing could be marked
    notes: list[str] = field(default_factory=list)
    written_answers: dict[str, str] = field(default_factory=dict)  # by grade_id
    timed_out: bool = False

    @property
    def marks(self) -> float:
        return sum(question.points for question, verdict in self.verdicts.items() if verdict.passed)

    @property
    def failed(self) -> list[Question]:
        return [question for question, verdict in self.verdicts.items() if not verdict.passed]
