"""A DataLoader's rows: which are trained on again, and which are explained."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils import data

import exemplars as ex
from exemplars.models import retrain

X, Y = torch.arange(22.0)[:, None], torch.arange(22) % 2  # a row's value is its position
ROWS = data.TensorDataset(X, Y)


class Stream(data.IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


def epoch(loader):
    return [rows[:, 0].int().tolist() for rows, _ in loader]


def model():
    layer = nn.Linear(1, 2)
    nn.init.zeros_(layer.weight)
    return layer


def retraining_epoch(loader, kept):
    epochs = []

    def train(part):
        epochs.append(epoch(part))
        return model()

    retrain(ex.wrap(model(), loader, retrain=train), [np.isin(range(22), kept)])
    return epochs[0]


@pytest.mark.parametrize(
    "loader",
    [
        data.DataLoader(ROWS, 5),
        data.DataLoader(ROWS, 7),
        data.DataLoader(ROWS, 5, drop_last=True),
        data.DataLoader(Stream(), 5, drop_last=True),
        data.DataLoader(ROWS, 5, sampler=[*range(21, -1, -1), 3], drop_last=True),
        data.DataLoader(ROWS, batch_sampler=[[4, 2], [*range(22)]]),
    ],
)
def test_with_nothing_removed_a_fixed_loader_gives_the_same_batches(loader):
    assert retraining_epoch(loader, range(22)) == epoch(loader)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("count", [2, 6, 11, 13])
def test_a_subset_reaches_training_whole_and_with_no_lone_row(shuffle, count):
    kept = list(range(3, 3 + count))
    batches = retraining_epoch(data.DataLoader(ROWS, 5, shuffle, drop_last=True), kept)
    assert sorted(sum(batches, [])) == kept
    assert min(map(len, batches)) > 1


def test_a_repeated_row_is_repeated_and_a_weighted_sampler_keeps_its_chances():
    repeating = data.DataLoader(ROWS, 4, sampler=data.SubsetRandomSampler([*range(22), 1, 1]))
    assert sorted(sum(retraining_epoch(repeating, [0, 1, 2]), [])) == [0, 1, 1, 1, 2]
    weighted = data.DataLoader(ROWS, 4, sampler=data.WeightedRandomSampler(1 + 1e9 * Y, 44))
    assert sum(retraining_epoch(weighted, [0, 1, 2]), []) == [1] * 6


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"sampler": data.SubsetRandomSampler([9, 2, 17])}, [9, 2, 17]),
        ({"sampler": [9, 2, 9, 17], "batch_size": 3, "drop_last": True}, [9, 2, 17]),
        ({"batch_sampler": [[20], [3, 4]]}, [20, 3, 4]),
        ({"sampler": data.RandomSampler(range(4))}, [0, 1, 2, 3]),
        ({"sampler": data.WeightedRandomSampler(Y, 22)}, list(range(1, 22, 2))),
        ({"shuffle": True, "batch_size": 5, "drop_last": True}, list(range(22))),
    ],
)
def test_the_explananda_are_the_rows_that_a_loader_draws(options, rows):
    assert ex.wrap(model(), X, Y).inputs(data.DataLoader(ROWS, **options))[:, 0].tolist() == rows


def test_explananda_that_change_with_each_epoch_are_refused():
    with pytest.raises(ex.InputError, match="other explananda in each epoch"):
        ex.wrap(model(), X, Y).inputs(data.DataLoader(ROWS, sampler=data.RandomSampler(ROWS, num_samples=5)))


def test_a_samplers_own_generator_is_left_alone():
    generator = torch.Generator().manual_seed(0)
    before = generator.get_state()
    ex.wrap(model(), data.DataLoader(ROWS, sampler=data.SubsetRandomSampler(range(22), generator)))
    assert generator.get_state().equal(before)
