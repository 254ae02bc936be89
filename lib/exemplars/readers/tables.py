"""Gives each column of a table its role: label, text, number, category, split, rule, or none.

Only the training rows decide the roles, so that what is said of a test row does not depend on the other test rows.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers import columns
from exemplars.readers.doubts import predictor, unify
from exemplars.readers.grids import Grid, Unsolved
from exemplars.readers.labels import Rows, labelled
from exemplars.readers.limits import check_shape
from exemplars.readers.names import FLAG, among, find, find_all, fold, listing, quoted, written
from exemplars.readers.numbers import read_numbers
from exemplars.readers.reading import LISTS, Reading

_FEW_BESIDE_TEXT = 7
_NO_HEADER = "If the file has no header row, add one, or set `header` to False and the columns are named 1, 2, 3..."


def read_table(grid: Grid, reading: Reading, test: Callable | None) -> tuple[Rows, Rows | None]:
    """A table as texts or as features, and any test rows. `test` reads their file."""
    _respell(reading, list(grid.cells))
    if reading.header and columns.header_is_data(grid.cells, reading.label):
        raise InputError(f"The first row looks like data: {reading.label!r} is also a label. {_NO_HEADER}")
    _align(grid, reading)
    held = _divide(grid, reading, test)
    rows = _training_rows(grid, reading)
    reading.testing, reading.use = True, [reading.text] if reading.text else list(rows.items)
    held = test() if test else held
    try:
        return rows, _test_rows(held, reading, rows, grid) if held else None
    except InputError as error:
        raise InputError(f"In the test rows: {error}") from error


def _respell(reading: Reading, names: list[str]) -> None:
    """Spell each column that an option names as the table does."""
    if not reading.label:
        raise InputError(f"Set `label` to the column that holds the classes. The columns are: {quoted(names, 40)}.")
    for role in ("label", "text", "split", "names"):
        setattr(reading, role, find(getattr(reading, role), names, f"{role} column", _NO_HEADER))
    for role in LISTS:
        setattr(reading, role, find_all(getattr(reading, role), names, "column"))
    if reading.label in (reading.text, reading.split):
        raise InputError(f"{reading.label!r} is the label column, so `text` and `split` cannot name it too.")


def _align(grid: Grid, reading: Reading) -> None:
    """Make sure that the cells are values, each in its own column. A text that runs on is made whole."""
    cells = grid.cells
    if twice := quoted(cells.columns[cells.columns.duplicated()]):
        raise InputError(f"Several columns are named {twice}. Rename them.")
    for name in cells.columns.difference([*reading.ignore, *reading.as_written]):
        needed = name in (reading.label, reading.text, *(reading.use or [name]))
        if needed and (formulas := listing([at for at, cell in cells[name].items() if isinstance(cell, Unsolved)])):
            raise InputError(
                f"Column {name!r} holds formulas with no saved result, in {formulas}. Open the file in a spreadsheet "
                "program and save it. Or name the column in `as_written`, if those are text, or in `ignore`."
            )
    unnamed = list(takewhile(columns.UNNAMED.fullmatch, cells.columns[:0:-1]))[::-1]
    stray = [name for name in unnamed if name not in reading.ignore and cells[name].eq("").any()]
    last, spilled = cells.columns[-len(unnamed) - 1], cells[stray].map(written).ne("").any(axis=1)
    if spilled.any() and (last == reading.text or columns.is_free_text(cells[last])):
        reading.note(
            f"The text runs on into {quoted(stray)} in {listing(cells.index[spilled])}, and was joined with commas. "
            "If those cells are something else, name their columns in `ignore`."
        )
        cells[last] = [", ".join(filter(None, map(written, row))) for row in cells[[last, *stray]].to_numpy()]
        cells[stray], spilled = "", False
    uneven = cells.index.isin(grid.uneven) | (spilled & bool(grid.separator))
    if reading.ragged == "skip":
        grid.cells = reading.without(cells, uneven, "of uneven length")
    elif uneven.any() and not reading.ragged:
        raise InputError(
            f"{grid.name} has a cell too few or too many in {listing(cells.index[uneven])}, so values may stand in the "
            "wrong columns. Add the missing cell, or put quotes around a value that contains the separator. Or set "
            "`ragged` to skip, to leave such rows out, or to keep, if their cells are in the right columns."
        )


def _divide(grid: Grid, reading: Reading, test: object) -> Grid | None:
    """If a column marks the rows as train or test, take the test rows out of `grid`."""
    cells = grid.cells
    free = cells.columns.difference([reading.label, *reading.ignore, *reading.keep, *reading.use])
    found = [reading.split] if reading.split else [name for name in free if columns.marks_split(cells[name])]
    if not found:
        return None
    if test or len(found) > 1:
        raise InputError(
            f"The test rows are given twice, once by {quoted(found)}. Give them by `test` or by `split`, not by both, "
            "and name a column that is not meant in `ignore`."
        )
    (name,) = found
    if not reading.split and fold(name) in columns.VAGUE_FLAGS and FLAG.fullmatch(max(map(fold, cells[name]))):
        raise InputError(
            f"Column {name!r} is true or false. If true marks the {'training' if 'train' in fold(name) else 'test'} "
            f"rows, set `split` to {name!r}. If it is a feature, set `keep` to {name!r}."
        )
    reading.split = name
    cells = reading.without(cells, cells[name].map(written).eq(""), "with no split")
    side = columns.sides(cells[name])
    if set(side) != {"train", "test"}:
        raise InputError(
            f"The split column {name!r} must mark some rows as train and the others as test, but it holds "
            f"{listing([f'{cell!r} in {at}' for at, cell in side.drop_duplicates().items()])}. "
            "If it marks no split, name it in `keep` or `ignore`."
        )
    grid.cells = cells[side == "train"]
    return Grid(f"column {name!r}", cells[side == "test"], separator=grid.separator)


def _training_rows(grid: Grid, reading: Reading) -> Rows:
    """The labelled rows. Fills in `reading.text`."""
    cells = grid.cells = labelled(grid.cells, reading)
    labels, sure = cells[reading.label].map(fold).to_numpy(), {*reading.use, *reading.keep, *reading.as_written}
    roles, rest = defaultdict(list), []
    for name in cells.columns.difference([reading.label, reading.text, reading.split], sort=False):
        if name in reading.ignore or name not in (reading.use or [name]):
            roles["Left out (as asked)"].append(name)
        elif name not in sure and (why := "names the rows" if name == reading.names else columns.useless(cells[name])):
            roles[f"Left out ({why})"].append(name)
        else:
            rest.append(name)
    others = [name for name in rest if fold(name) != fold(reading.rule)]
    texts = [
        name for name in others if name not in reading.keep and columns.is_free_text(cells[name], len(others) == 1)
    ]
    if texts and not reading.text:
        if len(texts) > 1:
            raise InputError(
                f"Columns {quoted(texts)} all hold free text. Set `text` to one, or name them in `ignore`."
            )
        reading.text = others.pop(others.index(texts[0]))
        # Many columns may predict together what none does alone.
        if rival := predictor(cells[others], labels) or (len(others) > _FEW_BESIDE_TEXT and others[0]):
            raise InputError(
                f"Column {reading.text!r} holds free text, and other columns, such as {rival!r}, may predict the "
                f"label. A model takes one or the other. For the text, set `text` to {reading.text!r}. For the other "
                f"columns, set `ignore` to {reading.text!r}."
            )
    if reading.text:
        reading.note(f"Read column {reading.text!r} as free text.")
        roles["Left out (only the text is used)"], rest = others, []
    numbers = read_numbers(cells[[name for name in rest if name not in reading.as_written]], grid, reading)
    features, width = {}, 0
    for name in rest:
        if name not in sure and (why := _doubtful(cells[name], numbers.get(name), labels)):
            roles[f"Left out ({why})"].append(name)
        elif name in numbers:
            features[name], width = numbers[name], width + 1
            roles["Read as numbers"].append(name)
        else:
            features[name] = unify(cells[name], reading, beside=pd.DataFrame({"label": labels}))
            width += len(set(features[name]))
            roles["Read as categories"].append(name)
    check_shape(len(cells), width, "With a feature for each category (`ignore` leaves a column out), the table")
    reading.notes += [f"{role}: {quoted(names, len(names))}." for role, names in roles.items() if names]
    if not features and not reading.text:
        raise InputError(f"The table has no text or features beside its labels. {' '.join(reading.notes)}")
    return _rows(grid, reading, features)


def _doubtful(column: pd.Series, numbers: Any, labels: np.ndarray) -> str:
    """Why a column is left out after all. One that may identify the rows, and predicts the label, is a question."""
    if numbers is None and (~column.duplicated(keep=False)).sum() > max(10, len(column) / 2):
        return "too varied to be categories; if it is the text, set `text`"
    if not columns.may_identify(column, numbers) and not columns.UNNAMED.fullmatch(column.name):
        return ""
    if predictor(pd.DataFrame({"value": numbers, "category": "_" + column.astype(str).to_numpy(object)}), labels):
        raise InputError(
            f"Column {column.name!r} looks like an identifier or a row counter, yet it predicts the label. If it only "
            f"names the rows, set `ignore` to {column.name!r}. If it is a real feature, set `keep` to {column.name!r}, "
            "or `as_written` to make each value a category."
        )
    return "may be an identifier, and has no bearing on the label; `keep` keeps it"


def _test_rows(grid: Grid, reading: Reading, train: Rows, their: Grid) -> Rows:
    """Rows with the columns of `train`, in any order. They need no labels."""
    spelling = {fold(name): name for name in train.cells}
    grid.cells = grid.cells.rename(columns=lambda name: name if name in train.cells else spelling.get(fold(name), name))
    grid.decimal = their.decimal if grid.separator == their.separator else ""
    _align(grid, reading)
    cells, features, needed = grid.cells, {}, [*reading.use, reading.rule]
    if absent := quoted([name for name in train.cells.columns.difference(cells.columns) if among(name, needed)]):
        raise InputError(f"{grid.name} lacks the training columns {absent}. Add them, or name them in `ignore`.")
    if not reading.text:
        features = read_numbers(cells[train.items.select_dtypes("number").columns], grid, reading)
        for name, values in features.items():
            ours, theirs = ("%" in str(part[name].unique()[:50]) for part in (train.cells, cells))
            if ours != theirs and (abs(values if ours else train.items[name]) > 1).any():
                raise InputError(
                    f"Column {name!r} has percent signs in one file, and bare numbers over 1 in the other: 84 may mean "
                    "84% or 8,400%. Write both alike."
                )
        for name, known in train.items.select_dtypes(exclude="number").items():
            features[name] = unify(cells[name], reading, known.unique())
            if new := quoted(sorted(set(features[name]) - set(known))):
                reading.note(f"No training row has these values of {name!r}: {new}.")
    return _rows(grid, reading, features)


def _rows(grid: Grid, reading: Reading, features: dict) -> Rows:
    """The rows that have a text or some features, with their names."""
    cells = grid.cells
    if reading.names in cells:
        cells = cells.set_axis([written(cell) or origin for origin, cell in cells[reading.names].items()])
    items = pd.DataFrame(features or {"text": list(map(written, cells[reading.text]))})
    empty = (items.isna() | items.eq("")).all(axis=1).to_numpy()
    cells, items = reading.without(cells, empty, "with no text" if reading.text else "with no features"), items[~empty]
    if reading.text:
        return Rows(grid.name, "text", items["text"].to_numpy(object), cells, items["text"])
    return Rows(grid.name, "table", items, cells, columns.fingerprints(items))
