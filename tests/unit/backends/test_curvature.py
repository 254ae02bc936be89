"""Influence through every layer, against matrices written out in full and against retraining."""

import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import exemplars as ex
from exemplars import metrics
from exemplars.adapters.rows import call
from exemplars.backends import factors, gauss_newton, gradients
from exemplars.explainers import by_captum, choice
from exemplars.models import objective, random_subsets, retrain


def jacobians(module, x):
    """(rows, logits, parameters), by one backward pass for each."""
    chosen = [p for p in module.parameters() if p.requires_grad]
    flat = lambda value: torch.cat([g.flatten() for g in torch.autograd.grad(value, chosen, retain_graph=True)])  # noqa: E731
    return torch.stack([torch.stack([flat(value) for value in row]) for row in objective.per_class(call(module, x))])


def loss_gradients(module, x, labels):
    p = objective.per_class(call(module, x)).softmax(1).detach()
    return torch.einsum("nc,ncp->np", p - nn.functional.one_hot(labels, p.shape[1]), jacobians(module, x))


def explicit(trained, t, damping):
    """IF, and the divisors of both kinds of RelatIF, from the Gauss-Newton matrix over parameters."""
    p, j = objective.per_class(trained.logits(trained.x)).softmax(1), jacobians(trained.module, trained.x)
    inner = (torch.diag_embed(p) - p[:, :, None] * p[:, None]) * trained.weights[:, None, None]
    matrix = torch.einsum("nap,nab,nbq->pq", j, inner, j) + len(p) * damping * torch.eye(j.shape[2]).to(j)
    g = loss_gradients(trained.module, trained.x, trained.y) * trained.weights[:, None]
    shift, t = torch.linalg.solve(matrix, g.T), trained.inputs(t)
    return (
        loss_gradients(trained.module, t, trained.predicted(t)) @ shift,
        (g * shift.T).sum(1).sqrt(),
        shift.norm(dim=0),
    )


def assert_exact(trained, t, scores, own, shift):
    for name, options, divisor in [("if", {}, 1), ("rif", {}, own), ("rif", {"variant": "theta"}, shift)]:
        ours = ex.EXPLAINERS[name](trained, "gauss_newton", damping=0.01, **options).scores(t)
        np.testing.assert_allclose(ours, scores / divisor, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_two_layer_head_equals_the_explicit_matrix(blobs, classes):
    x, y, t = blobs(40, classes=classes)
    trained = ex.fit(x, y, hidden=5, layers="all", training="adam", weights=np.linspace(0.5, 2, 40))
    assert trained.n_parameters == 7 * 5 + 6 * (1 if classes == 2 else classes)
    assert_exact(trained, t, *explicit(trained, t, 0.01))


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


def test_all_layers_predict_retraining_better_than_the_last(blobs):
    x, y, t = blobs(200, 300)
    trained = ex.fit(x, y, 1e-2, hidden=32, layers="all", training="adam")
    keep = random_subsets(200, 60, 0.5, np.random.default_rng(0))
    actual, whole = retrain(trained, keep).margins(t).T, ex.EXPLAINERS["if"](trained)
    last = ex.EXPLAINERS["if"](ex.wrap(trained.module, x, y, layers="last", l2=1e-2))
    assert (whole.curvature.name, last.curvature.name) == ("gauss_newton", "captum")
    lds = [metrics.rank_correlations(e.scores(t) @ keep.T, actual).mean() for e in (whole, last)]
    assert lds[0] > 0.7 > 0.4 > lds[1]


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
