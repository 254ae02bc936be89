"""The anchor explainer, against models whose true anchors and precisions are known."""

import datetime
import itertools
import pickle
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from exemplars.anchors import AnchorExplainer, Condition, bounds, guide, search
from exemplars.anchors.bounds import RISK, Certifier, lower_bound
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
        self._beam.steer(self._guide.refit())
        return [tuple((j, (int(c.codes[-1]), int(c.codes[-1]) + 1)) for j, c in enumerate(self._columns[:4]))]

    monkeypatch.setattr(search.Search, "_propose", everything)
    assert features(AnchorExplainer(model, data).explain(ROW)) == {"x", "job"}


@pytest.mark.parametrize("attempt", [1, 3])
def test_a_gambler_who_looks_after_every_sample_stays_within_the_risk(attempt):
    """The exact chance, by dynamic programming over (samples, misses), that a rule at 0.8 is ever bounded above it."""
    alive, false, allowed = np.r_[1.0, np.zeros(400)], 0.0, -1
    for n in range(1, 401):
        alive = 0.8 * alive + 0.2 * np.r_[0, alive[:-1]]
        while lower_bound(np.arange(n) <= allowed, attempt) >= 0.8:
            allowed += 1
        false, alive[: allowed + 1] = false + alive[: allowed + 1].sum(), 0
    assert 0.4 < false / (RISK / (attempt * (attempt + 1))) <= 1


@pytest.mark.parametrize(("precision", "fewest", "most"), [(0.9499, 0, 3), (0.97, 140, 150)])
def test_skipped_samples_keep_the_test_valid_and_powerful(precision, fewest, most):
    rng = np.random.default_rng(0)

    def draw(n):  # Misses are seen with chance 1/2 or 1, and weighted to match.
        chances = rng.choice([0.5, 1], n)
        return (rng.random(n) > precision) * (rng.random(n) < chances) / chances

    passed = sum(Certifier(0.95).test(draw, most=40, largest=2).lower_bound >= 0.95 for _ in range(150))
    assert fewest <= passed <= most


def test_a_guide_that_doubts_the_wrong_rows_wins_no_certificate(data, monkeypatch):
    """It vouches for exactly the rows on which the model changes its mind, so they are rarely asked about."""
    debts = np.r_[data["debt"], ROW["debt"]]
    monkeypatch.setattr(guide.Guide, "miss_probabilities", lambda self, sources: 1.0 * (debts[sources[1]] < 42))
    monkeypatch.setattr(search.Search, "_propose", lambda self, *_: [()])
    anchor = AnchorExplainer(lambda f: f["debt"] < 42, data).explain(ROW)
    assert not anchor.certified and anchor.precision == pytest.approx(np.mean(data["debt"] < 42), abs=0.06)


def test_every_attempt_is_counted_and_uses_new_samples(data, monkeypatch):
    attempts, asked, noise = [], [], np.random.default_rng(0)

    def noisy(frame):
        asked.append(frame["x"].to_numpy().tobytes())
        return np.r_[noise.random(len(frame) - 1) < 0.9, True]

    monkeypatch.setattr(bounds, "lower_bound", lambda losses, attempt, largest: attempts.append(attempt) or 0.0)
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
    monkeypatch.setattr("exemplars.anchors.bounds._UNIT", (400, 400))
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
    assert ("is not a known category of 'job'" in anchor.reason) == (job == "pilot")


DAYS = pd.date_range("2020-01-01", periods=200)
ORDERED = {
    "dates": pd.Series(DAYS),
    "nanoseconds": pd.Series(DAYS.as_unit("ns") + pd.Timedelta(1, "ns")),
    "zoned": pd.Series(DAYS.tz_localize("Asia/Tokyo")),
    "date objects": pd.Series(DAYS.date),
    "times": pd.Series([datetime.time(m // 60, m % 60) for m in range(200)]),
    "durations": pd.Series(DAYS - DAYS[0]),
    "periods": pd.Series(pd.period_range("2000-01", periods=200, freq="M")),
    "decimals": pd.Series([Decimal(k) / 100 for k in range(200)]),
    "objects": pd.Series([k if k % 2 else k + 0.5 for k in range(200)], dtype=object),
    "mixed": pd.Series([Decimal(k) if k % 2 else k for k in range(200)], dtype=object),
    "arrow": pd.Series(DAYS.date, dtype="date32[pyarrow]"),
    "grades": pd.Series(pd.Categorical.from_codes(np.arange(200) // 20, list("JIHGFEDCBA"), ordered=True)),
}


@pytest.mark.parametrize("kind", ORDERED)
def test_ordered_columns_get_a_bound(kind):
    column = ORDERED[kind]
    table = pd.DataFrame({"v": column.mask(column.index == 3), "other": np.arange(200) % 7})

    def late(frame):
        assert frame["v"].dtype == table["v"].dtype
        return frame["v"].isin(column[100:].tolist()).to_numpy()

    anchor = AnchorExplainer(late, table).explain(table.iloc[150])
    [condition] = anchor.conditions
    assert anchor.certified and condition.high is None and 0.44 <= anchor.coverage <= 0.52
    assert "(" not in anchor.rule and anchor.covers(table)[120:].all()
    if kind == "grades":  # The order is the categories', even where a table holds them as plain text.
        assert anchor.rule == "IF v >= 'E' THEN True" and anchor.covers(table.astype({"v": str}))[100:].all()


@pytest.mark.parametrize(
    ("column", "typed"),
    [(ORDERED[kind], str(ORDERED[kind][150])) for kind in ("dates", "date objects", "times", "durations", "periods")]
    + [(ORDERED["zoned"], "2020-05-30"), (ORDERED["dates"], DAYS[150].date()), (ORDERED["decimals"], 1.5)]
    + [(ORDERED["dates"], DAYS.as_unit("ns").to_numpy()[150]), (pd.Series(np.arange(200) / 100), Decimal("1.5"))]
    + [(pd.Series(np.arange(200) > 99), "True"), (pd.Series(np.arange(200) // 50).astype(str), 3)]
    + [(pd.Series(np.arange(200) // 50).astype("category"), "3"), (ORDERED["dates"].astype("category"), "2020-05-30")]
    + [(pd.cut(pd.Series(range(200)), [-1, 99, 199]), "(99, 199]")],
)
def test_a_value_typed_by_hand_reaches_the_model_as_the_columns_own(column, typed):
    seen = []
    AnchorExplainer(lambda f: seen.append(f["v"]) or np.ones(len(f)), column.to_frame("v")).check({"v": typed}, [])
    assert seen[0].dtype == column.dtype and seen[0].iloc[-1] == column[150]
    assert type(seen[0].iloc[-1]) is type(column[150])


@pytest.mark.parametrize("typed", ["soon", "01/02/2020", 20200102, "2020-01-02T00:00+01:00"])
def test_a_doubtful_date_is_refused(typed):
    with pytest.raises(InputError, match="holds dates"):
        AnchorExplainer(lambda f: f["v"].dt.year, ORDERED["dates"].to_frame("v")).explain({"v": typed})


def test_an_unknown_grade_has_no_rank():
    anchor = AnchorExplainer(lambda f: f["v"] == "Z", ORDERED["grades"].to_frame("v")).explain({"v": "Z"})
    assert anchor.conditions == (Condition("v", equals="Z"),) and "none of the 200 training rows" in anchor.reason


@pytest.mark.parametrize("age", [90, 95])
def test_a_thin_bound_and_a_narrow_rule_say_so(age):
    people = pd.DataFrame({"age": np.r_[np.arange(4000) % 60 + 18, 90]})
    anchor = AnchorExplainer(lambda f: f["age"] > 85, people).explain({"age": age})
    assert anchor.certified and "rests on a single training value" in anchor.reason
    assert "covers almost nobody: 1 of the 4,001 training rows" in str(anchor)


def test_more_effort_comes_closer_to_the_widest_rule():
    table = pd.DataFrame({"x": np.arange(1000)})
    low, high = (AnchorExplainer(lambda f: f["x"] >= 45, table, effort=e).explain({"x": 900}) for e in (0.25, 8))
    assert low.conditions and not high.conditions and high.certified  # No condition gives 0.955.


@pytest.mark.parametrize("ranges", [None, {"x": (0, 1), "job": ["?", "cook"]}])
def test_an_explainer_and_its_anchor_can_be_pickled(data, ranges):
    explainer = AnchorExplainer(
        model, data, categorical_features=["job"], numerical_features=["x"], feature_ranges=ranges
    )
    anchor = explainer.explain(ROW)
    assert pickle.loads(pickle.dumps(explainer)).explain(ROW) == pickle.loads(pickle.dumps(anchor)) == anchor


def test_uniform_perturbations_keep_the_training_dtypes(data):
    typed = data.astype({"x": "float32", "debt": "int16", "job": "category", "town": "category", "same": "Int8"})
    ranges = {"x": (0, 1), "debt": (-9, 9), "job": ["cook", "?"]}
    explainer = AnchorExplainer(
        model, typed, categorical_features=["job"], numerical_features=["x", "debt"], feature_ranges=ranges
    )
    samples = explainer.sample(explainer.check(ROW, []), 2000)
    assert samples.dtypes.equals(typed.dtypes) and set(samples["debt"]) == {-40, *range(-9, 10)}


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
    assert len(sizes) <= 20 and sum(sizes) < 9000 and sum(sizes) == result["anchor"].rows_predicted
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
    listed = explainer.explain({"x": 0.9, "job": "?"})
    assert listed.certified and features(listed) == {"x", "job"} and 0.4 < listed.coverage < 0.55
    free = explainer.check(ROW, [])
    assert free.precision == pytest.approx((1 / 2 + 1 / 4) * (1 / 2 + 1 / 8), abs=0.03)
    anchor = explainer.explain(ROW)
    samples = explainer.sample(anchor, 5000)
    assert anchor.certified and features(anchor) == set(ROW) and anchor.covers(samples).all()
    assert (samples["town"] == "a").all() and np.mean(model(samples) == "yes") >= 0.95


@pytest.mark.parametrize(
    ("lists", "ranges", "x"),
    [
        ({}, {}, 0.9),
        ({}, {"x": (0, 1)}, 0.9),
        ({}, {}, np.nan),
        ({"numerical_features": ["x"]}, {"x": (0.9, 0.9)}, 0.9),
    ],
)
def test_a_column_that_no_perturbation_varies_is_a_condition(lists, ranges, x):
    table = pd.DataFrame({"x": np.resize([0.1, 0.2, 0.9, np.nan], 200), "job": np.resize(["a", "b", "c"], 200)})
    options = {"categorical_features": ["job"], "feature_ranges": {"job": list("abc")} | ranges, **lists}
    row, same = {"x": x, "job": "a"}, table["x"].isin([x])

    def decide(frame):
        return frame["x"].isin([x])

    explainer = AnchorExplainer(decide, table, **options)
    for anchor in (explainer.explain(row), explainer.check(row, [Condition("x", low=0) if x > 0 else Condition("x")])):
        assert anchor.certified and anchor.coverage == 0.25 and np.array_equal(anchor.covers(table), same)
        assert "varies ['x']" in anchor.reason and "anything" not in anchor.rule
    blind = AnchorExplainer(decide, **options).explain(row)
    assert np.array_equal(blind.covers(table), same) and np.isnan(blind.coverage) and "coverage unknown" in str(blind)


def test_a_misspelt_category_is_named_wherever_it_stands(data):
    hint = "'nurce' is not a known category of 'job'. Did you mean 'nurse'?"
    spelt, misspelt = (
        {"categorical_features": ["job"], "feature_ranges": {"job": ["?", j]}} for j in ("nurse", "nurce")
    )
    assert hint in AnchorExplainer(model, data).check(ROW | {"job": "nurce"}, []).reason
    assert hint in AnchorExplainer(model, **spelt).check(ROW | {"job": "nurce"}, []).reason
    assert hint in AnchorExplainer(model, data, **misspelt).check(ROW, []).reason
    assert "known category" not in AnchorExplainer(model, data, **spelt).check(ROW, []).reason


class Graded:
    classes_ = np.array([1, 2])

    def predict(self, frame):
        return np.ones(len(frame), dtype=int)


@pytest.mark.parametrize(
    ("classifier", "names"),
    [(Graded().predict, ["deny", "lend"]), (Graded(), ["lend", "deny"]), (Graded(), {2: "deny", 1: "lend"})],
)
def test_classes_can_be_named(data, classifier, names):
    anchor = AnchorExplainer(classifier, data, class_names=names).check(ROW, [])
    assert (anchor.rule, anchor.class_name, anchor.prediction) == ("IF anything THEN lend", "lend", 1)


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
        (lambda e, d: AnchorExplainer(model, d, effort=0), "effort"),
        (lambda e, d: AnchorExplainer(model, d, class_names=["a", "b"]).check(ROW, []), "no name for the label 'yes'"),
        (lambda e, d: AnchorExplainer(Graded(), d, class_names=["a", "b", "c"]), "one name for each"),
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
