"""A way to train from `ex.MODELS`, against the same models trained by hand."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import ExtraTreeClassifier
from torch import nn

import exemplars as ex
from exemplars import datasets
from exemplars.experiments.faithfulness import faithfulness
from exemplars.experiments.outliers import with_wrong_labels
from exemplars.experiments.study import _say_once
from exemplars.models import retrain
from exemplars.support import cache


@pytest.fixture
def data(blobs):
    x, y, _ = blobs(classes=3)
    names = np.array([f"r{row}" for row in range(len(y))])
    return ex.Dataset("made-up", "embedding", x, y, ("a", "b", "c"), names, *datasets.split(y, 0))


@pytest.fixture
def study_of(data, monkeypatch):
    def make(function, data=data, **settings):
        monkeypatch.setitem(ex.MODELS, "mine", function)
        return ex.Study(data, ex.Settings(**{"model": "mine", "explainers": ["knn"], "sizes": [3]} | settings))

    return make


def bayes(x, y, seed):
    return ex.wrap(GaussianNB().fit(x, y), x, y)


def network(x, y, seed):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(x.shape[1], 4), nn.Tanh(), nn.Linear(4, 3))
    optimiser = torch.optim.Adam(model.parameters(), 0.1)
    for rows in torch.randperm(len(x)).split(16):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(torch.tensor(x[rows]).float()), torch.tensor(y[rows])).backward()
        optimiser.step()
    return ex.wrap(model, x, y)


def test_it_is_trained_again_on_flipped_labels(study_of, data):
    study = study_of(bayes)
    noisy = with_wrong_labels(study, 0.4)
    for each in (study, noisy):
        by_hand = GaussianNB().fit(data.items[data.train], each.y_train)
        assert list(each.predictions) == list(by_hand.predict(data.items))
    assert (noisy.predictions != study.predictions).any()


def test_retraining_goes_through_the_function_and_not_through_a_clone(study_of, data):
    def scaled_penalty(x, y, seed):
        return ex.wrap(LogisticRegression(C=1 / len(y), tol=1e-10).fit(x, y), x, y)

    study = study_of(scaled_penalty)
    kept = data.train[20:]
    by_hand = LogisticRegression(C=1 / len(kept), tol=1e-10).fit(data.items[kept], data.labels[kept])
    chances = by_hand.predict_proba(study.x)[range(len(study.rows)), study.predictions[study.rows]]
    keep = np.isin(data.train, kept)[None]
    np.testing.assert_allclose(retrain(study.trained, keep).margins(study.x)[0], logit(chances), atol=1e-5)


def test_a_retrained_model_may_lack_classes(study_of):
    study = study_of(bayes)
    keep = np.array([study.y_train != 0, study.y_train == 1])
    predicted = retrain(study.trained, keep).logits(study.x).argmax(-1)
    by_hand = GaussianNB().fit(study.x_train[keep[0]], study.y_train[keep[0]])
    assert predicted.tolist() == [by_hand.predict(study.x).tolist(), [1] * len(study.rows)]


def test_it_gets_the_seed_and_another_for_each_repeat(study_of):
    seeds = []

    def noting(x, y, seed):
        seeds.append(seed)
        return bayes(x, y, seed)

    study = study_of(noting, seed=7)
    retrain(study.trained, np.ones((3, len(study.y_train))))
    assert seeds[:2] == [7, 7] and len(set(seeds)) == 3
    assert study.varied(seed=8).trained and seeds[-1] == 8


def test_explainers_that_cannot_serve_it_are_named_with_the_reason(study_of, capsys):
    _say_once.cache_clear()  # another test may have left out the same explainers
    study = study_of(bayes, explainers=["if", "tracin", "dm", "knn"], subsets=6, retrained=2)
    assert study.explainers == ["dm", "knn"] == list(study.table()["explainer"].unique())
    assert "gradients" in study.left_out["if"] and "gradients" in study.left_out["tracin"]
    assert "Left out: if, tracin." in capsys.readouterr().err and "Left out: if, tracin." in study.notes[0]
    with pytest.raises(ex.InputError, match="No explainer is left.*gradients"):
        study.varied(explainers=["if"])


def test_a_torch_model_gets_influence_and_faithfulness_under_the_heads_short_cut(study_of):
    study = study_of(network, explainers=["if"], backend="closed_form", retrained=2)
    by_hand = ex.Influence(network(study.x_train, study.y_train, 0)).top(study.x, 3)
    np.testing.assert_allclose(study.top("if").scores, by_hand.scores)
    assert faithfulness(study, lds=False).set_index("metric").at["margin_spread", "value"] > 0.01


@pytest.mark.parametrize("function", [bayes, network])
def test_its_nearest_neighbours_are_those_of_the_features(study_of, function):
    study = study_of(function)
    cosine = ex.metrics.cosine(study.x, study.x_train)
    assert study.top("knn", 1).indices[:, 0].tolist() == cosine.argmax(1).tolist()


def test_a_planted_rules_weights_reach_a_function_that_takes_them(study_of, data):
    planted = replace(data, meets_rule=data.items[:, 0] > 0, planted=True)
    given = []

    def weighted(x, y, seed, weights=None):
        given.append(weights)
        return ex.wrap(GaussianNB().fit(x, y, weights), x, y, weights=weights)

    study = study_of(weighted, planted, rule_weight=4)
    retrain(study.trained, [np.arange(len(data.train)) >= 5])
    expected = np.where(study.x_train[:, 0] > 0, 4, 1)
    assert [list(each) for each in given] == [list(expected), list(expected[5:])]
    assert "`rule_weight` has no effect" in study_of(bayes, planted).notes[0]


def test_it_is_cached_on_disk_only_under_a_version(study_of, tmp_path, monkeypatch):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))

    def tree(x, y, seed):
        return ex.wrap(ExtraTreeClassifier(random_state=seed).fit(x, y), x, y)

    study_of(tree).table()
    assert not cache.entries()
    tree.version = 1
    study_of(tree).table()
    assert cache.entries()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: None, r"function of \(x, y, seed\)"),
        (lambda x, y, seed: GaussianNB().fit(x, y), "must return the result of wrap or fit"),
        (lambda x, y, seed: bayes(2 * x, y, seed), "that it was given"),
        (lambda x, y, seed: bayes(x[:, :3], y, seed), "that it was given"),
        (lambda x, y, seed: bayes(x[::-1], y[::-1], seed), "that it was given"),
        (lambda x, y, seed: ex.fit(x[:30], y[:30]), "that it was given"),
    ],
)
def test_a_function_that_would_give_wrong_results_is_refused(study_of, function, message):
    with pytest.raises(ex.InputError, match=message):
        study_of(function)


def test_an_unknown_model_is_refused():
    with pytest.raises(ex.InputError, match="Unknown model 'haed'. Did you mean 'head'"):
        ex.Settings(model="haed")
