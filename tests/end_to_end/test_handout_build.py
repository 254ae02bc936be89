"""A changed assignment is checked before it goes out."""

import copy
import re
import textwrap

import nbformat
import pytest
from course import ASSIGNMENTS, cell, command, needs_extra, place, question, tiny, write
from nbformat.v4 import new_code_cell, new_notebook

pytestmark = needs_extra


def build(tmp_path, notebook, *flags):
    sources = write(tmp_path / "sources", {"1_tiny.ipynb": notebook})
    command("build", "--sources", sources, "--out", tmp_path / "handout", *flags)


def refusal(tmp_path, notebook):
    with pytest.raises(SystemExit) as refused:
        build(tmp_path, notebook)
    assert not (tmp_path / "handout").exists() and "1_tiny.ipynb" in str(refused.value)
    return str(refused.value)


def test_no_marker_can_go_missing(tmp_path):
    tried = 0
    for index, original in enumerate(tiny().cells):
        lines = original.source.splitlines()
        for number in [number for number, line in enumerate(lines) if "# BEGIN" in line or "# END" in line]:
            notebook = tiny()
            notebook.cells[index].source = "\n".join(lines[:number] + lines[number + 1 :])
            message = refusal(tmp_path, notebook)
            assert f"'{lines[number].strip()}' is missing" in message
            assert "Question" in message and original.metadata.nbgrader.grade_id in message
            tried += 1
    assert tried == 14


@pytest.mark.parametrize(
    ("grade_id", "old", "new", "said"),
    [
        ("double_solution", "SOLUTION", "", "around the part that students write"),
        ("double", "HIDDEN TESTS", "hidden tests", "not spelt as one"),
        ("root_solution", "# BEGIN SOLUTION\n    return x**2\n    # END SOLUTION", "return x**2", "all of `square`"),
        ("double_solution", "TWO * x", "TWO * * x", "syntax error"),
        ("double_solution", "TWO * x", "x + 2", "Question 1 · Double (double): the solution fails"),
        ("double_solution", "TWO * x", "THREE * x", "NameError"),
        ("root", "\ncheck()", "", "Question 3 · Root (root): the blank copy passes"),
    ],
)
def test_a_faulty_cell_is_refused(tmp_path, grade_id, old, new, said):
    notebook = tiny()
    cell(notebook, grade_id).source = cell(notebook, grade_id).source.replace(old, new)
    assert said in refusal(tmp_path, notebook)


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        ("points", "2", "points must be a number"),
        ("points", -1, "points must be a number"),
        ("grade_id", "double", "same grade_id"),
        ("grade_id", "", "grade_id"),
        ("grade", False, "does not make it a check"),
        ("solution", True, "both"),
    ],
)
def test_faulty_metadata_is_refused(tmp_path, field, value, said):
    notebook = tiny()
    cell(notebook, "quadruple").metadata.nbgrader[field] = value
    message = refusal(tmp_path, notebook)
    assert said in message and "Question 2" in message


@pytest.mark.parametrize("grade_id", ["double_solution", "why"])
def test_an_answer_that_lost_its_metadata_does_not_go_out(tmp_path, grade_id):
    notebook = tiny()
    cell(notebook, grade_id).metadata.clear()
    assert "answer" in refusal(tmp_path, notebook)


def test_a_duplicated_check_stops_marking_too(tmp_path):
    notebook = tiny()
    notebook.cells.insert(place(notebook, "root"), copy.deepcopy(cell(notebook, "root")))
    write(tmp_path, {"sources/1_tiny.ipynb": notebook, "class/Ada.ipynb": tiny()})
    with pytest.raises(SystemExit, match="1_tiny.ipynb, Question 3.*same grade_id"):
        command("grade", tmp_path / "class", "--sources", tmp_path / "sources", "--out", tmp_path / "grades.csv")
    assert not (tmp_path / "grades.csv").exists()


def test_a_new_question_goes_out_a_stray_copy_does_not_and_work_is_not_replaced(tmp_path):
    notebook = tiny()
    notebook.cells += question(4, "half", 1.5, {"half": "x / 2"}, "assert half(2) == 1", "assert half(5) == 2.5")
    write(tmp_path, {"sources/1_tiny-Copy1.ipynb": tiny(), "handout/1_tiny.ipynb": "my work"})
    with pytest.raises(SystemExit, match="--overwrite"):
        build(tmp_path, notebook)
    assert [path.read_text() for path in (tmp_path / "handout").iterdir()] == ["my work"]

    build(tmp_path, notebook, "--overwrite")
    (path,) = (tmp_path / "handout").glob("*.ipynb")
    stub = "def half(x):\n    # YOUR CODE HERE\n    raise NotImplementedError()"
    assert cell(nbformat.read(path, 4), "half_solution").source == stub


def test_the_docs_example_of_a_new_question_builds(tmp_path):
    page = (ASSIGNMENTS.parent / "docs/assignments.md").read_text("utf-8")
    answer, check = map(textwrap.dedent, re.findall(r"```py\n(.*?) *```", page, re.S))
    real = nbformat.read(ASSIGNMENTS / "3_planted_rule.ipynb", 4)
    hints = next(one for one in real.cells if "def hints" in one.source)
    imports = new_code_cell("import dis, inspect, numpy as np\nfrom contextlib import contextmanager")
    notebook = new_notebook(cells=[imports, hints, cell(real, "hardest_solution"), cell(real, "hardest")])
    cell(notebook, "hardest_solution").source = answer
    cell(notebook, "hardest").source = check
    build(tmp_path, notebook)
    assert "def count_breakers" in (tmp_path / "handout/1_tiny.ipynb").read_text("utf-8")
