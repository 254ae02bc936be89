"""`local` on a model that is large enough for its limits and its corrections to show."""

import numpy as np
import pytest
import torch
from logistic import effects_in_numpy

import exemplars as ex
from exemplars import metrics
from exemplars.experiments.faithfulness import margin_drops
from exemplars.explainers.beyond import pricing
from exemplars.explainers.beyond.local import Local
from exemplars.metrics.explanations import is_outlier


@pytest.fixture(scope="module")
def problem():
    """A model with many features for its rows, so that it half memorises them, and unseen rows."""
    rng = np.random.default_rng(0)
    y = np.arange(1400) % 2
    x = rng.normal(size=(2, 120))[y] * 0.3 + rng.normal(size=(1400, 8)) @ rng.normal(size=(8, 120)) / 3
    x += rng.normal(size=x.shape)
    return ex.fit(x[:800], y[:800], 1e-3), x[:800], x[800:]


def test_effects_match_retraining_where_plain_influence_falls_short(problem):
    trained, _, t = problem
    local = Local(trained)
    best = ex.top_n(local.effects(t[:20]), 1, "supporters")
    real = margin_drops(trained, t[:20], best.indices)
    plain = best.scores[:, 0] * (1 - local.leverage().numpy()[best.indices[:, 0]])
    assert np.abs(best.scores[:, 0] - real).mean() < np.abs(plain - real).mean() / 2


def test_a_stand_in_is_explained_as_a_model_without_it_would_explain_it(problem):
    trained, x, _ = problem
    local = Local(trained)
    errors, y = [], trained.y.numpy()
    for row in local.leverage().argsort(descending=True)[:80:10].tolist():
        others = np.arange(len(x)) != row
        truth = effects_in_numpy(x[others], y[others], x[[row]], ex.fit(x, y, 1e-3, weights=others))[0]
        ours, naive = local._as_unseen(torch.tensor([row]))[0][0].numpy(), local.effects(x[[row]])[0]
        assert ours[row] == 0
        errors.append([np.linalg.norm(guess[others] - truth) / np.linalg.norm(truth) for guess in (ours, naive)])
    corrected, uncorrected = np.mean(errors, 0)
    assert corrected < 0.6 * uncorrected


@pytest.mark.parametrize("select", ["absolute", "both"])
def test_the_limits_hold_on_unseen_rows(problem, select):
    trained, x, t = problem

    def measured(explainer):
        shown = explainer.top(t, 5, select).indices
        return metrics.cosine(t, x, shown).mean(), metrics.overlap(shown)

    free, rif = measured(Local(trained, dial=0)), measured(ex.EXPLAINERS["rif"](trained))
    usual = measured(Local(trained, select=select))
    assert usual[0] > 0.97 * rif[0] > free[0] and usual[1] < 0.011 < 0.02 < free[1]
    asked = measured(Local(trained, select=select, min_relevance=0.3, max_overlap=0.015))
    assert asked[0] == pytest.approx(0.3, abs=0.01) and asked[1] < 0.0165
    assert measured(Local(trained, select=select, min_relevance=0, max_overlap=1)) == pytest.approx(free, rel=0.02)


def test_the_dial_leads_from_influence_to_the_nearest(problem):
    trained, x, t = problem
    shown = [Local(trained, dial=dial).top(t, 5).indices for dial in (0, 1, 3.5, 10, 100)]
    relevance = [metrics.cosine(t, x, indices).mean() for indices in shown]
    assert relevance == sorted(set(relevance))
    assert relevance[-1] > 0.99 * np.sort(metrics.cosine(t, x))[:, -5:].mean()
    drops = [
        margin_drops(trained, t[:20], Local(trained, dial=d).top(t[:20], 10, "supporters").indices) for d in (0, 3.5)
    ]
    assert drops[0].mean() > drops[1].mean() > 0


def test_an_ambiguous_explanandum_is_shown_the_outliers_that_decide_it(problem):
    trained, _, t = problem
    t = t[np.argsort(trained.margins(t))[:30]]
    shown = {name: ex.EXPLAINERS[name](trained).top(t, 10, "supporters").indices for name in ("local", "rif")}
    outliers = {name: is_outlier(trained.losses())[indices].mean() for name, indices in shown.items()}
    flips = {name: (margin_drops(trained, t, indices) > trained.margins(t)).mean() for name, indices in shown.items()}
    assert outliers["local"] > max(0.1, 5 * outliers["rif"]) and flips["local"] > max(0.4, 3 * flips["rif"])


def test_prices_hold_when_all_explananda_rank_the_examples_alike():
    rng = np.random.default_rng(0)
    effect = torch.tensor(np.outer(rng.uniform(1, 2, 400), rng.exponential(size=600)))
    cosine = torch.tensor(rng.uniform(size=(400, 600)))
    solver = pricing.Problem(lambda: [(effect, cosine)], {0: 5}, 600)
    strongest, nearest = map(pricing.joined, solver.ranked(lambda size, _: size, lambda _, near: near))
    terms = solver.settle(0.0, 0.02, strongest, nearest)
    shown = (effect + terms.closeness * cosine - terms.price).topk(5).indices
    assert strongest.overlap == 1 and metrics.overlap(shown) < 0.021
    assert effect.gather(1, shown).mean() > 2 * effect.mean()
