"""The forms in which a torch model's inputs may be given: arrays, dicts or tuples of them, texts and data sets."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from exemplars.adapters.refitting import all_seeded
from exemplars.adapters.rows import Rows, batches
from exemplars.errors import InputError
from exemplars.support.arrays import as_array, as_rows
from exemplars.support.cache import digest

_LABELS = ("labels", "label")
_HELD_CELLS = 50_000_000  # a data set of plain arrays is read into memory up to this size


class Source(NamedTuple):
    """Rows as the caller gave them, made ready for the model."""

    rows: Tensor | Rows
    take: Callable[[np.ndarray], Any]  # some of them in the caller's own form, to retrain on
    labels: Any = None  # if they came with the rows
    weights: Any = None  # if a sampler implies them
    texts: np.ndarray | None = None

    def few(self, count: int) -> list[int]:
        """Positions of rows to try the model on: random ones, and the shortest and the longest text."""
        lengths: Any = np.array([0] if self.texts is None else [*map(len, self.texts)])
        drawn = np.random.default_rng(0).permutation(len(self.rows))[:count]
        return sorted({*drawn, lengths.argmin(), lengths.argmax()})


def source(x: Any, what: str, encode: Callable | None = None, arity: int | None = None) -> Source:
    """For explananda, which need not come with labels, `arity` is the number of arguments that the model takes."""
    if isinstance(x, data.Dataset | data.DataLoader):
        return _data_set(x, what, arity)
    if isinstance(x, Mapping):
        return _parts((), _arguments(x), what, _labels_in(x))
    if encode is not None:
        if isinstance(x, str) or getattr(x, "ndim", 1) > 1 and hasattr(x, "columns"):
            raise InputError(f"{what} must be a list of texts, or one column of them, not one {type(x).__name__}.")
        items = list(x.tolist() if hasattr(x, "dtype") and not isinstance(x, Tensor) else x)
        if gaps := [row for row, item in enumerate(items) if item is None or isinstance(item, float)]:
            raise InputError(f"{what} are missing in {len(gaps)} rows, first in row {gaps[0]}.")
        take = partial(_listed, items)
        texts = np.array(items, dtype=object) if all(isinstance(item, str) for item in items) else None
        return Source(_rows(lambda rows: _arguments(encode(take(rows))), len(items), what), take, texts=texts)
    if isinstance(x, tuple) and all(hasattr(part, "shape") for part in x):
        return _parts(x, {}, what)
    if isinstance(next(iter(x), None) if isinstance(x, list) or getattr(x, "ndim", 0) == 1 else None, str):
        raise InputError(f"{what} are texts. Pass wrap the model's tokenizer as `encode`.")
    rows = torch.from_numpy(as_rows(x, what))
    return Source(rows, rows.__getitem__)


def _rows(fetch: Callable, count: int, what: str) -> Rows:
    if not count:
        raise InputError(f"{what} are empty.")
    return Rows(fetch, np.arange(count))


def _parts(ordered: tuple, named: dict, what: str, labels: Any = None) -> Source:
    try:
        stack: Any = data.StackDataset(*map(_tensor, ordered), **{name: _tensor(part) for name, part in named.items()})
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} must be arrays of numbers with the same number of rows ({error}). Do the rows differ in length? "
            "Pad them (padding=True in a tokenizer)."
        ) from error
    return Source(_rows(stack.__getitem__, len(stack), what), stack.__getitem__, labels)


def _tensor(values: Any) -> Any:
    return torch.from_numpy(as_array(values).copy())


def _listed(items: Any, rows: np.ndarray) -> list:
    return [items[row] for row in rows.tolist()]


def _arguments(batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {name: values for name, values in batch.items() if name not in _LABELS}
    return batch if isinstance(batch, tuple) else (batch,)


def _labels_in(batch: Any, default: Any = None) -> Any:
    return next((batch[name] for name in _LABELS if isinstance(batch, Mapping) and name in batch), default)


@all_seeded()
def _data_set(given: Any, what: str, arity: int | None) -> Source:
    loader: Any = given if isinstance(given, data.DataLoader) else data.DataLoader(given)
    if loader.batch_sampler is None:
        raise InputError(
            "This DataLoader has batch_size=None, so its rows cannot be told apart. Pass a Dataset of rows."
        )
    streamed = isinstance(loader.dataset, data.IterableDataset)
    items: Any = list(loader.dataset) if streamed else loader.dataset
    weights = None if streamed or arity else _draws(loader.batch_sampler, len(items))
    read = partial(_collated, items, loader.collate_fn, arity)
    rows = _rows(lambda positions: read(positions)[0], len(items), what)
    if digest(_tensors(rows[:32])) != digest(_tensors(rows[:32])):
        raise InputError(f"{what} change each time that they are read. Pass them without random augmentation.")
    example, label = read(rows.positions[:1])
    labels = None if arity or label is None else np.concatenate([as_array(read(p.positions)[1]) for p in batches(rows)])
    take = partial(_subset, items, given, weights)
    match example:
        case (Tensor() as row,) if loader.collate_fn is data.default_collate and row.numel() * len(rows) <= _HELD_CELLS:
            return Source(torch.from_numpy(as_rows(rows.arguments()[0], what)), take, labels, weights)
    return Source(rows, take, labels, weights)


def _draws(batch_sampler: Any, count: int) -> np.ndarray | None:
    """How often each row is drawn, beside the mean. None if all are drawn alike."""
    sampler = batch_sampler.sampler if type(batch_sampler) is data.BatchSampler else batch_sampler
    if type(sampler) is data.RandomSampler and len(sampler.data_source) == count:
        return None
    if type(sampler) is data.WeightedRandomSampler and sampler.replacement and len(sampler.weights) == count:
        return as_array(sampler.weights / sampler.weights.mean())
    first, second = (np.hstack([*sampler]) for _ in range(2))
    if sorted(first) != sorted(second) or len(set(first)) < count:
        raise InputError(
            "The DataLoader's sampler leaves rows out, or draws others in each epoch. Pass Subset(dataset, the rows "
            "that it draws), and as `weights` how often it draws each."
        )
    # In a fixed order, drop_last always drops the same rows.
    draws = np.bincount(np.hstack([*batch_sampler]) if (first == second).all() else first, minlength=count)
    return draws / draws.mean() if np.ptp(draws) else None


def _tensors(rows: Rows) -> list[Tensor]:
    inputs = rows.arguments()
    return [part for part in (inputs.values() if isinstance(inputs, dict) else inputs) if isinstance(part, Tensor)]


def _collated(items: Any, collate: Callable, arity: int | None, rows: np.ndarray) -> tuple[Any, Any]:
    """The model's arguments, and the labels if there are any."""
    try:
        batch = collate(_listed(items, rows))
    except (RuntimeError, TypeError) as error:
        raise InputError(f"The rows cannot be made a batch ({error}). Pass a DataLoader with a collate_fn.") from error
    labels = None
    if isinstance(batch, tuple | list):
        count = arity or max(1, len(batch) - 1)
        batch, labels = tuple(batch[:count]), batch[-1] if len(batch) > count else None
        if len(batch) == 1 and isinstance(batch[0], Mapping | tuple | list):
            batch = batch[0]
    return _arguments(tuple(batch) if isinstance(batch, list) else batch), _labels_in(batch, labels)


def _subset(items: Any, given: Any, weights: Any, rows: np.ndarray) -> Any:
    part = data.Subset(items, rows.tolist())
    if not isinstance(given, data.DataLoader):
        return part
    sampler = None if weights is None else data.WeightedRandomSampler(weights[rows], len(rows))
    shuffle = sampler is None and not (given.batch_size and isinstance(given.sampler, data.SequentialSampler))
    size = getattr(given.batch_sampler, "batch_size", 32)
    return data.DataLoader(part, size, shuffle, sampler, collate_fn=given.collate_fn, drop_last=given.drop_last)
