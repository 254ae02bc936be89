"""What notebook 08c and the results say about the three jobs, against the committed results."""

import pytest
from findings import result, says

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
    says(
        "08c",
        f"The margin scores {spot['margin']:.2f}",
        f"`knn` and `local`, at {spot['knn']:.2f}",
        f"`random` scores {spot['random']:.2f}",
        f"{find['tracin']:.0%} are flipped labels, of `shortlist`'s {find['shortlist']:.0%}",
        f"of IF's {find['if']:.0%}. For RIF it is {find['rif']:.0%}, little above the {find['random']:.0%}",
        f"mends {fix['weighted_supporters']:.0%} of the predictions, and IF's {fix['if_supporters']:.0%}",
        f"only {fix['if']:.0%}, `local`'s {fix['local']:.0%} and `aide`'s {fix['aide']:.0%}",
    )


def test_the_goal():
    ours, worst = SHARES.loc["shortlist"], SHARES.drop("margin").min(axis=1)
    assert worst.drop("shortlist").max() < 0.85 and 0.945 < worst["shortlist"] < 0.95
    assert SUMMARY.loc["dog-fish", "share_of_best"].xs("shortlist", level="explainer").min() >= 0.99
    says(
        "08c",
        f"{ours['spot']:.1%} of the best score at spotting and {ours['find']:.1%} at finding",
        f"At fixing it has {ours['fix']:.2%}",
        f"with {SUMMARY.loc[('seeds 0 to 1', 'spot', 'shortlist'), 'share_of_best']:.1%}",
        f"Eight and two has {SHARES.loc['eight_and_two', 'find']:.0%} at finding",
        f"five and five has {SHARES.loc['five_and_five', 'fix']:.0%} at fixing",
    )


def test_the_results_page():
    for name in ("shortlist", "eight_and_two", "if_supporters", "weighted_supporters", "local", "rif", "random"):
        says("docs/results.md", f"`{name}` | " + " | ".join(f"{value:.2f}" for value in SCORES.loc[name, JOBS]))
    says("docs/results.md", f"{SHARES.loc['shortlist', 'fix']:.2%}")
