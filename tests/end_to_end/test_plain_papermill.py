"""Under plain papermill too, a notebook's results replace its earlier ones together, and only when it has finished."""

import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook
from papermill.engines import NotebookExecutionManager

from exemplars.support import files, run_folder

BEGIN = """import exemplars as ex
from exemplars.support.run_folder import save
ex.begin(globals(), settings=False, notebook={name!r})"""
FIRST, SECOND = "save('first.csv', tag)", "save('second.csv', tag)"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EXEMPLARS_OUT", "out")
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def notebook(*sources, name="mine"):
    cells = [new_code_cell("tag = 'default'", metadata={"tags": ["parameters"]})]
    cells += map(new_code_cell, [BEGIN.format(name=name), *sources])
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def run(tag, *sources, name="mine"):
    nbformat.write(notebook(*sources, name=name), "in.ipynb")
    papermill.execute_notebook("in.ipynb", None, {"tag": tag}, progress_bar=False)


def tables():
    return {path.name: path.read_text() for path in Path("out").rglob("*.csv")}


def test_only_a_run_that_finishes_replaces_the_earlier_one(monkeypatch):
    def interrupt(_manager, _cell, cell_index):
        if cell_index == 4:
            raise KeyboardInterrupt

    run("old", FIRST, SECOND)
    earlier = files.read_all(Path("out"))
    with pytest.raises(papermill.PapermillExecutionError):
        run("failed", FIRST, SECOND, "1 / 0")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(NotebookExecutionManager, "cell_complete", lambda *_, **__: None)
        patch.setattr(NotebookExecutionManager, "cell_start", interrupt)
        run("interrupted between two cells", FIRST, SECOND)
    assert files.read_all(Path("out")) == earlier
    run("new", FIRST, "raise SystemExit(0)", SECOND)
    assert tables() == {"first.csv": "new"}


def test_no_file_of_the_user_or_of_another_notebook_is_lost():
    run("theirs", FIRST, name="other")
    run("mine", FIRST, SECOND, "open('out/figures/second.csv', 'w').write('edited meanwhile')")
    assert tables() == {
        "first.csv": "theirs",
        "first-2.csv": "mine",
        "second.csv": "edited meanwhile",
        "second-2.csv": "mine",
    }
    run("one", "save('one.csv', tag)", name="")
    run("two", "save('two.csv', tag)", name="")
    assert {"one.csv", "two.csv"} <= tables().keys()


def test_results_that_cannot_be_saved_fail_the_run():
    with pytest.raises(DeadKernelError):
        run("new", FIRST, "open('out/figures', 'w').close()")


def test_a_folder_that_another_run_holds_is_refused():
    with run_folder.locked(Path("out")), pytest.raises(papermill.PapermillExecutionError, match="Another run"):
        run("new", FIRST)


def test_another_tool_that_runs_notebooks_gets_its_results_too():
    NotebookClient(notebook(FIRST)).execute()
    assert tables() == {"first.csv": "default"}


def test_a_misspelt_parameter_is_refused():
    nbformat.write(notebook(), "a.ipynb")
    command = [sys.executable, "-m", "papermill", "a.ipynb", "b.ipynb", "-p", "tga", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and "Did you mean 'tag'?" in done.stderr
