"""Gives each column of a table its role: label, text, number, category, rule, or none.

Only the training rows decide the roles, so that what is said of a test row does not depend on the other test rows.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.columns import TEST, TRAIN, UNNAMED, free_text, header_is_data, may_identify, useless
from exemplars.readers.grids import Grid
from exemplars.readers.labels import Rows, has_label, keep
from exemplars.readers.limits import check_shape
from exemplars.readers.names import counted, find, fold, listing, quoted, unify, written
from exemplars.readers.numbers import readings, settle
from exemplars.readers.rule import from_flags, from_pattern

_NO_HEADER = "If the file has no header row, add one, or set `header` to False and the columns are named 1, 2, 3..."
_EVERY = 10**9


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns."""

    label: str | None
    text: str | None
    rule: str | None
    split: str | None
    names: str | None
    use: list[str]
    ignore: list[str]
    decimal: str | None
    flagged: bool = False  # `rule` names a column


def read_table(grid: Grid, roles: Roles, test: Callable[[str], Grid] | None) -> tuple[Rows, Rows | None]:
    """A table as texts or as features, and any test rows. `test` reads their file, given a column to look for."""
    doubt = f"The first row looks like data. {_NO_HEADER}" if grid.headed and header_is_data(grid.cells) else ""
    grid.notes.extend(filter(None, [doubt]))
    try:
        roles, held = _found(roles, list(grid.cells)), None
        if roles.split:
            grid, held = _divided(grid, roles.split)
        rows, roles, mark = _training_rows(grid, roles)
    except InputError as error:
        if doubt and _NO_HEADER not in str(error):
            raise InputError(f"{doubt} Read with a header, it fails: {error}") from error
        raise
    held = test(roles.text or rows.items.columns[0]) if test else held
    if held is None:
        return rows, None
    try:
        return rows, _test_rows(held, roles, rows, mark if held.semicolons == grid.semicolons else None)
    except InputError as error:
        raise InputError(f"In the test rows: {error}") from error


def _found(roles: Roles, names: list[str]) -> Roles:
    """The roles, with each column spelt as the table spells it."""
    if roles.label is None:
        raise InputError(f"Set `label` to the column that holds the classes. The columns are: {quoted(names, 40)}.")
    label = find(roles.label, names, "label column", _NO_HEADER)
    _check_distinct(names)
    text, split, key = (
        name and find(name, names, f"{what} column")
        for name, what in ((roles.text, "text"), (roles.split, "split"), (roles.names, "names"))
    )
    use = [find(name, names, "column to use named") for name in roles.use]
    ignore = [find(name, names, "column to ignore named") for name in roles.ignore]
    if label in (text, split, *use):
        raise InputError(f"{label!r} is the label column, so `text`, `split` and `use` cannot name it too.")
    if both := [name for name in use if name in ignore]:
        raise InputError(f"`use` and `ignore` both name {quoted(both)}.")
    flagged = bool(roles.rule) and fold(roles.rule) in map(fold, names)
    return Roles(label, text, roles.rule, split, key, use, ignore, roles.decimal, flagged)


def _check_distinct(names: list[str]) -> None:
    if len(twice := (index := pd.Index(names))[index.duplicated()].unique()):
        raise InputError(f"Several columns are named {quoted(twice)}. Rename them.")


def _divided(grid: Grid, split: str) -> tuple[Grid, Grid]:
    marked = keep(grid.cells[split].map(written).ne("").to_numpy(), grid.cells.index, "with no split", grid.notes)
    grid = replace(grid, cells=grid.cells[marked])
    parts = grid.cells[split].map(fold).str.removesuffix(".")
    if len(odd := grid.cells[split][~parts.isin(TRAIN | TEST)]):
        raise InputError(f"The split column holds {odd.iloc[0]!r} in {odd.index[0]}. Write train or test.")
    if (trains := parts.isin(TRAIN).to_numpy()).all() or not trains.any():
        raise InputError(f"The split column {split!r} must mark some rows as train, and some as test.")
    notes = [f"They are those marked {quoted(parts[~trains].unique())} in column {split!r}."]
    return replace(grid, cells=grid.cells[trains]), replace(grid, cells=grid.cells[~trains], notes=notes)


def _training_rows(grid: Grid, roles: Roles) -> tuple[Rows, Roles, str | None]:
    """The labelled rows, the roles with the text column filled in, and the decimal mark."""
    cells, notes = grid.cells, grid.notes
    cells = cells[keep(has_label(cells[roles.label]), cells.index.to_numpy(), "with no label", notes)]
    if roles.label in set(cells[roles.label]) and grid.headed and not any(_NO_HEADER in note for note in notes):
        notes.append(f"{roles.label!r} is both the label column's name and a label. {_NO_HEADER}")
    left_out: dict[str, list[str]] = defaultdict(list)
    rest: list[str] = []
    for name in (name for name in cells if name not in (roles.label, roles.text, roles.split)):
        asked = "named in `ignore`" if name in roles.ignore else "names the rows" if name == roles.names else None
        why = None if name in roles.use else asked or ("not named in `use`" if roles.use else useless(cells[name]))
        (left_out[why] if why else rest).append(name)
    rest_but_rule = [name for name in rest if fold(name) != fold(roles.rule or "")]
    roles, mark = replace(roles, text=roles.text or free_text(cells[rest_but_rule])), None
    features = None
    if roles.text:
        left_out["only the text is used, unless `ignore` names it"] = [n for n in rest_but_rule if n != roles.text]
        notes.append(f"Read column {roles.text!r} as free text.")
    else:
        features, mark = _features(replace(grid, cells=cells[rest]), roles, left_out)
    notes += [f"Left out {counted(len(c), 'column')} ({why}): {quoted(c, _EVERY)}." for why, c in left_out.items() if c]
    return _rows(replace(grid, cells=cells), roles, features), roles, mark


def _test_rows(grid: Grid, roles: Roles, train: Rows, mark: str | None) -> Rows:
    """Rows with the columns of `train`, in any order. They need no labels."""
    spelling = {fold(name): name for name in (roles.label, roles.names, roles.text) if name}
    needed = [roles.text] if roles.text else list(train.items)
    spelling |= {fold(name): name for name in needed}
    cells = grid.cells.rename(columns=lambda name: name if name in needed else spelling.get(fold(name), name))
    _check_distinct(list(cells))
    if absent := [name for name in needed if name not in cells]:
        raise InputError(
            f"{grid.name} lacks the training columns {quoted(absent, 40)}. Add them, or name them in `ignore`. "
            f"It has {quoted(cells, 40)}."
        )
    grid = replace(grid, cells=cells)
    if roles.text:
        return _rows(grid, roles, None)
    numeric = train.items.select_dtypes("number")
    options = {name: readings(cells[name], grid.notes, required=True) for name in numeric}
    numbers = settle(cells, options, roles.decimal, grid.semicolons, mark)[0]
    columns: dict = _finite(numbers, cells.index, grid.notes)
    for name in (name for name in needed if name not in numeric):
        known = train.items[name].unique()
        columns[name] = np.array(unify(cells[name], f"a value of {name!r}", grid.notes, known), dtype=object)
        if new := sorted(set(columns[name]) - set(known)):
            grid.notes.append(f"No training row has these values of {name!r}: {quoted(new)}.")
    return _rows(grid, roles, pd.DataFrame(columns)[needed])


def _rows(grid: Grid, roles: Roles, features: pd.DataFrame | None) -> Rows:
    """The rows that have a text or some features, with their names and the rule."""
    cells, notes, rule = _rejoined(grid, roles), grid.notes, roles.rule
    origins, meets = cells.index.to_numpy(dtype=object), None
    if roles.names in cells:
        origins = np.array([written(cell) or at for at, cell in cells[roles.names].items()], dtype=object)
    if features is None:
        texts = np.array([written(cell) for cell in cells[roles.text]], dtype=object)
        filled = keep(texts != "", origins, "with no text", notes)
        items = fingerprints = texts[filled]
    else:
        filled = keep((features.notna() & features.ne("")).any(axis=1).to_numpy(), origins, "with no features", notes)
        items = features[filled].reset_index(drop=True)
        fingerprints = pd.util.hash_pandas_object(items, index=False)
    cells, origins = cells[filled], origins[filled]
    if rule and fold(rule) in map(fold, cells):
        flags = find(rule, list(cells), "rule column")
        also = ", which is also a feature unless `ignore` names it" if not roles.text and flags in items else ""
        meets = from_flags(cells[flags], origins, f"column {flags!r}{also}", notes)
    elif rule and roles.text and not roles.flagged:
        meets = from_pattern(rule, items, "the text", notes)
    elif rule:
        find(
            rule,
            list(cells),
            "rule column",
            "" if roles.flagged else "A regular expression needs a text column; name one with `text`.",
        )
    labels = cells[roles.label] if roles.label in cells else [""] * len(cells)
    return Rows(grid.name, "text" if roles.text else "table", items, labels, origins, fingerprints, meets, notes)


def _rejoined(grid: Grid, roles: Roles) -> pd.DataFrame:
    """The cells, with a text made whole where it runs on into unnamed columns. Other stray cells are located."""
    cells, names = grid.cells, list(grid.cells)
    filled = cells[[n for n in names[1:] if UNNAMED.fullmatch(n) and n not in (*roles.use, *roles.ignore, roles.label)]]
    filled = filled.map(written).ne("")
    stray = [name for name in filled if not filled[name].all()]
    run = list(takewhile(stray.__contains__, names[names.index(roles.text) + 1 :])) if roles.text else []
    if (cut := filled[run].any(axis=1).to_numpy()).any():
        whole = [", ".join(filter(None, map(written, row))) for row in cells[[roles.text, *run]].to_numpy()]
        cells = cells.copy()
        cells[roles.text] = np.array(whole, dtype=object)
        grid.notes.append(
            f"The text runs on into {quoted(run)} in {listing(cells.index[cut], 100)}, and was joined with commas. "
            "If those cells are something else, name their columns in `ignore`."
        )
    if (odd := filled[[name for name in stray if name not in run]].any(axis=1).to_numpy()).any():
        grid.notes.append(f"Cells stand under no header, and may have shifted, in {listing(cells.index[odd], 100)}.")
    return cells


def _features(grid: Grid, roles: Roles, left_out: dict[str, list[str]]) -> tuple[pd.DataFrame, str | None]:
    """Float columns, with NaN for a missing value, and columns of categories, with "" for an empty cell."""
    cells, notes = grid.cells, grid.notes
    options = {name: fits for name in cells if name not in grid.categories and (fits := readings(cells[name], notes))}
    numbers, mark = settle(cells, options, roles.decimal, grid.semicolons)
    categories, width = {}, len(numbers)
    for name in (name for name in cells if name not in numbers):
        count = len({fold(cell) for cell in cells[name].unique()})
        if count > max(10, len(cells) / 2) and name not in roles.use:
            left_out["too varied to be categories; if it is the text, set `text`"].append(name)
        else:
            categories[name] = np.array(unify(cells[name], f"a value of {name!r}", notes), dtype=object)
            width += count
    if not width:
        reasons = "".join(f" Left out ({why}): {quoted(names)}." for why, names in left_out.items())
        raise InputError(f"The table has no text or features beside its labels.{reasons}")
    check_shape(len(cells), width, "With its categories one-hot encoded, the table")
    kinds = {"numbers": list(numbers), "categories": list(categories)}
    notes += [f"Read as {kind}: {quoted(names, _EVERY)}." for kind, names in kinds.items() if names]
    if keys := [name for name in numbers if name not in roles.use and may_identify(name, numbers[name])]:
        notes.append(f"These may be identifiers or codes; if so, name them in `ignore`: {quoted(keys, _EVERY)}.")
    columns = _finite(numbers, cells.index, notes) | categories
    return pd.DataFrame({name: columns[name] for name in cells if name in columns}), mark


def _finite(numbers: dict[str, np.ndarray], origins: pd.Index, notes: list[str]) -> dict[str, np.ndarray]:
    gaps = {name: ~np.isfinite(values) for name, values in numbers.items()}
    if found := [
        f"{at.sum():,} in {name!r} (first in {origins[at.argmax()]})" for name, at in gaps.items() if at.any()
    ]:
        notes.append(f"Empty, not-a-number and infinite values count as missing: {listing(found, _EVERY)}.")
    return {name: np.where(gaps[name], np.nan, values) for name, values in numbers.items()}
