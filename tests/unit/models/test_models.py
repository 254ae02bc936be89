import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import exemplars as ex
from exemplars.models import random_subsets, retrain
from exemplars.models.solver import Problem


def peer(x, y, penalty, weights=None, solver="newton-cg"):
    """scikit-learn on our objective: its log-odds of each class."""
    ones = lambda rows: np.column_stack([rows, np.ones(len(rows))])  # noqa: E731
    model = LogisticRegression(C=1 / penalty, fit_intercept=False, solver=solver, tol=1e-10)
    model.fit(ones(x), y, sample_weight=weights)
    return lambda rows: (log_p := model.predict_log_proba(ones(rows))) - np.log(-np.expm1(log_p))


@pytest.mark.parametrize(("rows", "features", "classes"), [(80, 6, 2), (40, 300, 2), (300, 250, 2), (90, 5, 4)])
def test_fit_and_retrain_reach_the_peers_optimum(blobs, rows, features, classes):
    x, y, t = blobs(rows, features, classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    trained = ex.fit(x, y, 1e-2, weights=weights)
    np.testing.assert_allclose(trained.margins(t), peer(x, y, rows * 1e-2, weights)(t).max(1), atol=1e-5)

    keep = random_subsets(rows, 10, 0.5, np.random.default_rng(1))
    for mask, ours in zip(keep, retrain(trained, keep).margins(t), strict=True):
        theirs = peer(x[mask], y[mask], rows * 1e-2, weights[mask])(t)
        np.testing.assert_allclose(ours, theirs[np.arange(len(t)), trained.predict(t)], atol=0.01)


def test_features_on_very_different_scales_converge(blobs):
    x, y, t = blobs(200, 4)
    scale = np.array([1e4, 1, 0.1, 100])
    trained = ex.fit(x * scale, y, 1e-3)
    np.testing.assert_allclose(trained.margins(t * scale), peer(x * scale, y, 0.2)(t * scale).max(1), atol=1e-4)
    keep = np.arange(200) < 100
    theirs = peer(x[keep] * scale, y[keep], 0.2)(t * scale)[np.arange(12), trained.predict(t * scale)]
    np.testing.assert_allclose(retrain(trained, [keep]).margins(t * scale)[0], theirs, atol=0.01)


def test_a_hidden_layer_learns_what_a_line_cannot():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = x[:, 0] * x[:, 1] > 0
    assert (ex.fit(x, y).predict(x) == y).mean() < 0.7
    assert (ex.fit(x, y, hidden=16).predict(x) == y).mean() > 0.95


def test_labels_and_arrays_in_any_usual_form(blobs):
    x, y, t = blobs()
    plain = ex.fit(x, y)
    for features, labels in [(x, y[:, None]), (torch.tensor(x), torch.tensor(y).float()), (x.tolist(), y == 1)]:
        np.testing.assert_array_equal(ex.fit(features, labels).margins(t), plain.margins(t))
    words = np.array(["no", "yes"])
    assert list(ex.fit(x, words[y]).predict(t)) == list(words[plain.predict(t)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (np.where(np.arange(80)[:, None] == 3, np.nan, x), y), "NaN .* first in row 3"),
        (lambda x, y: (x, y * 0), "single class"),
        (lambda x, y: (x, y[:-1]), r"shaped \(79,\)"),
        (lambda x, y: (x, np.where(y, 1.0, np.nan)), "missing"),
        (lambda x, y: (x[:, 0], y), r"\(rows, features\)"),
        (lambda x, y: (x, y, 0), "l2 must be"),
        (lambda x, y: (x, np.round(x[:, 0] * 2) / 2), "continuous.*regression"),
    ],
)
def test_bad_training_data_is_named(blobs, change, message):
    with pytest.raises(ex.InputError, match=message):
        ex.fit(*change(*blobs()[:2]))


def test_an_absent_device_is_named(blobs):
    with pytest.raises(ex.InputError, match="device 'cuda:99'"):
        ex.fit(*blobs()[:2], device="cuda:99")


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@needs_gpu
@pytest.mark.parametrize("name", ex.EXPLAINERS)
def test_a_gpu_gives_the_same_scores(blobs, name):
    x, y, t = blobs()
    cpu, gpu = (ex.EXPLAINERS[name](ex.fit(x, y, 1e-2, device=device)).scores(t) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=0.02 * np.abs(cpu).max())


# "cpu" runs everywhere, so that the test itself is known to work.
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(
    ("backend", "layers"),
    [
        ("captum", "last"),
        ("captum", "all"),
        ("closed_form", "last"),
        ("gauss_newton", "all"),
        ("gauss_newton", "0"),
        ("kronfluence", "2"),
    ],
)
def test_each_back_end_serves_a_wrapped_model_from_any_device(request, device, backend, layers):
    if backend == "kronfluence":
        request.getfixturevalue("kronfluence")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Embedding(5, 2), torch.nn.Flatten(), torch.nn.Linear(4, 2))
    x, y = torch.randint(5, (8, 2)), torch.arange(8) % 2

    def train(rows, labels):
        assert rows.device == labels.device == model[0].weight.device
        return model

    def scores(home, work):
        known = {"checkpoints": [(model.to(home).state_dict(), 1)], "retrain": train, "layers": layers}
        trained, rows = ex.wrap(model, x.to(home), y.to(home), device=work, **known), x[:2].to(home)
        ours = ex.RelativeInfluence(trained, backend, damping=1e3), ex.TracIn(trained, backend)
        return [*(explainer.scores(rows) for explainer in ours), retrain(trained, [y >= 0]).margins(rows)]

    expected = scores("cpu", "cpu")
    for home, work in {(device, device), ("cpu", device), (device, "cpu")}:
        for got, wanted in zip(scores(home, work), expected, strict=True):
            np.testing.assert_allclose(got, wanted, atol=0.02 * np.abs(wanted).max())


def test_fit_refuses_what_it_cannot_bring_to_the_optimum(blobs, monkeypatch):
    monkeypatch.setattr(Problem, "solve", lambda self, weights, tolerance: self.start[None])
    with pytest.raises(ex.InputError, match="does not converge.*one scale"):
        ex.fit(*blobs()[:2])


@pytest.mark.parametrize("options", [{}, {"hidden": 3, "layers": "all", "training": "adam"}])
def test_retraining_with_other_labels_equals_fitting_them(blobs, options):
    x, y, t = blobs(40)
    other = np.where(np.arange(40) < 7, 1 - y, y)
    trained, fresh = (ex.fit(x, labels, 0.01, weights={1: 3}, **options) for labels in (y, other))
    ours = retrain(trained, [y >= 0], labels=other, tolerance=1e-6).logits(t)[0]
    np.testing.assert_allclose(ours, fresh.logits(fresh.inputs(t)), atol=1e-4)


def test_per_example_gradients_are_the_residual_times_the_features(blobs):
    x, y, t = blobs()
    trained, labels = ex.fit(x, y), np.arange(12) % 2
    state = trained.checkpoints[3].state
    p = torch.sigmoid(torch.tensor(t) @ state["0.weight"].T + state["0.bias"]).numpy()
    with torch.no_grad():
        ours = trained.gradients(t, labels, state)
    np.testing.assert_allclose(ours, (p - labels[:, None]) * np.c_[t, np.ones(12)])
    for wrong in (labels[1:], labels + 1, labels.astype(str)):
        with pytest.raises(ex.InputError, match="12 positions among the 2 classes"):
            trained.gradients(t, wrong)


def test_data_frame_columns_are_matched_by_name(blobs):
    x, y, t = blobs(features=3)
    trained, test = ex.fit(pd.DataFrame(x, columns=list("abc")), pd.Series(y)), pd.DataFrame(t, columns=list("abc"))
    np.testing.assert_array_equal(trained.margins(test[list("cab")]), trained.margins(t))
    with pytest.raises(ex.InputError, match="lack the training columns .'b'"):
        trained.margins(test.drop(columns="b"))


def test_stacked_heads_equal_torchs_adam_on_each_subset(blobs):
    x, y, t = blobs(150, classes=3)
    trained = ex.fit(x, y, 1e-2, hidden=8, layers="all", training="adam", lr=3e-3, seed=4)
    keep = np.vstack([random_subsets(150, 2, 0.3, np.random.default_rng(0)), np.ones((3, 150), bool)])
    ours = retrain(trained, keep).logits(t)
    for mask, logits in zip(torch.tensor(keep[:3]), ours, strict=False):
        torch.manual_seed(4)
        model = torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3)).double()
        optimiser = torch.optim.Adam(model.parameters(), 3e-3, weight_decay=1e-2)
        for rows in (rows for _ in range(26) for rows in torch.randperm(150).split(128)):
            optimiser.zero_grad()
            losses = torch.nn.functional.cross_entropy(model(trained.x[rows]), trained.y[rows], reduction="none")
            (losses @ mask[rows].double() / 128).backward()
            optimiser.step()
        np.testing.assert_allclose(logits, model(torch.tensor(t)).detach(), atol=1e-4)
    np.testing.assert_allclose(ours[2], trained.logits(trained.inputs(t)), atol=1e-4)
    assert min((a - b).abs().max() for a, b in [ours[2:4], ours[3:5]]) > 0.05  # repeats get seeds of their own


def test_a_logistic_head_ends_at_one_optimum_however_training_opens(blobs):
    x, y, t = blobs()
    np.testing.assert_allclose(ex.fit(x, y, training="adam").margins(t), ex.fit(x, y).margins(t), atol=1e-6)


@pytest.mark.parametrize("scale", [[3e4, 12, 1, 1], [12, 12, 0.01, 1]])
def test_retraining_converges_on_unscaled_columns_of_several_classes(blobs, scale):
    x, y, t = blobs(200, 4, 3)
    x, t = (x + 2) * scale, (t + 2) * scale
    trained, keep = ex.fit(x, y), random_subsets(200, 4, 0.3, np.random.default_rng(0))
    for mask, ours in zip(keep, retrain(trained, keep).margins(t), strict=True):
        theirs = peer(x[mask], y[mask], trained.penalty, solver="newton-cholesky")(t)[np.arange(12), trained.predict(t)]
        np.testing.assert_allclose(ours, theirs, atol=0.03)


def test_work_on_the_cpu_never_asks_for_a_gpu(blobs, monkeypatch):
    def broken(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("_lazy_init", "get_rng_state", "current_device"):
        monkeypatch.setattr(torch.cuda, name, broken)
    x, y, t = blobs()
    for trained in (ex.fit(x, y), ex.fit(x, y, 1.0, hidden=2, layers="all", training="adam")):
        assert retrain(trained, [y >= 0]).margins(t)[0] == pytest.approx(trained.margins(t), abs=0.02)
        assert ex.EXPLAINERS["if"](trained).scores(t).any()
