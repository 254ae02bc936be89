"""An output layer's objective, against its Hessian written out and against scikit-learn's minimum."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import exemplars as ex
from exemplars.models import objective
from exemplars.models.optimum import LayerObjective


@pytest.mark.parametrize("classes", [2, 3])
def test_the_newton_step_is_that_of_the_hessian_written_out(blobs, classes):
    x, y, _ = blobs(classes=classes)
    trained = ex.fit(x, y, 0.01)
    layer = replace(LayerObjective.of(trained), l2=0.05)

    def total(flat):
        logits = torch.tensor(layer.features) @ flat.view(layer.theta.shape).T
        return objective.loss(logits, trained.y).sum() + 2 * flat @ flat

    theta, p = torch.tensor(layer.theta).flatten(), objective.probabilities(trained.logits(trained.x))
    gradient, hessian = torch.func.grad(total)(theta), torch.autograd.functional.hessian(total, theta)
    step = torch.linalg.solve(hessian, gradient)
    expected = float((gradient @ step / (p * (1 - p)).sum()).sqrt())
    assert layer.step_size() == pytest.approx(expected, rel=1e-3)
    assert layer.size_of(step.view(layer.theta.shape).numpy()) == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_minimum_is_found_from_afar(blobs, classes, form):
    x, y, _ = blobs(classes=classes)
    x = x * [100, 1, 1, 1, 1, 0.1]
    peer = LogisticRegression(C=2, fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(x, y)
    start = LayerObjective(form(x), np.full_like(peer.coef_, 0.05), np.eye(classes)[y], l2=0.5 / len(y))
    np.testing.assert_allclose(start.minimum(100).theta, peer.coef_, atol=1e-6)


def test_separated_classes_have_no_minimum_without_a_penalty():
    layer = LayerObjective(np.array([[-1.0], [1.0]]), np.zeros((1, 1)), np.eye(2), l2=0)
    assert layer.minimum(20) is None
    assert replace(layer, l2=0.01).minimum(20) is not None
