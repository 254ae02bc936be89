"""Notebook 11 on other files."""

import numpy as np
import pandas as pd
import pytest
from cells import findings_of, run_cells
from findings import ROOT
from sklearn.datasets import load_breast_cancer

from exemplars import plots
from exemplars.cli import main


def test_the_page_about_another_file_holds_none_of_the_bundled_examples_conclusions(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc")).assign(answer=rng.choice(["yes", "no"], 80))
    noise.to_csv(tmp_path / "noise.csv", index=False)
    given = {"data": tmp_path / "noise.csv", "label": "answer", "small": True, "explainers": "if,knn,random"}
    flags = [str(part) for pair in given.items() for part in ("-p", *pair)]
    assert main(["run", "11", *flags, "--out", str(tmp_path / "out")]) == 0
    (page,) = (tmp_path / "out/notebooks").glob("11*.ipynb")
    findings, bundled = findings_of(page), findings_of(ROOT / "notebooks/11_your_own_data.ipynb")
    assert findings[0].startswith("noise.csv: The data cannot tell.") and "proves nothing" in findings[-1]
    assert set(findings) & set(bundled) == {"The whole ranking is saved too."}
    assert len(pd.read_csv(tmp_path / "out/figures/own_ranking.csv")) == 80
    for name in ("own_data", "own_seeds"):
        assert set(pd.read_csv(tmp_path / f"out/figures/{name}.csv")["dataset"]) == {"noise"}


def test_the_spelling_of_the_classes_changes_nothing_and_every_suspect_is_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "show", lambda *_, **__: None)
    frame = load_breast_cancer(as_frame=True).frame
    frame.loc[::25, "target"] = 1 - frame.loc[::25, "target"]
    found = []
    for spelling in ({0: "malignant", 1: "benign"}, {0: 0, 1: 1}):  # they sort in opposite orders
        frame.assign(target=frame["target"].map(spelling)).to_csv(tmp_path / "tumours.csv", index=False)
        quick = {"seeds": [0, 1], "subsets": 50, "retrained": 30, "sizes": [5], "backend": "closed_form"}
        found.append(run_cells("11", data=str(tmp_path / "tumours.csv"), label="target", **quick))
    words, numbers = found
    assert words["advice"] == numbers["advice"]
    assert words["over_seeds"]["value"].tolist() == pytest.approx(numbers["over_seeds"]["value"].tolist(), abs=0.01)
    assert words["wrong"]["origin"].tolist() == numbers["wrong"]["origin"].tolist()

    shown = []
    words["display"] = shown.append
    words["show_rows"](words["wrong"])
    page = "".join(part.data for part in shown)
    assert len(words["wrong"]) > 10 and all(f">{row}<" in page for row in words["wrong"]["origin"])
