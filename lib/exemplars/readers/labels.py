"""The last step of every reader: classes from labels, the rule, the split, and what to know about them."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.doubts import roughly, unify
from exemplars.readers.limits import check_limit
from exemplars.readers.names import FLAG, MISSING, NUMBER_LIKE, TRUE, among, find, fold, listing, quoted
from exemplars.readers.reading import Reading
from exemplars.support.pictures import on_one_scale
from exemplars.support.splits import held_out


class Rows(NamedTuple):
    """What a reader found in one file or folder."""

    name: str
    kind: str
    items: Any
    cells: pd.DataFrame  # any labels, and the other columns as written, under the rows' names
    fingerprints: Any  # equal for copies


def labelled(rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The rows that have a label. NA, ? and the like mean none, but "none" among words and - beside + are classes."""
    keys = rows[reading.label].map(fold)
    marks = set(filter(MISSING.fullmatch, keys))
    if words := {key for key in set(keys) - marks if not NUMBER_LIKE.fullmatch(key) and not FLAG.fullmatch(key)}:
        marks -= {"none", "-"} if "+" in words else {"none"}
    absent = keys.isin([""] if reading.label in reading.as_written else marks)
    if taken := quoted(rows[reading.label][absent & keys.ne("")].unique()):
        reading.note(f"Took {taken} for a missing label. If it is a class, set `as_written` to {reading.label!r}.")
    return reading.without(rows, absent, "with no label")


def assemble(rows: Rows, held: Rows | None, reading: Reading, seed: int) -> dict[str, Any]:
    """The fields of a Dataset. The test rows are `held`, or else a share of `rows`. Training rows keep their order."""
    name, kind, items, cells, fingerprints = rows
    reading.testing, count = False, len(cells)
    spelled = unify(cells[reading.label], reading, beside=items if kind == "table" else None)
    classes = _classes(Counter(spelled), rows, reading)
    if held:
        if held.items.shape[1:] != items.shape[1:]:
            raise InputError(f"The test rows have {held.items.shape[1]:,} values each, unlike the training rows.")
        items = pd.concat([items, held.items]) if kind == "table" else np.concatenate([items, held.items])
        cells, fingerprints = pd.concat([cells, held.cells]), [*fingerprints, *held.fingerprints]
        spelled = np.append(spelled, unify(cells[reading.label].iloc[count:], reading, classes))
        reading.note(f"Test rows from {held.name}: {len(held.cells):,}.")
        if new := quoted(sorted(set(spelled) - {"", *classes})):
            reading.note(f"No training row has these labels, so they count as unknown: {new}.")
    labels, origins = pd.Index(classes).get_indexer(spelled), cells.index.to_numpy(object)
    first: dict = {}
    copies = np.array([first.setdefault(key, row) if key else row for row, key in enumerate(fingerprints)])
    test = np.arange(count, len(labels)) if held else held_out(labels, copies, seed)
    if not len(test):
        raise InputError(f"No two different rows share a label ({quoted(classes)}), so none can be held out to test.")
    if not held and (rare := [f"{classes[c]!r} ({origins[labels == c][0]})" for c in set(labels) - set(labels[test])]):
        reading.note(f"These classes are trained on, but too rare to be tested: {listing(rare)}.")
    if pairs := [f"{origins[row]} = {origins[copy]}" for row, copy in enumerate(copies) if row != copy]:
        reading.note(f"Found duplicates, which a split of ours keeps together: {listing(pairs)}.")
    if torn := listing(origins[np.isin(copies, copies[(labels != labels[copies]) & (labels >= 0)])]):
        reading.note(f"These have a duplicate with another label: {torn}.")
    meets = _meets_rule(kind, items, cells, reading) if reading.rule else None
    items = on_one_scale(items, reading.note) if kind == "image" else items
    return {
        "name": name,
        "kind": kind,
        "items": items.reset_index(drop=True) if isinstance(items, pd.DataFrame) else items,
        "labels": labels,
        "classes": tuple(classes),
        "origins": origins,
        "train": np.setdiff1d(range(len(labels)), test),
        "test": test,
        "meets_rule": meets,
        "notes": tuple(reading.notes),
        "cells": cells.drop(columns=[reading.label, reading.text], errors="ignore"),
        "copies": copies,
        "shuffled": not held,
    }


def _classes(sizes: Counter, rows: Rows, reading: Reading) -> list[str]:
    """The classes in order. Many different numbers are a quantity, unless they number classes: 0, 1, 2 and so on."""
    numbers = roughly(pd.Series([*sizes], sizes)).dropna()
    many = len(numbers) > 10 and rows.kind != "image" and reading.label not in reading.as_written
    if many and (min(numbers) not in (0, 1) or set(np.diff(sorted(numbers))) != {1} or min(sizes.values()) < 3):
        raise InputError(
            f"{reading.label!r} holds {len(numbers):,} different numbers, such as {quoted(numbers.index, 3)}. "
            "Predicting a quantity is regression, which exemplars does not explain: group the values into a few "
            f"classes. If each number is a class, set `as_written` to {reading.label!r}."
        )
    check_limit(len(sizes), "classes", rows.name, f"Are these the labels? They begin {quoted(sizes, 3)}.")
    if len(sizes) == 1:
        raise InputError(f"The labels hold a single class, {quoted(sizes)}, and need two. {' '.join(reading.notes)}")
    return sorted(sizes, key=lambda label: (numbers.get(label, np.inf), fold(label)))


def _meets_rule(kind: str, items: Any, cells: pd.DataFrame, reading: Reading) -> np.ndarray:
    """The rule is a true/false column, or else a regular expression on the texts or the file names."""
    if kind == "image" or (kind == "text" and not among(reading.rule, cells)):
        try:
            pattern, read_as = re.compile(reading.rule), "a regular expression"
        except re.error as error:
            raise InputError(f"The rule {reading.rule!r} is not a valid regular expression: {error}.") from error
        found = [pattern.search(item.name if kind == "image" else item) for item in items]
    else:
        name = find(reading.rule, cells.columns, "rule column", "A pattern needs a text column.")
        for origin, cell in cells[name].items():
            if not FLAG.fullmatch(fold(cell)):
                raise InputError(f"The rule names {name!r}, but {origin} holds {cell!r:.60}, not true or false.")
        found, read_as = [TRUE.fullmatch(fold(cell)) for cell in cells[name]], f"the true/false column {name!r}"
    meets = np.array(found, bool)
    reading.note(f"The rule was read as {read_as}; it is met by {meets.sum():,} of {len(meets):,} examples.")
    return meets
