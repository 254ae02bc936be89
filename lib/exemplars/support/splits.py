"""Which rows to train on, and which to test."""

import numpy as np
import pandas as pd

from exemplars.errors import InputError


def split(labels: np.ndarray, seed: int, test_share: float = 0.25) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled training and test positions, class by class.

    Every class keeps a training row, and a class of two or more gets a test row too.
    """
    if len(np.unique(labels)) < 2:
        raise InputError("The labels hold a single class. A classifier needs at least two.")
    rng = np.random.default_rng(seed)
    train, test = [], []
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        held = min(max(1, round(test_share * len(rows))), len(rows) - 1)
        test.append(rows[:held])
        train.append(rows[held:])
    return rng.permutation(np.concatenate(train)), rng.permutation(np.concatenate(test))


def held_out(labels: np.ndarray, copies: np.ndarray, seed: int) -> np.ndarray:
    """The test rows of `split`, with a row's copies on its side. `copies` gives each row's first copy."""
    originals = np.unique(copies)
    chosen = originals[split(labels[originals], seed)[1]]
    untrained = ~np.isin(labels, labels[~np.isin(copies, chosen)])
    order = pd.Index(chosen[~np.isin(chosen, copies[untrained])]).get_indexer(copies)
    return np.argsort(order, kind="stable")[(order < 0).sum() :]


def sample(rows: np.ndarray, most: int) -> np.ndarray:
    """The first of rows that are shuffled. Rows in a file's order may be sorted by class, so they are drawn."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most]) if (np.diff(rows) > 0).all() else rows[:most]
