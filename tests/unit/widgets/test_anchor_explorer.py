"""The explorer of anchors."""

import re

import numpy as np
import pandas as pd
import pytest

from exemplars.anchors import AnchorExplainer
from exemplars.widgets.anchors import AnchorExplorer

HOSTILE = r"<b>$\nope$</b>"


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """The picture is the slow part, so it is replaced by the precisions that it would show."""
    monkeypatch.setattr("exemplars.widgets.anchors.compare", lambda rules, _: [r.precision for r in rules.values()])
    monkeypatch.setattr("exemplars.widgets.anchors.png", lambda shown: str(shown).encode())


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"debt": rng.random(200), "sex": rng.choice(["F", "M"], 200)}, index=np.arange(200) + 1000)


@pytest.fixture
def explorer():
    rng, calls = np.random.default_rng(0), []
    people = pd.DataFrame({"x": rng.random(500), "job": rng.choice([HOSTILE, "cook"], 500)})
    people.loc[0], people.loc[1], people.loc[2] = (0.9, HOSTILE), (0.2, "cook"), (np.nan, None)
    explainer = AnchorExplainer(
        lambda f: np.where((f["x"] > 0.3) & (f["job"] == HOSTILE), "yes", "no"), people, effort=0.5
    )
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


def test_the_empty_rule_has_one_precision(explorer, monkeypatch):
    explorer.person.value, explorer.threshold.value = 1, 0.5
    monkeypatch.undo()
    assert not explorer.switches.children and len({text.get_text() for text in explorer.figure().axes[0].texts}) == 1


def test_dates_are_typed_and_a_models_refusal_is_named():
    people = pd.DataFrame({"joined": pd.date_range("2020-01-01", periods=600)})
    explorer = AnchorExplorer(AnchorExplainer(lambda f: f["joined"].dt.year.astype(int), people), people)
    explorer.fields["joined"].value = "2021-03-01"
    assert "Prediction: 2021" in explorer.prediction.value and "joined &gt;= 202" in explorer.result.value
    for typed in ("1850-01-01", "soon", ""):
        explorer.fields["joined"].value = typed
        assert "joined must be a date or time from 2020-01-01" in explorer.prediction.value
    people.loc[9, "joined"] = None
    explainer = AnchorExplainer(lambda f: f["joined"].dt.year.astype(int), people.dropna())
    explorer = AnchorExplorer(explainer, people)
    explorer.fields["joined"].value = ""
    assert "The model refused this row" in explorer.prediction.value


def test_only_values_that_a_row_could_have_are_explained():
    train = pd.DataFrame(
        {"age": range(17, 91), "children": [0, 3, np.nan, 1] * 18 + [0, 0], "job": ["cook", "vet"] * 37}
    )
    explorer = AnchorExplorer(AnchorExplainer(lambda f: f["age"] > 0, train, effort=0.25), train[20:21])
    age, children = explorer.fields["age"], explorer.fields["children"]
    for typed in ("-5", "16", "91", "500", "30.5", ""):
        age.value = typed
        assert "age must be a whole number from 17 to 90" in explorer.prediction.value and not explorer.result.value
    age.value = "90"  # The range is the training rows', and not only that of the people on show.
    assert explorer.anchor.row["age"] == 90 and "Prediction" in explorer.prediction.value
    children.value = "1.5"
    assert "children must be a whole number" in explorer.prediction.value
    children.value = ""
    assert pd.isna(explorer.anchor.row["children"]) and "Prediction" in explorer.prediction.value
    assert [text for text, _ in explorer.fields["job"].options] == ["cook", "vet"]


def test_text_stays_text_in_the_explorer(monkeypatch):
    monkeypatch.undo()
    table = pd.DataFrame({name: [HOSTILE, "cook"] * 20 for name in (HOSTILE, r"\(a\)")})
    explorer = AnchorExplorer(AnchorExplainer(lambda f: f[HOSTILE], table), table)
    labels = [control.description for control in (*explorer.fields.values(), *explorer.switches.children)]
    for page in (*labels, explorer.result.value, explorer.prediction.value):
        assert not re.search(r"<b>|\$\\|\\[(n]", page)
    assert "&lt;b&gt;" in explorer.result.value and bytes(explorer.picture.value).startswith(b"\x89PNG")
