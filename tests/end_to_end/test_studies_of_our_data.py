"""Studies of the bundled data: their tables, their cache, the planted rules and a sweep."""

import pandas as pd
import pytest

import exemplars as ex
from exemplars import metrics
from exemplars.experiments import claims, registered_model
from exemplars.experiments.rule_learning import correctness_table, rule_studies, table2
from exemplars.experiments.scoring import COLUMNS
from exemplars.experiments.sweep import default_variant, sweep

SMALL = ex.Settings(small=True, backend="closed_form")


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


def test_the_rules_are_learned_and_an_unlearned_one_is_flagged():
    studies = rule_studies(ex.Settings(explainers=["knn"], sizes=[2], subsets=2))
    table = table2(studies)
    assert table["learned"].all() and (table["acc_i_before"] < 0.1).all()
    assert list(table["acc_i_after"]) == [(s.predictions == s.data.labels)[s.rows].mean() for s in studies]
    assert list(table["ll_i_after"] > table["ll_i_before"]) == [True, True, False]
    assert (table["ps_i"] > table["ps_u"]).all()
    assert not correctness_table(studies[1].varied(rule_weight=1))["rule_learned"].any()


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


def test_a_varied_study_equals_one_made_with_those_settings():
    varied = ex.Study("sms-rule3", SMALL).varied(seed=1, breakers=0)
    made = ex.Study("sms-rule3", SMALL.but(seed=1, breakers=0))
    assert list(varied.data.origins) == list(made.data.origins) and list(varied.y_train) == list(made.y_train)
