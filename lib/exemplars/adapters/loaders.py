"""Which rows a DataLoader draws and how often, and a loader that draws some of them in the same way."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils import data

from exemplars.errors import InputError
from exemplars.support.arrays import as_array

_USUAL_BATCH_SIZE = 32


@dataclass(frozen=True)
class Epoch:
    """One pass of a loader over its training rows."""

    counts: np.ndarray  # how often each row of the Dataset is drawn, on average
    by_chance: bool = False  # whether those counts change from epoch to epoch
    batches: list[np.ndarray] | None = None  # if they are the same in every epoch

    @property
    def weights(self) -> np.ndarray:
        """How much each row counts in training, beside the mean."""
        return self.counts / self.counts.mean()


def training_epoch(loader: data.DataLoader, count: int) -> Epoch:
    """How a loader draws the `count` rows of its Dataset, which must all be training rows."""
    epoch = _epoch_by_chance(loader, count)
    if epoch is not None:
        return epoch
    first, second = _two_epochs(_sampler(loader))
    if sorted(first) != sorted(second) or len(set(first)) < count:
        raise InputError(
            "The DataLoader's sampler leaves rows out, or draws others in each epoch. Pass Subset(dataset, the rows "
            "that it draws), and as `weights` how often it draws each."
        )
    if first != second:
        return Epoch(np.bincount(first, minlength=count))
    # In a fixed order, drop_last always drops the same rows, and so they were never trained on.
    batches = [as_array(batch) for batch in loader.batch_sampler or ()]
    if not batches:
        raise InputError("The DataLoader yields nothing: it has drop_last=True, and fewer rows than batch_size.")
    return Epoch(np.bincount(np.concatenate(batches), minlength=count), batches=batches)


def explained_rows(loader: data.DataLoader, count: int) -> np.ndarray:
    """The positions of the rows that a loader of explananda draws, each once.

    A whole Dataset keeps its order, shuffled or not. A part of one is in the order in which the sampler lists it.
    """
    sampler = _sampler(loader)
    epoch = _epoch_by_chance(loader, count)
    if epoch is not None and round(epoch.counts.sum()) >= np.count_nonzero(epoch.counts):
        return np.flatnonzero(epoch.counts)
    first, second = _two_epochs(sampler)
    if set(first) != set(second):
        raise InputError(
            "The DataLoader draws other explananda in each epoch. Pass Subset(dataset, the rows to explain)."
        )
    if len(set(first)) == count:
        return np.arange(count)
    if isinstance(sampler, data.SubsetRandomSampler):
        first = as_array(sampler.indices).tolist()
    elif first != second:
        first = sorted(first)
    return np.array(list(dict.fromkeys(first)), dtype=int)


def subset_loader(loader: data.DataLoader, epoch: Epoch, subset: data.Subset) -> data.DataLoader:
    """A loader that draws each row of a subset as often as `loader` drew it, and in that order if it was fixed.

    It never drops a last batch, since that could be all that a small subset has.
    """
    rows = np.array(subset.indices)
    counts = epoch.counts[rows]
    sampler: Iterable[int] | None = None
    shuffle = False
    if epoch.by_chance:
        draws = max(1, round(epoch.counts.mean() * len(rows)))
        sampler = data.WeightedRandomSampler(counts.tolist(), draws)
    elif epoch.batches is None:
        draws = int(counts.sum())
        shuffle = bool((counts == 1).all())
        if not shuffle:
            sampler = data.SubsetRandomSampler(np.arange(len(rows)).repeat(counts).tolist())
    else:
        batches = _batches_within(epoch.batches, rows)
        if type(loader.batch_sampler) is not data.BatchSampler:
            return data.DataLoader(subset, batch_sampler=batches, collate_fn=loader.collate_fn)
        order = [place for batch in batches for place in batch]
        draws = len(order)
        if order != list(range(len(rows))):
            sampler = order
    return data.DataLoader(subset, _batch_size(loader, draws), shuffle, sampler, collate_fn=loader.collate_fn)


def _sampler(loader: data.DataLoader) -> Iterable:
    """What draws the rows, before `drop_last` can leave any out. A user's own batch sampler yields lists of them."""
    batch_sampler = loader.batch_sampler
    return batch_sampler.sampler if type(batch_sampler) is data.BatchSampler else batch_sampler or ()


def _epoch_by_chance(loader: data.DataLoader, count: int) -> Epoch | None:
    """The epoch of a sampler that draws other rows each time, with chances that it tells us."""
    sampler = _sampler(loader)
    if type(sampler) is data.WeightedRandomSampler and sampler.replacement and len(sampler.weights) == count:
        chances = as_array(sampler.weights / sampler.weights.sum())
        return Epoch(chances * len(sampler), by_chance=True)
    if type(sampler) is data.RandomSampler and len(sampler.data_source) == count:
        if sampler.replacement or len(sampler) != count:
            return Epoch(np.full(count, len(sampler) / count), by_chance=True)
        return Epoch(np.ones(count, dtype=int))
    return None


def _two_epochs(sampler: Iterable) -> tuple[list[int], list[int]]:
    """The rows that a sampler draws in two passes. A generator of its own is left as it was."""
    generator = getattr(sampler, "generator", None)
    if not isinstance(generator, torch.Generator):
        generator = torch.Generator()
    state = generator.get_state()
    first = [row for drawn in sampler for row in as_array(drawn).ravel().tolist()]
    second = [row for drawn in sampler for row in as_array(drawn).ravel().tolist()]
    generator.set_state(state)
    return first, second


def _batches_within(batches: list[np.ndarray], rows: np.ndarray) -> list[list[int]]:
    """What is left of each batch among some rows, as places among those rows."""
    place = {row: index for index, row in enumerate(rows.tolist())}
    left = [[place[row] for row in batch.tolist() if row in place] for batch in batches]
    return [batch for batch in left if batch]


def _batch_size(loader: data.DataLoader, draws: int) -> int:
    """The loader's own. Where it had `drop_last`, the next that leaves no row alone, which BatchNorm would refuse."""
    size = getattr(loader.batch_sampler, "batch_size", None) or _USUAL_BATCH_SIZE
    if getattr(loader.batch_sampler, "drop_last", False):
        while draws > size and draws % size == 1:
            size += 1
    return size
