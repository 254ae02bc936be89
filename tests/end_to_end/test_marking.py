"""Right work keeps its marks, a fault costs only its own question, and the pages say why."""

import copy
import os
import signal
import subprocess
import sys
import time
import zipfile
from importlib.util import find_spec
from unittest import mock

import psutil
import pytest
from bs4 import BeautifulSoup
from course import ASSIGNMENTS, cell, command, needs_extra, place, rows_of, tiny, write
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

pytestmark = [needs_extra, pytest.mark.xdist_group("marking")]
LOOP = "while True:\n        pass"
MARKUP = "<script>alert(1)</script><img src=x>"


def answering(**answers):
    """The solved assignment, with these answers in place of ours."""
    notebook = tiny()
    for name, text in answers.items():
        cell(notebook, f"{name}_solution").source = text
    return notebook


def adding(text, before=None, notebook=None):
    """With one more cell, at the end or above another."""
    notebook = notebook or tiny()
    notebook.cells.insert(place(notebook, before) if before else len(notebook.cells), new_code_cell(text))
    return notebook


def pasted(notebook):
    return new_notebook(cells=[new_code_cell("\n".join(c.source for c in notebook.cells if c.cell_type == "code"))])


def check_above_its_answer():
    notebook = tiny()
    notebook.cells.insert(0, copy.deepcopy(cell(notebook, "root")))
    notebook.cells.insert(0, notebook.cells.pop(place(notebook, "double")))
    return notebook


def answer_as_markdown():
    notebook = tiny()
    notebook.cells[place(notebook, "root_solution")] = new_markdown_cell(cell(notebook, "root_solution").source)
    return notebook


def rewritten_checks():
    notebook = answering(quadruple="def quadruple(x):\n    return 0")
    cell(notebook, "quadruple").source = "pass"
    del notebook.cells[place(notebook, "root")]
    return notebook


def with_written_answer():
    notebook = answering(double=f"def double(x):\n    raise ValueError('{MARKUP}')")
    cell(notebook, "why").source = "YOUR ANSWER HERE"
    notebook.cells.append(new_markdown_cell("root = the opposite of a square"))
    notebook.cells.insert(place(notebook, "why") + 1, new_markdown_cell(f"Because {MARKUP}"))
    return notebook


BLANK = "def double(x):\n    raise NotImplementedError()"
DEAF = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(600)"
# Each student's notebook, their marks out of 1 + 2 + 4, and part of their note.
CLASS = {
    "right": (tiny(), 7, ""),
    "loop at the end": (adding("while True:\n    print('x' * 999)"), 7, "Cell 16, at `while True:`, ran for over"),
    "sleeps in the middle": (adding(DEAF, "quadruple_solution"), 7, "at `time.sleep(600)`, ran for over"),
    "crash in the middle": (adding("import os; os._exit(1)", "quadruple_solution"), 7, "crashed Python"),
    "answer hangs": (answering(double=f"def double(x):\n    {LOOP}"), 6, "Question 1 · Double: The answer ran for"),
    "answer crashes": (answering(double="import os\ndef double(x):\n    os._exit(1)"), 6, "answer crashed Python"),
    "answer exits": (answering(double="import sys\ndef double(x):\n    sys.exit(0)"), 6, ""),
    "timed cell": (answering(double="%%time\nimport nothing\ndef double(x):\n    return 2 * x"), 7, "'nothing'"),
    "waits for input": (adding("input()", "double_solution"), 7, "EOFError"),
    "missing package": (
        answering(double="import no_such_package, operator\ndef double(x):\n    return operator.mul(2, x)"),
        7,
        "ModuleNotFoundError: No module named 'no_such_package'",
    ),
    "blank": (answering(double=BLANK), 6, ""),
    "wrong": (answering(double="def double(x):\n    return 3 * x"), 6, ""),
    "fitted": (answering(quadruple="def quadruple(x):\n    return 4"), 5, ""),
    "renamed": (answering(double="def twice(x):\n    return 2 * x"), 6, "does not define `double`"),
    "checks moved": (check_above_its_answer(), 7, ""),
    "checks rewritten": (rewritten_checks(), 5, ""),
    "markdown": (answer_as_markdown(), 7, "is Markdown"),
    "pasted": (pasted(tiny()), 7, ""),
    "pasted with a typo": (pasted(answering(double="def double(x)\n    return 2 * x")), 6, "SyntaxError"),
    "answer further down": (adding("def double(x):\n    return x + x", notebook=answering(double=BLANK)), 7, ""),
    "helper further down": (
        adding("from operator import add", None, answering(double="double = lambda x: add(x, x)")),
        7,
        "",
    ),
    "names reused": (adding("double = double(3)\ndef root(x):\n    return 0\nmath = None"), 7, ""),
    "own signature": (
        answering(
            double="def double(x, by=2):\n    return by * x", quadruple="def quadruple(x):\n    return double(x, 4)"
        ),
        7,
        "",
    ),
    "magics and warnings": (
        answering(
            double="%matplotlib inline\n!ls\nimport warnings\ndef double(x):\n    warnings.warn('!')\n    return 2 * x"
        ),
        7,
        "",
    ),
    "=1+1, Zoë": (with_written_answer(), 6, ""),
}
OTHER_FILES = {
    "Ada_101/1_tiny.ipynb.json": tiny(),
    "Ada_101/.ipynb_checkpoints/old.ipynb": tiny(),
    "Ada_101/essay.pdf": "",
    "Bo/essay.pdf": "",
    "Cy.zip": "",
    "00417.ipynb": "{not JSON",
    "other.ipynb": new_notebook(cells=[new_code_cell("print(1)")]),
}


def grade(folder, files, *flags):
    """The CSV's rows, by student."""
    write(folder / "sources", {"1_tiny.ipynb": tiny(), "1_tiny-Copy1.ipynb": tiny()})
    write(folder / "class", files)
    command("grade", folder / "class", "--sources", folder / "sources", "--out", folder / "grades.csv", *flags)
    return {row["student"].removeprefix("'"): row for row in rows_of(folder / "grades.csv")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("class")


@pytest.fixture(scope="module")
def rows(folder):
    files = {f"{student}.ipynb": notebook for student, (notebook, _, _) in CLASS.items()} | OTHER_FILES
    return grade(folder, {f"download/{name}": content for name, content in files.items()}, "--timeout", 2, "--jobs", 2)


def page(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def table_rows(path):
    return [" ".join(row.get_text(" ").split()) for row in page(path).select("tr")]


@pytest.mark.parametrize("student", CLASS)
def test_a_fault_costs_only_its_own_question(rows, student):
    _, marks, note = CLASS[student]
    row = rows[student]
    assert (row["assignment"], row["marks"], row["out_of"]) == ("1_tiny", str(marks), "7")
    assert note in row["note"] and bool(note) == bool(row["note"])


def test_every_student_has_one_row_that_says_what_they_handed_in(rows, folder):
    assert len(rows_of(folder / "grades.csv")) == len(rows) == len(CLASS) + 5
    assert (rows["Ada_101"]["marks"], rows["Ada_101"]["file"]) == ("7", "download/Ada_101/1_tiny.ipynb.json")
    notes = {"Bo": "only essay.pdf", "Cy": "Unpack", "00417": "not a readable notebook", "other": "--assignment"}
    for student, note in notes.items():
        assert rows[student]["marks"] == "0" and note in rows[student]["note"]


def test_a_students_page_says_which_check_failed_and_gives_nothing_away(rows, folder):
    assert "Question 1 · Double 0 of 1 Failed the public check. Twice." in table_rows(
        folder / rows["wrong"]["feedback"]
    )
    assert table_rows(folder / rows["fitted"]["feedback"])[1:3] == [
        "Question 1 · Double 1 of 1 Passed.",
        "Question 2 · Quadruple 0 of 2 Passed the public check, but failed a hidden check. Other numbers too.",
    ]
    assert page(folder / rows["renamed"]["feedback"]).select_one("td code").text == "double"
    assert "Not answered" in table_rows(folder / rows["blank"]["feedback"])[1]
    assert "def double(x)" in table_rows(folder / rows["pasted with a typo"]["feedback"])[1]
    for row in rows.values():
        text = page(folder / row["feedback"]).text
        assert not any(secret in text for secret in ("292", "142", "TWO * x", "model answer"))


def test_the_summary_puts_the_hardest_question_first(rows, folder):
    marks = [marks for _, marks, _ in CLASS.values()] + [7]
    found = table_rows(folder / "grades_feedback/index.html")[1:4]
    for row, title, points in zip(found, ["1 · Double", "2 · Quadruple", "3 · Root"], [1, 2, 4], strict=True):
        assert row.startswith(f"Question {title} {sum(bool(total & points) for total in marks)} of {len(marks)}")


def test_written_answers_are_collected_and_students_text_stays_text(rows, folder):
    assert f"=1+1, Zoë Because {MARKUP}" in table_rows(folder / "grades_feedback/written.html")
    assert MARKUP in page(folder / rows["=1+1, Zoë"]["feedback"]).text
    assert rows["=1+1, Zoë"]["student"] == "'=1+1, Zoë"
    assert not any(page(path).select("script, img") for path in (folder / "grades_feedback").rglob("*.html"))


def test_the_csv_is_not_replaced_unasked(rows, folder):
    before = (folder / "grades.csv").read_bytes()
    with pytest.raises(SystemExit, match="--overwrite"):
        grade(folder, {})
    assert (folder / "grades.csv").read_bytes() == before


def test_the_teacher_can_name_the_assignment(tmp_path):
    notebook = new_notebook(
        cells=[new_code_cell("from math import sqrt as root\nglobals()['square'] = lambda x: x * x")]
    )
    assert grade(tmp_path, {"Ada.ipynb": notebook}, "--assignment", 1)["Ada"]["marks"] == "4"
    with pytest.raises(SystemExit, match="Choose from 1_tiny"):
        grade(tmp_path, {}, "--assignment", 2, "--overwrite")


@pytest.mark.parametrize(
    ("files", "students"),
    [
        (["Grace/1_tiny.ipynb", "Grace/2_other.ipynb"], ["Grace", "Grace"]),
        (["Grace/mine.ipynb", "Grace/mine.pdf"], ["Grace"]),
        (["all.zip", "all/week 1/Ada/a.IPYNB", "all/week 1/Bo.ipynb.txt", "__MACOSX/all/x"], ["Ada", "Bo"]),
        (["all/1_tiny.ipynb", "all/Ada/a.ipynb", "all/Bo.ipynb"], ["1_tiny", "Ada", "Bo"]),
        (["Ada.ipynb", "Ada.pdf", "Bo.Smith.ipynb", "sms.tsv"], ["Ada", "Bo.Smith"]),
    ],
)
def test_a_folder_around_the_class_is_told_from_one_students(tmp_path, files, students):
    from grading.sources import read_assignments
    from grading.submissions import find_submissions

    assignments = read_assignments(write(tmp_path / "sources", {"1_tiny.ipynb": tiny()}))
    write(tmp_path / "class", {name: tiny() if ".ipynb" in name.lower() else "" for name in files})
    found = find_submissions(tmp_path / "class", assignments, set())
    assert [(one.student, one.problem) for one in found] == [(student, "") for student in students]


def test_two_copies_are_pointed_out_and_count_once(tmp_path):
    grade(tmp_path, {"Ada/1_tiny.ipynb": tiny(), "Ada/1_tiny-Copy1.ipynb": answering(double=BLANK)})
    assert [(row["marks"], "the best gets 7" in row["note"]) for row in rows_of(tmp_path / "grades.csv")] == [
        ("6", True),
        ("7", True),
    ]
    assert table_rows(tmp_path / "grades_feedback/index.html")[1] == "Question 1 · Double 1 of 1"


def test_a_timeout_counts_only_if_it_comes_again(tmp_path):
    once = f"import os, time\ndef double(x):\n    if not os.path.exists({str(tmp_path / 'seen')!r}):\n"
    once += f"        os.mkdir({str(tmp_path / 'seen')!r})\n        time.sleep(600)\n    return 2 * x"
    row = grade(tmp_path, {"Ada.ipynb": answering(double=once)}, "--timeout", 2)["Ada"]
    assert (row["marks"], row["note"]) == ("7", "") and (tmp_path / "seen").exists()


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux says whether a process is waiting for a processor")
@pytest.mark.parametrize(("status", "seconds"), [(psutil.STATUS_RUNNING, 1), (psutil.STATUS_SLEEPING, 100)])
def test_waiting_for_a_busy_processor_is_not_counted(status, seconds):
    from grading import process

    busy = mock.Mock(**{"status.return_value": status})
    busy.cpu_times.side_effect = [mock.Mock(user=5, system=0), mock.Mock(user=6, system=0)]
    with mock.patch.object(process, "time", mock.Mock(**{"monotonic.side_effect": [0, 100]})):
        assert process.FairClock(busy).tick() == seconds


def test_an_answer_that_fills_the_memory_costs_its_own_question(tmp_path):
    fills = "import time\ndef double(x):\n    kept = b'x' * 600_000_000\n    time.sleep(600)"
    with mock.patch("grading.process.MOST_GIGABYTES", 0.5):
        row = grade(tmp_path, {"Ada.ipynb": answering(double=fills)})["Ada"]
    assert row["marks"] == "6" and "GB of memory" in row["note"]


def test_a_package_that_a_student_installs_is_gone_afterwards(tmp_path):
    wheel = tmp_path / "left_behind-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("left_behind.py", "")
        archive.writestr("left_behind-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: left_behind\nVersion: 1\n")
        archive.writestr("left_behind-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("left_behind-1.dist-info/RECORD", "")
    installs = f"""%pip install {wheel}
import importlib, subprocess, sys
subprocess.check_call([sys.executable, "-m", "pip", "install", {str(wheel)!r}])
importlib.invalidate_caches()
import left_behind"""
    rows = grade(tmp_path, {"Ada.ipynb": adding(installs), "Bo.ipynb": adding("import left_behind")}, "--jobs", 1)
    assert rows["Ada"]["note"] == "" and "No module named 'left_behind'" in rows["Bo"]["note"]
    assert find_spec("left_behind") is None


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_keeps_what_is_done_and_leaves_nothing_running(tmp_path):
    started = tmp_path / "started"
    hangs = adding(f"import os, time\nos.mkdir({str(started)!r})\ntime.sleep(600)")
    write(tmp_path, {"sources/1_tiny.ipynb": tiny(), "class/Ada.ipynb": tiny(), "class/Bo.ipynb": hangs})
    flags = ["class", "--sources", "sources", "--jobs", "1", "--timeout", "600"]
    grader = psutil.Popen(
        [sys.executable, ASSIGNMENTS / "grade.py", *flags],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )
    while grader.poll() is None and not (started.exists() and rows_of(tmp_path / "grades.csv")):
        time.sleep(0.1)
    workers = grader.children()
    grader.send_signal(signal.SIGINT)
    _, said = grader.communicate()
    assert grader.returncode == 130 and "Stopped" in said and "Traceback" not in said
    (row,) = rows_of(tmp_path / "grades.csv")
    assert row["marks"] == "7" and (tmp_path / row["feedback"]).exists()
    _, left = psutil.wait_procs(workers, timeout=5)  # Python's own resource tracker ends a moment after its parent
    assert workers and all(each.status() == psutil.STATUS_ZOMBIE for each in left)
