"""A run loses nobody's work, and leaves nothing stale without saying so. The notebooks here are a line long."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import unquote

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


def test_a_replaced_file_keeps_its_mode_and_an_unwritable_place_is_refused_early(tmp_path, capsys):
    (path := files.write("private.csv", "1")).chmod(0o600)
    assert files.write(path, "2").stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="cannot be written"):
        files.check(path / "below" / "a.csv")
    assert main(["run", notebook(tmp_path / "n.ipynb"), "--out", "private.csv/out"]) == 1
    assert "Running" not in capsys.readouterr().out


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
    plots.show(Figure().text(0, 0, "Text").figure, "f", alt="A word.")
    plots.save_table(pd.DataFrame({"a_b": ["50% & $5", r"[\input{x}"], "v": [0.123456, None]}), "t")
    pdf = (tmp_path / "figures/f.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Type3" not in pdf
    latex = (tmp_path / "figures/t.tex").read_text()
    assert r"a\_b & v" in latex and r"50\% \& \$5 & 0.1235" in latex and r"{[}{\textbackslash}input\{x\} &  \\" in latex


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


def test_a_reused_folder_holds_each_notebooks_last_finished_run_and_its_pages(tmp_path, capsys):
    says = SAVES + "\nfrom exemplars.plots import say\nsay(f'Use *{x}* for $1 or $2. Really.', link=name + '.csv')"
    prose = "# One\n\n**Question.** Why?\n\n[Next](two%20%23_$a$_[1].ipynb), [no](x.ipynb)"
    first, html = notebook(tmp_path / "my first.ipynb", says, prose), tmp_path / "o" / "html"
    second = notebook(tmp_path / "two #_$a$_[1].ipynb", "print('x is', 1 / x)", prose="No title")

    def article(name):
        return BeautifulSoup((html / unquote(name)).read_text("utf-8"), "html.parser").article

    assert main(["run", first, second, "-p", "name", "my_$_data", "--html", "--out", "o"]) == 0
    links, index = article("index.html").select("p strong a"), article("index.html").text
    assert [a.text for a in links] == ["One", "two #_$a$_[1]"] and "x is 1" in article(links[1]["href"]).text
    assert all(part in index for part in ("Why?", "name = my_$_data", "Use *1* for $1 or $2.", time.strftime("%Y-")))
    onward, table = (a["href"] for a in article("my first.html").select("p a"))
    assert onward == links[1]["href"] and (html / unquote(table)).read_text() == "1.0"

    before = files.read_all(tmp_path / "o")
    assert main(["run", first, "-p", "x", "0", "--out", "o"]) == 1
    assert "kept at o/failed/my first.ipynb" in capsys.readouterr().err
    assert before.items() <= files.read_all(tmp_path / "o").items()

    assert main(["run", notebook(tmp_path / "never.ipynb", "1 / 0"), "--out", "o"]) == 1
    assert main(["run", first, "-p", "x", "2", "--out", "o"]) == 0
    assert files.read_all(tmp_path / "o/figures") == {"a=b.csv": b"0.5"} and not files.read_all(tmp_path / "o/failed")
    assert "x is 2" in article("my first.html").text and not (html / "never.html").exists()
    assert "never.ipynb did not run to its end" in capsys.readouterr().err


def test_a_page_leads_with_its_answer_and_its_folder_stands_alone(tmp_path):
    prose = "# One\n\n**Question.** Why?\n\nSee [the metrics](03_metrics.ipynb#Recap)."
    path = notebook(tmp_path / "n.ipynb", f"{SAVES}\nfrom exemplars.plots import say\nsay('Early.')", prose)
    content = nbformat.read(path, 4)
    answer = "say('Use `knn`. It is [a](b)\\n\\nnear.')\nsay('Look at these. They are in', link='a=b.csv')"
    content.cells.append(new_code_cell(answer, metadata={"tags": ["answer"]}))
    nbformat.write(content, path)
    assert main(["run", path, "--html", "--out", "o"]) == 0
    sent = (tmp_path / "o/html").rename(tmp_path / "sent")
    for name in ("index.html", "n.html"):
        article = BeautifulSoup((sent / name).read_text("utf-8"), "html.parser").article
        first, second = article.select("p.finding")[:2]
        assert first.text.split() == ["Use", "knn.", "It", "is", "[a](b)", "near."] and first.code.text == "knn"
        assert (sent / unquote(second.a["href"])).read_text() == "1.0"
    assert article.text.index("Use knn") < article.text.index("Question") < article.text.index("Early")
    stored = article.find("a", string="the metrics")["href"].removesuffix("#recap")
    assert "not part of your run" in (sent / stored).read_text("utf-8")


def test_a_kernel_is_new_and_ends_as_under_papermill(tmp_path):
    (tmp_path / "beside.py").write_text("")
    code = (
        "import atexit, os, sys, beside, warnings\nassert not {'numpy', 'torch'} & sys.modules.keys()\n"
        "atexit.register(lambda: open(f'{os.getpid()}.ended', 'w').close())\n"
        "import exemplars as ex, matplotlib.pyplot as plt\nex.begin(globals(), settings=False)\n"
        "warnings.warn('Seen')\nplt.plot([1, 2]);"
    )
    paths = [notebook(tmp_path / f"{name}.ipynb", code, "# Mine\n\n**Answer.** One.") for name in "ab"]
    assert main(["run", *paths, "-p", "x", "2", "--out", "o"]) == 0
    assert len(list(tmp_path.glob("*.ended"))) == 2
    opening, *_, last = nbformat.read("o/notebooks/b.ipynb", 4).cells
    assert "image/png" in last.outputs[-1].data and any("Seen" in output.get("text", "") for output in last.outputs)
    assert opening.source.endswith("this run changes x.\n\n**Answer.** One.")


def test_a_renamed_copy_gets_a_folder_of_its_own_and_an_edited_record_stops_nothing(tmp_path):
    code = f"import exemplars as ex\nex.begin(globals(), settings=False, notebook='mine')\n{SAVES}\n"
    code += "display({'text/html': f'<a href=\"{paths.figures_link()}/{name}.csv\">'}, raw=True)"
    original, copy = (notebook(tmp_path / name, code) for name in ("mine.ipynb", "my copy.ipynb"))
    assert main(["run", original, "--out", "o"]) == 0
    assert main(["run", copy, "-p", "x", "2", "--out", "o"]) == 0
    (tmp_path / "o/figures/mine.parameters.json").write_text("edited")
    assert main(["run", original, "-p", "x", "4", "--out", "o"]) == 0
    made = files.read_all(tmp_path / "o/figures")
    assert (made["a=b.csv"], made["my copy/a=b.csv"], made["mine.parameters.json"]) == (b"0.25", b"0.5", b"edited")
    assert json.loads(made["mine.parameters-2.json"])["x"] == 4
    assert json.loads(made["my copy/mine.parameters.json"])["x"] == 2
    outputs = str(nbformat.read("o/notebooks/my copy.ipynb", 4).cells[-1].outputs)
    assert "saved in ../figures/my copy/" in outputs and "../figures/my%20copy/a=b.csv" in outputs


def test_a_notebook_that_does_not_fit_on_the_disk_leaves_the_earlier_run_whole(tmp_path, monkeypatch, capsys):
    def fills_up(descriptor):
        if os.fstat(descriptor).st_size > 50_000:
            raise OSError(28, "No space left on device")

    path = notebook(tmp_path / "n.ipynb", f"{SAVES}\nprint('-' * 50_000)")
    assert main(["run", path, "--out", "o"]) == 0
    before = files.read_all(tmp_path / "o")
    monkeypatch.setattr(os, "fsync", fills_up)
    assert main(["run", path, "-p", "name", "other", "--out", "o"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert files.read_all(tmp_path / "o") == before and not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
def test_a_signal_in_the_middle_of_the_switch_leaves_one_runs_files(stop, tmp_path):
    names = [f"t{number}.csv" for number in range(300)]
    files.replace(tmp_path / "o", "one", dict.fromkeys(names, b"old"))
    code = "import pathlib, time\nfrom exemplars.support import files\n"
    code += f"files.replace(pathlib.Path('o'), 'one', dict.fromkeys({names}, b'new'))\ntime.sleep(600)"
    run = subprocess.Popen([sys.executable, "-c", code], preexec_fn=own_group, stderr=subprocess.DEVNULL)
    while (tmp_path / "o/t0.csv").read_text() == "old":
        assert run.poll() is None
    os.killpg(run.pid, stop)
    run.wait()
    deadline = time.monotonic() + 30
    while list(tmp_path.rglob("*.partial")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert files.read_all(tmp_path / "o") == dict.fromkeys(names, b"new") and not list(tmp_path.rglob("*.partial"))


def own_group():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_dead_kernel_is_named_and_its_notebook_is_marked(tmp_path, capsys):
    assert main(["run", notebook(tmp_path / "n.ipynb", "import os; os._exit(1)"), "--out", "o"]) == 1
    assert "The kernel died" in capsys.readouterr().err
    assert nbformat.read("o/notebooks/n.ipynb", 4).metadata.papermill.exception


def test_a_plugin_and_its_own_option_reach_the_kernel(tmp_path):
    mine = "class Mine(ex.Explainer):\n    takes = ('heat',)\n    def __init__(self, trained, heat=1.0): ..."
    (tmp_path / "mine.py").write_text(f"import exemplars as ex\n{mine}\nex.EXPLAINERS['mine'] = Mine")
    code = "import exemplars as ex\ns = ex.begin(globals())\nprint(s.explainers, s.options('mine'))"
    path, given = notebook(tmp_path / "n.ipynb", code), ["-p", "explainers", "[mine]", "-p", "heat", "4e-1"]
    try:
        assert main(["run", path, "--plugin", "mine.py", *given, "--out", "o"]) == 0
    finally:
        plugins.unload()
    assert "('mine',) {'heat': 0.4}" in nbformat.read("o/notebooks/n.ipynb", 4).cells[-1].outputs[-1].text


@pytest.mark.parametrize(("jobs", "stop"), [(1, signal.SIGINT), (2, signal.SIGTERM), (1, signal.SIGKILL)])
def test_a_stopped_run_ends_its_kernels_and_leaves_the_earlier_results(jobs, stop, tmp_path, capsys):
    waits = f"{SAVES}\nimport os, time\nopen(f'{{os.getpid()}}.pid', 'w').close()\ntime.sleep(600)"
    paths = [notebook(tmp_path / f"{name}.ipynb", waits) for name in "abc"]
    earlier = {"notebooks/a.ipynb": b"finished", "figures/a=b.csv": b"earlier"}
    for name, data in earlier.items():
        files.write(f"o/{name}", data)
    command = [sys.executable, "-m", "exemplars", "run", *paths, "--jobs", str(jobs), "--out", "o"]
    run = subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while len(pids := list(tmp_path.glob("*.pid"))) < jobs and run.poll() is None:
        time.sleep(0.1)
    kernels = [psutil.Process(int(path.stem)) for path in pids]
    second = main(["run", paths[1], "--out", "o"])
    run.send_signal(stop)
    assert second == 1 and "Another run is writing to o" in capsys.readouterr().err
    assert run.wait(60) == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert all_end(kernels)
    left = files.read_all(tmp_path / "o")
    assert {name: left.pop(name) for name in earlier} == earlier
    marked = {name: nbformat.reads(data.decode(), 4).metadata.papermill.exception for name, data in left.items()}
    assert marked == dict.fromkeys(["failed/a.ipynb", "notebooks/c.ipynb"][: jobs * (stop != signal.SIGKILL)], True)


def test_workers_end_with_a_parent_that_is_killed(tmp_path):
    job = "lambda _: (open(f'{os.getpid()}.pid', 'w').close(), time.sleep(600))"
    code = f"import os, time\nfrom exemplars.support.jobs import run_jobs\nrun_jobs({job}, [1, 2], 'Jobs', 2)"
    parent = psutil.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL)
    while len(list(tmp_path.glob("*.pid"))) < 2 and parent.poll() is None:
        time.sleep(0.1)
    workers = parent.children(recursive=True)
    parent.kill()
    parent.wait()
    assert len(workers) >= 2 and all_end(workers)


def all_end(processes):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while (left := list(filter(running, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in left:
        process.kill()
    return not left
