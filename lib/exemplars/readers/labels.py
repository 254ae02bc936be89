"""The last step of every reader: classes from labels, the split, and what to know about both."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.doubts import unify
from exemplars.readers.limits import check_limit
from exemplars.readers.names import FLAG, MISSING, counted, fold, listing, quoted
from exemplars.readers.reading import Reading
from exemplars.support.splits import held_out

_NUMBER = re.compile(r"-?\d+([.,]\d+)?(e-?\d+)?")


class Rows(NamedTuple):
    """What a reader found in one file or folder."""

    name: str
    kind: str
    items: Any
    labels: pd.Series  # as written, under the rows' names; "" where a test row has none
    fingerprints: Any  # equal for copies
    meets_rule: Any
    cells: Any = None


def labelled(rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The rows that have a label. NA, ? and the like mean none, but "none" among words and - beside + are classes."""
    keys = rows[reading.label].map(fold)
    marks = set(filter(MISSING.fullmatch, keys))
    if words := {key for key in set(keys) - marks if not _NUMBER.fullmatch(key) and not FLAG.fullmatch(key)}:
        marks -= {"none", "-"} if "+" in words else {"none"}
    absent = keys.isin([""] if reading.label in reading.as_written else marks)
    if taken := quoted(rows[reading.label][absent & keys.ne("")].unique()):
        reading.note(f"Took {taken} for a missing label. If it is a class, set `as_written` to {reading.label!r}.")
    return reading.without(rows, absent, "with no label")


def assemble(rows: Rows, held: Rows | None, reading: Reading, seed: int) -> dict[str, Any]:
    """The fields of a Dataset. The test rows are `held`, or else a share of `rows`. Training rows keep their order."""
    reading.testing, count = False, len(rows.labels)
    spelled = unify(rows.labels, reading.label, reading, beside=rows.items if rows.kind == "table" else None)
    classes = _classes(Counter(spelled), rows, reading)
    if held:
        theirs = unify(held.labels, reading.label, reading, classes)
        reading.note(f"Read {counted(len(theirs), 'test row')} from {held.name}.")
        if new := quoted(sorted(set(theirs) - {"", *classes})):
            reading.note(f"No training row has these labels, so they count as unknown: {new}.")
        rows, spelled = Rows(*map(_joined, rows, held)), np.append(spelled, theirs)
    labels, origins = pd.Index(classes, dtype=object).get_indexer(spelled), rows.labels.index.to_numpy(object)
    first: dict = {}
    copies = np.array([first.setdefault(key, row) if key else row for row, key in enumerate(rows.fingerprints)])
    test = np.arange(count, len(labels)) if held else held_out(labels, copies, seed)
    if not len(test):
        raise InputError(f"No two different rows share a label ({quoted(classes)}), so none can be held out to test.")
    if not held and (
        rare := [f"{classes[c]!r} ({origins[labels == c][0]})" for c in np.setdiff1d(labels, labels[test])]
    ):
        reading.note(f"These classes are trained on, but too rare to be tested: {listing(rare)}.")
    if pairs := [f"{origins[row]} = {origins[copy]}" for row, copy in enumerate(copies) if row != copy]:
        reading.note(
            f"Found {counted(len(pairs), 'duplicate')}, which a split of ours keeps together: {listing(pairs)}."
        )
    if torn := listing(origins[np.isin(copies, copies[(labels != labels[copies]) & (labels >= 0)])]):
        reading.note(f"These have a duplicate with another label: {torn}.")
    fields = rows._asdict() | {"labels": labels, "classes": tuple(classes), "origins": origins, "copies": copies}
    del fields["fingerprints"]
    return fields | {"train": np.delete(np.arange(len(labels)), test), "test": test, "shuffled": not held}


def _joined(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, pd.Series | pd.DataFrame):
        return pd.concat([ours, theirs], ignore_index=ours.ndim > 1)
    return np.concatenate([ours, theirs]) if isinstance(ours, np.ndarray | list) else ours


def _classes(sizes: Counter, rows: Rows, reading: Reading) -> list[str]:
    """The classes in order. Many different numbers are a quantity, unless they number classes: 0, 1, 2 and so on."""
    number = {label: float(label.replace(",", ".")) for label in sizes if _NUMBER.fullmatch(label)}
    values = sorted(number.values())
    many = len(values) > 10 and rows.kind != "image" and reading.label not in reading.as_written
    if many and (values[0] not in (0, 1) or set(np.diff(values)) != {1} or min(sizes.values()) < 3):
        raise InputError(
            f"{reading.label!r} holds {len(values):,} different numbers, from {values[0]:g} to {values[-1]:g}. "
            "Predicting a quantity is regression, which exemplars does not explain: group the values into a few "
            f"classes. If each number is a class, set `as_written` to {reading.label!r}."
        )
    check_limit(len(sizes), "classes", rows.name, f"Are these the labels? They begin {quoted(sizes, 3)}.")
    if len(sizes) == 1:
        raise InputError(f"The labels hold a single class, {quoted(sizes)}, and need two. {' '.join(reading.notes)}")
    return sorted(sizes, key=lambda label: (number.get(label, np.inf), fold(label)))
