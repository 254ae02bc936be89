"""The last step of every reader: from the rows that it found to a Dataset, with its classes, split, rule and notes."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exemplars.datasets.dataset import Dataset, Kind
from exemplars.errors import InputError
from exemplars.readers.labels import classes_of
from exemplars.readers.names import TRUE, TRUE_OR_FALSE, among, find, fold, listing, quoted
from exemplars.readers.reading import Reading
from exemplars.readers.spellings import commonest_spellings, known_spellings
from exemplars.support.pictures import on_one_scale
from exemplars.support.splits import held_out


@dataclass(frozen=True)
class Rows:
    """What a reader found in one file or folder."""

    name: str
    kind: Kind
    items: Any  # an array or a DataFrame, as `kind` says
    cells: pd.DataFrame  # any labels, and the other columns as written, under the rows' names
    fingerprints: Sequence[Hashable | None]  # equal for copies, and None for a row that counts as no copy


def to_dataset(given: Rows, held: Rows | None, reading: Reading, seed: int) -> Dataset:
    """The test rows are `held`, or else a share of the `given` rows. Training rows keep their order."""
    features = given.items if given.kind == "table" else None
    spelt = commonest_spellings(given.cells[reading.label].astype(object), reading, beside=features)
    may_be_quantity = given.kind != "image" and reading.label not in reading.as_written
    classes = classes_of(spelt, given.name, reading, may_be_quantity)

    rows = given
    if held is not None:
        rows = _joined(given, held)
        spelt = np.append(spelt, _test_labels(held, classes, reading))
    labels = pd.Index(classes).get_indexer(spelt)
    origins = rows.cells.index.to_numpy(object)
    copies = _first_copies(rows.fingerprints)
    if held is None:
        test = held_out(labels, copies, seed)
        _check_classes_are_tested(labels, test, classes, origins, reading)
    else:
        test = np.arange(len(given.cells), len(labels))
    _note_duplicates(copies, labels, origins, reading)
    meets_rule = _meets_rule(rows, reading) if reading.rule else None

    items = rows.items
    if rows.kind == "image":
        items = on_one_scale(items, reading.note)
    elif rows.kind == "table":
        items = items.reset_index(drop=True)
    return Dataset(
        name=rows.name,
        kind=rows.kind,
        items=items,
        labels=labels,
        classes=tuple(classes),
        origins=origins,
        train=np.setdiff1d(np.arange(len(labels)), test),
        test=test,
        meets_rule=meets_rule,
        notes=tuple(reading.notes),
        cells=rows.cells.drop(columns=[reading.label, reading.text], errors="ignore"),
        copies=copies,
        shuffled=held is None,
    )


def _joined(train: Rows, test: Rows) -> Rows:
    if test.items.shape[1:] != train.items.shape[1:]:
        raise InputError(f"The test rows have {test.items.shape[1]:,} values each, unlike the training rows.")
    join = pd.concat if train.kind == "table" else np.concatenate
    items = join([train.items, test.items])
    cells = pd.concat([train.cells, test.cells])
    return Rows(train.name, train.kind, items, cells, [*train.fingerprints, *test.fingerprints])


def _test_labels(test: Rows, classes: list[str], reading: Reading) -> np.ndarray:
    """The test rows' labels, spelt as the classes are. One that is not known is empty."""
    if reading.label in test.cells:
        spelt = known_spellings(test.cells[reading.label].astype(object), reading, classes)
    else:
        spelt = np.full(len(test.cells), "", dtype=object)
    reading.note(f"Test rows from {test.name}: {len(test.cells):,}.")
    new = sorted(set(spelt) - {"", *classes})
    if new:
        reading.note(f"No training row has these labels, so they count as unknown: {quoted(new)}.")
    return spelt


def _first_copies(fingerprints: Sequence[Hashable | None]) -> np.ndarray:
    """For each row, the position of the first row with its fingerprint."""
    first_with: dict[Hashable, int] = {}
    copies = np.arange(len(fingerprints))
    for row, fingerprint in enumerate(fingerprints):
        if fingerprint is not None:
            copies[row] = first_with.setdefault(fingerprint, row)
    return copies


def _check_classes_are_tested(
    labels: np.ndarray, test: np.ndarray, classes: list[str], origins: np.ndarray, reading: Reading
) -> None:
    if not len(test):
        raise InputError(f"No two different rows share a label ({quoted(classes)}), so none can be held out to test.")
    untested = [f"{classes[label]!r} ({origins[labels == label][0]})" for label in np.setdiff1d(labels, labels[test])]
    if untested:
        reading.note(f"These classes are trained on, but too rare to be tested: {listing(untested)}.")


def _note_duplicates(copies: np.ndarray, labels: np.ndarray, origins: np.ndarray, reading: Reading) -> None:
    pairs = [f"{origins[row]} = {origins[first]}" for row, first in enumerate(copies) if row != first]
    if pairs:
        reading.note(f"Found duplicates, which a split of ours keeps together: {listing(pairs)}.")
    disagrees = (labels != labels[copies]) & (labels >= 0)
    if disagrees.any():
        in_conflict = np.isin(copies, copies[disagrees])
        reading.note(f"These have a duplicate with another label: {listing(origins[in_conflict])}.")


def _meets_rule(rows: Rows, reading: Reading) -> np.ndarray:
    """The rule is a true/false column, or else a regular expression on the texts or the file names."""
    if rows.kind == "image":
        meets = _matches(reading.rule, [path.name for path in rows.items])
        read_as = "a regular expression"
    elif rows.kind == "text" and not among(reading.rule, rows.cells):
        meets = _matches(reading.rule, rows.items)
        read_as = "a regular expression"
    else:
        name = find(reading.rule, rows.cells.columns, "rule column", "A pattern needs a text column.")
        meets = _truth_values(rows.cells[name].astype(object))
        read_as = f"the true/false column {name!r}"
    reading.note(f"The rule was read as {read_as}; it is met by {meets.sum():,} of {len(meets):,} examples.")
    return meets


def _matches(rule: str, texts: Sequence[str]) -> np.ndarray:
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise InputError(f"The rule {rule!r} is not a valid regular expression: {error}.") from error
    return np.array([pattern.search(text) is not None for text in texts])


def _truth_values(cells: pd.Series) -> np.ndarray:
    for origin, cell in cells.items():
        if fold(cell) not in TRUE_OR_FALSE:
            raise InputError(f"The rule names {cells.name!r}, but {origin} holds {cell!r:.60}, not true or false.")
    return np.array([fold(cell) in TRUE for cell in cells])
