"""A run loses nobody's work, and leaves nothing stale without saying so. The notebooks here are a line long."""

import json
import os
import signal
import subprocess
import sys
import time

import nbformat
import pandas as pd
import psutil
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from exemplars import plots, plugins
from exemplars.cli import main
from exemplars.errors import InputError
from exemplars.support import files

SAVES = (
    "from exemplars import paths, support\nimport exemplars.support.files\n"
    "support.files.write(paths.figures_dir() / f'{name}.csv', str(1 / x))\nprint('x is', x)"
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EXEMPLARS_OUT", str(tmp_path))


def notebook(path, code=SAVES, prose="# Mine"):
    cells = [new_code_cell("x = 1\nname = 'a=b'", metadata={"tags": ["parameters"]}), new_code_cell(code)]
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=[new_markdown_cell(prose), *cells]), path)
    return str(path)


def test_only_our_own_unchanged_files_are_replaced(tmp_path, monkeypatch):
    ours, theirs = files.write(tmp_path / "ours.csv", "1"), tmp_path / "theirs.csv"
    assert files.write(ours, "2").read_text() == "2"
    for path in (ours, theirs):
        path.write_text("edited")
        with pytest.raises(InputError, match="--overwrite"):
            files.write(path, "3")
        assert path.read_text() == "edited"
    monkeypatch.setenv(files.OVERWRITE_VARIABLE, "1")
    assert files.write(theirs, "3").read_text() == "3"
    assert [path.read_text() for path in (tmp_path / "replaced").iterdir()] == ["edited"]


def test_a_full_disk_leaves_the_earlier_table(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    plots.save_table(pd.DataFrame({"a": [1]}), "t")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="t.csv"):
        patch.setattr(os, "fsync", full)
        plots.save_table(pd.DataFrame({"a": [2]}), "t")
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"t.csv", files.RECORD}
    assert pd.read_csv("figures/t.csv")["a"].tolist() == [1]
    plots.save_table(pd.DataFrame({"a": [3]}), "t")


def test_in_jupyterlab_an_edited_table_stays_and_ours_goes_beside_it(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("EXEMPLARS_OUT")
    plots.save_table(pd.DataFrame({"a": [1]}), "t")
    (tmp_path / "runs/figures/t.csv").write_text("edited")
    plots.save_table(pd.DataFrame({"a": [2]}), "t")
    assert "t-2.csv" in capsys.readouterr().out and pd.read_csv("runs/figures/t-2.csv")["a"].tolist() == [2]
    assert (tmp_path / "runs/figures/t.csv").read_text() == "edited"


def test_figures_as_pdf_and_tables_as_latex(tmp_path, monkeypatch):
    monkeypatch.setenv("EXEMPLARS_FORMATS", "pdf,latex")
    plots.show(Figure(), "f", alt="Nothing.")
    plots.save_table(pd.DataFrame({"a_b": ["50% & $5", r"[\input{x}"], "v": [0.123456, None]}), "t")
    assert (tmp_path / "figures/f.pdf").read_bytes().startswith(b"%PDF")
    latex = (tmp_path / "figures/t.tex").read_text()
    assert r"a\_b & v" in latex and r"50\% \& \$5 & 0.1235" in latex and r"{[}\textbackslash input\{x\} &  \\" in latex


def test_a_run_is_refused_before_it_would_replace_an_edited_notebook(tmp_path, capsys):
    assert main(["copy"]) == 0
    mine = tmp_path / "notebooks" / "03_metrics.ipynb"
    mine.write_text("my edit")
    assert main(["run", "03", "--out", "."]) == 1
    assert mine.read_text() == "my edit" and "Running" not in capsys.readouterr().out
    assert main(["run", notebook(tmp_path / "a/n.ipynb"), notebook(tmp_path / "b/n.ipynb")]) == 1
    assert "Two of the notebooks" in capsys.readouterr().err


def test_the_kernel_is_this_python_and_paths_may_hold_braces(tmp_path, monkeypatch):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    spec = {"argv": ["no-such-python", "{connection_file}"], "display_name": "Other", "language": "python"}
    (tmp_path / "kernels/python3/kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    path = notebook(tmp_path / "{x}" / "{0}.ipynb", "import sys; print(sys.prefix, name)")
    assert main(["run", path, "-p", "name", "{x}", "--out", "}{"]) == 0
    assert nbformat.read("}{/notebooks/{0}.ipynb", 4).cells[-1].outputs[0].text == f"{sys.prefix} {{x}}\n"


def test_a_reused_folder_has_no_stale_page_and_no_page_of_a_failure(tmp_path, capsys):
    first = notebook(
        tmp_path / "my first.ipynb", prose="# One\n\n**Question.** Why?\n\n[Next](two.ipynb), [no](x.ipynb)"
    )
    second, html = notebook(tmp_path / "two.ipynb", prose="No title"), tmp_path / "o" / "html"

    def article(name):
        return BeautifulSoup((html / name).read_text("utf-8"), "html.parser").article

    assert main(["run", first, second, "--html", "--out", "o"]) == 0
    assert [a["href"] for a in article("my first.html").select("p a")] == ["two.html"]
    assert "Why?" in article("index.html").text and "x is 1" in article("two.html").text
    assert [a.text for a in article("index.html").select("p a")] == ["One", "two"]

    assert main(["run", second, "-p", "x", "0", "--out", "o"]) == 1
    assert not (html / "two.html").exists() and "earlier run: a=b.csv" in capsys.readouterr().err
    assert main(["run", first, "-p", "x", "2", "--out", "o", "--html"]) == 0
    assert "x is 2" in article("my first.html").text and not (html / "two.html").exists()
    assert "two.ipynb did not run to its end" in capsys.readouterr().err


def test_a_dead_kernel_is_named_and_its_notebook_is_marked(tmp_path, capsys):
    assert main(["run", notebook(tmp_path / "n.ipynb", "import os; os._exit(1)"), "--out", "o"]) == 1
    assert "The kernel died" in capsys.readouterr().err
    assert nbformat.read("o/notebooks/n.ipynb", 4).metadata.papermill.exception


def test_a_plugin_reaches_the_kernel(tmp_path):
    (tmp_path / "mine.py").write_text("import exemplars as ex\nex.EXPLAINERS['mine'] = ex.EXPLAINERS['knn']")
    path = notebook(tmp_path / "n.ipynb", "import exemplars as ex\nprint(ex.begin(globals()).explainers)")
    try:
        assert main(["run", path, "--plugin", "mine.py", "-p", "explainers", "[mine]", "--out", "o"]) == 0
    finally:
        plugins.unload()
    assert "('mine',)" in "".join(out.text for out in nbformat.read("o/notebooks/n.ipynb", 4).cells[-1].outputs)


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupted_run_stops_its_kernels_and_marks_its_notebooks(jobs, tmp_path):
    waits = "import os, time\nopen(f'{os.getpid()}.pid', 'w').close()\ntime.sleep(600)"
    paths = [notebook(tmp_path / f"{name}.ipynb", waits) for name in "abc"]
    command = [sys.executable, "-m", "exemplars", "run", *paths, "--jobs", str(jobs), "--out", "o"]
    run = subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while len(kernels := list(tmp_path.glob("*.pid"))) < jobs and run.poll() is None:
        time.sleep(0.1)
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    assert not any(psutil.pid_exists(int(path.stem)) for path in kernels)
    kept = {path.stem: nbformat.read(path, 4).metadata.papermill.exception for path in tmp_path.glob("o/*/*.ipynb")}
    assert kept == dict.fromkeys("ac"[:jobs], True)
