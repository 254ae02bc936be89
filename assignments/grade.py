"""Mark a folder of submissions into a CSV. Submissions are code, and this runs them with your rights."""

import argparse
import csv
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat
from build import DATA, SOURCES
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader.preprocessors import Execute
from nbgrader.utils import is_grade

COLUMNS = ["student", "file", "assignment", "marks", "out_of", "failed", "note"]


class ThisPython(AsyncKernelManager):
    """Ignores the teacher's installed kernels, which may lack the packages and so fail everyone."""

    def __init__(self, **options: object) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), transport_encryption="auto", **options)


def visible(path: Path) -> bool:
    """False for what Jupyter and macOS leave in a folder."""
    return not any(part.startswith((".", "__MACOSX")) for part in path.parts)


def submissions(folder: Path, out: Path) -> Iterator[tuple[str, Path]]:
    """Each student's name with each of their notebooks or, if they have none, with what they handed in."""
    for entry in sorted(folder.iterdir()):
        if visible(entry.relative_to(folder)) and entry.resolve() != out.resolve():
            notebooks = [path for path in sorted(entry.rglob("*.ipynb")) if visible(path.relative_to(folder))]
            for path in notebooks or [entry]:
                yield entry.name if entry.is_dir() else entry.stem, path


def question(cell: NotebookNode) -> str | None:
    return cell.metadata.get("nbgrader", {}).get("grade_id")


def source_of(submission: NotebookNode) -> Path | None:
    """The assignment with which it shares the most cells, provided that it is the only one."""
    texts = {cell.source.strip() for cell in submission.cells}
    shared = {path: sum(cell.source in texts for cell in nbformat.read(path, 4).cells) for path in SOURCES}
    best = [path for path in SOURCES if shared[path] == max(shared.values())]
    return best[0] if len(best) == 1 else None


def failed_checks(submission: NotebookNode, checks: list[NotebookNode], timeout: int) -> list[NotebookNode]:
    """Run the student's code with our checks in place of theirs. Those that they deleted run at the end."""
    waiting = {question(check): check for check in checks}
    code = (cell for cell in submission.cells if cell.cell_type == "code")
    cells = [waiting.pop(question(cell), None) or new_code_cell(cell.source) for cell in code]
    notebook = new_notebook()
    notebook.cells = [*cells, *waiting.values()]
    runner = Execute(
        kernel_name="python3",
        kernel_manager_class=ThisPython,
        timeout=timeout,
        interrupt_on_timeout=False,
        raise_on_iopub_timeout=False,
        shutdown_kernel="immediate",
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for path in DATA:
            shutil.copy(path, folder)
        runner.preprocess(notebook, {"metadata": {"path": folder}})
    # nbgrader's own rule would also fail a right answer that prints a warning.
    return [check for check in checks if any(output.output_type == "error" for output in check.outputs)]


def points(checks: list[NotebookNode]) -> float:
    return sum(check.metadata.nbgrader.points for check in checks)


def mark(path: Path, timeout: int) -> dict[str, object]:
    """One submission's row of the CSV."""
    try:
        submission = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)
        source = source_of(submission)
    except Exception:  # nbformat has no one error for a damaged file
        return {"marks": 0, "note": "not a readable notebook"}
    if source is None:
        return {"marks": 0, "note": "not one of the assignments"}

    checks = [cell for cell in nbformat.read(source, 4).cells if is_grade(cell) and cell.cell_type == "code"]
    row = {"assignment": source.stem, "marks": 0, "out_of": points(checks)}
    try:
        failed = failed_checks(submission, checks, timeout)
    except CellTimeoutError:
        return row | {"note": f"a cell ran for over {timeout} seconds"}
    except DeadKernelError:
        return row | {"note": "it crashed Python"}
    except Exception as error:  # whatever one submission does, the others are marked
        return row | {"note": f"it could not be run: {error!r}"}
    return row | {"marks": points(checks) - points(failed), "failed": " ".join(map(question, failed))}


def as_text(name: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.ipynb, or a folder NAME of notebooks, for each student")
    parser.add_argument("--out", type=Path, default=Path("grades.csv"), help="the CSV (default: grades.csv)")
    parser.add_argument("--timeout", type=int, default=60, help="the seconds that one cell may take (default: 60)")
    parser.add_argument("--overwrite", action="store_true", help="replace the CSV if it exists")
    options = parser.parse_args(arguments)
    if options.timeout < 1:
        parser.error("--timeout must be 1 or more")
    if not options.folder.is_dir() or not (found := list(submissions(options.folder, options.out))):
        parser.error(f"{options.folder} is not a folder with submissions in it")
    if options.out.exists() and not options.overwrite:
        sys.exit(f"{options.out} exists. Pass --overwrite to replace it, or name another file with --out.")
    try:
        file = options.out.open("w", buffering=1, encoding="utf-8-sig", errors="backslashreplace", newline="")
    except OSError as error:
        sys.exit(f"Cannot write {options.out}: {error.strerror}.")

    with file:
        table = csv.DictWriter(file, COLUMNS)
        table.writeheader()
        for student, path in found:
            name, row = path.relative_to(options.folder).as_posix(), mark(path, options.timeout)
            table.writerow({"student": as_text(student), "file": as_text(name), **row})
            print(f"{name!r}: {row['marks']} marks", f"({row['note']})" if "note" in row else "")
    print(f"Wrote {options.out}.")


if __name__ == "__main__":
    main()
