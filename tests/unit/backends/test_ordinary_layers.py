"""Ordinary ways to write a network give the scores of its plain twin, in every back end that takes it."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import exemplars as ex
from exemplars.backends import gauss_newton


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last = nn.Linear(3, 2), nn.Linear(2, 3)

    def forward(self, x):
        return self.last(self.first(x).tanh())


class ByKeyword(Plain):
    def forward(self, x):
        return self.last(input=self.first(input=x).tanh())


class WithUnusedParameters(Plain):
    """It has a parameter that is never read, and a layer whose result is thrown away."""

    def __init__(self):
        super().__init__()
        self.token, self.pooler = nn.Parameter(torch.ones(2)), nn.Linear(3, 2)

    def forward(self, x):
        self.pooler(x)
        return super().forward(x)


class SquashingLinear(nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()


class WithSubclass(Plain):
    def __init__(self):
        super().__init__()
        state, self.first = self.first.state_dict(), SquashingLinear(3, 2)
        self.first.load_state_dict(state)

    def forward(self, x):
        return self.last(self.first(x))


def wrapped(model, x, y):
    return ex.wrap(model, x, y, l2=0.01, checkpoints=[(deepcopy(model.state_dict()), 0.1)])


@pytest.mark.parametrize(
    ("kind", "backend"),
    [
        *((kind, name) for kind in (ByKeyword, WithUnusedParameters, WithSubclass) for name in ("captum", None)),
        (ByKeyword, "kronfluence"),
        (WithUnusedParameters, "kronfluence"),
    ],
)
def test_it_has_the_plain_networks_scores(request, blobs, kind, backend):
    if backend == "kronfluence":
        request.getfixturevalue("kronfluence")
    x, y, t = blobs(9, 3, 3)
    plain, unusual = wrapped(Plain(), x, y), wrapped(kind(), x, y)
    for explainer in (lambda model: ex.Influence(model, backend, damping=9), lambda model: ex.TracIn(model, backend)):
        np.testing.assert_allclose(explainer(unusual).scores(t), explainer(plain).scores(t), atol=1e-10)


@pytest.mark.parametrize("layer", [nn.BatchNorm2d(2), nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect")])
def test_the_default_falls_through_to_a_back_end_that_can_take_the_network(monkeypatch, kronfluence, layer):
    """kronfluence knows that it cannot take the first. It finds out about the second only from its check."""
    monkeypatch.setattr(gauss_newton, "MAX_SIZE", 0)
    torch.manual_seed(0)
    x = torch.randn(8, 2, 2, 2)
    trained = ex.wrap(nn.Sequential(layer, nn.Flatten(), nn.Linear(8, 2)), x, [0, 1] * 4)
    assert ex.Influence.can_explain(trained)
    influence = ex.Influence(trained, damping=1e6)  # which leaves nothing of the curvature
    expected = trained.gradients(x, trained.predict(x)) @ trained.gradients(x, trained.y).T
    assert influence.curvature.name == "captum"
    np.testing.assert_allclose(influence.scores(x) * 8e6, expected, atol=1e-4)


@pytest.mark.parametrize("backend", ["captum", "closed_form"])
@pytest.mark.parametrize("first_layer_learns", [True, False])
def test_tracin_reads_the_features_of_each_checkpoint(blobs, backend, first_layer_learns):
    x, y, t = blobs(9, 3, 3)
    model, checkpoints = Plain(), []
    for rate in (0.3, 0.1):
        for parameter in (model if first_layer_learns else model.last).parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
        checkpoints.append((deepcopy(model.state_dict()), rate))
    trained = ex.wrap(model, x, y, layers="last", checkpoints=checkpoints)
    expected = sum(
        rate * trained.gradients(t, trained.predict(t), state) @ trained.gradients(x, y, state).T
        for state, rate in trained.checkpoints
    )
    np.testing.assert_allclose(ex.TracIn(trained, backend).scores(t), expected, atol=1e-10)
