"""Gives each column of a table its role: label, text, number, category, split, rule, or none.

Only the training rows decide the roles, so that what is said of a test row does not depend on the other test rows.
"""

from collections import defaultdict

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.alignment import NO_HEADER, align, check_header
from exemplars.readers.association import has_bearing
from exemplars.readers.columns import UNNAMED, Column
from exemplars.readers.grids import Grid
from exemplars.readers.identifiers import is_identifier, may_identify
from exemplars.readers.labels import labelled
from exemplars.readers.limits import check_matrix
from exemplars.readers.names import among, find, find_all, fold, quoted, written
from exemplars.readers.numbers import read_numbers
from exemplars.readers.reading import Reading
from exemplars.readers.rows import Rows
from exemplars.readers.spellings import commonest_spellings, known_spellings
from exemplars.readers.texts import choose_text, is_free_text

Roles = defaultdict[str, list[str]]  # for the notes: what was done, and to which columns


def prepare(grid: Grid, reading: Reading) -> None:
    """Spell each column that an option names as the table does, and check that the cells are in their places."""
    names = list(grid.cells)
    if not reading.label:
        raise InputError(f"Set `label` to the column that holds the classes. The columns are: {quoted(names, 40)}.")
    reading.label = find(reading.label, names, "label column", NO_HEADER)
    reading.text = find(reading.text, names, "text column", NO_HEADER)
    reading.split = find(reading.split, names, "split column", NO_HEADER)
    reading.names = find(reading.names, names, "names column", NO_HEADER)
    reading.use = find_all(reading.use, names, "column")
    reading.ignore = find_all(reading.ignore, names, "column")
    reading.keep = find_all(reading.keep, names, "column")
    reading.as_written = find_all(reading.as_written, names, "column")
    reading.merge = find_all(reading.merge, names, "column")
    if reading.label in (reading.text, reading.split):
        raise InputError(f"{reading.label!r} is the label column, so `text` and `split` cannot name it too.")
    if reading.header:
        check_header(grid, reading.label)
    align(grid, reading, needed=[reading.label, reading.text, *(reading.use or names)])


def training_rows(grid: Grid, reading: Reading) -> Rows:
    """The labelled rows, as texts or as features. Sets `reading.text` if it finds the text."""
    grid.cells = labelled(grid.cells, reading)
    labels = grid.column(reading.label).map(fold).to_numpy(object)
    roles: Roles = defaultdict(list)
    columns = _usable_columns(grid, reading, roles)
    if not reading.text:
        columns = _settle_text(columns, labels, reading, roles)

    features = {}
    if reading.text:
        reading.note(f"Read column {reading.text!r} as free text.")
        roles["Left out (only the text is used)"] = [column.name for column in _without_rule(columns, reading)]
    else:
        features = _features(columns, labels, grid, reading, roles)
    for role, names in roles.items():
        if names:
            reading.note(f"{role}: {quoted(names, len(names))}.")
    if not features and not reading.text:
        raise InputError(f"The table has no text or features beside its labels. {' '.join(reading.notes)}")
    return _rows(grid, features, reading)


def test_rows(grid: Grid, train: Rows, train_grid: Grid, reading: Reading) -> Rows:
    """Rows with the columns of `train`, in any order. They need no labels."""
    spelling = {fold(name): name for name in train.cells}
    grid.cells.columns = [name if name in train.cells else spelling.get(fold(name), name) for name in grid.cells]
    grid.decimal = train_grid.decimal if grid.separator == train_grid.separator else ""
    used = used_columns(train, reading)
    align(grid, reading, needed=[reading.label, *used])
    absent = [name for name in train.cells.columns.difference(grid.cells.columns) if among(name, [*used, reading.rule])]
    if absent:
        raise InputError(
            f"{grid.name} lacks the training columns {quoted(absent)}. Add them, or name them in `ignore`."
        )
    if reading.text:
        return _rows(grid, {}, reading)

    number_columns = [Column(grid.cells[name]) for name in train.items.select_dtypes("number")]
    features = read_numbers(number_columns, grid, reading)
    for name, values in features.items():
        _check_percent_signs(train.cells[name], train.items[name].to_numpy(), grid.cells[name], values)
    for name, known in train.items.select_dtypes(exclude="number").items():
        features[name] = known_spellings(grid.column(name), reading, known.unique())
        new = sorted(set(features[name]) - set(known))
        if new:
            reading.note(f"No training row has these values of {name!r}: {quoted(new)}.")
    return _rows(grid, {name: features[name] for name in used}, reading)


def used_columns(train: Rows, reading: Reading) -> list[str]:
    """The columns from which the model learns."""
    return [reading.text] if reading.text else list(train.items)


def _is_vouched_for(name: str, reading: Reading) -> bool:
    """Whether the user has said that a column is a feature."""
    return name in reading.use or name in reading.keep or name in reading.as_written


def _usable_columns(grid: Grid, reading: Reading, roles: Roles) -> list[Column]:
    """The columns that could be the text or a feature."""
    usable = []
    for name, cells in grid.cells.items():
        if name in (reading.label, reading.text, reading.split):
            continue
        column = Column(cells)
        reason = _plain_reason_to_leave_out(column, reading)
        if reason:
            roles[f"Left out ({reason})"].append(name)
        else:
            usable.append(column)
    return usable


def _plain_reason_to_leave_out(column: Column, reading: Reading) -> str | None:
    if column.name in reading.ignore or (reading.use and column.name not in reading.use):
        return "as asked"
    if _is_vouched_for(column.name, reading):
        return None
    if column.name == reading.names:
        return "names the rows"
    if column.is_constant():
        return "empty, or the same in every row"
    if is_identifier(column):
        return "an identifier"
    if column.holds_dates():
        return "dates or times"
    return None


def _without_rule(columns: list[Column], reading: Reading) -> list[Column]:
    rule = fold(reading.rule)
    return [column for column in columns if fold(column.name) != rule]


def _settle_text(columns: list[Column], labels: np.ndarray, reading: Reading, roles: Roles) -> list[Column]:
    """Set `reading.text` if the table is one of texts, and return the columns that have no role yet."""
    candidates = _without_rule(columns, reading)
    alone = len(candidates) == 1
    texts = [column for column in candidates if column.name not in reading.keep and is_free_text(column, alone)]
    if not texts:
        return columns
    others = [column for column in candidates if column not in texts]
    text = choose_text(texts, others, labels, reading)
    if text is None:
        roles["Left out (free text beside the features; `text` reads it in their place)"] = [c.name for c in texts]
        return [column for column in columns if column not in texts]
    reading.text = text.name
    return [column for column in columns if column is not text]


def _features(
    columns: list[Column], labels: np.ndarray, grid: Grid, reading: Reading, roles: Roles
) -> dict[str, np.ndarray]:
    """Each column as numbers or as categories."""
    numbers = read_numbers([column for column in columns if column.name not in reading.as_written], grid, reading)
    features = {}
    width = 0  # once each category is a feature of its own
    for column in columns:
        name = column.name
        reason = None if _is_vouched_for(name, reading) else _doubt(column, numbers.get(name), labels)
        if reason:
            roles[f"Left out ({reason})"].append(name)
        elif name in numbers:
            features[name] = numbers[name]
            width += 1
            roles["Read as numbers"].append(name)
        else:
            features[name] = commonest_spellings(column.cells, reading, beside=pd.DataFrame({"label": labels}))
            width += len(set(features[name]))
            roles["Read as categories"].append(name)
    check_matrix(len(labels), width, "With a feature for each category (`ignore` leaves a column out), the table")
    return features


def _doubt(column: Column, numbers: np.ndarray | None, labels: np.ndarray) -> str | None:
    """Why a column is left out after all. One that may identify the rows, and predicts the label, is a question."""
    if numbers is None and column.is_too_varied():
        return "too varied to be categories; if it is the text, set `text`"
    if not may_identify(column, numbers) and not UNNAMED.fullmatch(column.name):
        return None
    views = [pd.Series([f"category {cell}" for cell in column.cells])]
    if numbers is not None:
        views.append(pd.Series(numbers))
    if any(has_bearing(view, labels, tests=2) for view in views):
        raise InputError(
            f"Column {column.name!r} looks like an identifier or a row counter, yet it predicts the label. If it only "
            f"names the rows, set `ignore` to {column.name!r}. If it is a real feature, set `keep` to {column.name!r}, "
            "or `as_written` to make each value a category."
        )
    return "may be an identifier, and has no bearing on the label; `keep` keeps it"


def _check_percent_signs(
    train_cells: pd.Series, train_values: np.ndarray, test_cells: pd.Series, test_values: np.ndarray
) -> None:
    in_train = "%" in "".join(map(str, train_cells.unique()[:50].tolist()))
    in_test = "%" in "".join(map(str, test_cells.unique()[:50].tolist()))
    bare_values = test_values if in_train else train_values
    if in_train != in_test and (abs(bare_values) > 1).any():
        raise InputError(
            f"Column {train_cells.name!r} has percent signs in one file, and bare numbers over 1 in the other: 84 may "
            "mean 84% or 8,400%. Write both alike."
        )


def _rows(grid: Grid, features: dict[str, np.ndarray], reading: Reading) -> Rows:
    """The rows that have a text or some features, with their names."""
    cells = grid.cells
    if reading.names in cells:
        cells = cells.set_axis([written(cell) or origin for origin, cell in grid.column(reading.names).items()])
    if reading.text:
        texts = grid.column(reading.text).map(written).to_numpy(object)
        cells = reading.without(cells, texts == "", "with no text")
        texts = texts[texts != ""]
        return Rows(grid.name, "text", texts, cells, fingerprints=list(texts))

    is_empty = np.ones(len(cells), bool)
    for values in features.values():
        is_empty &= values == "" if values.dtype == object else np.isnan(values)
    cells = reading.without(cells, is_empty, "with no features")
    items = pd.DataFrame(features)[~is_empty]
    return Rows(grid.name, "table", items, cells, _fingerprints(items))


def _fingerprints(features: pd.DataFrame) -> list[int | None]:
    """Equal for copies. None for a row that chance would repeat anyway, as in a table of sex and class alone."""
    expected_twins = np.full(len(features), float(len(features)))  # if the columns were independent
    for _, column in features.items():
        codes, _ = pd.factorize(column, use_na_sentinel=False)
        expected_twins *= np.bincount(codes)[codes] / len(codes)
        if expected_twins.max() <= 1:
            break
    hashes = pd.util.hash_pandas_object(features, index=False).tolist()
    return [value if twins <= 1 else None for value, twins in zip(hashes, expected_twins, strict=True)]
