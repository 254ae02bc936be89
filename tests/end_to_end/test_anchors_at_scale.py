"""Anchors for a real table, a wide table and a long text."""

import numpy as np
import pandas as pd
import pytest

from exemplars.anchors import AnchorExplainer, TextAnchorExplainer
from exemplars.datasets import load_adult
from exemplars.surveys import fit_forest


@pytest.fixture(scope="module")
def adult():
    train, test = (table[:2500] for table in load_adult())
    people = train.drop(columns="income")
    return fit_forest(people, train["income"], trees=5), people, test.drop(columns="income")


def test_a_pipeline_on_adult_keeps_its_promise_on_new_samples(adult):
    forest, train, test = adult
    explainer = AnchorExplainer(forest, train)
    for row in (test[test["workclass"] == "?"].iloc[0], test[forest.predict(test) == ">50K"].iloc[0]):
        anchor = explainer.explain(row)
        samples = explainer.sample(anchor, 20_000)
        assert anchor.certified and anchor.prediction == forest.predict(test.loc[[row.name]])[0]
        assert anchor.covers(samples).all() and np.mean(forest.predict(samples) == anchor.prediction) >= 0.95


def test_a_wide_table_gives_up_its_few_columns():
    table = pd.DataFrame(np.random.default_rng(0).random((1000, 150)))
    anchor = AnchorExplainer(lambda f: (f[7] > 0.5) & (f[140] < 0.4), table).explain(
        table.iloc[0] * 0 + (table.columns < 70)
    )
    assert (
        anchor.certified
        and {condition.feature for condition in anchor.conditions} == {7, 140}
        and anchor.coverage > 0.17
    )


def test_a_long_text():
    text = " ".join(["prize", *(f"w{k}" for k in range(2000)), "free"])
    anchor = TextAnchorExplainer(lambda t: [e.startswith("prize") and e.endswith("free") for e in t], ["free"]).explain(
        text
    )
    assert anchor.certified and anchor.words == ("prize", "free")
