"""The chance that a label is wrong, and the advice on which explainer to use."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from exemplars.advice import recommend
from exemplars.experiments.label_noise import doubts, weigh


def test_the_chances_are_those_of_the_process_that_made_the_labels():
    rng = np.random.default_rng(0)
    logit = rng.normal(0, 6, 20_000)
    y = (rng.random(20_000) < expit(logit)) ^ (rng.random(20_000) < 0.08)
    own = expit(np.where(y, logit, -logit))
    truth = 0.08 * (1 - own) / (0.08 * (1 - own) + 0.92 * own)
    miscalibrated = np.c_[np.zeros_like(logit), 0.3 * logit + 5]
    assert np.abs(weigh(miscalibrated, y.astype(int)).chance - truth).max() < 0.06


@pytest.mark.parametrize("planted", [0, 1, 16])
def test_the_list_is_as_long_as_the_number_of_wrong_labels(planted):
    true = np.arange(240) % 3
    x = np.random.default_rng(1).normal(size=(240, 5)) + 5 * np.eye(5)[true]
    found = doubts(x, np.where(np.arange(240) < planted, (true + 1) % 3, true))
    assert np.flatnonzero(found.chance > 0.5).tolist() == list(range(planted))
    assert found.suggested[:planted].tolist() == true[:planted].tolist()


def test_a_rare_class_that_the_features_do_not_predict_is_not_called_wrong():
    rng = np.random.default_rng(0)
    assert doubts(rng.normal(size=(200, 4)), (rng.random(200) < 0.1).astype(int)).chance.max() < 0.5


def advice(predicted=None, **explainers):
    """Each explainer is given as its (margin drop, relevance), and every interval is 0.05 either way."""
    rows = [
        (name, 10, metric, value, value - 0.05, value + 0.05)
        for name, values in ({"random": (0, 0.1)} | explainers).items()
        for metric, value in zip(("margin_drop", "relevance", "overlap"), (*values, 0.1), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["explainer", "n", "metric", "value", "low", "high"])
    labels = np.arange(100) // 90
    return recommend(table, labels if predicted is None else predicted, labels)


def test_the_advice_follows_the_evidence():
    said = advice(a=(4, 0.3), b=(3, 0.7), c=(1.05, 0.9), knn=(1, 0.95))
    assert said.startswith("Use b.") and "move a prediction most, use a" in said
    assert advice(a=(1.05, 0.3), knn=(1, 0.9)).startswith("Use knn.")
    assert advice(a=(4, 0.68), b=(3, 0.7)).startswith("The data cannot tell between b, a.")
    assert "no more than the baselines" in advice(a=(0.08, 0.9), knn=(0.07, 1))
    assert "90 of 100 test rows right, which guessing" in advice(np.zeros(100, int), a=(4, 0.3))
