"""Influence through every layer, against matrices written out in full and against retraining."""

import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
from matrices import assert_exact, explicit, loss_gradients
from torch import nn

import exemplars as ex
from exemplars import metrics
from exemplars.backends import factors, gauss_newton, gradients
from exemplars.explainers import choice
from exemplars.models import random_subsets, retrain


class Awkward(nn.Module):
    """Takes its batch second, calls a layer twice, borrows a layer's weight and changes outputs in place."""

    def __init__(self):
        super().__init__()
        self.words, self.twice, self.lent = nn.Embedding(9, 4, padding_idx=0), nn.Linear(4, 4), nn.Linear(4, 4)
        self.attention, self.memory = nn.TransformerEncoderLayer(4, 2, 6), nn.GRU(4, 4)
        self.scale, self.out = nn.Parameter(torch.tensor(1.5)), nn.Linear(4, 3)

    def forward(self, ids):
        h = self.twice(self.twice(self.words(ids.T)).relu_())
        h = self.memory(self.attention(self.lent(h) + h @ self.lent.weight))[0]
        return self.out(h.mean(0) * self.scale)


class Reversing(nn.Sequential):
    def forward(self, x):
        return super().forward(x.flip(0)).flip(0)


NETWORKS = {
    "awkward": lambda: (Awkward(), torch.randint(9, (12, 5))),
    "reversing": lambda: (Reversing(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 3)), torch.randn(12, 4)),
    "convolution": lambda: (
        nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(True), nn.Flatten(), nn.Linear(8, 3)),
        torch.randn(12, 1, 4, 4),
    ),
    "bag of words": lambda: (nn.Sequential(nn.EmbeddingBag(9, 3), nn.Linear(3, 3)), torch.randint(9, (12, 5))),
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_any_network_equals_the_explicit_matrix_however_little_is_kept(monkeypatch, kind):
    torch.manual_seed(0)
    model, x = NETWORKS[kind]()
    trained = ex.wrap(model, x[:9], torch.arange(9) % 3, checkpoints=[(deepcopy(model.state_dict()), 0.1)])
    exact = explicit(trained, x[9:], 0.01)
    t = trained.inputs(x[9:])
    own = loss_gradients(trained.module, t, trained.predicted(t))
    expected = 0.1 * own @ loss_gradients(trained.module, trained.x, trained.y).T
    np.testing.assert_allclose(ex.TracIn(trained, "captum").scores(t), expected, atol=1e-10)
    for memory in (2**30, 1):
        monkeypatch.setattr(gradients, "_BYTES", memory)
        monkeypatch.setattr(factors, "_CELLS", memory)
        trained.memo.clear()
        assert_exact(trained, x[9:], *exact)
        np.testing.assert_allclose(ex.TracIn(trained, "closed_form").scores(t), expected, atol=1e-10)


def test_all_layers_predict_retraining_better_than_the_last(blobs):
    x, y, t = blobs(200, 300)
    trained = ex.fit(x, y, 1e-2, hidden=32, layers="all", training="adam")
    keep = random_subsets(200, 60, 0.5, np.random.default_rng(0))
    actual, whole = retrain(trained, keep).margins(t).T, ex.EXPLAINERS["if"](trained)
    last = ex.EXPLAINERS["if"](ex.wrap(trained.module, x, y, layers="last", l2=1e-2))
    assert (whole.curvature.name, last.curvature.name) == ("gauss_newton", "captum")
    lds = [metrics.rank_correlations(e.scores(t) @ keep.T, actual).mean() for e in (whole, last)]
    assert lds[0] > 0.7 > 0.4 > lds[1]


@pytest.mark.parametrize("layer", [nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(2)])
def test_kronfluence_is_refused_where_its_gradients_are_not_the_models(layer, kronfluence):
    torch.manual_seed(0)
    trained = ex.wrap(nn.Sequential(layer, nn.Flatten(), nn.Linear(18, 2)), torch.randn(8, 2, 3, 3), [0, 1] * 4)
    with pytest.raises(ex.InputError, match="kronfluence.*Leave the others out"):
        ex.Influence(trained, "kronfluence", damping=1)


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(choice, "MAX_PARAMETERS", 0)
    monkeypatch.setattr(gauss_newton, "MAX_SIZE", 0)


def test_past_both_limits_the_extra_is_named(blobs, too_large, monkeypatch):
    monkeypatch.delitem(sys.modules, "exemplars.backends.by_kronfluence", raising=False)
    monkeypatch.setitem(sys.modules, "kronfluence.analyzer", None)
    trained = ex.fit(*blobs()[:2])
    assert not ex.EXPLAINERS["if"].can_explain(trained)
    with pytest.raises(ex.InputError, match=r"rows x \(classes - 1\) is 80.*`kronfluence` extra"):
        ex.EXPLAINERS["if"](trained)


def test_past_both_limits_kronfluence_comes_close_to_the_exact_scores(blobs, too_large, kronfluence):
    x, y, t = blobs(300, classes=3)
    head = ex.fit(x, y, hidden=6, layers="all", training="adam", lr=1e-2).module
    trained = ex.wrap(head, x, y, weights=[1, 1, 3])
    ours = ex.EXPLAINERS["rif"](trained)
    exact = gauss_newton.GaussNewton(trained, ours.curvature.damping)
    assert ours.curvature.name == "kronfluence"
    assert (
        0.5 < (ours.curvature.self_products() / exact.self_products()).median() < 2
    )  # it ignores how layers stand in for each other
    flat, t = gauss_newton.GaussNewton(trained, 1e6), trained.inputs(t)  # the control has no curvature left
    _, close, control = np.corrcoef(
        [c.products(t, trained.predicted(t)).flatten() for c in (exact, ours.curvature, flat)]
    )[0]
    assert close > 0.8 and 1 - close < (1 - control) / 2
