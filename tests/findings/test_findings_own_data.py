"""Notebook 11 states only its own run's results, and those of the bundled example are as committed."""

import numpy as np
from cells import findings_of
from findings import ROOT, result

from exemplars.advice import recommend


def test_the_choice_of_explainer():
    table, classes = result("own_data"), result("own_classes").set_index("class")
    at = table[table["n"] == 10].pivot_table("value", "explainer", "metric")
    relevance, drop, overlap = at["relevance"], at["margin_drop"], at["overlap"]
    assert recommend(result("own_seeds"), *np.full((2, 1), -1)).startswith("Use `local` for")
    assert relevance.idxmax() == "knn" and set(drop.nlargest(2).index) == {"dm", "if"}
    assert drop["local"] > 2 * drop["knn"] and relevance["dm"] < relevance["random"] + 0.06
    assert overlap[["rif", "local"]].max() < 0.02 < overlap[["if", "dm"]].min()
    answer, _, labels, _, model, *_ = findings_of(ROOT / "notebooks/11_your_own_data.ipynb")
    assert answer.startswith("Worked example, on SMS messages: Use `local` for") and "each of 5 seeds" in answer
    assert labels.startswith(f"{len(result('own_suspects'))} of 800")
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
