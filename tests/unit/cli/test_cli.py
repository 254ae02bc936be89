import io
import re
import runpy
import sys
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest

from exemplars.cli import main, notebooks


def test_list_shows_parameters_and_defaults(capsys):
    assert main(["list"]) == 0
    printed = capsys.readouterr().out
    assert "11_your_own_data" in printed and "sizes = [2, 5, 10]" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "-p", "sead", "1"], "Did you mean 'seed'?"),
        (["run", "99"], "01_class_outliers"),
        (["run", "03", "-p", "dataset", "sms"], "Unknown parameter 'dataset'"),
        (["sweep", "-p", "explainers", "[if, shap]"], "Unknown explainer 'shap'"),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(arguments, message, tmp_path, capsys):
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_values_take_the_type_of_their_default():
    given = {"sizes": "[2,5,10]", "l2": "1e-3", "small": "true", "label": "2024", "rule": "[0-9]"}
    (values,) = notebooks.assign(notebooks.find(["11"]), given).values()
    assert values == {"sizes": [2, 5, 10], "l2": 0.001, "small": True, "label": "2024", "rule": "[0-9]"}


def test_redirected_output_holds_any_script(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252", write_through=True))
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "Łódź.ipynb")
    assert main(["list", str(tmp_path / "Łódź.ipynb")]) == 0
    assert written.getvalue().decode().split() == ["Łódź"]


@pytest.mark.parametrize("flags", [[], ["--solutions"]])
def test_copies_have_no_dead_link_and_solutions_only_if_asked(flags, tmp_path):
    assert main(["copy", str(tmp_path), *flags]) == 0
    texts = {path: path.read_text("utf-8") for path in tmp_path.rglob("*.md")}
    for path in tmp_path.glob("*.ipynb"):
        texts[path] = "\n".join(cell.source for cell in notebooks.read(path).cells if cell.cell_type == "markdown")
        assert "## Exercises" in texts[path] and ("Solution</summary>" in texts[path]) == bool(flags)
    links = [
        path.parent / unquote(target)
        for path, text in texts.items()
        for target in re.findall(r"\]\(([^:#)]+)[#)]", re.sub(r"(?s)(`+).*?\1", "", text))
    ]
    assert tmp_path / "docs/parameters.md" in links and [link for link in links if not link.is_file()] == []


def test_copy_never_overwrites(tmp_path):
    (tmp_path / "03_metrics.ipynb").write_text("mine")
    assert main(["copy", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("*.ipynb"))) == len(notebooks.find([]))
    assert (tmp_path / "03_metrics.ipynb").read_text() == "mine"
    (tmp_path / "notebooks").mkdir()
    edited = (tmp_path / "04_relevance.ipynb").rename(tmp_path / "notebooks" / "04_relevance.ipynb")
    before = edited.read_bytes()
    assert main(["run", str(edited), "--out", str(tmp_path)]) == 1
    assert edited.read_bytes() == before


@pytest.mark.parametrize(
    ("version", "machine", "message"),
    [((3, 10), "arm64", "3.11 to 3.14"), ((3, 15), "arm64", "3.11 to 3.14"), ((3, 12), "x86_64", "Intel Macs")],
)
def test_make_stops_where_torch_has_no_build(version, machine, message, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: machine)
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=message):
        patch.setattr(sys, "version_info", version)
        runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "supported.py"))
