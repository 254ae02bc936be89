"""Mark a folder of submissions into a CSV and feedback pages. Submissions are code, and run with your rights."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from grading.classroom import DEFAULT_JOBS, DEFAULT_TIMEOUT, Marker
from grading.errors import SourceError
from grading.feedback import page_names, write_feedback
from grading.results import Result
from grading.sources import SOURCES, Assignment, read_assignments
from grading.submissions import Submission, find_submissions
from grading.table import write_table
from tqdm import tqdm

INTERRUPTED = 130  # the exit status that shells give for Ctrl-C


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="holds NAME.ipynb, or a folder NAME of notebooks, for each student")
    add("--out", type=Path, default=Path("grades.csv"), help="the CSV (default: grades.csv)")
    add("--overwrite", action="store_true", help="replace the CSV if it exists")
    add("--assignment", metavar="NAME", help="mark every notebook as this assignment, given by name or number")
    add("--timeout", type=int, default=DEFAULT_TIMEOUT, help="seconds for a statement or check (default: %(default)s)")
    add("--jobs", type=int, default=DEFAULT_JOBS, help="how many notebooks run at once (default: %(default)s)")
    add("--sources", type=Path, default=SOURCES, help="the teacher's notebooks (default: assignments)")
    options = parser.parse_args(arguments)
    if options.timeout < 1 or options.jobs < 1:
        parser.error("--timeout and --jobs must be 1 or more")
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder. If it is an archive, unpack it first.")
    return options


def assignment_named(name: str, assignments: list[Assignment]) -> Assignment:
    for assignment in assignments:
        if Path(name).name.removesuffix(".ipynb") in (assignment.name, assignment.name.partition("_")[0]):
            return assignment
    sys.exit(f"There is no assignment {name!r}. Choose from {', '.join(one.name for one in assignments)}.")


def feedback_folder(out: Path) -> Path:
    return out.parent / f"{out.stem}_feedback"


def mark_and_write(marker: Marker, submissions: list[Submission], options: argparse.Namespace) -> None:
    """Write the CSV anew after each notebook, and the pages at the end, even if that is an early one."""
    feedback = feedback_folder(options.out)
    pages = page_names([submission.student for submission in submissions])
    links = {student: f"{feedback.name}/{page}" for student, page in pages.items()}
    results: list[Result] = []
    with (
        options.out.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
        closing(marker.mark_all(submissions, options.jobs)) as marked,
    ):
        feedback.mkdir(exist_ok=True)
        try:
            for result in tqdm(marked, total=len(submissions), desc="Marking", unit="notebook"):
                results = sorted([*results, result], key=lambda done: submissions.index(done.submission))
                write_table(file, results, options.folder, links)
        finally:
            write_table(file, results, options.folder, links)
            write_feedback(feedback, results, pages)
    with_notes = sum(bool(result.notes) for result in results)
    print(f"Wrote {options.out}. Rows: {len(results)}, and with a note for you to read: {with_notes}.")
    print(f"Open {feedback / 'index.html'} for the summary, the written answers and each student's page.")


def grade(options: argparse.Namespace) -> None:
    if options.out.exists() and not options.overwrite:
        sys.exit(f"{options.out} exists. Pass --overwrite to replace it, or name another file with --out.")
    assignments = read_assignments(options.sources)
    named = assignment_named(options.assignment, assignments) if options.assignment else None
    our_output = {options.out.resolve(), feedback_folder(options.out).resolve()}
    submissions = find_submissions(options.folder, assignments, our_output)
    if not submissions:
        sys.exit(f"{options.folder} has no submissions in it.")
    mark_and_write(Marker(assignments, options.timeout, named), submissions, options)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    try:
        grade(options)
    except SourceError as error:
        sys.exit(f"The class cannot be marked until this is mended:\n{error}")
    except OSError as error:
        sys.exit(f"Cannot use {error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        print(f"Stopped. The rows that were done are in {options.out}, and they have their pages.", file=sys.stderr)
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
