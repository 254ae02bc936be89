"""The anchor explainer, against models whose true anchors and precisions are known."""

import itertools
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

from exemplars.anchors import AnchorExplainer, Condition, search
from exemplars.anchors.bounds import RISK, lower_bound
from exemplars.errors import InputError

ROW = {"x": 0.9, "debt": -40, "job": "?", "town": "a", "same": 0}


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 3000
    return pd.DataFrame(
        {
            "x": rng.random(n),
            "debt": rng.integers(-50, 50, n),
            "job": rng.choice(["?", "cook", "nurse"], n),
            "town": rng.choice(list("abcd"), n),
            "same": 0,
        }
    )


def model(frame):
    return np.where((frame["x"] > 0.5) & (frame["job"] == "?"), "yes", "no")


def features(anchor):
    return {condition.feature for condition in anchor.conditions}


def recount(anchor, frame):
    """Which rows the printed rule covers, read from its text alone."""
    passes = pd.Series(True, frame.index)
    for text in re.match(r"IF (.*) THEN", str(anchor))[1].split(" AND "):
        if text.endswith(" is missing"):
            passes &= frame[text.split()[0]].isna()
        elif text != "anything":
            passes &= frame.eval(text.replace(" = ", " == "))
    return passes.to_numpy()


def test_finds_the_planted_rule_and_widens_it(data):
    anchor = AnchorExplainer(model, data).explain(ROW)
    assert anchor.certified and anchor.prediction == "yes" and anchor.reason == ""
    assert features(anchor) == {"x", "job"}
    assert anchor.coverage > 0.9 * np.mean(model(data) == "yes")
    assert np.array_equal(recount(anchor, data), anchor.covers(data))
    assert anchor.coverage == recount(anchor, data).mean()


@pytest.mark.parametrize("seed", range(3))
def test_coverage_is_near_the_best_by_brute_force(seed):
    """On a full grid the features are independent, so a rule's precision is a mean over the rows that it covers."""
    grid = pd.DataFrame(itertools.product(range(8), repeat=3), columns=list("abc"))
    weights = np.random.default_rng(seed).uniform(0.5, 2, 3)

    def score(frame):
        return frame.to_numpy() @ weights > 3 * weights.sum()

    hits = score(grid).reshape(8, 8, 8)
    boxes = (hits[a:, b:, c:] for a, b, c in itertools.product(range(7), repeat=3))
    best = max(box.size for box in boxes if box.mean() >= 0.965) / len(grid)
    anchor = AnchorExplainer(score, grid, seed=seed).explain({"a": 6, "b": 6, "c": 6})
    assert anchor.certified and score(grid[anchor.covers(grid)]).mean() >= 0.95
    assert anchor.coverage >= 0.8 * best


def test_finds_an_interaction_that_no_single_feature_shows(data):
    anchor = AnchorExplainer(lambda f: (f["x"] > 0.5) ^ (f["debt"] < 0), data).explain(ROW)
    assert anchor.certified and features(anchor) == {"x", "debt"} and anchor.coverage > 0.15


def test_a_redundant_condition_is_pruned_even_if_the_guide_insists(data, monkeypatch):
    def everything(self, goal, count):
        self._beam.steer(self._guide.effects())
        return [tuple((int(c.codes[-1]), int(c.codes[-1]) + 1) for c in self._columns)]

    monkeypatch.setattr(search.Search, "_propose", everything)
    assert features(AnchorExplainer(model, data).explain(ROW)) == {"x", "job"}


@pytest.mark.parametrize(("hits", "n", "attempt"), [(97, 100, 1), (2900, 3000, 3), (50, 50, 2), (1, 9, 1)])
def test_the_bound_is_clopper_pearson(hits, n, attempt):
    level = 1 - RISK / (attempt * (attempt + 1))
    exact = binomtest(hits, n, alternative="greater").proportion_ci(level).low
    assert lower_bound(hits, n, attempt) == pytest.approx(exact, abs=1e-9)


def test_thirty_attempts_together_stay_within_the_risk():
    counts = np.arange(2800, 3001)
    chances = binom.pmf(counts, 3000, 0.95)
    false = [sum(chances[[lower_bound(k, 3000, attempt) >= 0.95 for k in counts]]) for attempt in range(1, 31)]
    assert RISK / 2 < sum(false) <= RISK


def test_every_attempt_is_counted_and_uses_new_samples(data, monkeypatch):
    attempts, asked, noise = [], [], np.random.default_rng(0)

    def noisy(frame):
        asked.append(frame["x"].to_numpy().tobytes())
        return np.r_[noise.random(len(frame) - 1) < 0.9, True]

    monkeypatch.setattr(search, "lower_bound", lambda hits, n, attempt: attempts.append(attempt) or 0.0)
    AnchorExplainer(noisy, data).explain(ROW)
    assert len(attempts) > 1 and attempts == list(range(1, len(attempts) + 1))
    assert len(set(asked)) == len(asked)


@pytest.mark.parametrize("seed", range(6))
def test_a_precision_just_under_the_threshold_is_not_certified(data, seed):
    """Every rule has precision 0.948, so some look good by chance, and none may be certified."""
    noise = np.random.default_rng(seed)

    def noisy(frame):
        return np.r_[noise.random(len(frame) - 1) < 0.948, True]

    anchor = AnchorExplainer(noisy, data[["x", "job"]], seed=seed).explain(ROW)
    assert not anchor.certified and "below 0.95" in anchor.reason and "NOT certified" in str(anchor)


def test_a_rule_that_is_too_short_says_so(data):
    anchor = AnchorExplainer(model, data).explain(ROW, max_anchor_size=1)
    assert len(anchor.conditions) == 1 and not anchor.certified and "max_anchor_size=1" in anchor.reason
    assert anchor.precision == pytest.approx(0.5, abs=0.05) and anchor.coverage > 0.3


def test_a_threshold_of_one_cannot_be_certified(data, monkeypatch):
    monkeypatch.setattr("exemplars.anchors.bounds._MOST_SAMPLES", 2000)
    anchor = AnchorExplainer(model, data).explain(ROW, precision_threshold=1)
    assert anchor.precision == 1 and not anchor.certified and "too high" in anchor.reason


def test_both_sides_of_a_99_to_1_model(data):
    explainer = AnchorExplainer(lambda f: f["x"] > 0.99, data)
    common, rare = explainer.explain(ROW), explainer.explain(ROW | {"x": 0.9905})
    assert common.certified and not common.conditions and common.coverage == 1 and "empty" in common.reason
    assert rare.certified and features(rare) == {"x"} and rare.coverage > 0.005


@pytest.mark.parametrize("debt", [0, -3])
def test_zero_and_negative_values(data, debt):
    anchor = AnchorExplainer(lambda f: f["debt"].between(-20, 5), data).explain(ROW | {"debt": debt})
    [condition] = anchor.conditions
    assert anchor.certified and -22 <= condition.low <= -15 and 0 <= condition.high <= 7


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64"])
@pytest.mark.parametrize("x", [np.nan, 0.9])
def test_missing_numbers(data, x, dtype):
    holes = data.assign(x=data["x"].mask(data.index % 3 == 0).astype(dtype))
    anchor = AnchorExplainer(lambda f: f["x"].isna(), holes).explain(ROW | {"x": x})
    assert anchor.certified and features(anchor) == {"x"}
    assert np.array_equal(anchor.covers(holes), holes["x"].isna() == np.isnan(x))
    if dtype == "float64":
        assert np.array_equal(recount(anchor, holes), anchor.covers(holes))


@pytest.mark.parametrize("dtype", ["object", "category", "string"])
@pytest.mark.parametrize("job", ["cook", "pilot", None])
def test_seen_unseen_and_missing_categories_keep_their_dtype(data, job, dtype):
    def matches(frame):
        assert frame["job"].dtype.name == dtype and frame["debt"].dtype == data["debt"].dtype
        return frame["job"].isna() if job is None else frame["job"].isin([job])

    anchor = AnchorExplainer(matches, data.astype({"job": dtype})).explain(ROW | {"job": job})
    assert anchor.certified and anchor.conditions == (Condition("job", equals=job),)
    assert anchor.coverage == np.mean(data["job"] == job)


def test_a_table_of_constants_has_an_empty_rule():
    anchor = AnchorExplainer(lambda f: f["a"], pd.DataFrame({"a": [1, 1], "b": np.nan})).explain({"a": 1, "b": None})
    assert anchor.certified and anchor.rule == "IF anything THEN 1"


def test_the_form_of_the_row_and_earlier_calls_make_no_difference(data):
    def sloped(frame):
        return frame["x"] + frame["debt"] / 100 > 0.5

    explainer = AnchorExplainer(sloped, data)
    shuffled = data.iloc[7].to_dict() | {"label": "ignored"}
    rows = data.iloc[7], data.iloc[[7]], dict(reversed(shuffled.items()))
    first, *others = (explainer.explain(row) for row in rows)
    assert others == [first, first]
    assert AnchorExplainer(sloped, data, seed=1).explain(rows[0]) != first


def test_model_calls_are_few_and_counted(data):
    sizes = []
    result = AnchorExplainer(lambda f: sizes.append(len(f)) or model(f), data).explain_formatted(ROW)
    assert len(sizes) <= 12 and sum(sizes) == result["anchor"].rows_predicted
    assert result["rule"].startswith("IF x >= ") and result["precision"] >= 0.95


def test_samples_follow_the_stated_distribution():
    """Row (0, 0) breaks a >= 1, so its a is redrawn from 1, 2, 2; the other rows stay whole."""
    table = pd.DataFrame({"a": [0, 1, 2, 2], "b": [0, 1, 2, 2]})
    explainer = AnchorExplainer(lambda f: f["b"] > 0, table)
    anchor = explainer.check({"a": 1, "b": 1}, [Condition("a", low=1)])
    samples = explainer.sample(anchor, 40_000)
    expected = {(1, 0): 1 / 12, (2, 0): 2 / 12, (1, 1): 1 / 4, (2, 2): 1 / 2}
    assert samples.value_counts(normalize=True).to_dict() == pytest.approx(expected, abs=0.01)
    assert anchor.precision == pytest.approx(0.75, abs=0.03) and anchor.coverage == 0.75 and not anchor.certified
    assert not explainer.sample(anchor, 100).equals(explainer.sample(anchor, 100))


def test_the_uniform_sampler():
    ranges = {"x": (0, 1), "job": ["?", "cook", "nurse", "vet"]}
    explainer = AnchorExplainer(model, categorical_features=["job"], numerical_features=["x"], feature_ranges=ranges)
    free = explainer.check(ROW, [])
    assert free.precision == pytest.approx((1 / 2 + 1 / 4) * (1 / 2 + 1 / 8), abs=0.03)
    anchor = explainer.explain(ROW)
    samples = explainer.sample(anchor, 5000)
    assert anchor.certified and features(anchor) == {"x", "job"} and anchor.covers(samples).all()
    assert (samples["town"] == "a").all() and np.mean(model(samples) == "yes") >= 0.95


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda f: f["x"], "probabilities"),
        (lambda f: np.c_[f["x"], 1 - f["x"]], "probabilities"),
        (lambda f: "yes", "one label a row"),
        (lambda f: [None] * len(f), "missing value"),
        ("forest", "function"),
    ],
)
def test_bad_models(data, answer, message):
    with pytest.raises(InputError, match=message):
        AnchorExplainer(answer, data).explain(ROW)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e, d: e.explain({"x": 1}), "missing the columns.*'debt'"),
        (lambda e, d: e.explain(d), "one row at a time"),
        (lambda e, d: e.explain([1, 2]), "dict, a Series"),
        (lambda e, d: e.explain(ROW | {"x": "high"}), "holds numbers"),
        (lambda e, d: e.explain(ROW | {"x": [1, 2]}), "single value"),
        (lambda e, d: e.explain(ROW, precision_threshold=95), "precision_threshold"),
        (lambda e, d: e.explain(ROW, max_anchor_size=0), "max_anchor_size"),
        (lambda e, d: e.check(ROW, [Condition("x", high=0.5)]), "row breaks"),
        (lambda e, d: e.check(ROW, [Condition("x", low=0), Condition("x", high=1)]), "one condition for each"),
        (lambda e, d: e.check(ROW, [Condition("job", low=1)]), "needs numbers"),
        (lambda e, d: e.check(ROW, [Condition("height", low=1)]), "lacks"),
        (lambda e, d: e.check(ROW, ["x > 1"]), "Condition objects"),
        (lambda e, d: e.sample("rule", 5), "Anchor"),
        (lambda e, d: AnchorExplainer(model), "training rows"),
        (lambda e, d: AnchorExplainer(model, d.to_numpy()), "DataFrame"),
        (lambda e, d: AnchorExplainer(model, d[:0]), "no rows"),
        (lambda e, d: AnchorExplainer(model, d[["x", "x"]]), "repeats"),
        (lambda e, d: AnchorExplainer(model, d, categorical_features=["jib"]), "jib"),
        (lambda e, d: AnchorExplainer(model, d, numerical_features=["job"]), "do not hold numbers"),
        (lambda e, d: AnchorExplainer(model, numerical_features=["x"], feature_ranges={"x": (1, 0)}), "low, high"),
        (lambda e, d: AnchorExplainer(model, categorical_features=["job"], feature_ranges={}), "'job'"),
    ],
)
def test_bad_input(data, call, message):
    with pytest.raises(InputError, match=message):
        call(AnchorExplainer(model, data), data)


def test_importing_anchors_loads_no_learning_library():
    code = "import sys, exemplars.anchors; sys.exit(bool({'torch', 'sklearn', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
