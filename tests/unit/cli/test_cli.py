import io
import re
import runpy
import sys
from pathlib import Path
from urllib.parse import unquote

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from exemplars.cli import main, notebooks
from exemplars.paths import bundled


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


def test_a_failed_notebook_is_kept_and_its_cause_is_plain(tmp_path, capsys):
    out = tmp_path / "{odd} name"
    assert main(["run", "05", "-p", "dataset", "mnist", "--out", str(out)]) == 1
    error, kept = capsys.readouterr().err, out / "notebooks" / "05_distinguishability.ipynb"
    assert "Unknown data set 'mnist'" in error and "cats-dogs" in error and "Traceback" not in error
    assert str(kept) in error and nbformat.read(kept, as_version=4).metadata.papermill.exception


def test_the_manuals_loop_of_papermill_runs_ends_in_one_table_and_one_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EXEMPLARS_OUT")
    (loop,) = re.findall(r"```python\n(.*?)```", bundled("docs/commands.md").read_text("utf-8"), re.S)
    exec(loop, {})
    table = pd.read_csv("relevance.csv").query("metric == 'relevance' and dataset == 'sms' and explainer == 'rif'")
    assert sorted(zip(table["seed"], table["n"], strict=True)) == [(0, 2), (0, 5), (1, 2), (1, 5)]
    assert table["value"].is_unique and table["value"].between(table["low"], table["high"]).all()
    assert table["small"].all() and b"/Type3" not in Path("relevance.pdf").read_bytes()
    outputs = [output for cell in nbformat.read("1-5.ipynb", 4).cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "changes seed, sizes, explainers, small." in printed
    assert pd.read_csv(re.search("saved in (.*)", printed)[1] + "relevance_cats-dogs.csv")["seed"].eq(1).all()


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


def own_data(path, out, *parameters):
    assert main(["run", "11", "-p", "data", str(path), "-p", "subsets", "50", *parameters, "--out", str(out)]) == 0
    return (pd.read_csv(out / "figures" / name) for name in ("own_data.csv", "own_outliers.csv"))


def test_own_table_of_three_classes_finds_the_wrong_label(tmp_path):
    kind = np.arange(120) % 3
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)) + 6 * np.eye(3)[kind], columns=["a", "b", "c"])
    table = table.assign(Shop=np.where(kind, "$5 or $6", "<b>"), odd=kind == 1, Kind=np.array(["x", "=1+1", "z"])[kind])
    table.loc[30, "Kind"] = "z"
    table.to_csv(tmp_path / "my data.csv", sep=";", decimal=",", index=False)
    results, suspects = own_data(
        tmp_path / "my data.csv", tmp_path, "-p", "label", "kind", "-p", "rule", "odd", "-p", "select", "absolute"
    )
    assert results["explainer"].nunique() == 9 and np.isfinite(results["value"]).all()
    assert results.query("metric == 'correctness' and explainer == 'knn'")["value"].min() > 0.9
    assert suspects["origin"][0] == "row 32" and suspects["predicted"][0] == "x" and len(suspects) == 120
    assert set(suspects["label"]) == {"x", "'=1+1", "z"}


def test_own_folder_of_pictures(tmp_path):
    rng = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green"]):
        (tmp_path / "pictures" / name).mkdir(parents=True)
        for number in range(8):
            pixels = rng.integers(0, 60, (20, 30, 3), dtype=np.uint8)
            pixels[..., channel] += 180
            Image.fromarray(pixels).save(tmp_path / "pictures" / name / f"{number}.PNG")
    results, suspects = own_data(tmp_path / "pictures", tmp_path)
    assert set(results["dataset"]) == {"pictures"}
    assert (suspects["label"] == suspects["predicted"]).all() and "red/0.PNG" in set(suspects["origin"])
    assert (tmp_path / "figures" / "own_gallery_clear.png").exists()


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
