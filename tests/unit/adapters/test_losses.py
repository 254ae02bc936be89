"""Label smoothing is served, and a loss that is not cross-entropy is refused."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.datasets import make_classification
from torch import nn
from torch.nn import functional

import exemplars as ex

L2 = 0.01


def minimum(x, outputs, loss, start=None):
    """The linear layer that minimises `loss(logits)` with a weight decay, and its parameters."""
    padded = functional.pad(torch.tensor(x), (0, 1), value=1)

    def value_and_gradient(flat):
        theta = torch.tensor(flat, requires_grad=True)
        value = loss(padded @ theta.view(outputs, -1).T) + L2 / 2 * theta @ theta
        return value.item(), torch.autograd.grad(value, theta)[0].numpy()

    start = np.zeros(outputs * padded.shape[1]) if start is None else start
    flat = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-10, "ftol": 0}).x
    theta = torch.tensor(flat).view(outputs, -1)
    layer = nn.Linear(x.shape[1], outputs).double()
    layer.load_state_dict({"weight": theta[:, :-1], "bias": theta[:, -1]})
    return layer, flat


@pytest.fixture
def separable(blobs):
    """Classes so far apart that many rows are fitted beyond a smoothed target."""
    x, y, t = blobs(60, 8, classes=3)
    return x + 2 * np.eye(8)[y], torch.tensor(y), t


@pytest.mark.parametrize("class_weights", [None, torch.tensor([1.0, 4.0, 0.5]).double()])
def test_smoothed_influence_is_the_derivative_of_refitting_whether_told_or_found(separable, class_weights):
    x, y, t = separable
    total = len(y) if class_weights is None else class_weights[y].sum()

    def refitted(row, change, start=None):
        factors = 1 + change * (torch.arange(60) == row).double()
        loss = nn.CrossEntropyLoss(class_weights, reduction="none", label_smoothing=0.15)
        return minimum(x, 3, lambda logits: loss(logits, y) @ factors / total, start)

    model, start = refitted(0, 0)
    predicted = model(torch.tensor(t)).argmax(1)

    def losses(row, change):
        return functional.cross_entropy(refitted(row, change, start)[0](torch.tensor(t)), predicted, reduction="none")

    rows = [7, int(model(torch.tensor(x)).softmax(1).amax(1).argmax())]
    actual = torch.stack([(losses(row, -0.02) - losses(row, 0.02)) / 0.04 for row in rows], 1).detach()
    for told in ({"label_smoothing": 0.15, "weights": class_weights, "l2": L2}, {}):
        trained = ex.wrap(model, x, y, **told)
        assert trained.label_smoothing == pytest.approx(0.15, abs=1e-3)
        np.testing.assert_allclose(
            ex.Influence(trained).scores(t)[:, rows], actual, atol=0.01 * actual.abs().max().item()
        )
    with pytest.raises(ex.InputError, match="label_smoothing=0.15, not 0"):
        ex.Influence(ex.wrap(model, x, y, weights=class_weights, label_smoothing=0))


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_a_network_short_of_its_minimum_is_asked_for_its_smoothing_only_if_it_had_some(separable, smoothing):
    x, y, _ = separable
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 12), nn.ReLU(), nn.Linear(12, 3)).double()
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(80):
        optimiser.zero_grad()
        functional.cross_entropy(model(torch.tensor(x)), y, label_smoothing=smoothing).backward()
        optimiser.step()
    assert ("label smoothing of about 0.1" in ex.wrap(model, x, y).influence_refusal) == bool(smoothing)
    assert ex.Influence.can_explain(ex.wrap(model, x, y, label_smoothing=smoothing))


def focal(logits, y):
    losses = functional.cross_entropy(logits, y, reduction="none")
    return ((1 - (-losses).exp()) ** 2 * losses).mean()


@pytest.mark.parametrize(
    ("loss", "name"),
    [
        (focal, "focal loss"),
        (lambda logits, y: functional.mse_loss(logits, functional.one_hot(y).double()), "squared error"),
        (lambda logits, y: functional.multi_margin_loss(logits, y, p=2), "hinge"),
    ],
)
def test_the_minimum_of_another_loss_is_refused_gradients_and_keeps_the_rest(separable, loss, name):
    x, y, t = separable
    model, _ = minimum(x, 3, lambda logits: loss(logits, y))
    trained = ex.wrap(model, x, y, checkpoints=[(model.state_dict(), 1)])
    assert ex.EXPLAINERS["knn"](trained).scores(t).any()
    for explainer in (ex.Influence, ex.TracIn):
        assert not explainer.can_explain(trained)
        with pytest.raises(ex.InputError, match=f"fits no cross-entropy.*{name}"):
            explainer(trained)


def test_a_layer_that_stopped_early_is_not_taken_for_a_smoothed_one():
    """On Gaussian classes, both only shrink the weights."""
    x, y = map(torch.tensor, make_classification(1500, 10, n_redundant=0, n_clusters_per_class=1, random_state=0))
    torch.manual_seed(0)
    layer = nn.Linear(10, 2).double()
    optimiser = torch.optim.Adam(layer.parameters(), 0.02)
    for step in range(61):
        optimiser.zero_grad()
        functional.cross_entropy(layer(x), y).backward()
        optimiser.step()
        if step % 15 == 0 and step:
            trained = ex.wrap(layer, x, y)
            assert ex.Influence.can_explain(trained) and trained.label_smoothing == 0
