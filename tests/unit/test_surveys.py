"""Surveys of many anchors, and the comparisons of groups."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from exemplars.anchors import AnchorExplainer
from exemplars.surveys import group_means, survey


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"debt": rng.random(200), "sex": rng.choice(["F", "M"], 200)}, index=np.arange(200) + 1000)


def test_a_survey_takes_any_pipeline_and_leaves_the_person_out(loans):
    columns = make_column_transformer((StandardScaler(), ["debt"]), (OneHotEncoder(), ["sex"]))
    model = make_pipeline(columns, LogisticRegression()).fit(loans, loans["debt"] < 0.5)
    options = {"class_names": ["deny", "lend"], "effort": 0.25}
    result = survey(model, loans, loans.assign(label=0), [1004], 0.9, **options).loc[1004]
    anchor = AnchorExplainer(model, loans, **options).explain(loans.loc[1004], 0.9)
    others = loans[anchor.covers(loans)].drop(index=1004)
    assert (result["rule"], result["real_rows"]) == (anchor.rule, len(others)) and "uses label" not in result
    assert result["real_precision"] == np.mean(model.predict(others) == anchor.prediction)


def test_a_survey_is_cached_only_under_a_version(loans, tmp_path, monkeypatch):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    calls, policy = [], {"answer": "lend"}

    def ask(**options):
        calls.clear()
        return survey(lambda f: calls.append(1) or [policy["answer"]] * len(f), loans, loans, [1000], **options)

    fresh = ask()
    assert not list(tmp_path.rglob("*.*"))
    assert ask(version=1).equals(fresh) and len(calls) > 1
    assert ask(version=1).equals(fresh) and len(calls) == 1
    for other in ({"version": 2}, {"version": 1, "seed": 1}, {"version": 1, "class_names": {"lend": "yes"}}):
        assert len(ask(**other)) and len(calls) > 1
    policy["answer"] = "deny"  # A version that was not changed does not hide other predictions.
    assert ask()["prediction"].item() == ask(version=1)["prediction"].item() == "deny"


def test_group_intervals():
    table = pd.DataFrame({"flag": np.arange(400) < 7, "size": np.r_[np.nan, np.arange(399.0)]})
    means = group_means(table, {"few": table.index[:20], "all": table.index, "none": table.index[:0]})
    means = means.set_index(["measure", "group"])
    assert list(means.loc["flag", "few"]) == pytest.approx([20, 0.35, *binomtest(7, 20).proportion_ci()])
    margin = 1.96 * table["size"].sem()
    assert list(means.loc["size", "all"]) == pytest.approx([399, 199, 199 - margin, 199 + margin], abs=2.5)
    assert means.loc["size", "none"].drop("people").isna().all()


def test_the_interval_of_a_share_stays_from_0_to_1():
    table = pd.DataFrame({"coverage": [0.15, 0.56, 0.561, 0.562, 0.563]})
    low, value, high = group_means(table, {"few": table.index}).loc[0, ["low", "value", "high"]]
    assert 0 == low < value < high <= 1
