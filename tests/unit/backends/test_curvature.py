"""The curvatures against matrices that are written out in full."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from matrices import assert_exact, explicit, loss_gradients
from torch import nn

import exemplars as ex
from exemplars.backends import gradients
from exemplars.explainers import by_captum


@pytest.mark.parametrize("classes", [2, 4])
def test_a_two_layer_head_equals_the_explicit_matrix(blobs, classes):
    x, y, t = blobs(40, classes=classes)
    trained = ex.fit(x, y, hidden=5, layers="all", training="adam", weights=np.linspace(0.5, 2, 40))
    assert trained.n_parameters == 7 * 5 + 6 * (1 if classes == 2 else classes)
    assert_exact(trained, t, *explicit(trained, t, 0.01))


@pytest.mark.parametrize(("activation", "at_once"), [(nn.Tanh(), 512), (nn.PReLU(), 1)])
def test_linear_layers_keep_their_factors_and_alone_take_whole_batches(activation, at_once):
    """The check would hide a broken short cut behind the slow path."""
    model = nn.Sequential(nn.Linear(4, 3), activation, nn.Linear(3, 3, bias=False))
    taken = gradients.Gradients(ex.wrap(model, torch.randn(9, 4), torch.arange(9) % 3))
    assert (len(taken.factored), taken.batch_size) == (2, at_once)


@pytest.mark.parametrize("backend", ["captum", "closed_form"])
@pytest.mark.parametrize("hidden", [0, 5])
def test_tracin_on_the_last_layer_reads_its_weights_alone(blobs, backend, hidden):
    x, y, t = blobs(9, classes=3)
    trained = ex.fit(x, y, hidden=hidden, layers="all", training="adam")
    module, t, expected = deepcopy(trained.module).requires_grad_(False), trained.inputs(t[:3]), 0
    module[-1].weight.requires_grad_()
    assert [rate for _, rate in trained.checkpoints] == [1] * 26
    for state, _ in trained.checkpoints:
        module.load_state_dict(state)
        expected += loss_gradients(module, t, trained.predicted(t)) @ loss_gradients(module, trained.x, trained.y).T
    np.testing.assert_allclose(ex.EXPLAINERS["tracin"](trained, backend, "last").scores(t), expected, atol=1e-9)


def test_captum_is_exact_where_eigenvalues_repeat(blobs):
    x, y, t = blobs(20, 60, classes=4)
    trained = ex.fit(x, y, 1e-3)
    exact = explicit(trained, t, 1e-3)[0].numpy()
    np.testing.assert_allclose(ex.EXPLAINERS["if"](trained, "captum").scores(t), exact, atol=1e-8 * np.abs(exact).max())


def test_an_output_layer_is_damped_by_its_weight_decay(blobs):
    x, y, _ = blobs()
    layer = ex.fit(x, y, 3e-3).module[0]
    assert ex.Influence(ex.wrap(layer, x, y, l2=3e-3), "gauss_newton").curvature.damping == 3e-3


def test_captum_computes_a_heads_hessian_through_the_private_names_that_we_rely_on(blobs, monkeypatch):
    """If Captum renames either, its own eigen-solver would run unnoticed, or the import would fail."""
    from captum.influence._core import influence_function

    hessians, original = [], by_captum._compute_dataset_func
    monkeypatch.setattr(influence_function, "_top_eigen", None)
    monkeypatch.setattr(
        by_captum, "_compute_dataset_func", lambda *a, **k: hessians.append(original(*a, **k)) or hessians[0]
    )
    x, y, _ = blobs()
    trained = ex.fit(x, y)
    assert isinstance(ex.Influence(trained).curvature, by_captum.CaptumCurvature)
    p, rows = np.exp(-trained.losses()), np.c_[x, np.ones(80)]
    np.testing.assert_allclose(hessians[0], (rows.T * p * (1 - p)) @ rows)


@pytest.mark.parametrize("backend", [None, "closed_form", "gauss_newton"])
def test_two_layers_from_fit_take_gauss_newton_with_their_weight_decay(blobs, backend):
    curvature = ex.Influence(ex.fit(*blobs(20)[:2], 0.01, hidden=2, layers="all", training="adam"), backend).curvature
    assert (curvature.name, curvature.damping) == ("gauss_newton", 0.01)
