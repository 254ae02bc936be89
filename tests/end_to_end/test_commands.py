"""The project's own notebooks, run as the manual says."""

import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from PIL import Image

from exemplars.cli import main
from exemplars.paths import bundled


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
