import numpy as np
import pandas as pd

from exemplars.advice import recommend

LABELS = np.arange(100) // 90


def run(seed=0, ceiling=0.5, **explainers):
    """Each explainer is given as its (margin drop, relevance), and every interval is 0.05 either way."""
    rows = [
        (name, 10, metric, value, value - 0.05, value + 0.05)
        for name, values in ({"random": (0, 0.1)} | explainers).items()
        for metric, value in zip(("margin_drop", "relevance"), values, strict=True)
    ]
    rows.append(("model", 0, "lds_ceiling", ceiling, ceiling - 0.05, ceiling + 0.05))
    return pd.DataFrame(rows, columns=["explainer", "n", "metric", "value", "low", "high"]).assign(seed=seed)


def advice(*runs, predicted=LABELS):
    return recommend(pd.concat(runs), predicted, LABELS)


def test_the_advice_follows_the_evidence():
    said = advice(run(a=(4, 0.3), b=(3, 0.7), c=(1.05, 0.9), knn=(1, 0.95)))
    assert said.startswith("Use b for examples that resemble") and "move a prediction most, use a" in said
    assert "rests on one seed" in said
    assert advice(run(a=(1.05, 0.3), knn=(1, 0.9))).startswith("Use knn for")
    assert advice(run(**{"if": (4, 0.68), "dm": (3, 0.7)})).startswith("No one explainer wins: DM and IF tie")


def test_a_winner_is_named_only_if_it_wins_in_every_seed():
    b_wins = [run(seed, a=(4, 0.3), b=(3, 0.7), knn=(1, 0.9)) for seed in (0, 1)]
    assert advice(*b_wins).startswith("Use b for") and "each of 2 seeds" in advice(*b_wins)

    said = advice(*b_wins, run(2, a=(4, 0.3), b=(0.9, 0.7), knn=(1, 0.9)))
    assert said.startswith("No one explainer wins: a and b tie") and "all 3 seeds" in said
    assert advice(*b_wins, run(2, a=(4, 0.7), b=(3, 0.6), knn=(1, 0.9))).startswith("No one explainer wins: b and a")
    assert "most, use" not in advice(*b_wins, run(2, a=(2, 0.3), b=(3, 0.7), knn=(1, 0.9)))
    assert advice(*b_wins, run(2, a=(0, 0.3), b=(0, 0.7), knn=(0, 0.9))).startswith("The data cannot tell.")


def test_one_very_wide_interval_does_not_overturn_what_every_seed_shows():
    runs = [run(seed, a=(4, 0.3), b=(2, 0.7), knn=(1, 0.9)) for seed in range(5)]
    runs[2].loc[runs[2].eval("explainer == 'knn' and metric == 'margin_drop'"), ["low", "high"]] = -0.2, 3
    assert advice(*runs).startswith("Use b for")


def test_shortlist_is_named_only_for_a_model_that_influence_serves():
    assert "use shortlist" in advice(run(rif=(4, 0.3))) and "use shortlist" in advice(run(rif=(0.08, 0.9)))
    of_a_forest = advice(run(dm=(4, 0.3), knn=(1, 0.9)))
    assert "shortlist" not in of_a_forest and "the model's own margin" in of_a_forest


def test_where_it_cannot_tell_it_says_why_and_what_would_help():
    guessing = advice(run(rif=(4, 0.3)), predicted=np.zeros(100, int))
    assert "shortlist" not in guessing and "it averages 90)" in guessing
    for said, why, what in [
        (advice(run(a=(0.08, 0.9), knn=(0.07, 1))), "no more than the baselines", "retrained"),
        (guessing, "90 of 100 test rows right, which guessing", "More rows"),
        (advice(run(ceiling=0.05, a=(4, 0.3))), "too noisy to judge any explainer", "weight decay"),
    ]:
        assert said.startswith("The data cannot tell.") and why in said and what in said
