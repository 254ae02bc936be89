import random
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import exemplars as ex


def network():
    return nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(inplace=True), nn.Flatten(), nn.Dropout(0.3), nn.Linear(18, 3)
    )


def train(x, y, checkpoints=None):
    model = network()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.2, weight_decay=0.01)
    for step in range(20):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimiser.step()
        if checkpoints is not None and step % 10 == 9:
            checkpoints.append((deepcopy(model.state_dict()), 0.2))
    return model


@pytest.fixture(scope="module")
def cnn():
    torch.manual_seed(0)
    y = torch.arange(34) % 3
    x = torch.randn(34, 1, 5, 5) + torch.randn(3, 1, 5, 5)[y]
    checkpoints = []
    return train(x[:30], y[:30], checkpoints), x[:30], y[:30], x[30:], checkpoints


def flat_gradients(model, x, y):
    chosen = [p for p in model.parameters() if p.requires_grad]
    losses = nn.functional.cross_entropy(model(x.double()), y, reduction="none")
    return torch.stack(
        [torch.cat([g.flatten() for g in torch.autograd.grad(v, chosen, retain_graph=True)]) for v in losses]
    )


@pytest.mark.parametrize("frozen", [False, True])
def test_tracin_covers_every_trainable_layer_batch_norm_included(cnn, frozen):
    model, x, y, t, checkpoints = cnn
    model = deepcopy(model)
    model[0].requires_grad_(not frozen)
    trained = ex.wrap(model, x, y, checkpoints=checkpoints)
    expected, copy = 0, deepcopy(model).double().eval()
    for state, rate in checkpoints:
        copy.load_state_dict(state)
        expected += rate * flat_gradients(copy, t, torch.tensor(trained.predict(t))) @ flat_gradients(copy, x, y).T
    for backend in (None, "captum"):
        np.testing.assert_allclose(ex.TracIn(trained, backend).scores(t), expected, rtol=1e-6, atol=1e-12)
    ours = trained.gradients(x, y, checkpoints[-1][0])
    np.testing.assert_allclose(ours, flat_gradients(copy, x, y), atol=1e-12)


def test_influence_on_chosen_layers_equals_brute_force(cnn):
    model, x, y, t, _ = cnn
    trained = ex.wrap(model, x, y, layers=["1", "5"], l2=1.0)
    copy = deepcopy(model).double().eval()
    copy[0].requires_grad_(False)
    chosen = [p for p in copy.parameters() if p.requires_grad]
    total = nn.functional.cross_entropy(copy(x.double()), y, reduction="sum")
    first = torch.cat([g.flatten() for g in torch.autograd.grad(total, chosen, create_graph=True)])
    hessian = torch.stack(
        [torch.cat([h.flatten() for h in torch.autograd.grad(g, chosen, retain_graph=True)]) for g in first]
    )
    shift = torch.linalg.solve(hessian + 30 * torch.eye(len(first)), flat_gradients(copy, x, y).T)
    expected = flat_gradients(copy, t, torch.tensor(trained.predict(t))) @ shift
    np.testing.assert_allclose(
        ex.EXPLAINERS["if"](trained, "captum").scores(t), expected, atol=1e-6 * float(expected.abs().max())
    )


@pytest.mark.parametrize("name", ["if", "tracin"])
def test_the_last_layer_has_a_closed_form(cnn, name):
    model, x, y, t, checkpoints = cnn
    trained = ex.wrap(model, x, y, layers="last", l2=0.01, checkpoints=checkpoints)
    captum, closed = (ex.EXPLAINERS[name](trained, backend).scores(t) for backend in ("captum", "closed_form"))
    np.testing.assert_allclose(closed, captum, atol=1e-6 * np.abs(captum).max())


@pytest.mark.parametrize("name", ex.EXPLAINERS)
def test_scores_repeat_and_the_users_things_are_untouched(cnn, name):
    model, x, y, t, checkpoints = cnn
    state, grad = deepcopy(model.state_dict()), model[0].weight.grad.clone()
    generators = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()

    def scores():
        words = np.array(["a", "b", "c"])[y]
        trained = ex.wrap(model, x, words, layers="last", checkpoints=checkpoints, retrain=train)
        return ex.EXPLAINERS[name](trained, **({"subsets": 6, "fraction": 0.5} if name == "dm" else {})).scores(t)

    first = scores()
    assert first.any()
    np.testing.assert_array_equal(first, scores())
    assert model.training and all(p.requires_grad and p.dtype == torch.float32 for p in model.parameters())
    assert all(torch.equal(state[key], value) for key, value in model.state_dict().items())
    assert torch.equal(grad, model[0].weight.grad)
    assert torch.equal(generators[0], torch.get_rng_state())
    assert (generators[1] == np.random.get_state()[1]).all() and generators[2] == random.getstate()


def test_a_wrapped_linear_layer_scores_like_fit(blobs):
    x, y, t = blobs()
    fitted = ex.fit(x, y, 1e-2)
    wrapped = ex.wrap(fitted.module[0], x, y, l2=1e-2)
    for backend in ("captum", "closed_form"):
        np.testing.assert_allclose(*(ex.EXPLAINERS["if"](m, backend).scores(t) for m in (fitted, wrapped)), atol=1e-9)


def test_token_ids_stay_integers():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(9, 2), nn.Flatten(), nn.Linear(6, 2))
    x, y = torch.randint(9, (20, 3)), torch.arange(20) % 2
    for layers in (None, "last"):
        trained = ex.wrap(model, x, y, layers=layers, checkpoints=[(model.state_dict(), 0.1)])
        assert (np.diag(ex.EXPLAINERS["tracin"](trained).scores(x))[trained.predict(x) == y.numpy()] > 0).all()


def test_a_network_takes_gauss_newton_and_its_exact_hessian_drops_no_direction(cnn):
    trained = ex.wrap(*cnn[:3])
    usual, exact = ex.Influence(trained).curvature, ex.Influence(trained, "captum").curvature
    assert usual.name == "gauss_newton" and exact.damping >= usual.damping > 1e-4
    assert torch.linalg.matrix_rank(exact.captum.R) == trained.n_parameters
    with pytest.raises(ex.InputError, match="curves down.*needs damping="):
        ex.Influence(trained, "captum", damping=1e-6)


def test_what_is_missing_is_named(cnn):
    model, x, y, _, _ = cnn
    bare = ex.wrap(model, x, y)
    unused = deepcopy(model).requires_grad_(False)
    unused.register_parameter("spare", nn.Parameter(torch.ones(1)))
    large = nn.Sequential(nn.Flatten(), nn.Linear(25, 500), nn.ReLU(), nn.Linear(500, 3))
    for attempt, message in [
        (lambda: ex.EXPLAINERS["tracin"](bare), "`checkpoints`"),
        (lambda: ex.EXPLAINERS["dm"](bare), "`retrain`"),
        (lambda: ex.EXPLAINERS["if"](bare, "closed_form"), "layers='last'"),
        (lambda: ex.EXPLAINERS["if"](ex.wrap(large, x, y), "captum"), "14,503 parameters.*Leave `backend` out"),
        (lambda: ex.EXPLAINERS["if"](model), "fit or wrap"),
        (lambda: ex.wrap(model, x, y, layers=["fc"]), "Unknown layer.*0, 1, 5"),
        (lambda: ex.wrap(deepcopy(model).requires_grad_(False), x, y), "frozen"),
        (lambda: ex.wrap(nn.Sequential(model, nn.Softmax(1)), x, y), "probabilities"),
        (lambda: ex.wrap(unused, x, y), "depends on none of the chosen"),
        (lambda: ex.wrap(model, x, y + 1), "`classes`"),
        (lambda: ex.wrap(model, x, y, checkpoints=[model.state_dict()]), "pair"),
    ]:
        with pytest.raises(ex.InputError, match=message):
            attempt()


class Squeezing(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.TransformerEncoderLayer(4, 1, 4, batch_first=True)
        self.out = nn.Linear(4, 2)

    def forward(self, x):
        return self.out(self.attention(x).mean(1, keepdim=True).squeeze())


@pytest.mark.parametrize("layers", [None, "last"])
def test_a_transformer_that_squeezes_its_batch_explains_one_row(layers):
    torch.manual_seed(0)
    x = torch.randint(3, (9, 3, 4))  # whole numbers, but not token ids
    explainer = ex.EXPLAINERS["local"](ex.wrap(Squeezing(), x, torch.arange(9) % 2, layers=layers, l2=100))
    np.testing.assert_allclose(explainer.scores(x[:1]), explainer.scores(x)[:1], atol=1e-9)


def test_a_layer_with_no_second_derivative_is_named():
    trained = ex.wrap(
        nn.Sequential(nn.EmbeddingBag(5, 2), nn.Linear(2, 2)), torch.arange(16).view(8, 2) % 5, [0, 1] * 4
    )
    with pytest.raises(ex.InputError, match="differentiate a chosen layer twice"):
        ex.EXPLAINERS["if"](trained, "captum")
    assert ex.EXPLAINERS["if"](trained).curvature.name == "gauss_newton"


@pytest.mark.parametrize("tail", [[nn.Flatten(), nn.Softmax(1)], [nn.Flatten(), nn.Linear(3, 3), nn.Sigmoid()]])
def test_probabilities_are_refused_however_they_are_made(cnn, tail):
    with pytest.raises(ex.InputError, match="probabilities"):
        ex.wrap(nn.Sequential(nn.Conv2d(1, 3, 5), *tail), *cnn[1:3])
