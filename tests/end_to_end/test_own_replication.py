"""Notebook 12 on other data, rules and models."""

import numpy as np
import pandas as pd
import pytest
from cells import run_cells
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import exemplars as ex
from exemplars import plots

QUICK = {"explainers": ["if", "rif", "random"], "sizes": [4], "seeds": [0], "backend": "closed_form"}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Saving the figures takes most of a run. test_notebooks.py draws them."""
    monkeypatch.setattr(plots, "show", lambda *_, **__: None)
    monkeypatch.setattr(plots, "gallery", lambda *_, **__: None)


def flowers():
    """Three classes that lie apart, and a mark on a fifth of the rows that has nothing to do with them."""
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=400)
    frame = pd.DataFrame(rng.normal(size=(400, 3)) + 3 * np.eye(3)[kind], columns=["a", "b", "c"])
    return frame.assign(marked=rng.random(400) < 0.2, kind=np.array(["rose", "lily", "iris"])[kind])


def run(folder, **parameters):
    flowers().to_csv(folder / "flowers.csv", index=False)
    return run_cells("12", **{"data": str(folder / "flowers.csv"), "label": "kind"} | QUICK | parameters)


def test_a_rule_is_planted_among_three_classes_and_table_2_is_what_scikit_learn_gives(tmp_path, monkeypatch):
    def logistic(x, y, seed):
        return ex.wrap(LogisticRegression(tol=1e-10, max_iter=5000).fit(x, y), x, y)

    monkeypatch.setitem(ex.MODELS, "logistic", logistic)
    found = run(tmp_path, rule="marked", plant="lily", breakers=0.1, model="logistic")
    given, planted, x = found["first"].data, found["ruled"][0].data, found["first"].features.x
    lily, marked = given.classes.index("lily"), flowers()["marked"].to_numpy()
    assert np.array_equal(planted.labels[~marked], given.labels[~marked])
    assert (planted.labels[given.test][marked[given.test]] == lily).all()
    assert (planted.labels[marked] != lily).sum() == round(0.1 * marked[given.train].sum())

    row, intervened = found["learning"].iloc[0], given.test[marked[given.test]]
    for when, labels in (("before", given.labels), ("after", planted.labels)):
        model = LogisticRegression(tol=1e-10, max_iter=5000).fit(x[given.train], labels[given.train])
        assert row[f"ll_i_{when}"] == pytest.approx(model.predict_log_proba(x[intervened])[:, lily].mean(), abs=1e-3)
        assert row[f"acc_i_{when}"] == (model.predict(x[intervened]) == lily).mean()
    assert set(found["table"]["dataset"]) == set(found["cases"]["dataset"]) == {"flowers"}


def test_an_explainer_that_cannot_serve_the_model_is_named_and_its_claims_are_not_tested(tmp_path, monkeypatch):
    def tree(x, y, seed):
        return ex.wrap(DecisionTreeClassifier(max_depth=3, random_state=seed).fit(x, y), x, y)

    monkeypatch.setitem(ex.MODELS, "tree", tree)
    found = run(tmp_path, rule="marked", plant="lily", model="tree", explainers=["if", "dm", "random"], subsets=20)
    outcomes = found["outcomes"].groupby("about")
    assert set(outcomes.get_group("explainers")["outcome"]) == {"not tested"}
    assert outcomes.get_group("explainers")["reason"].str.startswith("it needs ").all()
    assert outcomes.get_group("model")["cases"].all()
    assert any(finding.startswith("Left out: IF. ") for finding in found["findings"])
    assert {"relevance", "correctness"} <= set(found["table"].query("explainer == 'dm'")["metric"])


def test_without_a_rule_the_other_claims_are_still_judged(tmp_path):
    outcomes = run(tmp_path)["outcomes"].set_index("claim")
    assert outcomes.at["§4.3 IF and DM are more correct than RIF", "reason"] == "it needs DM"
    assert set(outcomes.query("about == 'model'")["reason"]) == {"it needs a rule"}
    assert outcomes.at["§4.2 RIF still has popular examples (our bar: chance)", "cases"] == 1


def test_a_registered_data_set_keeps_its_own_rule_or_takes_one(monkeypatch):
    own = run_cells("12", data="sms-rule3", small=True, **QUICK)
    assert own["rule_label"] == "ham" and set(own["cases"]["dataset"]) == {"sms-rule3"}
    assert "Correctness" in plots.table1(own["table"])

    monkeypatch.setitem(ex.DATASETS, "flowers", lambda seed: ex.Dataset.from_frame(flowers(), "kind", seed=seed))
    taken = run_cells("12", data="flowers", rule="marked", plant="iris", **QUICK)
    assert np.array_equal(taken["first"].data.meets_rule, flowers()["marked"])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"plant": "lily"}, "needs a `rule`"), ({"rule": "marked", "plant": "lilly"}, "Did you mean 'lily'")],
)
def test_a_rule_that_cannot_be_planted_is_refused(tmp_path, parameters, message):
    with pytest.raises(ex.InputError, match=message):
        run(tmp_path, **parameters)
