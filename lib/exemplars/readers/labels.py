"""The last step of every reader: classes from labels, the split, and what to know about both."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from exemplars.datasets import Dataset, split
from exemplars.errors import InputError
from exemplars.readers.limits import check_limit
from exemplars.readers.names import MISSING, SHEET_ERRORS, counted, fold, listing, quoted, unify

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def keep(wanted: np.ndarray, origins: np.ndarray, fault: str, notes: list[str]) -> np.ndarray:
    """Return the mask `wanted`, having counted and located the rows that it leaves out."""
    if not wanted.any():
        raise InputError(f"Nothing is left to read: found {counted(len(wanted), 'row')} {fault}.")
    if not wanted.all():
        notes.append(f"Left out {counted((~wanted).sum(), 'row')} {fault}: {listing(origins[~wanted])}.")
    return wanted


def has_label(cells: Iterable[object]) -> np.ndarray:
    """Which rows are labelled. "NA" is a missing label among numbers, but among words it may be North America."""
    keys = [fold(cell) for cell in cells]
    numeric = all(_NUMBER.fullmatch(key) for key in set(keys) - MISSING)
    absent = MISSING if numeric and set(keys) - MISSING else SHEET_ERRORS | {""}
    return np.array([key not in absent for key in keys], dtype=bool)


def assemble(
    name: str,
    kind: Any,
    items: Any,
    labels: Iterable[object],
    origins: np.ndarray,
    fingerprints: Iterable[object],
    meets_rule: np.ndarray | None,
    notes: list[str],
    seed: int,
) -> Dataset:
    """The split data set. Items with equal `fingerprints` are duplicates."""
    spelled = unify(labels, "a label", notes)
    sizes = Counter(spelled)
    check_limit(len(sizes), "classes", name, f"Are these the labels? They begin {quoted(sizes, 3)}.")
    classes = sorted(sizes, key=lambda c: (float(c) if _NUMBER.fullmatch(c) else np.inf, fold(c)))
    if len(classes) == 1:
        raise InputError(f"The labels hold a single class, {classes[0]!r}. A classifier needs at least two.")
    codes = pd.Index(classes).get_indexer(spelled).astype(np.int64)
    train, test = split(codes, seed)
    if not len(test):
        raise InputError(f"No two rows share a label ({quoted(classes)}), so none can be held out for testing.")

    if rare := [f"{c!r} ({origins[spelled.index(c)]})" for c in classes if sizes[c] == 1]:
        notes.append(f"A class with one example is trained on but too rare to be tested: {listing(rare)}.")
    if unsure := [c for c in classes if fold(c) in MISSING]:
        notes.append(f"Read {quoted(unsure)} as a class. If it means that the label is missing, empty those cells.")
    bare = [re.sub(r"[\s._!-]+(?!\d)", "", fold(c)) for c in classes]
    if alike := [c for c, key in zip(classes, bare, strict=True) if bare.count(key) > 1]:
        notes.append(f"These labels differ only in punctuation, and were kept as separate classes: {quoted(alike)}.")

    groups = pd.factorize(pd.Series(list(fingerprints), dtype=object))[0]
    trained = dict(zip(groups[train], origins[train], strict=True))
    if copies := [f"{origins[i]} = {trained[groups[i]]}" for i in np.sort(test) if groups[i] in trained]:
        notes.append(
            f"The training set holds a duplicate of {counted(len(copies), 'test example')}: {listing(copies)}."
        )
    if len(torn := origins[pd.Series(codes).groupby(groups).transform("nunique").to_numpy() > 1]):
        notes.append(f"{len(torn):,} examples have a duplicate with another label: {listing(torn)}.")
    return Dataset(name, kind, items, codes, tuple(classes), origins, train, test, meets_rule, tuple(notes))
