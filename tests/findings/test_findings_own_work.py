"""Notebooks 12 and 13 state only their own run's results, and those of their worked examples are as committed."""

import re

import pytest
from cells import findings_of
from findings import ROOT, benchmark, markdown, numbers, result, states


@pytest.mark.parametrize("number", ["11", "12", "13"])
def test_the_prose_before_the_exercises_states_no_result(number):
    method = markdown(number).partition("## Exercises")[0]
    assert not re.search(r"\d+ of (the )?\d+|\d\.\d\d|\b(spam|ham|messages?)\b", method)


def test_the_replications_answer_counts_its_own_verdicts():
    answer, model, _ = findings_of(ROOT / "notebooks/12_your_own_replication.ipynb")
    outcomes = result("replication_outcomes").query("about == 'explainers'")
    counts = [outcomes.query("reading == @name")["outcome"].value_counts() for name in ("as coded", "published")]
    assert numbers(answer) == [str(count) for count in (len(outcomes) // 2, *counts[0], *counts[1])]

    learning = result("replication_table2")
    assert f"in {learning['learned'].sum()} of {len(learning)} seeds" in model
    assert ", ".join(f"{accuracy:.0%}" for accuracy in learning["acc_i_after"]) in model


def test_the_replication_tests_every_claim_on_its_own_data_alone():
    for name in ("table1", "outcomes", "verdicts"):
        assert set(result(f"replication_{name}")["dataset"]) == {"tumours"}
    assert result("replication_outcomes")["cases"].all()
    learning = result("replication_table2")
    assert (learning["ll_i_after"] - learning["ll_i_before"] > 10).all() and (learning["ps_i"] > learning["ps_u"]).all()
    at_10 = result("replication_table1").query("n == 10").pivot_table("value", "explainer", "metric")
    assert abs(at_10.at["random", "net_correctness"]) < 0.05 < at_10.at["rif", "net_correctness"]


def test_the_scores_answer_follows_its_table_and_its_paired_comparisons():
    answer, *_ = findings_of(ROOT / "notebooks/13_your_own_scores.ipynb")
    at_10 = result("scores_table1").query("n == 10").pivot_table("value", "explainer", "metric")
    paired = result("scores_paired").query("explainer == 'gradient product'").set_index("metric")
    gaps = at_10.loc["gradient product"] - at_10.loc["gradient cosine"]
    assert paired["difference"].tolist() == pytest.approx(gaps[paired.index].tolist(), abs=1e-5)

    cosine, product = at_10.loc[["gradient cosine", "gradient product"], "relevance"]
    assert f"gradient cosine ({cosine:.3f}) leads gradient product ({product:.3f})" in answer
    assert paired.at["relevance", "clear"] and answer.count("ties with") == (~paired["clear"]).sum()
    assert abs(at_10.at["random", "outlier_share"] - 0.1) < 0.02 and at_10.at["gradient product", "outlier_share"] > 0.9


def test_the_time_and_memory_of_a_large_matrix():
    measured = benchmark("own_scores")
    figures = [f"{row.cpu_seconds:.0f} {row.peak_gb:.2f} {row.times_numpy:.0f}" for row in measured.itertuples()]
    for row in figures:
        states("docs/own_scores.md", row, under="Time and memory")
