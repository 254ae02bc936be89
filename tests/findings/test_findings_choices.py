"""The numbers that notebook 07b, the protocol and the replication state about the authors' choices."""

import pandas as pd
import pytest
from findings import AS_CODED, markdown, printed, result, states

from exemplars.experiments.scoring import mean_of_rules

ARTICLE = "docs/replication.md"
METRICS = ["relevance", "active_domain_per_slot", "overlap", "correctness"]
NAMES = dict(zip(AS_CODED, ["IF", "DM", "TracIn", "RIF"], strict=True))
VARIED = result("differences").query("n == 10").pivot_table("value", "difference", ["metric", "explainer"], sort=False)
CHANGE = (VARIED - VARIED.loc["nothing"]).drop(index="nothing")


def two_places(*values):
    return [f"{value:.2f}" for value in values]


def largest_changes(difference):
    for metric in METRICS:
        changes = CHANGE.loc[difference, metric]
        most = changes.abs().idxmax()
        yield f"{NAMES[most]} {changes[most]:+.2f}".replace("-", "−") if abs(changes[most]) >= 0.005 else "none"


def test_each_difference_has_its_effect_beside_it():
    section = markdown("docs/protocol.md").partition("## Where we still differ")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.count("|") == 7]
    assert [row[-4:] for row in rows[2:]] == [list(largest_changes(difference)) for difference in CHANGE.index]


def test_rif_with_and_without_the_penalty_on_every_metric():
    forms = result("penalty")
    forms = pd.concat([forms.query("dataset == 'InceptionV3, 56 px'"), mean_of_rules(forms)])
    means = forms.groupby(["metric", "penalty_gradient", "n"])["value"].mean()
    nearer = []
    for metric in METRICS:
        paper = [printed(metric, n)["rif_loss"] for n in (2, 5, 10)]
        with_it, without = means[metric, True], means[metric, False]
        states(ARTICLE, *two_places(*paper, *with_it, *without), under="with and without")
        states("07b", *two_places(without[10], with_it[10]), under="The penalty")
        if (with_it - paper).abs().sum() < (without - paper).abs().sum():
            nearer.append(metric)
    assert nearer == ["overlap", "correctness"]
    states("07b", *two_places(means["correctness", False, 10], means["correctness", True, 10]), under="07b ·")


def test_the_causes_that_the_replication_names():
    supporters = result("differences").query("metric == 'correctness' and difference == 'supporters only'")
    correct = supporters.groupby(["explainer", "n"])["value"].mean()
    states(ARTICLE, *two_places(correct["if", 2], correct["dm", 2]), under="Differences")
    states(ARTICLE, *two_places(correct["tracin_p", 10]), under="Differences")
    intercept = CHANGE.loc["unpenalised intercept", ("relevance", "rif_loss")]
    states(ARTICLE, *two_places(intercept), under="Differences")
    states("07b", *two_places(intercept), under="still differ")


def test_the_solver():
    agreement = result("solver_agreement").set_index("solver")
    damped, exact = agreement.loc["a plain damping"], agreement.loc["the exact inverse"]
    assert (damped >= agreement.loc["LiSSA, with other batches"]).all()
    states("07b", "{:.2f} {:.0%}".format(*damped), "{:.2f} {:.0%}".format(*exact))


def test_the_authors_saved_output():
    shares = result("solver_saved_output").set_index(["solver", "penalty_gradient"]).sort_index()
    saved, ours = shares.loc["saved by the authors", True], shares.loc["LiSSA", True]
    assert ours.sum() == pytest.approx(saved.sum(), abs=0.01)
    assert (shares.loc["LiSSA", False] > saved).all() and (shares.loc["the exact inverse"] < 0.6 * saved).all(axis=None)
    their_way = result("differences").query("dataset == 'sms-rule3' and explainer == 'rif_loss'")
    by_side = their_way.groupby(["difference", "metric"])["value"].mean()["true label"]
    sides = by_side[["correctness_of_supporters", "correctness_of_opposers"]]
    states("07b", "{:.3f} {:.3f}".format(*ours), *two_places(*sides))


def test_the_difference_that_matters():
    large = CHANGE["correctness"].abs().max(axis=1).round(2) > 0.05
    assert list(large.index[large]) == ["supporters only"]
    assert (CHANGE.loc["supporters only", "correctness"].drop("rif_loss") < 0).all()
    correct = VARIED["correctness"]
    states("07b", *two_places(*correct.loc[["nothing", "supporters only"], "rif_loss"]), under="still differ")
    states("07b", *two_places(correct.loc["supporters only", "tracin_p"]), under="TracIn's")


def test_one_change_at_a_time():
    means = result("choices").query("n == 10").pivot_table("value", "choice", ["metric", "explainer"])
    correct, specific = means["correctness"], means["net_correctness"]
    layers = correct.filter(like="two layers", axis=0)
    assert specific.loc["two layers", "tracin_p"] < 0.01 and specific.loc["weight of 10", "tracin"] < 0.01
    for figures in (
        (correct["if"].min(), correct["if"].max()),
        correct.loc["the exact inverse", ["rif_loss", "rif"]],
        [correct.loc["largest of either sign", "rif_loss"]],
        correct.loc[["nothing", "two layers"], "tracin_p"],
        [correct.loc["weight of 10", "tracin"]],
    ):
        states("07b", *two_places(*figures), under="One change")
    states("07b", *two_places(layers["tracin_p"].min(), layers["tracin_p"].max(), layers["tracin"].min()))
