"""scikit-learn models, against scikit-learn's own refitting."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import exemplars as ex
from exemplars.models import retrain


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"C": 0.05}),
        (2, {"class_weight": {"a": 1, "b": 6}}),
        (2, {"solver": "liblinear", "intercept_scaling": 2}),
        (2, {"C": np.inf}),
        (2, {"fit_intercept": False}),
        (3, {"C": 0.3, "class_weight": "balanced"}),
    ],
)
def test_influence_is_the_derivative_of_refitting(blobs, classes, options):
    x, y, t = blobs(50, 3, classes)
    x, t, y = x * [30, 1, 1] + 5, t * [30, 1, 1] + 5, np.array(list("abc"))[np.where(np.arange(50) < 8, 0, y)]
    weights = np.linspace(0.5, 2, 50)
    model = LogisticRegression(**{"solver": "newton-cg", "tol": 1e-13, "max_iter": 2000, **options}).fit(x, y, weights)
    trained = ex.wrap(model, x, y, weights=weights)
    peer = clone(model).set_params(class_weight=None)
    np.testing.assert_allclose(peer.fit(x, y, trained.weights.numpy()).coef_, model.coef_, atol=1e-5)

    def loss(row, change):
        peer.fit(x, y, trained.weights.numpy() * (1 + change * (np.arange(50) == row)))
        return -peer.predict_log_proba(t)[np.arange(12), model.predict_proba(t).argmax(1)]

    actual = np.stack([(loss(row, -0.01) - loss(row, 0.01)) / 0.02 for row in (0, 9, 30)], 1)
    for backend in (None, "gauss_newton") if options.get("C") != np.inf else (None,):
        scores = ex.EXPLAINERS["if"](trained, backend).scores(t)[:, [0, 9, 30]]
        np.testing.assert_allclose(scores, actual, atol=2e-3 * np.abs(actual).max())


def test_a_pipeline_on_texts_scores_like_its_last_step_on_a_sparse_matrix():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    texts = pd.Series(
        [" ".join(f"w{n}" for n in rng.integers(10 * label, 30 + 10 * label, 6)) for label in y], range(5, 45)
    )
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, y)
    whole, matrix = ex.wrap(model, texts, y), model[0].transform(texts)
    assert whole.texts.tolist() == texts.tolist() and whole.row_names[0] == 5
    np.testing.assert_allclose(whole.margins(texts), np.abs(model.decision_function(texts)))
    for name in ("if", "rif", "knn", "hardest", "local"):
        last = ex.EXPLAINERS[name](ex.wrap(model[1], sparse.coo_matrix(matrix), y)).scores(matrix[:3])
        np.testing.assert_allclose(ex.EXPLAINERS[name](whole).scores(list(texts[:3])), last, atol=1e-7)
    refitted = clone(model).fit(texts[10:], y[10:]).decision_function(texts) * (2 * model.predict(texts) - 1)
    np.testing.assert_allclose(retrain(whole, [np.arange(40) >= 10]).margins(texts)[0], refitted)


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(3), make_pipeline(StandardScaler(), SVC(C=10)), GaussianNB(), KNeighborsClassifier(1)],
)
def test_other_estimators_get_what_needs_no_gradient(blobs, model):
    x, y, t = blobs(30, classes=3)
    trained = ex.wrap(model.fit(x, y), x, y)
    assert (trained.predict(t) == model.predict(t)).all()
    served = [name for name, explainer in ex.EXPLAINERS.items() if explainer.can_explain(trained)]
    assert {"dm", "knn", "hardest", "random"} <= set(served) and not {"if", "rif", "tracin", "local"} & set(served)
    without = retrain(trained, [y != 2, y == 0]).margins(t)  # a subset may lack classes
    assert (without[0, trained.predict(t) == 2] < 0).all() and ((without[1] > 0) == (trained.predict(t) == 0)).all()
    with pytest.raises(ex.InputError, match="no gradients.*'dm'"):
        ex.EXPLAINERS["if"](trained)
    with pytest.raises(ex.InputError, match="no gradients"):
        trained.gradients(x, y)


def test_datamodels_find_the_neighbour_that_decides(blobs):
    x, y, t = blobs(20, 2)
    model = KNeighborsClassifier(1).fit(np.vstack([x, t[:1]]), [*y, 2])
    trained = ex.wrap(model, np.vstack([x, t[:1]]), [*y, 2])
    assert ex.EXPLAINERS["dm"](trained, subsets=40).top(t[:1], 1, "supporters").indices.item() == 20


def test_a_study_of_a_table_with_categories_and_gaps(blobs):
    x, y, _ = blobs(60, 2)
    table = pd.DataFrame({"a": np.where(x[:, 0] > 1, np.nan, x[:, 0]), "b": pd.Categorical(np.where(y, "p", "q"))})
    trained = ex.wrap(HistGradientBoostingClassifier(max_iter=3).fit(table[:50], y[:50]), table[:50], y[:50])
    study = ex.Study.from_model(trained, table[50:][["b", "a"]], y[50:], ex.Settings(explainers=["knn", "random"]))
    relevance = study.table().query("metric == 'relevance' and n == 2").set_index("explainer")["value"]
    assert study.accuracy == 1 and relevance["knn"] > 0.9 > relevance["random"]


def test_mistakes_are_named(blobs):
    x, y, t = blobs()
    model = LogisticRegression().fit(x, y)
    for attempt, message in [
        (lambda: ex.wrap(LogisticRegression(), x, y), "fitted"),
        (lambda: ex.wrap(LinearRegression().fit(x, y), x, y), "classifier.*regression"),
        (lambda: ex.wrap("model", x, y), "not str"),
        (lambda: ex.wrap(model, x, y + 1), "not among"),
        (lambda: ex.wrap(model, x, y, l2=1), "for torch models"),
        (lambda: ex.wrap(model, x, y).predict(t[:, :2]), "not what the model takes.*2 features"),
    ]:
        with pytest.raises(ex.InputError, match=message):
            attempt()


@pytest.mark.parametrize("options", [{}, {"C": 100}, {"solver": "liblinear"}, {"solver": "newton-cg"}])
def test_a_model_within_its_default_tolerance_is_served(options):
    x, y = load_breast_cancer(return_X_y=True)
    x = x if "solver" in options else scale(x)
    assert ex.Influence.can_explain(ex.wrap(LogisticRegression(**options).fit(x, y), x, y))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [100, 10_000])
def test_a_model_off_its_optimum_is_refused_influence_and_keeps_the_rest(blobs, rows):
    x, y, t = blobs(rows)
    unknown_weights = LogisticRegression().fit(x, y, np.random.default_rng(0).uniform(0.5, 2, rows))
    for model in (unknown_weights, LogisticRegression(max_iter=1).fit(x, y)):
        trained = ex.wrap(model, x, y)
        assert ex.EXPLAINERS["knn"](trained).scores(t).any()
        with pytest.raises(ex.InputError, match="not at its optimum.*sample_weight.*max_iter"):
            ex.Influence(trained)


def test_sample_weights_by_class_are_found_and_retraining_uses_them(blobs):
    x, y, t = blobs(150, classes=3)
    weights = np.array([2, 0.5, 6])[y]
    model = LogisticRegression().fit(x, y, weights)
    found, told = ex.wrap(model, x, y), ex.wrap(model, x, y, weights=weights)
    np.testing.assert_allclose(found.weights, weights, rtol=0.03)
    np.testing.assert_allclose(*(retrain(m, [np.arange(150) > 30]).margins(t) for m in (found, told)), atol=0.03)


def test_a_moved_threshold_moves_the_margins(blobs):
    x, y, t = blobs(300)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(x, y)
    trained = ex.wrap(model, x, y)
    assert (trained.predict(t) == model.predict(t)).all()
    np.testing.assert_allclose(trained.margins(t), abs(model.decision_function(t) - np.log(4)), atol=0.05)


def test_meta_estimators_are_followed_or_refused(blobs):
    x, y, t = blobs()
    keep, weights = np.arange(80) >= 20, np.linspace(1, 3, 80)
    search = make_pipeline(StandardScaler(), GridSearchCV(LogisticRegression(), {"C": [0.01]}, cv=2)).fit(x, y)
    assert ex.wrap(search, x, y).l2 == pytest.approx(100 / 80)
    frozen = CalibratedClassifierCV(FrozenEstimator(GaussianNB().fit(x, y))).fit(x, y)
    with pytest.raises(ex.InputError, match="pass `retrain`"):
        retrain(ex.wrap(frozen, x, y), [keep])
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(LogisticRegression().set_fit_request(sample_weight=True)).fit(
            x, y, sample_weight=weights
        )
        trained = ex.wrap(routed, x, y, weights=weights)
    expected = LogisticRegression().fit(x[keep], y[keep], weights[keep]).decision_function(t)
    np.testing.assert_allclose(retrain(trained, [keep]).logits(t)[0, :, 1], expected)


def test_a_subset_may_lack_a_category():
    x, y = np.array(list("aabbaabbcc"))[:, None], np.array([0, 0, 1, 1, 0, 0, 1, 1, 1, 0])
    hot, ranked = (
        make_pipeline(encoder, LogisticRegression()).fit(x, y) for encoder in (OneHotEncoder(), OrdinalEncoder())
    )
    assert retrain(ex.wrap(hot, x, y), [np.arange(10) < 8]).margins(x[-1:]) == pytest.approx(0, abs=1e-3)
    with pytest.raises(ex.InputError, match="handle_unknown"):
        retrain(ex.wrap(ranked, x, y), [np.arange(10) < 8]).margins(x[-1:])


def test_a_retrained_trees_certainty_is_a_thousand_to_one():
    x, y = np.array([[0.0], [0], [0], [1], [1], [1]]), np.array([0, 0, 1, 1, 1, 0])
    trained = ex.wrap(DecisionTreeClassifier().fit(x, y), x, y)
    assert retrain(trained, [y == x[:, 0]]).margins(x[:1]) == pytest.approx(np.log(1000))


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("model", [DecisionTreeClassifier(random_state=0), RandomForestClassifier(2, random_state=0)])
def test_a_trees_similarity_does_not_depend_on_a_columns_unit(blobs, model, form):
    x, y, _ = blobs(30, 3)

    def similarities(units):
        rows = form(x * units)
        return ex.EXPLAINERS["knn"](ex.wrap(clone(model).fit(rows, y), rows, y)).scores(rows)

    np.testing.assert_allclose(similarities([1024, 1, 1]), similarities([1, 1, 1]), atol=1e-12)


def test_a_model_that_measures_distances_keeps_its_own_scales(blobs):
    x, y, _ = blobs(30, 3)
    trained = ex.wrap(KNeighborsClassifier().fit(x * [1024, 1, 1], y), x * [1024, 1, 1], y)
    np.testing.assert_array_equal(trained.embed(trained.x), x * [1024, 1, 1])
