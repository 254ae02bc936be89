"""Which rows to train on, and which to test."""

import numpy as np
import pandas as pd

from exemplars.errors import InputError


def split(labels: np.ndarray, seed: int, test_share: float = 0.25) -> tuple[np.ndarray, np.ndarray]:
    """Split rows into training and test rows, class by class (a stratified split).

    Every class keeps a training row, and a class of two or more gets a test row too. The classes are drawn in the
    order in which they first appear, so their names have no effect on the split.

    Parameters
    ----------
    labels : array
        Each row's class.
    seed : int
        Chooses the test rows, and the order of both parts.
    test_share : float
        The share of each class to hold out.

    Returns
    -------
    train, test : ndarray of int
        Positions in `labels`, in random order.

    Examples
    --------
    >>> from exemplars.datasets import split
    >>> train, test = split(["cat"] * 8 + ["dog"] * 4, seed=0)
    >>> len(train), len(test)
    (9, 3)
    """
    labels = np.asarray(labels).ravel()
    classes = pd.unique(labels)
    if len(classes) < 2:
        raise InputError("The labels hold a single class. A classifier needs at least two.")
    rng = np.random.default_rng(seed)
    train = []
    test = []
    for label in classes:
        rows = rng.permutation(np.flatnonzero(labels == label))
        held = max(1, round(test_share * len(rows)))
        held = min(held, len(rows) - 1)
        test.append(rows[:held])
        train.append(rows[held:])
    return rng.permutation(np.concatenate(train)), rng.permutation(np.concatenate(test))


def held_out(labels: np.ndarray, copies: np.ndarray, seed: int) -> np.ndarray:
    """The test rows of `split`, with a row's copies on its side. `copies` gives each row's first copy."""
    originals = np.unique(copies)
    _, test = split(labels[originals], seed)
    chosen = originals[test]

    # A copy may have another label than its original, and that class needs a training row too.
    trained_classes = labels[~np.isin(copies, chosen)]
    is_untrained = ~np.isin(labels, trained_classes)
    chosen = chosen[~np.isin(chosen, copies[is_untrained])]

    rows = np.flatnonzero(np.isin(copies, chosen))
    place_of_original = pd.Index(chosen).get_indexer(copies[rows])
    return rows[np.argsort(place_of_original, kind="stable")]


def sample(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the rows: the first, if they are shuffled.

    Rows in a file's order may be sorted by class, so those are drawn at random.
    """
    in_order = (np.diff(rows) > 0).all()
    if not in_order:
        return rows[:most]
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
