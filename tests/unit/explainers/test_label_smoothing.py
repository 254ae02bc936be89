"""A model that was trained with label smoothing, against torch's own loss and against retraining by SciPy."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from torch.nn.functional import cross_entropy, pad

import exemplars as ex
from exemplars.models import retrain

SMOOTHING, L2, ROWS = 0.2, 0.01, 40


def logits_at(trained, theta, x):
    """One logit for each class, from parameters that are given as one vector."""
    parts = theta.split([part.numel() for part in trained.parameters.values()])
    state = {name: part.view_as(old) for (name, old), part in zip(trained.parameters.items(), parts, strict=True)}
    logits = torch.func.functional_call(trained.module, state, torch.as_tensor(x))
    return pad(logits, (len(trained.classes) - logits.shape[1], 0))


def training_losses(trained, theta):
    logits = logits_at(trained, theta, trained.x)
    return trained.weights * cross_entropy(logits, trained.y, reduction="none", label_smoothing=SMOOTHING)


def explananda_losses(trained, theta, t):
    return cross_entropy(logits_at(trained, theta, t), trained.predicted(torch.tensor(t)), reduction="none")


def theta_of(trained):
    return torch.nn.utils.parameters_to_vector(trained.parameters.values()).detach()


def gradients(trained, theta, t):
    """Those of the explananda, and those of the training examples."""
    return torch.func.jacrev(lambda at: (explananda_losses(trained, at, t), training_losses(trained, at)))(theta)


def optimum(trained, keep):
    def value_and_gradient(values):
        theta = torch.tensor(values, requires_grad=True)
        value = training_losses(trained, theta)[keep].sum() + ROWS * L2 / 2 * theta @ theta
        return value.item(), torch.autograd.grad(value, theta)[0].numpy()

    options = {"gtol": 1e-9, "ftol": 0}
    return torch.tensor(minimize(value_and_gradient, theta_of(trained), jac=True, method="L-BFGS-B", options=options).x)


@pytest.fixture(params=[2, 3])
def smoothed(request, blobs):
    """A head at the optimum of the smoothed objective, and explananda. The classes are far apart, so some rows are
    fitted beyond their targets, and pull the other way."""
    x, y, t = blobs(ROWS, 3, request.param)
    x[:, 0] += 2 * y
    trained = replace(ex.fit(x, y, L2, weights=np.linspace(0.5, 2, ROWS)), label_smoothing=SMOOTHING)
    torch.nn.utils.vector_to_parameters(optimum(trained, slice(None)), trained.module.parameters())
    return trained, t


@pytest.mark.parametrize("backend", ["captum", "closed_form", "gauss_newton", "conjugate_gradients"])
def test_influence_and_its_relatives_equal_their_formulas(smoothed, backend):
    trained, t = smoothed
    theta = theta_of(trained)
    of_t, of_z = gradients(trained, theta, t)
    hessian = torch.autograd.functional.hessian(lambda at: training_losses(trained, at).sum(), theta, vectorize=True)
    shifts = torch.linalg.solve(hessian + ROWS * L2 * torch.eye(len(theta)).double(), of_z.T)
    influence = of_t @ shifts
    np.testing.assert_allclose(ex.Influence(trained, backend).scores(t), influence, atol=1e-7)

    divisors = {
        "l": (of_z * shifts.T).sum(1).sqrt(),
        "theta": shifts.norm(dim=0),
        "loss": training_losses(trained, theta),
    }
    for variant, divisor in divisors.items():
        scores = ex.RelativeInfluence(trained, backend, variant).scores(t)
        np.testing.assert_allclose(scores, influence / divisor, atol=1e-6)


@pytest.mark.parametrize("backend", ["captum", "closed_form"])
@pytest.mark.parametrize(("classes", "hidden"), [(2, 0), (3, 0), (3, 2)])
def test_tracin_equals_its_formula(blobs, backend, classes, hidden):
    x, y, t = blobs(9, 3, classes)
    trained = ex.fit(x, y, hidden=hidden, layers="all", training="adam", lr=0.1)
    trained = replace(trained, label_smoothing=SMOOTHING, checkpoints=trained.checkpoints[::13])
    expected = 0
    for state, rate in trained.checkpoints:
        of_t, of_z = gradients(trained, theta_of(trained.at(state)), t)
        expected += rate * of_t @ of_z.T
    np.testing.assert_allclose(ex.TracIn(trained, backend).scores(t), expected, atol=1e-10)


@pytest.mark.parametrize("backend", ["captum", "gauss_newton", "kronfluence"])
def test_a_network_has_the_smoothed_gradients_in_each_back_end(request, blobs, backend):
    """So much damping leaves nothing of the curvature."""
    if backend == "kronfluence":
        request.getfixturevalue("kronfluence")
    x, y, t = blobs(9, 3, 3)
    trained = replace(ex.fit(x, y, hidden=2, layers="all", training="adam", lr=0.1), label_smoothing=SMOOTHING)
    of_t, of_z = gradients(trained, theta_of(trained), t)
    scores = ex.Influence(trained, backend, damping=1e9).scores(t) * 9e9
    np.testing.assert_allclose(scores, of_t @ of_z.T, atol=1e-4 * np.abs(scores).max())


def test_retraining_and_the_signs_of_influence_are_those_of_real_refits(smoothed):
    trained, t = smoothed
    left_out = np.argsort(trained.losses())[::4]
    keep = np.arange(ROWS) != left_out[:, None]
    refits = [optimum(trained, mask) for mask in keep]
    expected = torch.stack([logits_at(trained, theta, t) for theta in refits])
    ours = retrain(trained, keep, tolerance=1e-7).logits(t)
    np.testing.assert_allclose(ours, expected[..., -ours.shape[-1] :], atol=1e-4)

    before = explananda_losses(trained, theta_of(trained), t)
    rises = torch.stack([explananda_losses(trained, theta, t) - before for theta in refits], 1).numpy()
    right, control = (
        (np.sign(ex.Influence(model).scores(t)[:, left_out]) == np.sign(rises)).mean()
        for model in (trained, replace(trained, label_smoothing=0))
    )
    assert right > 0.95 and control < 0.85


def test_a_leverage_stays_a_share(smoothed):
    trained, _ = smoothed
    leverage = ex.Influence(trained).leverage()
    assert leverage.min() > 0 and leverage.max() < 1
    if len(trained.classes) == 2:  # then the curvature has one direction, whatever the targets are
        np.testing.assert_allclose(leverage, ex.Influence(replace(trained, label_smoothing=0)).leverage())
