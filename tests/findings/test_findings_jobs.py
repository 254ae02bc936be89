"""The numbers that notebook 08c and the results page state about the three jobs, against the committed results."""

import pytest
from findings import result, states

SUMMARY = result("jobs_summary").set_index(["dataset", "metric", "explainer"]).sort_index()
SCORES, SHARES = (SUMMARY.loc["seeds 2 to 4", column].unstack("metric") for column in ("value", "share_of_best"))
JOBS = ["spot", "find", "fix"]


def test_the_summary_is_that_of_the_saved_jobs():
    jobs = result("jobs").query("seed >= 2 and dataset != 'dog-fish'")
    means = jobs.pivot_table("value", "explainer", jobs["job"].str.removesuffix("_clustered"))
    assert (means - SCORES).abs().max(axis=None) == pytest.approx(0, abs=1e-5)
    assert jobs.query("job == 'spot'")["cases"].min() >= 30


def test_each_job():
    spot, find, fix = (SCORES[job] for job in JOBS)
    assert list(spot.nlargest(3).index) == ["margin", "knn", "local"] and spot.filter(like="supporters").max() < 0.5
    assert find.idxmin() == fix.idxmin() == "random" and fix.idxmax() == "weighted_supporters"
    states("08c", *(f"{spot[name]:.2f}" for name in ("margin", "knn", "random")))
    states("08c", *(f"{find[name]:.0%}" for name in ("tracin", "shortlist", "if", "rif", "random")))
    states("08c", *(f"{fix[name]:.0%}" for name in ("weighted_supporters", "if_supporters", "if", "local", "aide")))


def test_the_goal():
    ours, worst = SHARES.loc["shortlist"], SHARES.drop("margin").min(axis=1)
    assert worst.drop("shortlist").max() < 0.85 and 0.945 < worst["shortlist"] < 0.95
    assert SUMMARY.loc["dog-fish", "share_of_best"].xs("shortlist", level="explainer").min() >= 0.99
    when_choosing = SUMMARY.loc[("seeds 0 to 1", "spot", "shortlist"), "share_of_best"]
    states("08c", f"{ours['spot']:.1%}", f"{ours['find']:.1%}", f"{ours['fix']:.2%}", f"{when_choosing:.1%}")
    states("08c", f"{SHARES.loc['eight_and_two', 'find']:.0%}", f"{SHARES.loc['five_and_five', 'fix']:.0%}")


def test_the_results_page():
    for name in ("shortlist", "eight_and_two", "if_supporters", "weighted_supporters", "local", "rif", "random"):
        states("docs/results.md", *(f"{value:.2f}" for value in SCORES.loc[name, JOBS]), under="Three jobs")
    states("docs/results.md", f"{SHARES.loc['shortlist', 'fix']:.2%}", under="Three jobs")
