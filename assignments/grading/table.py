"""The CSV of marks."""

import csv
from pathlib import Path
from typing import TextIO

from grading.results import Result

COLUMNS = ["student", "file", "assignment", "marks", "out_of", "failed", "note", "feedback"]
_MOST_NOTES = 5  # a student's page has them all


def write_table(file: TextIO, results: list[Result], folder: Path, pages: dict[str, str]) -> None:
    """Replace what the file holds with a row for each result. `pages` has the path of each student's page."""
    file.seek(0)
    file.truncate()
    table = csv.DictWriter(file, COLUMNS)
    table.writeheader()
    for result in results:
        row = {
            "student": result.submission.student,
            "file": result.submission.path.relative_to(folder).as_posix(),
            "assignment": result.assignment.name if result.assignment else "",
            "marks": f"{result.marks:g}",
            "out_of": f"{result.assignment.points:g}" if result.assignment else "",
            "failed": " ".join(question.grade_id for question in result.failed),
            "note": _note(result, results),
            "feedback": pages[result.submission.student],
        }
        table.writerow({column: _as_text(value) for column, value in row.items()})
    file.flush()


def _note(result: Result, results: list[Result]) -> str:
    """The first few notes, on one line."""
    notes = result.notes[:_MOST_NOTES]
    if len(result.notes) > _MOST_NOTES:
        notes.append("The feedback page has more notes.")
    students_own = [other for other in results if other.submission.student == result.submission.student]
    marks = [other.marks for other in students_own if other.verdicts and other.assignment is result.assignment]
    if len(marks) > 1:
        notes.append(f"This student has {len(marks)} notebooks for this assignment, and the best gets {max(marks):g}.")
    return " ".join(" ".join(notes).split())


def _as_text(value: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
