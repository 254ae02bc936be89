"""What the tests of the assignments share: the two commands, and a tiny assignment that starts quickly."""

import csv
import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

ASSIGNMENTS = Path(__file__).parents[2] / "assignments"
sys.path.append(str(ASSIGNMENTS))  # for the package `grading`
needs_extra = pytest.mark.skipif(
    not (find_spec("nbgrader") and find_spec("sphinx_revealjs")) and not os.environ.get("CI"),
    reason="needs the `assignments` extra, which `make assignments` installs",
)


def command(script, *arguments):
    runpy.run_path(str(ASSIGNMENTS / f"{script}.py"))["main"]([str(argument) for argument in arguments])


def nbgrader(grade_id, **fields):
    plain = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
    return {"nbgrader": plain | {"grade_id": grade_id} | fields}


def question(number, name, points, bodies, public, hidden):
    """A heading, an answer that has a function for each of the bodies, and a check."""
    answer = "\n\n".join(
        f"def {function}(x):\n    # BEGIN SOLUTION\n    return {body}\n    # END SOLUTION"
        for function, body in bodies.items()
    )
    check = f"def check():\n    {public}\n    # BEGIN HIDDEN TESTS\n    {hidden}\n    # END HIDDEN TESTS\ncheck()"
    return [
        new_markdown_cell(f"## Question {number} · {name.title()} ({points} marks)"),
        new_code_cell(answer, metadata=nbgrader(f"{name}_solution", solution=True)),
        new_code_cell(check, metadata=nbgrader(name, grade=True, locked=True, points=points)),
    ]


def tiny():
    """Questions of 1, 2 and 4 marks, so that a total says which passed. The second calls the first."""
    cells = [
        new_markdown_cell("# A tiny assignment"),
        new_code_cell("import math\nTWO = 2"),
        *question(1, "double", 1, {"double": "TWO * x"}, 'assert double(2) == 4, "Twice."', "assert double(71) == 142"),
        new_code_cell("shown = double(5)"),
        *question(
            2,
            "quadruple",
            2,
            {"quadruple": "double(double(x))"},
            'assert quadruple(1) == 4, "Four times."',
            'assert quadruple(73) == 292, "Other numbers too."',
        ),
        *question(
            3,
            "root",
            4,
            {"root": "math.sqrt(x)", "square": "x**2"},
            'assert square(root(9)) == 9, "Undo it."',
            'assert root(16) == 4, "The root."',
        ),
        new_markdown_cell("**Written question A**. Why?"),
        new_markdown_cell("The model answer.", metadata=nbgrader("why", grade=True, solution=True, points=0)),
        new_markdown_cell("## Sources"),
    ]
    return new_notebook(cells=cells)


def place(notebook, grade_id):
    return [cell.metadata.get("nbgrader", {}).get("grade_id") for cell in notebook.cells].index(grade_id)


def cell(notebook, grade_id):
    return notebook.cells[place(notebook, grade_id)]


def write(folder, files):
    """Write these notebooks and other texts, by their paths in the folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else nbformat.v4.writes(content), "utf-8")
    return folder


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
