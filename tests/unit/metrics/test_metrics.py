from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

import exemplars as ex
from exemplars import metrics
from exemplars.advice import LEAST_CEILING

INDICES = np.array([[0, 1], [1, 2], [1, 0]])


def random_indices(rng, count, n, n_train):
    return np.argsort(rng.random((count, n_train)) * np.linspace(1, 4, n_train))[:, :n]


def test_a_case_worked_by_hand():
    similarity = torch.tensor([[1, 0.5, 0, 0, 0], [0, 0.25, 0.25, 0, 0], [0.5, 0.5, 1, 1, 1]])
    assert metrics.relevance(INDICES, similarity) == pytest.approx((0.75 + 0.25 + 0.5) / 3)
    assert list(metrics.popularity(INDICES, 5)) == [2 / 3, 1, 1 / 3, 0, 0]
    assert metrics.active_domain(INDICES, 5) == 3 / 5
    assert metrics.active_domain(INDICES, 5, per="slot") == 3 / 6
    assert metrics.overlap(INDICES) == pytest.approx((1 / 3 + 1 + 1 / 3) / 3)
    assert metrics.correctness(INDICES, [True, False, True, False, False]) == 0.5
    np.testing.assert_allclose(metrics.cosine([[2, 0], [0, 0]], [[1, 1], [-1, 0]]), [[0.5**0.5, 0], [0, 0]])


@pytest.mark.parametrize(("count", "n"), [(2, 1), (40, 5), (300, 10)])  # the last spans two blocks
def test_against_brute_force(count, n):
    rng = np.random.default_rng(count)
    indices, x, train = random_indices(rng, count, n, 30), rng.normal(size=(count, 3)), rng.normal(size=(30, 3))
    sets = [set(row) for row in indices]
    assert metrics.overlap(indices) == pytest.approx(
        np.mean([len(a & b) / len(a | b) for a, b in combinations(sets, 2)])
    )
    assert metrics.overlap_pseudo_values(indices).mean() == pytest.approx(metrics.overlap(indices))
    assert metrics.active_domain(indices, 30) == len(set.union(*sets)) / 30
    np.testing.assert_allclose(metrics.popularity(indices, 30), [np.mean([z in s for s in sets]) for z in range(30)])
    assert metrics.cosine(x, train, indices).mean() == pytest.approx(
        metrics.relevance(indices, metrics.cosine(x, train))
    )
    expected = [spearmanr(a, b).statistic for a, b in zip(x, x[::-1], strict=True)]
    np.testing.assert_allclose(metrics.rank_correlations(x, x[::-1]), expected)


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    rng = np.random.default_rng(0)
    samples = [random_indices(rng, 50, 3, 200) for _ in range(150)]
    for estimate in (
        lambda indices: metrics.mean_estimate(indices.mean(1)),
        metrics.overlap_estimate,
        lambda indices: metrics.active_domain_estimate(indices, 200),
    ):
        value, low, high = np.array([estimate(indices) for indices in samples]).T
        assert np.mean((low <= value.mean()) & (value.mean() <= high)) > 0.88
        assert np.mean(high - low) < 2 * 3.92 * value.std()


@pytest.mark.parametrize(
    ("select", "expected"),
    [("absolute", [1, 2, 4]), ("supporters", [2, 4, 0]), ("opposers", [1, 3, 0]), ("both", [2, 1, 4])],
)
def test_selection_by_hand(select, expected):
    scores = np.array([[0.5, -3, 2, -1, 2]])
    top = ex.top_n(scores, 3, select)
    assert top.indices.tolist() == [expected]
    assert top.scores.tolist() == [list(scores[0, expected])]


def test_selection_with_ties_equals_a_stable_sort_and_never_repeats():
    scores = np.random.default_rng(0).integers(-2, 3, (300, 9))
    np.testing.assert_array_equal(ex.top_n(scores, 4).indices, np.argsort(-np.abs(scores), kind="stable")[:, :4])
    np.testing.assert_array_equal(np.sort(ex.top_n(scores, 9, "both").indices), np.tile(np.arange(9), (300, 1)))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ex.top_n(np.ones((2, 3)), 4), "only 3"),
        (lambda: ex.top_n(np.ones((2, 3)), 0), "at least 1"),
        (lambda: ex.top_n(np.full((2, 3), np.nan), 1), "NaN"),
        (lambda: ex.top_n(np.ones((2, 3)), 1, "best"), "absolute, supporters"),
        (lambda: metrics.overlap(INDICES[:1]), "two explanations"),
        (lambda: metrics.overlap([[1, 1], [0, 1]]), "twice"),
        (lambda: metrics.popularity(INDICES, 2), "outside"),
        (lambda: metrics.relevance(INDICES, np.ones((5, 3))), "one row for each"),
        (lambda: metrics.correctness(INDICES, [0, 2, 1]), "true/false"),
        (lambda: metrics.correctness(INDICES[:0], [0, 1, 1]), "not empty"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ex.InputError, match=message):
        attempt()


@pytest.mark.parametrize("noise", [0.3, 1, 2.7])
def test_the_ceiling_is_the_lds_of_an_explainer_that_knows_the_truth(noise):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(60, 100)) @ (rng.random((200, 100)) < 0.5).T / 5  # its spread over the subsets is 1
    margins, again, unrelated = truth + noise * rng.normal(size=(3, *truth.shape))
    ceiling = metrics.lds_ceiling(margins, again)
    assert ceiling.value == pytest.approx(metrics.rank_correlations(truth, margins).mean(), abs=0.03)
    assert ceiling.low < ceiling.value < ceiling.high
    assert metrics.lds_ceiling(margins, unrelated - truth).value < LEAST_CEILING
