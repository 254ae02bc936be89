"""`what_if` where training is random: retraining alone must not pass for an effect."""

import numpy as np
import pytest
import torch
from torch import nn

import exemplars as ex


def noisy_means(x, y, rng):
    """A classifier by the classes' means, with noise in its weights that no row is the cause of."""
    x, y = np.asarray(x), np.asarray(y)
    model = nn.Linear(x.shape[1], 2, bias=False).double()
    means = np.array([x[y == label].mean(0) for label in (0, 1)])
    model.weight.data = torch.tensor(means + rng.normal(0, 0.1, means.shape))
    return model


def by_the_global_seed(x, y):
    return noisy_means(x, y, np.random)


def by_its_own_seed(x, y):
    """The same rows always give the same model, and any other rows give other noise."""
    return noisy_means(x, y, np.random.default_rng(np.asarray(x).view(np.uint32).sum()))


@pytest.mark.parametrize("train", [by_the_global_seed, by_its_own_seed])
def test_a_harmless_change_is_within_the_noise_and_a_real_one_is_beyond_it(blobs, train):
    x, y, t = blobs(400)
    study = ex.Study.from_model(ex.wrap(by_its_own_seed(x, y), x, y, retrain=train), t)
    harmless = [study.what_if(remove=row) for row in range(20)]
    assert np.mean([abs(table["margin_after"] - table["margin"]) for table in harmless]) > 0.2
    assert np.mean([table["beyond_noise"] for table in harmless]) < 0.12
    true_spread = 0.1 * np.sqrt(2) * np.linalg.norm(t, axis=1)
    assert 0.6 < np.mean(harmless[0]["margin_spread"] / true_spread) < 2

    swapped = study.what_if(relabel=dict(enumerate(1 - y))).query("margin > 2")
    assert len(swapped) and swapped["beyond_noise"].all() and not swapped["changed_by_chance"].any()
