"""Anchors on Adult, the group comparisons, and the explorer."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from exemplars.anchors import AnchorExplainer, Condition
from exemplars.datasets import load_adult
from exemplars.plots import anchors as draw
from exemplars.surveys import fit_forest, group_means, survey
from exemplars.widgets.anchors import AnchorExplorer

HOSTILE = r"<b>$\nope$</b>"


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


@pytest.fixture
def explorer(monkeypatch):
    monkeypatch.setattr("exemplars.widgets.anchors.png", lambda figure: str(figure.axes[0].texts[1]).encode())
    rng, calls = np.random.default_rng(0), []
    people = pd.DataFrame({"x": rng.random(500), "job": rng.choice([HOSTILE, "cook"], 500)})
    people.loc[0], people.loc[1], people.loc[2] = (0.9, HOSTILE), (0.2, "cook"), (np.nan, None)
    explainer = AnchorExplainer(lambda f: np.where((f["x"] > 0.3) & (f["job"] == HOSTILE), "yes", "no"), people)
    explain = explainer.explain
    explainer.explain = lambda *arguments: calls.append(arguments) or explain(*arguments)
    result = AnchorExplorer(explainer, people)
    result.calls = calls
    return result


def test_unticking_a_condition_measures_the_rest(explorer):
    whole, picture = explorer.result.value, bytes(explorer.picture.value)
    [job] = [switch for switch in explorer.switches.children if switch.description.startswith("job")]
    job.value = False
    assert "job" not in explorer.result.value and "NOT certified" in explorer.result.value
    assert bytes(explorer.picture.value) != picture
    job.value = True
    assert explorer.result.value == whole and len(explorer.calls) == 1


def test_the_threshold_changes_the_rule(explorer):
    assert len(explorer.switches.children) == 2
    explorer.threshold.value = 0.55
    assert len(explorer.switches.children) == 1 and "0.55" in explorer.result.value


def test_picking_a_person_fills_the_fields_and_explains_once(explorer):
    explorer.person.value = 1
    assert [field.value for field in explorer.fields.values()] == ["0.2", "cook"]
    assert "THEN no" in explorer.result.value and len(explorer.calls) == 2
    explorer.person.value = 2
    assert pd.isna(list(explorer.calls[-1][0].values())).all() and "THEN no" in explorer.result.value


def test_editing_a_field_and_recovering_from_a_typo(explorer):
    explorer.fields["x"].value = "<i>lots"
    assert "must be a number" in explorer.prediction.value and "<i>" not in explorer.prediction.value
    assert not explorer.result.value
    assert not explorer.switches.children and explorer.picture.layout.display == "none"
    explorer.fields["x"].value = "0.1"
    assert "THEN no" in explorer.result.value and explorer.picture.layout.display is None


@pytest.mark.parametrize("typed", ["inf", "-Infinity", "1e400", "1e39", "9" * 30, "nan"])
def test_a_number_that_no_model_takes_is_refused_in_plain_words(explorer, typed):
    explorer.fields["x"].value = typed
    assert "x must be a number" in explorer.prediction.value and len(explorer.calls) == 1


def test_no_old_answer_stands_while_it_works_or_after_it_is_stopped(explorer):
    seen = []

    def interrupted(*_):
        seen.append((explorer.prediction.value, explorer.result.value, explorer.picture.layout.display))
        raise KeyboardInterrupt

    explorer._explainer.check = explorer._explainer.explain = interrupted
    explorer.switches.children[0].value = False
    explorer.fields["x"].value = "0.1"
    assert [("Working" in headline, *rest) for headline, *rest in seen] == [(True, "", "none")] * 2
    assert "Stopped" in explorer.prediction.value and not explorer.result.value and not explorer.switches.children


def test_reset_puts_everything_back_and_explains_once(explorer):
    first = explorer.result.value
    explorer.threshold.value, explorer.fields["job"].value = 0.6, "cook"
    explorer.reset.click()
    assert explorer.result.value == first and explorer.fields["job"].value == HOSTILE and len(explorer.calls) == 4


def test_a_fixed_column_cannot_be_unticked_and_classes_are_named(loans):
    uniform = {"numerical_features": ["debt"], "feature_ranges": {"debt": (0, 1)}, "class_names": ["deny", "lend"]}
    explorer = AnchorExplorer(AnchorExplainer(lambda f: f["debt"] > 0.5, loans, **uniform), loans)
    assert [switch.disabled for switch in explorer.switches.children] == [False, True]
    assert "Prediction: lend" in explorer.prediction.value


def test_the_prediction_comes_first(explorer):
    assert explorer.children[0] is explorer.prediction and "Prediction: yes" in explorer.prediction.value


def test_the_empty_rule_has_one_precision(explorer):
    explorer.person.value, explorer.threshold.value = 1, 0.5
    assert not explorer.switches.children and len({text.get_text() for text in explorer.figure().axes[0].texts}) == 1


def test_dates_are_typed_and_a_models_refusal_is_named():
    people = pd.DataFrame({"joined": pd.date_range("2020-01-01", periods=600)})
    explorer = AnchorExplorer(AnchorExplainer(lambda f: f["joined"].dt.year.astype(int), people), people)
    explorer.fields["joined"].value = "2021-03-01"
    assert "Prediction: 2021" in explorer.prediction.value and "joined &gt;= 202" in explorer.result.value
    explorer.fields["joined"].value = ""
    assert "The model refused this row" in explorer.prediction.value


def test_text_stays_text_in_the_explorer():
    table = pd.DataFrame({name: [HOSTILE, "cook"] * 20 for name in (HOSTILE, r"\(a\)")})
    explorer = AnchorExplorer(AnchorExplainer(lambda f: f[HOSTILE], table), table)
    labels = [control.description for control in (*explorer.fields.values(), *explorer.switches.children)]
    for page in (*labels, explorer.result.value, explorer.prediction.value):
        assert not re.search(r"<b>|\$\\|\\[(n]", page)
    assert "&lt;b&gt;" in explorer.result.value and bytes(explorer.picture.value).startswith(b"\x89PNG")


def test_text_stays_text_in_every_figure():
    """Bad maths would raise, and a legend would drop a name that begins with an underscore."""
    names, rng = [f"_{HOSTILE}", "_b", "c", "d", "e"], np.random.default_rng(0)
    points = pd.DataFrame(rng.random((40, 2)), columns=names[:2])
    table = points.assign(**{HOSTILE: [HOSTILE, "cook"] * 20})

    def model(rows):
        return [HOSTILE] * len(rows)

    anchor = AnchorExplainer(model, table).check(
        table.iloc[0], [Condition(names[0], low=0), Condition(HOSTILE, HOSTILE)]
    )
    rules = pd.DataFrame({"person": names, "prediction": HOSTILE})
    rules[["precision", "real_precision", "coverage", "length", "if"]] = 0.5
    means = group_means(table[names[:1]], {HOSTILE: table.index})
    figures = [draw.shares(pd.DataFrame(0.5, [HOSTILE], names), HOSTILE), draw.tradeoff(rules)]
    assert [len(figure.legends[0].texts) for figure in figures] == [5, 5]
    figures += [
        draw.conditions(anchor, table),
        draw.compare({HOSTILE: anchor}, 0.95),
        draw.claims({HOSTILE: rules}, 0.9),
    ]
    figures += [draw.intervals(means), draw.feature_use(means), draw.correctness(rules, ["if"])]
    figures += [draw.plane(model, points, AnchorExplainer(model, points).check(points.iloc[0], []))]
    for figure in figures:
        figure.set_layout_engine("none")
        figure.draw_without_rendering()
