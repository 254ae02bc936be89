"""The forms in which a torch model's inputs may be given: arrays, dicts or tuples of them, texts and data sets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils import data

from exemplars.adapters import loaders
from exemplars.adapters.refitting import all_seeded
from exemplars.adapters.rows import Arguments, Rows
from exemplars.errors import InputError
from exemplars.models.trained import Data
from exemplars.support.arrays import as_array, as_rows, blocks
from exemplars.support.cache import digest

_LABEL_KEYS = ("labels", "label")
_HELD_CELLS = 50_000_000  # a data set of plain arrays is read into memory up to this size
_COMPARED_ROWS = 32  # of a data set, which are read twice to see whether they change


@dataclass(frozen=True)
class Source:
    """Rows as the caller gave them, made ready for the model."""

    rows: Tensor | Rows
    take: Callable[[np.ndarray], Data]  # some of them in the caller's own form, to retrain on
    labels: ArrayLike | None = None  # if they came with the rows
    weights: np.ndarray | None = None  # if a sampler implies them
    texts: np.ndarray | None = None
    is_data_set: bool = False

    def few(self, count: int) -> list[int]:
        """Positions of rows to try the model on: the first or the shortest and the longest text, and random ones."""
        lengths = [0] if self.texts is None else [len(text) for text in self.texts]
        drawn = np.random.default_rng(0).permutation(len(self.rows))[:count]
        return sorted({*drawn.tolist(), int(np.argmin(lengths)), int(np.argmax(lengths))})


def source(x: Any, what: str, encode: Callable | None = None, like: Arguments | None = None) -> Source:
    """Read training inputs, or explananda.

    `what` names them in an error. For explananda, which need not come with labels, `like` is a batch of the training
    inputs, and shows how many of a row's items go to the model.
    """
    if isinstance(x, data.Dataset | data.DataLoader):
        return _from_data_set(x, what, like)
    if isinstance(x, Mapping):
        return replace(_from_arrays(_as_arguments(x), what), labels=_labels_in(x))
    if encode is not None:
        return _from_items(x, what, encode)
    if isinstance(x, tuple) and all(hasattr(part, "shape") for part in x):
        return _from_arrays(x, what)
    is_flat = isinstance(x, list) or getattr(x, "ndim", 0) == 1
    first = next(iter(x), None) if is_flat else None
    if isinstance(first, str):
        raise InputError(f"{what} are texts. Pass wrap the model's tokenizer as `encode`.")
    if _is_record(first):
        return _from_data_set(x, what, like)
    rows = torch.from_numpy(as_rows(x, what))
    return Source(rows, rows.__getitem__)


def _is_record(row: object) -> bool:
    """Whether an item of a list is a row of a data set, such as (inputs, label), and not a row of numbers."""
    if not isinstance(row, tuple):
        return isinstance(row, Mapping)
    if any(isinstance(item, Mapping) for item in row):
        return True
    shapes = {len(item) if isinstance(item, tuple) else np.shape(item) for item in row}
    return len(shapes) > 1


def _from_items(x: Any, what: str, encode: Callable) -> Source:
    """Texts, or anything else that `encode` takes a list of."""
    is_table = hasattr(x, "columns") and x.ndim > 1
    if isinstance(x, str) or is_table:
        raise InputError(f"{what} must be a list of texts, or one column of them, not one {type(x).__name__}.")
    items = x.tolist() if hasattr(x, "dtype") and not isinstance(x, Tensor) else list(x)
    gaps = [row for row, item in enumerate(items) if item is None or isinstance(item, float)]
    if gaps:
        raise InputError(f"{what} are missing in {len(gaps)} rows, first in row {gaps[0]}.")

    def fetch(rows: np.ndarray) -> Arguments:
        return _as_arguments(encode(_listed(items, rows)))

    texts = np.array(items, dtype=object) if all(isinstance(item, str) for item in items) else None
    return Source(_rows(fetch, np.arange(len(items)), what), partial(_listed, items), texts=texts)


def _from_arrays(arrays: Arguments, what: str) -> Source:
    """A tuple or a dict of arrays, one for each of the model's arguments."""
    stack: Any  # its own type says that it takes one position at a time
    try:
        if isinstance(arrays, dict):
            stack = data.StackDataset(**{name: _tensor(values) for name, values in arrays.items()})
        else:
            stack = data.StackDataset(*map(_tensor, arrays))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} must be arrays of numbers with the same number of rows ({error}). Do the rows differ in length? "
            "Pad them (padding=True in a tokenizer)."
        ) from error
    return Source(_rows(stack.__getitem__, np.arange(len(stack)), what), stack.__getitem__)


@all_seeded()
def _from_data_set(given: Any, what: str, like: Arguments | None) -> Source:
    """A DataLoader, a Dataset, or a list of the rows of one."""
    loader = given if isinstance(given, data.DataLoader) else data.DataLoader(given)
    if loader.batch_sampler is None:
        raise InputError(
            "This DataLoader has batch_size=None, so its rows cannot be told apart. Pass a Dataset of rows."
        )
    if isinstance(loader.dataset, data.IterableDataset):
        loader = _with_stream_listed(loader, loader.dataset)
    items: Any = loader.dataset
    if not len(items):
        raise InputError(f"{what} are empty.")

    def read(positions: np.ndarray) -> tuple[Arguments, ArrayLike | None]:
        return _split(_collated(loader, _listed(items, positions)), like)

    positions = np.arange(len(items)) if like is None else loaders.explained_rows(loader, len(items))
    rows = _rows(lambda positions: read(positions)[0], positions, what)
    start = rows[:_COMPARED_ROWS]
    if not _same_tensors(start.arguments(), start.arguments()):
        raise InputError(f"{what} change each time that they are read. Pass them without random augmentation.")
    held = _held(rows, what) if loader.collate_fn is data.default_collate else rows
    if like is not None:
        return Source(held, partial(_listed, items))

    epoch = loaders.training_epoch(loader, len(items))

    def take(rows: np.ndarray) -> Data:
        if isinstance(given, list):
            return _listed(items, rows)
        subset = data.Subset(items, rows.tolist())
        return loaders.subset_loader(loader, epoch, subset) if isinstance(given, data.DataLoader) else subset

    labels = None
    if read(positions[:1])[1] is not None:
        labels = np.concatenate([as_array(read(positions[block])[1]) for block in blocks(len(rows), rows.batch_size)])
    return Source(held, take, labels, epoch.weights, is_data_set=True)


def _with_stream_listed(loader: data.DataLoader, stream: Iterable) -> data.DataLoader:
    """A loader of an IterableDataset's rows, kept in a list. It shuffles if the stream does."""
    items: Any = list(stream)
    again = list(islice(stream, _COMPARED_ROWS))
    shuffle = bool(items and again) and not _same_tensors(
        _collated(loader, items[:_COMPARED_ROWS]), _collated(loader, again)
    )
    return data.DataLoader(items, loader.batch_size, shuffle, collate_fn=loader.collate_fn, drop_last=loader.drop_last)


def _held(rows: Rows, what: str) -> Tensor | Rows:
    """The rows as one tensor, if that is all that the model takes and it is not too large."""
    example = rows[:1].arguments()
    is_one_tensor = isinstance(example, tuple) and len(example) == 1 and isinstance(example[0], Tensor)
    if is_one_tensor and example[0].numel() * len(rows) <= _HELD_CELLS:
        return torch.from_numpy(as_rows(rows.arguments()[0], what))
    return rows


def _collated(loader: data.DataLoader, rows: list) -> object:
    try:
        return loader.collate_fn(rows)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"The rows cannot be made a batch ({error}). Pass a DataLoader with a collate_fn.") from error


def _split(batch: object, like: Arguments | None) -> tuple[Arguments, ArrayLike | None]:
    """The model's arguments in a data set's batch, and the labels if it has any.

    A row is a dict, or else items that end with the label. Those before it are the arguments, or one item that holds
    them all, as in (dict, label) and ((ids, mask), label).
    """
    if not isinstance(batch, tuple | list):
        return _as_arguments(batch), _labels_in(batch)
    if like is None:
        count = max(1, len(batch) - 1)
    elif isinstance(like, dict) or (_is_container(batch[0]) and not _is_container(like[0])):
        count = 1
    else:
        count = len(like)
    inputs = batch[0] if count == 1 else batch[:count]
    labels = _labels_in(inputs)
    if labels is None and len(batch) > count:
        labels = batch[-1]
    return _as_arguments(tuple(inputs) if isinstance(inputs, list) else inputs), labels


def _is_container(item: object) -> bool:
    return isinstance(item, Mapping | tuple | list)


def _as_arguments(inputs: object) -> Arguments:
    if isinstance(inputs, Mapping):
        return {name: values for name, values in inputs.items() if name not in _LABEL_KEYS}
    return tuple(inputs) if isinstance(inputs, tuple) else (inputs,)


def _labels_in(inputs: object) -> ArrayLike | None:
    if isinstance(inputs, Mapping):
        for key in _LABEL_KEYS:
            if key in inputs:
                return inputs[key]
    return None


def _same_tensors(batch: object, other: object) -> bool:
    return digest(_tensors_in(batch)) == digest(_tensors_in(other))


def _tensors_in(batch: object) -> list[Tensor]:
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, tuple | list):
        return [tensor for item in batch for tensor in _tensors_in(item)]
    return [batch] if isinstance(batch, Tensor) else []


def _rows(fetch: Callable[[np.ndarray], Arguments], positions: np.ndarray, what: str) -> Rows:
    if not len(positions):
        raise InputError(f"{what} are empty.")
    return Rows(fetch, positions)


def _tensor(values: ArrayLike) -> Any:
    return torch.from_numpy(as_array(values).copy())


def _listed(items: Sequence, rows: np.ndarray) -> list:
    return [items[row] for row in rows.tolist()]
