"""The feedback pages: one for each student, and for the teacher a summary and the written answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from grading.results import Outcome, Result
from grading.sources import Assignment, Question

OUTCOMES = {
    Outcome.PASSED: "Passed",
    Outcome.FAILED_HIDDEN: "Passed the public check, but failed a hidden check",
    Outcome.FAILED_PUBLIC: "Failed the public check",
    Outcome.ERROR: "Failed the public check with an error",
    Outcome.STOPPED: "Did not finish",
    Outcome.BLANK: "Not answered",
    Outcome.MISSING: "No answer found",
}
_SIGNATURE = '<meta name="generator" content="exemplars grade">'


@dataclass(frozen=True)
class Difficulty:
    """How the class did on one question."""

    question: Question
    passed: int
    failures: list[tuple[tuple[Outcome, str], int]]  # the commonest outcomes and messages, each with its count


def page_names(students: list[str]) -> dict[str, str]:
    """Each student's page, by its path in the feedback folder. No two are the same, even where case is ignored."""
    names: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for student in dict.fromkeys(students):
        stem = re.sub(r"[^\w-]+", "_", student)[:60]
        uses[stem.casefold()] += 1
        count = uses[stem.casefold()]
        names[student] = f"students/{stem}.html" if count == 1 else f"students/{stem}.{count}.html"
    return names


def write_feedback(folder: Path, results: list[Result], pages: dict[str, str]) -> None:
    """Write every page, in place of those of an earlier run."""
    (folder / "students").mkdir(parents=True, exist_ok=True)
    for old in (folder / "students").glob("*.html"):
        if _SIGNATURE in old.read_text("utf-8", "replace"):
            old.unlink()

    by_student = defaultdict(list)
    for result in results:
        by_student[result.submission.student].append(result)
    for student, own in by_student.items():
        _write(folder / pages[student], "student.html", {"student": student, "results": own})

    best = _best_of_each_student(results)
    difficulties = {assignment: _difficulties(assignment, marked) for assignment, marked in best.items()}
    summary = {"results": results, "pages": pages, "best": best, "difficulties": difficulties}
    _write(folder / "index.html", "class.html", summary)
    _write(folder / "written.html", "written.html", {"results": results, "assignments": list(best)})


def _best_of_each_student(results: list[Result]) -> dict[Assignment, list[Result]]:
    """By assignment. A student who handed in two copies counts once, with the better."""
    best: dict[Assignment, dict[str, Result]] = defaultdict(dict)
    for result in sorted(results, key=lambda result: result.marks):
        if result.assignment and result.verdicts:
            best[result.assignment][result.submission.student] = result
    return {assignment: list(best[assignment].values()) for assignment in sorted(best, key=lambda one: one.name)}


def _difficulties(assignment: Assignment, results: list[Result]) -> list[Difficulty]:
    """The hardest question first."""
    difficulties = []
    for question in assignment.questions:
        verdicts = [result.verdicts[question] for result in results]
        failures = Counter((verdict.outcome, verdict.message) for verdict in verdicts if not verdict.passed)
        difficulties.append(Difficulty(question, len(verdicts) - failures.total(), failures.most_common(3)))
    return sorted(difficulties, key=lambda difficulty: difficulty.passed)


def _with_code(text: str) -> Markup:
    """Escape a message, and set what it has in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _write(path: Path, template: str, values: Mapping[str, object]) -> None:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(with_code=_with_code, number="{:g}".format)
    page = environment.get_template(template).render(values, OUTCOMES=OUTCOMES, signature=Markup(_SIGNATURE))
    path.write_text(page, "utf-8", "backslashreplace")
