import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exemplars as ex
from exemplars import datasets, metrics
from exemplars.errors import as_list, as_number
from exemplars.experiments import claims, outliers, registered_model
from exemplars.experiments.faithfulness import margin_drops
from exemplars.experiments.protocols import PROTOCOLS
from exemplars.experiments.rule_learning import correctness_table, rule_studies, table2
from exemplars.experiments.scoring import COLUMNS, mean_of_rules
from exemplars.experiments.suspects import suspects
from exemplars.experiments.sweep import default_variant, sweep

SMALL = ex.Settings(small=True, backend="closed_form")


def embedded(x, y):
    names = tuple(f"class {label}" for label in np.unique(y))
    return datasets.Dataset("made-up", "embedding", x, y, names, np.arange(len(y)).astype(str), *datasets.split(y, 0))


def test_a_table_equals_the_metrics_of_the_full_scores():
    study = ex.Study("sms", SMALL)
    table = study.table().set_index(["explainer", "n", "metric"])["value"]
    for name in study.explainers:
        indices = ex.top_n(study.explainer(name).scores(study.x), 5).indices
        assert table[name, 5, "relevance"] == pytest.approx(
            metrics.relevance(indices, metrics.cosine(study.x, study.x_train))
        )
        assert table[name, 5, "overlap"] == pytest.approx(metrics.overlap(indices))
        assert table[name, 5, "active_domain_per_slot"] == metrics.active_domain(indices, len(study.x_train), "slot")
        assert table[name, 5, "top_popularity"] == pytest.approx(metrics.popularity(indices, len(study.x_train)).max())


def test_the_same_seed_gives_the_same_table_and_a_warm_cache_needs_no_model(tmp_path, monkeypatch):
    tables = []
    for folder in ("first", "second", "second"):
        monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path / folder))
        monkeypatch.setattr(registered_model, "_TRAINED", {})
        if len(tables) == 2:
            monkeypatch.setattr("exemplars.models.registry.fit", None)
        tables.append(ex.Study("cats-dogs", SMALL.but(sizes=[5])).table())
    assert tables[0].equals(tables[1]) and tables[1].equals(tables[2])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("if", {"seed": 1}),
        ("if", {"l2": 0.1}),
        ("if", {"hidden": 4}),
        ("if", {"breakers": 0.4}),
        ("if", {"rule_weight": 1}),
        ("if", {"select": "opposers"}),
        ("if", {"explananda": 20}),
        ("rif", {"variant": "theta"}),
        ("dm", {"subsets": 30}),
        ("dm", {"fraction": 0.6}),
        ("local", {"dial": 0}),
        ("if", {"protocol": "authors"}),
        ("tracin", {"training": "adam"}),
    ],
)
def test_every_setting_that_matters_is_in_the_cache_key(name, change, tmp_path, monkeypatch):
    settings = SMALL.but(explainers=[name], sizes=[5])
    before, warm = (ex.Study("sms-rule3", s).table() for s in (settings, settings.but(**change)))
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    monkeypatch.setattr(registered_model, "_TRAINED", {})
    cold = ex.Study("sms-rule3", settings.but(**change)).table()
    assert warm.equals(cold) and not warm["value"].equals(before["value"])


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


def test_the_rules_are_learned_and_an_unlearned_one_is_flagged():
    studies = rule_studies(ex.Settings(explainers=["knn"], sizes=[2], subsets=2))
    table = table2(studies)
    assert table["learned"].all() and (table["acc_i_before"] < 0.1).all()
    assert list(table["acc_i_after"]) == [(s.predictions == s.data.labels)[s.rows].mean() for s in studies]
    assert list(table["ll_i_after"] > table["ll_i_before"]) == [True, True, False]
    assert (table["ps_i"] > table["ps_u"]).all()
    assert not correctness_table(studies[1].varied(rule_weight=1))["rule_learned"].any()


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


def test_a_sweep_has_one_default_row_per_key_and_counts_seeds():
    settings = SMALL.but(explainers="if,dm,tracin,rif,random", sizes=[3], subsets=10, explananda=10, retrained=2)
    table = sweep(["cats-dogs", "sms-rule3"], [0, 1], settings)
    assert set(table["variant"]) == {"default", "supporters", "opposers", "both", "hidden", "unweighted"}
    assert not default_variant(table).duplicated(COLUMNS[:5]).any()
    held = claims.seeds_held(table).set_index(["claim", "dataset"])["default"]
    runs = [claims.verdicts(run) for _, run in table.query("variant == 'default'").groupby("seed")]
    for (claim, dataset), each in pd.concat(runs).groupby(["claim", "dataset"]):
        assert held[claim, dataset] == f"{list(each['verdict']).count(claims.HOLDS)}/{len(each)}"
    assert held.xs("cats-dogs", level="dataset").str.endswith("/2").sum() == 10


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


def test_a_varied_study_equals_one_made_with_those_settings():
    varied = ex.Study("sms-rule3", SMALL).varied(seed=1, breakers=0)
    made = ex.Study("sms-rule3", SMALL.but(seed=1, breakers=0))
    assert list(varied.data.origins) == list(made.data.origins) and list(varied.y_train) == list(made.y_train)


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
