"""Outside scores, outliers, verdicts and settings, on made-up data."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exemplars as ex
from exemplars import datasets, metrics
from exemplars.errors import as_list, as_number
from exemplars.experiments import claims, outliers
from exemplars.experiments.faithfulness import margin_drops
from exemplars.experiments.protocols import PROTOCOLS
from exemplars.experiments.scoring import COLUMNS, mean_of_rules
from exemplars.experiments.suspects import suspects

SMALL = ex.Settings(small=True, backend="closed_form")


def embedded(x, y):
    names = tuple(f"class {label}" for label in np.unique(y))
    return datasets.Dataset("made-up", "embedding", x, y, names, np.arange(len(y)).astype(str), *datasets.split(y, 0))


def test_outside_scores_are_evaluated_like_ours(blobs):
    study = ex.Study(embedded(*blobs(200, classes=3)[:2]), SMALL.but(explainers=["if"]))
    scores = study.explainer("if").scores(study.x)
    study.add("mine", scores)
    table = study.table().pivot(index=["metric", "n"], columns="explainer", values="value")
    assert table["mine"].equals(table["if"])
    study.add("mine", -np.ones_like(scores))
    assert study.table().query("explainer == 'mine' and metric == 'overlap'")["value"].eq(1).all()

    rule = study.x_train[:, 0] > 0, study.x[:, 0] > 0
    alone = ex.evaluate(study.trained, study.x, {"mine": scores}, rule=rule).set_index(["metric", "n"])["value"]
    assert alone["overlap", 5] == table.loc[("overlap", 5), "if"]
    assert alone["correctness", 5] == pytest.approx(metrics.correctness(ex.top_n(scores[rule[1]], 5).indices, rule[0]))
    with pytest.raises(ex.InputError, match="Transpose"):
        study.add("mine", scores.T)


def test_margin_drop_equals_fitting_without_the_examples(blobs):
    x, y, t = blobs()
    trained = ex.fit(x, y, 1e-2)
    indices = ex.EXPLAINERS["if"](trained).top(t, 5, "supporters").indices
    for row, drop in enumerate(margin_drops(trained, t, indices)):
        without = ex.fit(np.delete(x, indices[row], 0), np.delete(y, indices[row]), 1e-2 * 80 / 75)
        side = 1 if without.predict(t)[row] == trained.predict(t)[row] else -1
        assert drop == pytest.approx(trained.margins(t)[row] - side * without.margins(t)[row], abs=2e-3)


def test_planting_and_removing_outliers(blobs):
    x, y, _ = blobs(400, classes=3)
    study = ex.Study(embedded(x + 4 * np.eye(6)[y], y), SMALL.but(l2=1e-2))
    noisy = outliers.with_wrong_labels(study, 0.1)
    flipped = np.flatnonzero(noisy.data.labels != study.data.labels)
    assert len(flipped) == 30 and set(flipped) <= set(study.data.train)
    assert len(set(suspects(noisy).index[:30]) & set(flipped)) >= 27
    found = outliers.wrong_labels_found(study, 0.1)
    assert found.loc["if", "opposers"] > 0.7 > 0.3 > found.loc["random", "opposers"]
    kept = np.isin(study.data.train, outliers.without_outliers(study, 0.1).data.train)
    assert kept.sum() == 270 and study.losses[kept].max() <= study.losses[~kept].min()


def test_many_classes_of_wide_features_are_projected_and_reported(blobs):
    study = ex.Study(embedded(*blobs(400, 300, classes=40)[:2]))
    assert study.x_train.shape[1] == 204
    assert "300 features were projected" in study.features.notes[0]


def result(metric, dataset="pictures", **values):
    return pd.DataFrame([(dataset, 0, e, 5, metric, v, v - 0.02, v + 0.02) for e, v in values.items()], columns=COLUMNS)


@pytest.mark.parametrize(("rif", "verdict"), [(0.7, claims.HOLDS), (0.62, claims.CLOSE), (0.55, claims.FAILS)])
def test_verdicts_follow_the_intervals(rif, verdict):
    table = result("relevance", **{"if": 0.5, "dm": 0.6, "tracin": 0.3, "rif": rif})
    judged = claims.verdicts(table)
    assert list(judged["verdict"]) == [verdict, claims.FAILS]
    assert "against dm 0.600" in judged["evidence"][0]
    assert set(claims.verdicts(table[:2])["verdict"]) == {claims.UNTESTED}


def test_an_unlearned_rule_does_not_count_toward_correctness():
    parts = [
        result("correctness", "sms-rule1", **{"if": 0.5, "dm": 0.5, "rif": 0.6}),
        result("correctness", "sms-rule2", **{"if": 1.0, "dm": 1.0, "rif": 0.0}),
        result("rule_accuracy", "sms-rule1", model=0.9).assign(n=0),
        result("rule_accuracy", "sms-rule2", model=0.3).assign(n=0),
    ]
    learned, correct, _ = claims.verdicts(pd.concat(parts)).itertuples()
    assert (learned.verdict, correct.verdict) == (claims.FAILS, claims.FAILS)
    assert "without sms-rule2" in correct.evidence
    mean = mean_of_rules(pd.concat(parts[:2])).iloc[0]
    assert (mean["value"], mean["high"]) == pytest.approx((0.75, 0.75 + 0.02 / 2**0.5))


@pytest.mark.parametrize("sizes", ["[2,5,10]", "10, 2, 5", (2, 5, 10), np.array([2, 5, 10])])
def test_sizes_as_people_give_them(sizes):
    assert ex.Settings(sizes=sizes).sizes == (2, 5, 10)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"explainers": "[if, shap]"}, "Unknown explainer 'shap'.*tracin"),
        ({"sizes": [2, 5000]}, "N is 5000"),
        ({"sizes": []}, "empty"),
        ({"seed": "one"}, "seed must be a whole number"),
        ({"small": "maybe"}, "True or False"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ex.InputError, match=message):
        ex.Study("sms", ex.Settings(**settings))


def test_the_manual_gives_each_protocols_settings():
    page = (Path(__file__).parents[3] / "docs" / "parameters.md").read_text("utf-8")
    (_, *names), *rows = re.findall(r"^\| `?(\w+)`?" + r" \| `?([^|`]+)`?" * 4 + r" \|$", page, re.M)
    assert names == list(PROTOCOLS) and {row[0] for row in rows} == PROTOCOLS["tuned"].keys() - {"explainers"}
    for setting, *cells in rows:
        for name, cell in zip(names, cells, strict=True):
            value = getattr(ex.Settings(protocol=name), setting)
            assert cell.endswith("own") if value is None else as_number(cell) == value


def test_names_in_a_list_stay_text():
    assert (
        as_list("[No, 'on', 007, 1.50]", "ignore", str)
        == as_list("No,on,007,1.50", "ignore", str)
        == ["No", "on", "007", "1.50"]
    )


def test_which_labels_are_flipped_to_what_does_not_depend_on_how_classes_are_spelt(blobs):
    x, y, _ = blobs(classes=4)
    data, respelt = embedded(x, y), np.array([2, 0, 3, 1])
    first = outliers.with_wrong_labels(ex.Study(data, SMALL), 0.5)
    second = outliers.with_wrong_labels(ex.Study(replace(data, labels=respelt[y]), SMALL), 0.5)
    assert list(respelt[first.y_train]) == list(second.y_train)
