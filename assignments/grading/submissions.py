"""Find each student's work in a folder, and tell which assignment a notebook is."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from grading.cells import Cell
from grading.sources import DATA, Assignment
from grading.statements import seems_to_define

_NOBODYS_WORK = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", *(path.name for path in DATA)}


@dataclass(frozen=True)
class Submission:
    student: str
    path: Path
    problem: str = ""  # why there is no notebook to mark


def find_submissions(folder: Path, assignments: list[Assignment], ignored: set[Path]) -> list[Submission]:
    """One for each notebook, and one for each student who handed in none. `ignored` holds resolved paths."""
    submissions = []
    for student, entries in _by_student(_class_folder(folder, assignments, ignored), ignored).items():
        files = [path for entry in entries for path in _files_in(entry, ignored)]
        notebooks = [Submission(student, path) for path in files if _is_notebook(path)]
        submissions += notebooks or [Submission(student, entries[0], _no_notebook(files))]
    return submissions


def _entries(folder: Path, ignored: set[Path]) -> list[Path]:
    visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    return [path for path in visible if path.name not in _NOBODYS_WORK and path.resolve() not in ignored]


def _files_in(entry: Path, ignored: set[Path]) -> list[Path]:
    if not entry.is_dir():
        return [entry]
    inside = [path for path in _entries(entry, ignored) if not (path.is_symlink() and path.is_dir())]
    return [file for path in inside for file in _files_in(path, ignored)]


def _by_student(folder: Path, ignored: set[Path]) -> dict[str, list[Path]]:
    students = defaultdict(list)
    for entry in _entries(folder, ignored):
        students[_name(entry)].append(entry)
    return students


def _name(entry: Path) -> str:
    """A folder's name, or a file's without its endings: Ada, for Ada.ipynb.json."""
    if entry.is_dir():
        return entry.name
    return re.sub(r"\.ipynb.*", "", entry.stem, flags=re.IGNORECASE)


def _class_folder(folder: Path, assignments: list[Assignment], ignored: set[Path]) -> Path:
    """Look inside a download's wrapping: a lone folder that holds the work of several students."""
    inner = folder
    students = _by_student(inner, ignored)
    while len(students) == 1:
        (entries,) = students.values()
        if not entries[0].is_dir() or any(map(_is_notebook, entries)):
            return folder
        inner = entries[0]
        students = _by_student(inner, ignored)
    # One student's folder holds notebooks under the assignments' names, and a class's under the students'.
    with_notebooks = {name for name, entries in students.items() if _has_notebook(entries, ignored)}
    not_assignments = with_notebooks - {assignment.name for assignment in assignments}
    return inner if len(not_assignments) > len(with_notebooks) / 2 else folder


def _has_notebook(entries: list[Path], ignored: set[Path]) -> bool:
    return any(_is_notebook(path) for entry in entries for path in _files_in(entry, ignored))


def _is_notebook(path: Path) -> bool:
    """By its ending, or by its contents, since browsers add .json or .txt to the name."""
    if path.is_dir():
        return False
    if path.suffix.lower() == ".ipynb":
        return True
    try:
        with path.open("rb") as file:
            start = file.read(100).lstrip(b"\xef\xbb\xbf \t\r\n")
        return start.startswith(b"{") and b'"nbformat"' in path.read_bytes()
    except OSError:
        return False


def _no_notebook(files: list[Path]) -> str:
    if not files:
        return "No notebook was handed in: the folder is empty."
    names = ", ".join(path.name for path in files[:5])
    if any(path.suffix.lower() in (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz") for path in files):
        return f"No notebook was handed in, only {names}. Unpack the archive, and mark again."
    return f"No notebook was handed in, only {names}. Ask for the .ipynb file."


def best_matches(path: Path, cells: list[Cell], assignments: list[Assignment]) -> list[Assignment]:
    """The assignments that have the most in common with a notebook: functions, whole cells, and the file's name."""
    texts = {cell.text.strip() for cell in cells} - {""}
    whole_text = "\n".join(cell.text for cell in cells)
    shared = {}
    for assignment in assignments:
        functions = sum(seems_to_define(whole_text, name) for name in assignment.answer_names)
        same_cells = sum(cell.text.strip() in texts for cell in assignment.cells)
        shared[assignment] = functions + same_cells + (assignment.name in path.name)
    most = max(shared.values())
    return [assignment for assignment in assignments if shared[assignment] == most > 0]
