import itertools

import numpy as np
import pytest
import torch
from logistic import effects_in_numpy

import exemplars as ex
from exemplars import metrics
from exemplars.explainers.beyond import local as local_module
from exemplars.explainers.beyond import pricing
from exemplars.explainers.beyond.local import Local


@pytest.mark.parametrize("dial", [0, 1.75, 3.5, 7])
def test_scores_follow_the_formula(blobs, dial):
    x, y, t = blobs(300)
    trained = ex.fit(x, y, 1e-2)
    explainer, effect = (
        Local(trained, dial=dial, min_relevance=0.6, max_overlap=0.03),
        effects_in_numpy(x, y, t, trained),
    )
    closeness, price, rate = explainer.terms[:3]
    assert closeness > 0 < price.max()
    weight = {0: 0, 1.75: closeness / 2, 3.5: closeness, 7: closeness + max(closeness, rate)}[dial]
    merit = np.abs(effect) + weight * metrics.cosine(t, x) - min(dial / 3.5, 1) * price.numpy()
    expected = np.sign(effect) * np.exp((merit - merit.max(1, keepdims=True)) / merit.std(1, ddof=1, keepdims=True))
    np.testing.assert_allclose(explainer.effects(t), effect, rtol=1e-6)
    np.testing.assert_allclose(explainer.scores(t), expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_no_choice_of_examples_holds_more_within_the_same_limits(seed):
    """Brute force: every way to give each of 4 explananda 2 of 6 examples."""
    rng = np.random.default_rng(seed)
    effect, cosine = rng.exponential(size=(4, 6)) * [4, 3, 1, 1, 1, 1], rng.uniform(size=(4, 6))
    solver = pricing.Problem(lambda: [(torch.tensor(effect), torch.tensor(cosine))], {0: 2}, 6)
    strongest, nearest = map(pricing.joined, solver.ranked(lambda size, _: size, lambda _, near: near))
    floor, cap = (strongest.relevance + nearest.relevance) / 2, 0.28
    terms = solver.settle(floor, cap, strongest, nearest)
    ours = ex.top_n(effect + terms.closeness * cosine - terms.price.numpy(), 2, "supporters").indices
    assert (terms.relevance, terms.overlap) == pytest.approx((metrics.relevance(ours, cosine), metrics.overlap(ours)))
    assert terms.relevance > floor - 0.01 and terms.price.max() > 0
    assert terms.overlap < cap + 1 / 17  # one shared example is worth 1 / 18 here

    pairs = np.array([np.isin(np.arange(6), pair) for pair in itertools.combinations(range(6), 2)], dtype=float)
    every = pairs[np.array(list(itertools.product(range(15), repeat=4)))]
    common = np.einsum("aij,akj->aik", every, every)
    overlaps = ((common / (4 - common)).sum((1, 2)) - 4) / 12
    allowed = ((every * cosine).sum((1, 2)) / 8 >= terms.relevance - 1e-9) & (overlaps <= terms.overlap + 1e-9)
    assert np.take_along_axis(effect, ours, 1).sum() >= 0.98 * (every * effect).sum((1, 2))[allowed].max()


def test_limits_that_cannot_be_met_are_refused(blobs):
    x, y, _ = blobs()
    trained = ex.fit(x, y, 1e-2)
    with pytest.raises(ex.InputError, match=r"nearest examples reach only 0\.\d"):
        Local(trained, min_relevance=0.99)
    with pytest.raises(ex.InputError, match="Raise max_overlap"):
        Local(trained, max_overlap=0.005)
    with pytest.raises(ex.InputError, match="min_relevance must be a number"):
        Local(trained, min_relevance=70)


@pytest.mark.parametrize("name", ["local", "if_knn"])
@pytest.mark.parametrize("rows", [2, 3, 7])
def test_a_handful_of_rows_is_enough(blobs, name, rows):
    x, y, t = blobs(rows)
    trained = ex.fit(x, y, 1e-2)
    scores = ex.EXPLAINERS[name](trained, **{"select": "both"} if name == "local" else {}).scores(t)
    np.testing.assert_array_equal(np.sign(scores), np.sign(ex.EXPLAINERS["if"](trained).scores(t)))


def test_stand_ins_are_taken_a_few_at_a_time_with_the_same_result(blobs, monkeypatch):
    x, y, t = blobs(200)
    whole, sizes, original = Local(ex.fit(x, y, 1e-2)).scores(t), [], Local._as_unseen
    monkeypatch.setattr(local_module, "_BLOCK_CELLS", 200 * 10)
    monkeypatch.setattr(Local, "_as_unseen", lambda self, rows: sizes.append(len(rows)) or original(self, rows))
    np.testing.assert_allclose(Local(ex.fit(x, y, 1e-2)).scores(t), whole, rtol=1e-6)
    assert set(sizes) == {10} and len(sizes) > 20  # made again on each pass, and never all kept


def test_if_knn_is_influence_among_the_nearest_and_then_the_next_nearest(blobs):
    x, y, t = blobs()
    trained = ex.fit(x, y, 1e-2)
    shown = ex.EXPLAINERS["if_knn"](trained, k=8).top(t, 12).indices
    for ours, row, size in zip(shown, t, np.abs(ex.EXPLAINERS["if"](trained).scores(t)), strict=True):
        near = np.argsort(-x @ row / np.linalg.norm(x, axis=1))
        assert list(ours) == [*sorted(near[:8], key=lambda z: -size[z]), *near[8:12]]
