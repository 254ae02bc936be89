"""Every kind of interval holds a known truth in at least 90% of seeded trials, and is not needlessly wide.

Set EXEMPLARS_TRIALS for a longer simulation, and pass -s to see the figures.
"""

import os

import numpy as np
import pandas as pd
import pytest

from exemplars import metrics
from exemplars.comparison import over_seeds
from exemplars.experiments.scoring import mean_of_rules, tidy
from exemplars.metrics.training_noise import margin_drop_estimate, margin_spread_estimate

TRIALS = int(os.environ.get("EXEMPLARS_TRIALS", 200))


def check(trial, truth=None, widest=2.5):
    """With no `truth`, it is the mean of the trials' values. `widest` is relative to what their spread calls for."""
    rng = np.random.default_rng(0)
    value, low, high = np.array([trial(rng) for _ in range(TRIALS)]).T
    truth = value.mean() if truth is None else truth
    covered = np.mean((low <= truth) & (truth <= high))
    width = np.median(high - low) / (3.92 * value.std())
    print(f"covered {covered:.3f}, width {width:.2f}")
    assert covered >= 0.9
    assert width < widest


def correctness(rng, count, share):
    """Ten examples each. One explanandum in 25 is misread, and gets none of the rule's examples."""
    return rng.binomial(10, share, count) / 10 * (rng.random(count) < 0.96)


def explanations(rng, count, n, skew):
    """The example of rank k is shown with odds of 1 / k ** skew."""
    keys = rng.gumbel(size=(count, 300)) - skew * np.log(np.arange(1, 301))
    return np.argpartition(-keys, n, axis=1)[:, :n]


def retrainings(rng, signal, noise=1.0):
    """Margins shaped like `signal`. Most of the noise moves all the explananda together."""
    return signal + noise * (rng.normal(size=signal.shape[1]) + 0.5 * rng.normal(size=signal.shape))


MEANS = {
    "relevance": (lambda rng: rng.normal(0.6, 0.05, 40), 0.6),
    "ten explananda": (lambda rng: rng.normal(size=10), 0),
    "a rule's accuracy": (lambda rng: rng.random(40) < 0.97, 0.97),
    "a popularity": (lambda rng: rng.random(600) < 0.01, 0.01),
    "correctness": (lambda rng: correctness(rng, 40, 0.9), 0.96 * 0.9),
    "gains that are mostly zero": (lambda rng: rng.normal(0.05, 0.05, 40) * (rng.random(40) < 0.3), 0.015),
}


@pytest.mark.parametrize("kind", MEANS)
def test_means(kind):
    draw, truth = MEANS[kind]
    check(lambda rng: metrics.mean_estimate(draw(rng)), truth)


@pytest.mark.parametrize(("count", "n", "skew"), [(10, 5, 1), (40, 2, 0), (40, 10, 1), (100, 2, 3.5)])
def test_overlap_and_active_domain(count, n, skew):
    check(lambda rng: metrics.overlap_estimate(explanations(rng, count, n, skew)))
    check(lambda rng: metrics.active_domain_estimate(explanations(rng, count, n, skew), 300))


def test_differences():
    check(lambda rng: metrics.difference_estimate(correctness(rng, 30, 0.95), correctness(rng, 200, 0.4)), 0.96 * 0.55)


def test_paired_differences():
    def trial(rng):
        shared = rng.normal(size=40)
        return metrics.paired_estimate(shared + rng.normal(0.1, 0.2, 40) * (rng.random(40) < 0.5), shared)

    check(trial, 0.05)


def test_the_mean_of_the_rules():
    rng, shares = np.random.default_rng(0), {"sms-rule1": 0.99, "sms-rule2": 0.9, "sms-rule3": 0.6}
    rows = [
        tidy(
            [
                ("if", trial, "correctness", metrics.mean_estimate(correctness(rng, 40, share)))
                for trial in range(TRIALS)
            ],
            rule,
            seed=0,
        )
        for rule, share in shares.items()
    ]
    means = iter(mean_of_rules(pd.concat(rows))[["value", "low", "high"]].to_numpy())
    check(lambda _: next(means), 0.96 * np.mean(list(shares.values())))


@pytest.mark.parametrize("seeds", [3, 5])
def test_means_over_seeds_as_in_the_three_jobs(seeds):
    rng = np.random.default_rng(0)
    fixed = rng.binomial(30, 0.8, size=(TRIALS * seeds, 6)).mean(axis=1) / 30  # six cases of 30 predictions a seed
    table = pd.DataFrame({"n": np.repeat(range(TRIALS), seeds), "value": fixed})
    means = iter(over_seeds(table)[["value", "low", "high"]].to_numpy())
    check(lambda _: next(means), 0.8)


def test_margin_drops_with_a_long_tail():
    check(lambda rng: margin_drop_estimate(rng.lognormal(size=40)), np.exp(0.5))


def test_margin_drops_and_spreads_where_a_seed_moves_all_margins():
    def drops(rng):
        before, after = retrainings(rng, np.zeros((40, 2))).T
        return margin_drop_estimate(before - (after - rng.lognormal(size=40)), retrainings(rng, np.zeros((40, 8))))

    check(drops, np.exp(0.5))
    check(lambda rng: margin_spread_estimate(retrainings(rng, np.zeros((40, 8)))), np.sqrt(1.25))


@pytest.mark.parametrize(("subsets", "noise"), [(16, 0.3), (16, 2.0), (100, 0.5)])
def test_the_lds(subsets, noise):
    def trial(rng):
        signal = retrainings(rng, np.zeros((20, subsets)))
        return metrics.lds_estimate(signal, retrainings(rng, signal, noise))

    check(trial)


def test_a_ceiling_of_zero_is_not_taken_for_a_signal():
    rng, nothing = np.random.default_rng(0), np.zeros((50, 20))
    ceilings = [metrics.lds_ceiling(retrainings(rng, nothing), retrainings(rng, nothing)) for _ in range(TRIALS)]
    assert np.mean([ceiling.low > 0 for ceiling in ceilings]) <= 0.05


def test_the_control_resampling_the_explananda_alone_fails():
    def trial(rng):
        first, second = (retrainings(rng, np.zeros((50, 20))) for _ in range(2))
        return metrics.mean_estimate(metrics.rank_correlations(first, second))

    with pytest.raises(AssertionError):
        check(trial, 0)
