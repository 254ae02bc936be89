"""A logistic regression is explained at its real minimum, on the features that it was fitted on."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder, normalize

import exemplars as ex
from exemplars.adapters import logistic, similarity
from exemplars.backends import gauss_newton


def scores(model, x, y, t, **options):
    return ex.Influence(ex.wrap(model, x, y, **options), "closed_form").scores(t)


@pytest.mark.parametrize("options", [{"tol": 0.01}, {"solver": "saga", "tol": 0.005, "random_state": 0}])
def test_a_loose_solver_gets_the_scores_of_the_minimum_and_keeps_its_predictions(blobs, options):
    x, y, t = blobs(120, classes=3)
    x, t = x * [2, 1, 1, 1, 1, 0.3], t * [2, 1, 1, 1, 1, 0.3]
    model = LogisticRegression(**options).fit(x, y)
    converged = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(x, y)
    t = t[model.predict(t) == converged.predict(t)]
    assert np.abs(model.coef_ - converged.coef_).max() > 0.01
    np.testing.assert_allclose(scores(model, x, y, t), scores(converged, x, y, t), atol=1e-7)
    trained, p = ex.wrap(model, x, y), model.predict_proba(t).max(1)
    np.testing.assert_allclose(trained.margins(t), np.log(p / (1 - p)))
    np.testing.assert_allclose(trained.losses(), -model.predict_log_proba(x)[np.arange(120), y])


def test_a_tolerance_does_not_hide_weights_that_were_left_out(blobs):
    x, y, _ = blobs(400)
    weights = np.random.default_rng(0).uniform(0.5, 2, 400)
    model = LogisticRegression(C=1e6, fit_intercept=False, tol=1e-8).fit(x / 1000, y, weights)
    assert np.abs((model.predict_proba(x / 1000)[:, 1] - y) @ x / 1000 / 400).max() < 1e-4  # the default tolerance
    assert "not at its optimum" in ex.wrap(model, x / 1000, y).influence_refusal
    assert ex.Influence.can_explain(ex.wrap(model, x / 1000, y, weights=weights))


def test_a_regression_with_no_minimum_is_refused(blobs):
    x, y, _ = blobs(40)
    x = x + 20 * y[:, None]
    with pytest.raises(ex.InputError, match="no optimum.*finite C"):
        ex.Influence(ex.wrap(LogisticRegression(C=np.inf).fit(x, y), x, y))


def test_a_step_that_cross_fits_is_explained_on_the_features_of_training():
    rng = np.random.default_rng(0)
    x = rng.integers(15, size=(150, 2))
    y = (rng.random(150) < 0.2 + 0.6 * (x[:, 0] % 2)).astype(int)
    model = make_pipeline(TargetEncoder(cv=KFold(3)), LogisticRegression()).fit(x, y)
    fitted_on = clone(model[0]).fit_transform(x, y)
    assert np.abs(fitted_on - model[0].transform(x)).max() > 0.1
    expected = scores(model[1], fitted_on, y, model[0].transform(x[:5]))
    np.testing.assert_allclose(scores(model, x, y, x[:5]), expected, atol=1e-9)


@pytest.mark.parametrize("backend", ["gauss_newton", "conjugate_gradients"])
@pytest.mark.parametrize("classes", [2, 3])
def test_sparse_features_score_like_the_same_written_out(monkeypatch, classes, backend):
    x = normalize(sparse.random_array((43, 60), density=0.15, format="csr", rng=0))
    x, t, y = sparse.vstack([x[:39], x[:1]]), x[40:], np.arange(40) % classes
    model = LogisticRegression(class_weight={0: 3}).fit(x, y)
    written_out = ex.wrap(model, x, y)
    ways = [("if", {}), ("rif", {}), ("rif", {"variant": "theta"}), ("rif_loss", {"penalty_gradient": True})]
    expected = [ex.EXPLAINERS[name](written_out, "closed_form", **options).scores(t) for name, options in ways]
    nearest = ex.EXPLAINERS["knn"](written_out).scores(t)

    monkeypatch.setattr(logistic, "_too_large_to_write_out", lambda *_: True)
    monkeypatch.setattr(similarity, "SMALL_CELLS", 0)
    monkeypatch.setattr(gauss_newton, "MAX_SIZE", 100 if backend == "gauss_newton" else 0)
    for module in (logistic, similarity):
        monkeypatch.delattr(module, "dense")
    trained = ex.wrap(model, x, y)
    assert ex.Influence(trained).curvature.name == backend
    for (name, options), wanted in zip(ways, expected, strict=True):
        np.testing.assert_allclose(
            ex.EXPLAINERS[name](trained, **options).scores(t), wanted, atol=1e-4 * abs(wanted).max()
        )
    np.testing.assert_allclose(ex.EXPLAINERS["knn"](trained).scores(t), nearest, atol=1e-7)
