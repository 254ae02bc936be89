"""The protocols and the control for correctness, against computations that share no code with ours."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import exemplars as ex
from exemplars import datasets, encoders, metrics
from exemplars.experiments.rule_learning import correctness_table, table2
from exemplars.experiments.scoring import COLUMNS, headline
from exemplars.experiments.sweep import protocol_sweep, results

AUTHORS = ex.Settings(protocol="authors", backend="closed_form")


def half_and_half(scores, n):
    order = np.argsort(-scores, axis=1)
    return np.hstack([order[:, : (n + 1) // 2], order[:, -(n // 2) :]])


@pytest.mark.parametrize(
    ("rule", "protocol", "damping"),
    [("sms-rule1", "authors", 0.0062), ("sms-rule2", "exact", 1e-4), ("sms-rule3", "authors", 0.0062)],
)
def test_correctness_equals_scikit_learn_and_numpy(rule, protocol, damping):
    data = datasets.load(rule, breakers=0.25, rule2="ham")
    x = encoders.bundled_embeddings(encoders.item_keys(data.items), encoders.TEXT_ENCODER, -1).astype(float)
    x = np.column_stack([x, np.ones(len(x))])
    train, y, meets = x[data.train], data.labels[data.train], data.meets_rule[data.train]
    assert y[meets].mean() == pytest.approx(0.75 if rule == "sms-rule1" else 0.25, abs=0.005)
    model = LogisticRegression(C=1e4 / len(y), fit_intercept=False, solver="newton-cholesky", tol=1e-10).fit(train, y)
    p = model.predict_proba(train)[:, 1]
    gradients = (p - y)[:, None] * train
    steps = np.linalg.solve((train.T * p * (1 - p)) @ train + damping * len(y) * np.eye(769), gradients.T)
    losses = np.logaddexp(0, (1 - 2 * y) * model.decision_function(train))
    as_coded = -np.expm1(-losses) if protocol == "authors" else losses  # the first is |p - y|
    divisors = {"if": 1, "rif": np.sqrt((gradients.T * steps).sum(0)), "rif_loss": as_coded}

    study = ex.Study(rule, AUTHORS.but(protocol=protocol, explainers=list(divisors))).for_rule()
    ours = correctness_table(study).set_index(["explainer", "n", "metric"])["value"]
    groups = [x[data.test[data.meets_rule[data.test] == side][:600]] for side in (True, False)]
    influences = [((1 - 2 * model.predict(rows))[:, None] * rows) @ steps for rows in groups]
    with_penalty = [group - 2 * group.mean(axis=1, keepdims=True) for group in influences]  # true at an optimum
    for n in (2, 5, 10):
        for name, divisor in divisors.items():
            scores = with_penalty if name == "rif_loss" and protocol == "authors" else influences
            met, unmet = (meets[half_and_half(group / divisor, n)].mean() for group in scores)
            found = [ours[name, n, metric] for metric in ("correctness", "correctness_control", "net_correctness")]
            assert found == pytest.approx([met, unmet, met - unmet], abs=1e-3)
        struck = np.where(losses > np.quantile(losses, 0.9), 0, influences[0])
        gain = ours["if", n, "correctness"] - meets[half_and_half(struck, n)].mean()
        assert ours["if", n, "outlier_gain"] == pytest.approx(gain, abs=1e-3)


@pytest.mark.parametrize(("protocol", "sizes"), [("authors", [2, 10]), ("tuned", [2, 5, 10])])
def test_a_fixed_list_wins_correctness_and_nets_zero(protocol, sizes):
    settings = ex.Settings(protocol=protocol, sizes=sizes, explainers=["hardest", "random", "knn"])
    table = ex.Study("sms-rule1", settings).for_rule().table().set_index(["explainer", "metric"]).sort_index()
    assert table.loc[("hardest", "correctness"), "value"].min() >= 0.5
    net = table.loc[("hardest", "net_correctness")]
    assert (net["value"] == 0).all() and net["low"].between(-0.05, 0).all() and net["high"].between(0, 0.05).all()
    assert table.loc[("random", "net_correctness"), "value"].abs().max() < 0.06
    assert table.loc[("knn", "net_correctness"), "low"].min() > 0.8


def test_the_interval_of_a_difference_is_as_wide_as_theory_says():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 1, 400), rng.normal(0, 3, 400)
    value, low, high = metrics.difference_estimate(a, b)
    assert value == pytest.approx(a.mean() - b.mean())
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt((a.var() + b.var()) / 400), rel=0.12)


def test_table_2_follows_the_label_that_rule_2_plants():
    study = ex.Study("sms-rule2", AUTHORS.but(breakers=0)).for_rule()
    row = table2([study]).iloc[0]
    assert row["acc_i_after"] == 1 and row["ll_i_after"] < row["ll_i_before"] + 0.5


@pytest.mark.parametrize("name", ["cats-dogs", "sms", *datasets.RULES])
def test_tuned_gives_the_table_1_of_the_first_release(name):
    released = pd.read_csv(Path(__file__).with_name("released_table1.csv")).query("dataset == @name")
    settings = ex.Settings(explainers=released["explainer"].unique(), backend="closed_form")
    both = released.merge(headline(results(name, settings)), on=COLUMNS[:5], how="left", suffixes=("", "_now"))
    gaps = (both["value"] - both["value_now"]).abs()
    assert len(both) >= 18 and (gaps < np.where(both["explainer"] == "dm", 0.011, 0.002)).all()


def test_a_sweep_of_protocols_equals_single_runs():
    settings = ex.Settings(small=True, sizes=[2], subsets=10, explainers=["if", "dm"])
    table = protocol_sweep(["sms-rule2"], [0, 1], settings)
    seeds = table.groupby(["protocol", "explainer"])["seed"].nunique()
    assert seeds.pop(("paper", "dm")) == 1 and list(seeds) == [2] * 11
    alone = results("sms-rule2", settings.but(protocol="paper"))
    assert list(table.query("protocol == 'paper' and seed == 0")["value"]) == list(alone["value"])
