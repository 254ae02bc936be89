import inspect
import itertools
import re
from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.linear_model import Lasso, LogisticRegression

import exemplars as ex
from exemplars import metrics
from exemplars.explainers import base
from exemplars.explainers.beyond import pricing
from exemplars.models import random_subsets, retrain

BACKENDS = ["captum", "closed_form"]
EXACT = [*BACKENDS, "gauss_newton"]


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    """No test here is about the limits of `local`, whose search would take most of the time."""
    monkeypatch.setattr(pricing, "_MOST_ROUNDS", 20)


def ones(x):
    return np.column_stack([x, np.ones(len(x))])


def gradients(state, x, y):
    theta = np.column_stack([state["0.weight"], state["0.bias"]])
    logits = ones(x) @ theta.T
    residual = expit(logits) - y[:, None] if len(theta) == 1 else softmax(logits, 1) - np.eye(len(theta))[y]
    return np.einsum("nc,nd->ncd", residual, ones(x)).reshape(len(x), -1)


def make(name, trained, **options):
    wanted = inspect.signature(ex.EXPLAINERS[name]).parameters
    return ex.EXPLAINERS[name](trained, **{k: v for k, v in {"subsets": 300, **options}.items() if k in wanted})


@pytest.mark.parametrize(
    ("rows", "features", "classes", "l2"), [(100, 6, 2, 0.01), (100, 4, 3, 0.01), (60, 150, 2, 0.3)]
)
def test_influence_predicts_leave_one_out_retraining(blobs, rows, features, classes, l2):
    """A head that can memorise its rows needs real weight decay for this to hold: see docs/results.md."""
    x, y, t = blobs(rows, features, classes)
    trained = ex.fit(x, y, l2)
    peer = LogisticRegression(C=1 / (rows * l2), fit_intercept=False, solver="newton-cg", tol=1e-9)

    def loss(keep):
        return -peer.fit(ones(x[keep]), y[keep]).predict_log_proba(ones(t))[np.arange(12), trained.predict(t)]

    actual = np.stack([loss(np.arange(rows) != left_out) for left_out in range(rows)], 1) - loss(slice(None))[:, None]
    for scores in (ex.Influence(trained, backend).scores(t) for backend in BACKENDS):
        assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(scores, actual, strict=True)) > 0.95
        if rows > features:  # then the scale is right too
            assert np.median(actual / scores) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("backend", EXACT)
@pytest.mark.parametrize("features", [6, 70, 200])  # past Captum's default of 50 eigenvectors, and past the rows
def test_influence_and_its_relatives_equal_their_formulas(blobs, backend, features):
    x, y, t = blobs(80, features)
    weights = np.linspace(0.5, 2, 80)
    trained = ex.fit(x, y, 1e-3, weights=weights)
    state, p = trained.module.state_dict(), np.exp(-trained.losses())
    g = gradients(state, x, y) * weights[:, None]
    hessian = (ones(x).T * weights * p * (1 - p)) @ ones(x) + 80 * 1e-3 * np.eye(features + 1)
    shift = np.linalg.solve(hessian, g.T)
    expected = gradients(state, t, trained.predict(t)) @ shift
    np.testing.assert_allclose(ex.EXPLAINERS["if"](trained, backend).scores(t), expected, rtol=1e-4, atol=1e-9)
    divisors = {
        "l": np.sqrt((g * shift.T).sum(1)),
        "theta": np.linalg.norm(shift, axis=0),
        "loss": -weights * np.log(p),
        "clipped": weights * np.clip(-np.log(p), 1e-7, 1 - 1e-7),
        "error": weights * (1 - p),
    }
    for variant, divisor in divisors.items():
        scores = ex.EXPLAINERS["rif"](trained, backend, variant).scores(t)
        np.testing.assert_allclose(scores, expected / divisor, rtol=1e-4, atol=1e-7)
        if variant not in ("l", "theta"):
            np.testing.assert_array_equal(
                ex.EXPLAINERS["rif_loss"](trained, backend, divisor=variant).scores(t), scores
            )
    damped = np.linalg.solve(hessian + 80 * (0.05 - 1e-3) * np.eye(features + 1), g.T)
    scores = ex.Influence(trained, backend, damping=0.05).scores(t)
    np.testing.assert_allclose(scores, gradients(state, t, trained.predict(t)) @ damped, rtol=1e-4, atol=1e-9)


def test_the_clipped_loss_is_clipped_at_both_ends(blobs):
    x, y, t = blobs()
    x[0], x[1] = x[0] * 0 + 40 * (x[y == 0].mean(0) - x[y == 1].mean(0)), 2 * x[y == 0].mean(0)
    trained = ex.fit(x, y)
    assert trained.losses().min() < 1e-7 and trained.losses().max() > 1
    expected = ex.Influence(trained).scores(t) / trained.losses().clip(1e-7, 1 - 1e-7)
    np.testing.assert_allclose(ex.RelativeInfluence(trained, variant="clipped").scores(t), expected)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("hidden", [0, 3])
def test_tracin_by_the_probability_is_captums_on_a_network_that_returns_one(blobs, backend, hidden):
    from captum.influence import TracInCPFast

    x, y, t = blobs(30)
    trained = ex.fit(x, y, hidden=hidden, layers="all", training="adam", lr=0.03)
    trained.checkpoints = trained.checkpoints[::9]
    network = torch.nn.Sequential(*deepcopy(trained.module), torch.nn.Sigmoid())

    def load(model, checkpoint):
        model.load_state_dict(checkpoint.state)
        return checkpoint.learning_rate

    rows = torch.utils.data.TensorDataset(trained.x, trained.y[:, None].double())
    peer = TracInCPFast(
        network, network[-2], rows, iter(trained.checkpoints), load, torch.nn.BCELoss(reduction="sum"), 30
    )
    expected = peer.influence((torch.tensor(t), torch.tensor(trained.predict(t))[:, None].double())).detach()
    np.testing.assert_allclose(ex.EXPLAINERS["tracin_p"](trained, backend).scores(t), expected, rtol=1e-7)


def test_the_papers_explainers_import_by_name_and_each_fits_a_screen():
    for name, kind in {
        "if": ex.Influence,
        "rif": ex.RelativeInfluence,
        "tracin": ex.TracIn,
        "dm": ex.Datamodels,
    }.items():
        assert ex.EXPLAINERS[name] is kind
        code = re.sub('(?s)""".*?"""', "", inspect.getsource(kind))
        assert len([line for line in code.splitlines() if line.strip()]) <= 30


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("classes", [2, 3])
def test_tracin_equals_its_formula(blobs, backend, classes):
    x, y, t = blobs(600, classes=classes)  # more than one of Captum's batches
    trained = ex.fit(x, y)
    expected = sum(
        rate * gradients(state, t, trained.predict(t)) @ gradients(state, x, y).T for state, rate in trained.checkpoints
    )
    assert not torch.equal(trained.checkpoints[0].state["0.weight"], trained.checkpoints[-1].state["0.weight"])
    np.testing.assert_allclose(ex.EXPLAINERS["tracin"](trained, backend).scores(t), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("name", ["if", "rif", "tracin", "local"])
@pytest.mark.parametrize("options", [{"classes": 3}, {"classes": 3, "features": 60, "rows": 24}, {"hidden": 5}])
def test_the_closed_form_equals_captum(blobs, name, options):
    x, y, t = blobs(**{key: value for key, value in options.items() if key != "hidden"})
    trained = ex.fit(x, y, 1e-2, hidden=options.get("hidden", 0), weights=np.linspace(0.5, 2, len(x)))
    captum, closed = (ex.EXPLAINERS[name](trained, backend).scores(t) for backend in BACKENDS)
    np.testing.assert_allclose(closed, captum, atol=1e-5 * np.abs(captum).max())


@pytest.mark.parametrize("name", ex.EXPLAINERS)
def test_single_precision_gives_nearly_the_same_scores(blobs, name):
    x, y, t = blobs(classes=3)
    x, t = x.astype(np.float32), t.astype(np.float32)
    double, single = (
        make(name, ex.fit(x, y, 1e-2, dtype=d), backend="closed_form") for d in (torch.float64, torch.float32)
    )
    np.testing.assert_allclose(single.scores(t), double.scores(t), atol=0.01 * np.abs(double.scores(t)).max())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("backend", "hidden", "features"),
    [("captum", 0, 6), ("closed_form", 0, 6), ("closed_form", 0, 70), ("gauss_newton", 0, 6), ("gauss_newton", 4, 6)],
)
def test_rif_as_coded_adds_the_penaltys_gradient_to_each_examples(blobs, backend, hidden, features, classes):
    x, y, t = blobs(30, features, classes)
    trained = ex.fit(x, y, 1e-2, hidden=hidden, layers="all", training="adam")
    names, theta = list(trained.parameters), torch.nn.utils.parameters_to_vector(trained.module.parameters()).detach()

    def logits(flat):
        parts = flat.split([part.numel() for part in trained.parameters.values()])
        state = {name: part.view_as(trained.parameters[name]) for name, part in zip(names, parts, strict=True)}
        out = torch.func.functional_call(trained.module, state, trained.x)
        return torch.nn.functional.pad(out, (classes - out.shape[1], 0))

    jacobian, p = torch.func.jacrev(logits)(theta), logits(theta).softmax(1)
    curvature = torch.diag_embed(p) - p[:, :, None] * p[:, None]
    hessian = torch.einsum("nap,nab,nbq->pq", jacobian, curvature, jacobian) + 30 * 0.05 * torch.eye(len(theta))
    of_examples = trained.gradients(x, y) + 2 * 1e-2 * theta
    influence = trained.gradients(t, trained.predict(t)) @ torch.linalg.solve(hessian, of_examples.T)
    expected = influence.numpy() / -np.expm1(-trained.losses())

    as_coded = ex.EXPLAINERS["rif_loss"](trained, backend, divisor="error", damping=0.05, penalty_gradient=True)
    np.testing.assert_allclose(as_coded.scores(t), expected, rtol=1e-5, atol=1e-7 * np.abs(expected).max())


def test_datamodels_solve_the_lasso(blobs):
    x, y, t = blobs()
    trained = ex.fit(x, y, 1e-2)
    masks = random_subsets(80, 400, 0.3, np.random.default_rng([0, 2]))
    scores = ex.EXPLAINERS["dm"](trained, subsets=400).scores(t)
    for ours, margins in zip(scores, retrain(trained, masks).margins(t).T, strict=True):
        alpha = 0.03 * np.abs(masks.T @ (margins - margins.mean())).max() / 400
        theirs = Lasso(alpha, tol=1e-8, max_iter=10_000).fit(masks.astype(float), margins).coef_
        np.testing.assert_allclose(ours, theirs, atol=0.01 * np.abs(theirs).max())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["if", "rif", "tracin", "dm", "knn", "local"])
def test_a_planted_wrong_label_is_an_opposer(blobs, name, classes):
    x, y, t = blobs(120, 10, classes)
    clean = ex.fit(x, y, 1e-2)
    t = t[[clean.margins(t).argmax()]]
    words = np.array(["ant", "bee", "cat"])
    trained = ex.fit(np.vstack([x, t]), words[np.append(y, (clean.predict(t) + 1) % classes)], 1e-2)
    assert trained.predict(t) == words[clean.predict(t)]
    top = make(name, trained).top(t, 1, "opposers")
    assert top.indices[0, 0] == 120
    assert top.scores[0, 0] < 0


@pytest.mark.filterwarnings("ignore:The best scores are zero")
@pytest.mark.parametrize("kind", ["all zero", "one zero", "saturated"])
def test_zero_features_and_saturated_logits_give_finite_scores(blobs, kind):
    x, y, t = blobs(40)
    far = (x + 20 * (2 * y[:, None] - 1)) * np.where(np.arange(40) < 4, 1e3, 1)[:, None]
    trained = ex.fit({"all zero": x * 0, "one zero": np.vstack([x[:-1], t[:1] * 0]), "saturated": far}[kind], y)
    for name, backend in itertools.product(ex.EXPLAINERS, BACKENDS):
        scores = make(name, trained, backend=backend, subsets=20).scores(t * 1e5 if kind == "saturated" else t * 0)
        assert scores.shape == (12, 40), (name, backend)
        assert np.isfinite(scores).all(), (name, backend)


def test_a_very_confident_prediction_keeps_its_ranking(blobs):
    x, y, t = blobs()
    trained = ex.fit(x, y)
    t = t * (100 / trained.margins(t))[:, None]
    assert (ex.EXPLAINERS["if"](trained).top(t[trained.margins(t) < 600], 5).scores != 0).all()


@pytest.mark.parametrize("name", ex.EXPLAINERS)
def test_blocks_change_nothing_and_random_state_is_left_alone(blobs, monkeypatch, name):
    x, y, t = blobs()
    before = torch.get_rng_state()
    with torch.no_grad():
        explainer = make(name, ex.fit(x, y, 1e-2))
        whole = explainer.scores(t)
    monkeypatch.setattr(base, "_BLOCK_CELLS", 80 * 5)
    assert len(list(explainer.score_blocks(t))) == 3
    np.testing.assert_array_equal(explainer.top(t, 4, "both").indices, ex.top_n(whole, 4, "both").indices)
    assert torch.equal(before, torch.get_rng_state())


def test_neighbours_are_the_nearest_by_cosine(blobs):
    x, y, t = blobs()
    cosine = t @ x.T / np.outer(np.linalg.norm(t, axis=1), np.linalg.norm(x, axis=1))
    np.testing.assert_array_equal(ex.EXPLAINERS["knn"](ex.fit(x, y)).top(t, 3).indices, np.argsort(-cosine)[:, :3])


def test_bad_requests_are_named(blobs):
    x, y, t = blobs()
    explainer = ex.EXPLAINERS["knn"](ex.fit(x, y))
    with pytest.raises(ex.InputError, match="Did you mean 'tracin'.*if, dm"):
        ex.EXPLAINERS["tracein"]
    with pytest.raises(ex.InputError, match="only 80 training examples"):
        explainer.top(t, 81)
    with pytest.raises(ex.InputError, match=r"takes \(rows, 6\)"):
        explainer.scores(t[:, :5])
    with pytest.raises(ex.InputError, match="NaN"):
        explainer.scores(t * np.nan)


def test_random_explanations_differ_for_repeated_rows(blobs):
    x, y, t = blobs()
    assert metrics.overlap(ex.EXPLAINERS["random"](ex.fit(x, y)).top(t[[0] * 30], 5).indices) < 0.1


@pytest.mark.parametrize("name", ["if", "rif", "rif_loss", "tracin"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_row_too_confident_for_its_loss_to_be_represented_keeps_its_ranking(blobs, name, dtype):
    x, y, t = blobs()
    head = ex.fit(x, y).module[0]
    line = torch.nn.Linear(6, 1, bias=False)  # so scaling a row scales its margin's gradient and nothing else
    line.weight.data = head.weight.data.float()
    explainer = ex.EXPLAINERS[name](ex.wrap(line, x, y, checkpoints=[(line.state_dict(), 1)], dtype=dtype))
    assert explainer.trained.margins(t * 1e5).min() > 1000
    np.testing.assert_array_equal(explainer.top(t * 1e5, 5).indices, explainer.top(t, 5).indices)


def test_hardest_shows_the_highest_losses_to_everyone(blobs):
    x, y, t = blobs()
    trained = ex.fit(x, y)
    top = ex.EXPLAINERS["hardest"](trained).top(t, 5)
    assert (top.indices == np.argsort(-trained.losses())[:5]).all()
    assert ((top.scores > 0) == (y[top.indices] == trained.predict(t)[:, None])).all()


def test_an_explanation_of_nothing_but_zeros_is_reported(blobs):
    x, y, t = blobs()
    with pytest.warns(UserWarning, match="zero for 1 of 13 explananda"):
        ex.EXPLAINERS["knn"](ex.fit(x, y)).top(np.vstack([t, 0 * t[:1]]), 3)


@pytest.mark.parametrize("select", ["absolute", "supporters", "opposers"])
def test_a_tensor_is_ranked_like_a_stable_sort(select):
    scores = np.random.default_rng(0).integers(-40, 40, (300, 30))
    keys = {"absolute": -abs(scores), "supporters": -scores, "opposers": scores}[select]
    top = ex.top_n(torch.tensor(scores).bfloat16(), 4, select)
    np.testing.assert_array_equal(top.indices, keys.argsort(kind="stable")[:, :4])
    np.testing.assert_array_equal(top.scores, np.take_along_axis(scores, top.indices, 1))
