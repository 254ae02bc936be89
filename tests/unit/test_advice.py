import numpy as np
import pandas as pd

from exemplars.advice import JOBS, recommend


def advice(predicted=None, ceiling=0.5, **explainers):
    """Each explainer is given as its (margin drop, relevance), and every interval is 0.05 either way."""
    rows = [
        (name, 10, metric, value, value - 0.05, value + 0.05)
        for name, values in ({"random": (0, 0.1)} | explainers).items()
        for metric, value in zip(("margin_drop", "relevance"), values, strict=True)
    ]
    rows.append(("model", 0, "lds_ceiling", ceiling, ceiling - 0.05, ceiling + 0.05))
    table = pd.DataFrame(rows, columns=["explainer", "n", "metric", "value", "low", "high"])
    labels = np.arange(100) // 90
    return recommend(table, labels if predicted is None else predicted, labels)


def test_the_advice_follows_the_evidence():
    said = advice(a=(4, 0.3), b=(3, 0.7), c=(1.05, 0.9), knn=(1, 0.95))
    assert said.startswith("Use b for examples that resemble") and "move a prediction most, use a" in said
    assert advice(a=(1.05, 0.3), knn=(1, 0.9)).startswith("Use knn for")
    assert advice(**{"if": (4, 0.68), "dm": (3, 0.7)}).startswith("Use DM or IF for")


def test_it_names_a_choice_for_each_of_the_three_jobs_unless_the_model_is_no_better_than_guessing():
    assert advice(a=(4, 0.3)).endswith(JOBS) and advice(a=(0.08, 0.9)).endswith(JOBS)
    guessing = advice(np.zeros(100, int), a=(4, 0.3))
    assert JOBS not in guessing and "it averages 90)" in guessing


def test_where_it_cannot_tell_it_says_why_and_what_would_help():
    for said, why, what in [
        (advice(a=(0.08, 0.9), knn=(0.07, 1)), "no more than the baselines", "`retrained`"),
        (advice(np.zeros(100, int), a=(4, 0.3)), "90 of 100 test rows right, which guessing", "More rows"),
        (advice(ceiling=0.05, a=(4, 0.3)), "too noisy to judge any explainer", "weight decay"),
    ]:
        assert said.startswith("The data cannot tell.") and why in said and what in said
