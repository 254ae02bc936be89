"""Labelled data: the sets that the notebooks use, and the shape they share."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from exemplars.datasets.adult import load_adult
from exemplars.datasets.bundled import cats_dogs, sms
from exemplars.datasets.downloads import kept_at
from exemplars.datasets.inception import FEATURE_FILES, koh_liang
from exemplars.datasets.photographs import IMAGENETTE_URL, dog_fish
from exemplars.datasets.rules import BREAKERS, RULES, plant_rule
from exemplars.errors import InputError, check_choice
from exemplars.readers import Dataset
from exemplars.support.pictures import picture
from exemplars.support.splits import sample, split

__all__ = ["DATASETS", "RULES", "Dataset", "load", "load_adult", "picture", "present", "split"]

_FROM_PATH = {"dog-fish": dog_fish, "koh-liang": koh_liang}


def load(
    name: str, seed: int = 0, path: str | Path | None = None, breakers: float = BREAKERS, rule2: str = "spam"
) -> Dataset:
    """A data set by name, split by `seed`. `path` is where `dog-fish` or `koh-liang` is kept."""
    check_choice(name, DATASETS, "data set")
    if name in RULES:
        return plant_rule(name, seed, breakers, rule2)
    if name in _FROM_PATH:
        return _FROM_PATH[name](seed, path or _given_path(name))
    data = DATASETS[name](seed)
    if not isinstance(data, Dataset):
        raise InputError(f"DATASETS[{name!r}] must return a Dataset, not {type(data).__name__}.")
    return replace(data, name=name)


DATASETS: dict[str, Callable[[int], Dataset]] = {"cats-dogs": cats_dogs, "sms": sms}  # from a seed; users add theirs
DATASETS |= {name: partial(load, name) for name in (*_FROM_PATH, *RULES)}


def present() -> list[str]:
    """The data sets that load with no download and no `path`."""
    needs = {"dog-fish": IMAGENETTE_URL, "koh-liang": FEATURE_FILES["test"]}  # the file that is fetched last
    return [name for name in DATASETS if name not in needs or _given_path(name) or kept_at(needs[name]).exists()]


def validation(data: Dataset, fold: int, folds: int = 4) -> Dataset:
    """The same data without the test rows: one fold of the training rows takes their place."""
    return replace(data, train=np.delete(data.train, slice(fold, None, folds)), test=data.train[fold::folds])


def shrunk(data: Dataset, most: int) -> Dataset:
    """At most about `most` training rows and as many test rows, with every class among the training rows."""
    if max(len(data.train) - len(data.classes), len(data.test)) <= most:
        return data
    first_of_each = data.train[np.unique(data.labels[data.train], return_index=True)[1]]
    train = data.train[np.isin(data.train, [*sample(data.train, most), *first_of_each])]
    rows = np.append(train, sample(data.test, most))
    per_row = {name: vars(data)[name] for name in ("items", "labels", "origins", "meets_rule", "cells", "copies")}
    return replace(
        data,
        **{name: values.take(rows, 0) for name, values in per_row.items() if values is not None},
        train=np.arange(len(train)),
        test=np.arange(len(train), len(rows)),
        notes=(*data.notes, f"`small` keeps {len(rows):,} of the {len(data.labels):,} rows."),
    )


def _given_path(name: str) -> str | None:
    return os.environ.get(f"EXEMPLARS_{name.upper().replace('-', '_')}")
