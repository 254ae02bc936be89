"""The plugin of docs/extending.md, in a sweep, in workers and in a notebook."""

import re
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import exemplars as ex
from exemplars import plugins
from exemplars.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE, re.S)[1]


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EXEMPLARS_OUT", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(EXAMPLE)
    yield Path("mine.py")
    plugins.unload()


def test_the_documented_sweep_runs_in_workers(capsys):
    command = re.search("^exemplars (sweep .*)", PAGE, re.M)[1].split()
    assert main([*command, "-p", "small", "True", "-p", "n_jobs", "2", "-p", "retrained", "2", "--out", "out"]) == 0
    compared = pd.read_csv("out/figures/sweep_comparison.csv").query("explainer == 'nearest' and n == 5")
    relevance = compared.set_index("metric").loc["relevance"]
    assert (relevance["seeds"], relevance["higher"]) == (5, 5) and relevance["low"] > 0
    assert "hardness" in set(compared["metric"]) and "(+)" in capsys.readouterr().out
    assert Path("out/figures/sweep_curves.pdf").read_bytes().startswith(b"%PDF")
    assert r"margin\_drop" in Path("out/figures/sweep_summary.tex").read_text("utf-8")


def test_a_plugin_reaches_notebook_11(mine):
    given = ["-p", "small", "True", "-p", "data", "wine.csv", "-p", "label", "target", "-p", "test", "new.csv"]
    wine = pytest.importorskip("sklearn.datasets").load_wine(as_frame=True).frame
    wine[::2].to_csv("wine.csv")
    wine[1::2].drop(columns="target").to_csv("new.csv")
    assert main(["run", "11", "--plugin", "mine.py", *given, "--out", "out"]) == 0
    table = pd.read_csv("out/figures/own_data.csv")
    assert {"hardness", "margin_drop"} <= set(table.loc[table["explainer"] == "nearest", "metric"])
    assert len(pd.read_csv("out/figures/own_outliers.csv")) == 89


def scored(plugin):
    """The explainers that had to run, and the plugin's scores."""
    plugins.load(plugin)
    study = ex.Study("tumours", ex.Settings(explainers=["knn", "nearest"], small=True, sizes=[2]))
    study.table()
    return {name for name, _ in study._live}, study.top("nearest").scores


def test_an_edit_recomputes_only_the_plugins_results(mine, tmp_path, monkeypatch):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path / "cache"))
    versioned = EXAMPLE + "Nearest.version = 1\n"
    mine.write_text(versioned)
    (cold, before), (warm, _) = scored(mine), scored(mine)
    mine.write_text(versioned.replace("1 / (1 +", "2 / (1 +"))
    edited, after = scored(mine)
    assert (cold, warm, edited) == ({"knn", "nearest"}, set(), {"nearest"})
    assert after == pytest.approx(2 * before)


def test_a_plugin_with_no_version_follows_the_file_that_it_reads(mine):
    mine.write_text(EXAMPLE.replace("1 / (1 +", "float(torch.load('scale.pt')) / (1 +"))
    found = []
    for scale in (1.0, 3.0):
        torch.save(torch.tensor(scale), "scale.pt")
        found.append(scored(mine)[1])
    assert found[1] == pytest.approx(3 * found[0])


def test_a_study_follows_a_plugin_that_is_loaded_again(mine):
    plugins.load(mine)
    study = ex.Study("tumours", ex.Settings(explainers=["nearest"], small=True))
    before = study.top("nearest").scores
    mine.write_text(EXAMPLE.replace("1 / (1 +", "2 / (1 +"))
    plugins.load(mine)
    assert study.top("nearest").scores == pytest.approx(2 * before)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("1 / 0", r"mine.py, line \d+: ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ('ex.EXPLAINERS["if"] = Nearest', "'if' is taken"),
        ('ex.EXPLAINERS["../x"] = Nearest', "cannot be a name"),
        ('ex.METRICS["m"] = 3', "class or a function"),
    ],
)
def test_a_faulty_plugin_is_named_and_leaves_nothing_behind(mine, ending, message):
    before = dict(ex.EXPLAINERS)
    mine.write_text(EXAMPLE + ending)
    with pytest.raises(ex.InputError, match=message):
        plugins.load(mine)
    assert before == ex.EXPLAINERS and "tumours" not in ex.DATASETS
