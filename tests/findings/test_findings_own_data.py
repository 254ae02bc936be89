"""Notebook 11 states only its own run's results, and those of the bundled example are as committed."""

import re

import nbformat
import numpy as np
import pandas as pd
from findings import ROOT, prose, result

from exemplars.advice import recommend
from exemplars.cli import main


def said(path):
    """The findings that a notebook's cells display."""
    shown = [output.get("data", {}) for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
    return [data["text/plain"] for data in shown if 'class="finding' in data.get("text/html", "")]


def test_the_choice_of_explainer():
    table, classes = result("own_data"), result("own_classes").set_index("class")
    at = table[table["n"] == 10].pivot_table("value", "explainer", "metric")
    relevance, drop, overlap = at["relevance"], at["margin_drop"], at["overlap"]
    assert recommend(table, *np.full((2, 1), -1)).startswith("Use local for")
    assert relevance.idxmax() == "knn" and set(drop.nlargest(2).index) == {"dm", "if"}
    assert drop["local"] > 2 * drop["knn"] and relevance["dm"] < relevance["random"] + 0.06
    assert overlap[["rif", "local"]].max() < 0.02 < overlap[["if", "dm"]].min()
    answer, model, *_ = said(ROOT / "notebooks/11_your_own_data.ipynb")
    assert answer.startswith("example.csv: Use local for") and f"right: {len(result('own_suspects'))} of 800" in answer
    assert f"{classes['right'].sum()} of {classes['test'].sum()} test rows" in model


def test_the_favourites():
    favourites = result("own_favourites").set_index("explainer")
    repeated = favourites.loc[["if", "dm", "tracin"]]
    assert repeated["outlier"].all() and repeated["popularity"].min() > 1 / 3
    assert favourites.loc[["rif", "local"], "popularity"].max() < 0.125


def test_the_suspects():
    wrong, ranking, planted = result("own_suspects"), result("own_ranking"), result("own_planted").iloc[0]
    assert len(wrong) < 5 and planted["found"] >= 0.9 * planted["flipped"]
    assert len(ranking) == 800 and ranking["origin"].head(len(wrong)).tolist() == wrong["origin"].tolist()


def test_the_page_about_another_file_holds_none_of_the_bundled_examples_conclusions(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc")).assign(answer=rng.choice(["yes", "no"], 80))
    noise.to_csv(tmp_path / "noise.csv", index=False)
    given = {"data": tmp_path / "noise.csv", "label": "answer", "small": True, "explainers": "if,knn,random"}
    flags = [str(part) for pair in given.items() for part in ("-p", *pair)]
    assert main(["run", "11", *flags, "--out", str(tmp_path / "out")]) == 0
    (page,) = (tmp_path / "out/notebooks").glob("11*.ipynb")
    findings, bundled = said(page), said(ROOT / "notebooks/11_your_own_data.ipynb")
    assert findings[0].startswith("noise.csv: The data cannot tell.") and "proves nothing" in findings[-1]
    assert not set(findings) & set(bundled) and len(pd.read_csv(tmp_path / "out/figures/own_ranking.csv")) == 80
    assert not re.search(r"\d+ of (the )?\d+|\d\.\d\d|\b(spam|ham|messages?|horoscope|`local`)\b", prose("11"))
