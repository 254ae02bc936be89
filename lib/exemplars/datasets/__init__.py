"""Labelled data: the sets that the notebooks use, and the shape that they share."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from exemplars.datasets.adult import load_adult
from exemplars.datasets.bundled import cats_dogs, sms
from exemplars.datasets.dataset import Dataset
from exemplars.datasets.downloads import kept_at
from exemplars.datasets.inception import FEATURE_FILES, koh_liang
from exemplars.datasets.photographs import IMAGENETTE_URL, dog_fish
from exemplars.datasets.rules import BREAKERS, RULES, plant_rule
from exemplars.errors import InputError, check_choice
from exemplars.support.pictures import picture
from exemplars.support.splits import sample, split

__all__ = ["DATASETS", "RULES", "Dataset", "load", "load_adult", "picture", "present", "split", "validation"]

# The data sets that do not ship with the project: how each is loaded, and the last file that it downloads.
_FROM_PATH = {"dog-fish": dog_fish, "koh-liang": koh_liang}
_LAST_DOWNLOAD = {"dog-fish": IMAGENETTE_URL, "koh-liang": FEATURE_FILES["test"]}


def load(
    name: str, seed: int = 0, path: str | Path | None = None, breakers: float = BREAKERS, rule2: str = "spam"
) -> Dataset:
    """Load a data set by its name.

    Parameters
    ----------
    name : str
        A key of `DATASETS`, such as "cats-dogs", "sms" or "sms-rule3".
    seed : int
        Chooses the split into training and test rows.
    path : str or Path, optional
        Where "dog-fish" or "koh-liang" is kept. Without it, they are downloaded.
    breakers : float
        For a planted rule, the share of the training rows that meet it and yet get the other label.
    rule2 : {"spam", "ham"}
        The label that "sms-rule2" plants.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> from exemplars import datasets
    >>> data = datasets.load("sms")
    >>> data.classes, len(data.train), len(data.test)
    (('ham', 'spam'), 3878, 1293)
    """
    check_choice(name, DATASETS, "data set")
    if name in RULES:
        return plant_rule(name, seed, breakers, rule2)
    if name in _FROM_PATH:
        return _FROM_PATH[name](seed, path or _path_from_environment(name))
    data = DATASETS[name](seed)
    if not isinstance(data, Dataset):
        raise InputError(f"DATASETS[{name!r}] must return a Dataset, not {type(data).__name__}.")
    return replace(data, name=name)


# Each entry is a function of the seed. Users add their own.
DATASETS: dict[str, Callable[[int], Dataset]] = {"cats-dogs": cats_dogs, "sms": sms}
DATASETS |= {name: partial(load, name) for name in (*_FROM_PATH, *RULES)}


def present() -> list[str]:
    """List the data sets that load with no download and no `path`.

    Returns
    -------
    list of str
        Keys of `DATASETS`.

    Examples
    --------
    >>> from exemplars import datasets
    >>> datasets.present()[:2]
    ['cats-dogs', 'sms']
    """
    return [name for name in DATASETS if _is_present(name)]


def validation(data: Dataset, fold: int, folds: int = 4) -> Dataset:
    """Set the test rows aside, and let one fold of the training rows take their place.

    Parameters
    ----------
    data : Dataset
        The data whose training rows are divided.
    fold : int
        The fold to test on, counted from 0.
    folds : int
        The number of folds.

    Returns
    -------
    Dataset
        The same items, with other `train` and `test`.

    Examples
    --------
    >>> from exemplars import datasets
    >>> data = datasets.validation(datasets.load("cats-dogs"), fold=0)
    >>> len(data.train), len(data.test)
    (1350, 450)
    """
    in_fold = slice(fold, None, folds)
    return replace(data, train=np.delete(data.train, in_fold), test=data.train[in_fold])


def shrunk(data: Dataset, most: int) -> Dataset:
    """At most about `most` training rows and as many test rows, with every class among the training rows."""
    if len(data.train) <= most + len(data.classes) and len(data.test) <= most:
        return data
    _, first_of_each_class = np.unique(data.labels[data.train], return_index=True)
    wanted = np.union1d(sample(data.train, most), data.train[first_of_each_class])
    train = data.train[np.isin(data.train, wanted)]
    rows = np.append(train, sample(data.test, most))
    return replace(
        data,
        items=data.take(rows),
        labels=data.labels[rows],
        origins=data.origins.take(rows),
        meets_rule=None if data.meets_rule is None else data.meets_rule[rows],
        cells=None if data.cells is None else data.cells.iloc[rows],
        copies=None if data.copies is None else data.copies[rows],
        train=np.arange(len(train)),
        test=np.arange(len(train), len(rows)),
        notes=(*data.notes, f"`small` keeps {len(rows):,} of the {len(data.labels):,} rows."),
    )


def _is_present(name: str) -> bool:
    if name not in _FROM_PATH or _path_from_environment(name):
        return True
    return kept_at(_LAST_DOWNLOAD[name]).exists()


def _path_from_environment(name: str) -> str | None:
    """The value of EXEMPLARS_DOG_FISH or EXEMPLARS_KOH_LIANG."""
    return os.environ.get(f"EXEMPLARS_{name.upper().replace('-', '_')}")
