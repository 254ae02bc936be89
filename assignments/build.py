"""Check the assignments, and write the students' copies with the data that they read."""

import argparse
import sys
from pathlib import Path

import nbformat
from grading.cells import cells_of
from grading.classroom import Marker
from grading.errors import SourceError
from grading.sources import DATA, SOURCES, Assignment, read_assignments
from grading.submissions import Submission
from tqdm import tqdm


def rehearse(assignment: Assignment) -> list[str]:
    """Mark the solution, which must get full marks, and the blank copy, which must get none. Returns the faults."""
    marker = Marker([assignment])
    file = Path(f"{assignment.name}.ipynb")
    solved = marker.mark_cells(Submission("solution", file), assignment.cells, assignment)
    blank = marker.mark_cells(Submission("blank", file), cells_of(assignment.students_copy), assignment)
    faults = []
    for question in assignment.questions:
        place = f"{file}, {question.title} ({question.grade_id})"
        if not solved.verdicts[question].passed:
            faults.append(f"{place}: the solution fails its own check. {solved.verdicts[question].message}")
        if blank.verdicts[question].passed:
            faults.append(f"{place}: the blank copy passes. Does the check call the answer, and does it run?")
    return faults


def checked_assignments(folder: Path) -> list[Assignment]:
    assignments = read_assignments(folder)
    faults = []
    for assignment in tqdm(assignments, desc="Checking", unit="assignment"):
        faults += rehearse(assignment)
    if faults:
        raise SourceError("\n".join(faults))
    return assignments


def write_handout(assignments: list[Assignment], out: Path, overwrite: bool) -> None:
    files = {out / path.name: path.read_bytes() for path in DATA}
    for assignment in assignments:
        files[out / f"{assignment.name}.ipynb"] = nbformat.writes(assignment.students_copy).encode()
    changed = [str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content]
    if changed and not overwrite:
        sys.exit(f"Nothing was written, since these may hold someone's work: {', '.join(changed)}. Pass --overwrite.")
    out.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("handout"), help="the folder to hand out (default: handout)")
    parser.add_argument("--overwrite", action="store_true", help="replace files in it that have changed")
    parser.add_argument("--sources", type=Path, default=SOURCES, help="the teacher's notebooks (default: assignments)")
    options = parser.parse_args(arguments)
    if options.out.resolve() in (options.sources.resolve(), SOURCES):
        sys.exit(f"{options.out} holds the sources. Name another folder.")

    try:
        assignments = checked_assignments(options.sources)
        write_handout(assignments, options.out, options.overwrite)
    except SourceError as error:
        sys.exit(f"Nothing was written. Mend this first:\n{error}")
    except OSError as error:
        sys.exit(f"Cannot write {error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit("Stopped. Build again before you hand anything out.")
    names = ", ".join(assignment.name for assignment in assignments)
    print(f"Wrote {names} and the data to {options.out}. Hand out that folder.")


if __name__ == "__main__":
    main()
