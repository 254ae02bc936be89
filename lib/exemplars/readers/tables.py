"""Gives each column of a table its role: label, text, number, category, rule, or none."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from exemplars.datasets import Dataset
from exemplars.encoders import MAX_CATEGORIES
from exemplars.errors import InputError
from exemplars.readers.grids import Grid
from exemplars.readers.labels import assemble, has_label, keep
from exemplars.readers.limits import check_shape
from exemplars.readers.names import MISSING, counted, find, fold, listing, quoted, unify, written
from exemplars.readers.numbers import readings, settle
from exemplars.readers.rule import from_flags, from_pattern

_INDEX = re.compile(r"unnamed: \d+(\.\d+)?|__index_level_\d+__|id|#")
_IDENTIFIER = re.compile(r"(?i:index|idx|row|no\.?|nr\.?|(.*[ _.-])?(uu|gu)?id|id[ _.-].*)|.*[a-z]I[dD]")
_TEXT_NAMES = {"text", "message", "sentence", "review", "tweet"}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[ -]{_MONTH}[ -]\d+|{_MONTH} \d\d?, \d+|\d\d?:\d\d)"
    r"([ t:][\d:.+ apmzutc-]*)?"
)
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")  # some scripts use no spaces


def read_table(
    grid: Grid, label: str | None, text: str | None, ignore: list[str], rule: str | None, decimal: str | None, seed: int
) -> Dataset:
    """A table as texts, or as numeric and categorical features."""
    cells, notes, names = grid.cells, grid.notes, list(grid.cells.columns)
    if label is None:
        raise InputError(f"Set `label` to the column that holds the classes. The columns are: {quoted(names, 40)}.")
    label = find(label, names, "label column", "The table needs a header row that names its columns.")
    if cells.columns.has_duplicates:
        raise InputError(f"Several columns are named {quoted(cells.columns[cells.columns.duplicated()])}. Rename them.")
    text = find(text, names, "text column") if text else None
    if text == label:
        raise InputError(f"`text` and `label` both name column {label!r}.")
    unused = {label, *(find(name, names, "column to ignore named") for name in ignore)}
    flags = find(rule, names, "rule column") if rule and fold(rule) in map(fold, names) else None
    cells = cells[keep(has_label(cells[label]), cells.index.to_numpy(), "with no label", notes)]
    if label in set(cells[label]):
        notes.append(f"{label!r} is both the label column's name and a label. If the file has no header row, add one.")

    left_out: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if name not in unused and name != text and (reason := _useless(cells[name])):
            left_out[reason].append(name)
            unused.add(name)
    rest = [name for name in names if name not in unused]
    text = text or _free_text(cells[[name for name in rest if name != flags]])
    if text:
        left_out["only the text is used, unless `ignore` names it"] = [
            name for name in rest if name not in (text, flags)
        ]
        items = np.array([written(cell) for cell in cells[text]], dtype=object)
        filled = keep(items != "", cells.index.to_numpy(), "with no text", notes)
        items = fingerprints = items[filled]
        notes.append(f"Read column {text!r} as free text.")
    else:
        features = _features(cells[rest], decimal, grid.semicolons, left_out, notes)
        filled = keep(
            (features.notna() & features.ne("")).any(axis=1).to_numpy(),
            cells.index.to_numpy(),
            "with no features",
            notes,
        )
        items = features[filled].reset_index(drop=True)
        fingerprints = pd.util.hash_pandas_object(items, index=False)
    notes += [f"Left out {counted(len(c), 'column')} ({why}): {quoted(c)}." for why, c in left_out.items() if c]

    origins, meets = cells.index.to_numpy(dtype=object)[filled], None
    if flags:
        also = ", which is also a feature unless `ignore` names it" if not text and flags in items else ""
        meets = from_flags(cells[flags][filled], origins, f"column {flags!r}{also}", notes)
    elif rule and text:
        meets = from_pattern(rule, items, "the text", notes)
    elif rule:
        find(rule, names, "rule column", "A regular expression needs a text column; name one with `text`.")
    kind = "text" if text else "table"
    return assemble(grid.name, kind, items, cells[label][filled], origins, fingerprints, meets, notes, seed)


def _sample(column: pd.Series) -> list[str]:
    """Up to about 400 of the column's values, spread over it, without the missing ones."""
    values = column.to_numpy()
    values = values[pd.notna(values) & (values != "")]
    return [value for value in map(written, values[:: len(values) // 200 or 1]) if value.lower() not in MISSING]


def _useless(column: pd.Series) -> str | None:
    """Why a column can be neither the text nor a feature."""
    name, sample = str(column.name), _sample(column)
    if not sample and all(fold(cell) in MISSING for cell in column.unique()):
        return "empty"
    if len(set(sample)) == 1 and column.nunique(dropna=False) == 1:
        return "the same in every row"
    if _INDEX.fullmatch(fold(name)):
        return "an index, an identifier or without a name"
    measured = any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", value) for value in sample)
    if _IDENTIFIER.fullmatch(name) and column.nunique() > len(column) / 2 and not measured:
        return "an identifier"
    if len(sample) >= 10 and all(fold(value).isdecimal() for value in sample):
        steps = np.diff(pd.to_numeric(column, errors="coerce").to_numpy(dtype=float))
        if (steps > 0).all() and np.median(steps) == 1:
            return "counts the rows"
    if sum(bool(_DATE.fullmatch(value.lower())) for value in sample) > len(sample) / 2:
        return "dates or times"
    return None


def _free_text(cells: pd.DataFrame) -> str | None:
    """The column that is plainly free text: varied sentences, or the only column, if it holds no short categories."""
    found = []
    for name in cells:
        sample = _sample(cells[name])
        if sum(any(map(str.isalpha, value.replace("e", "").replace("E", ""))) for value in sample) > len(sample) / 2:
            words = np.mean([len(_WORD.findall(value)) for value in sample])
            varied, expected = len(set(sample)) > len(sample) / 2, fold(name) in _TEXT_NAMES or cells.shape[1] == 1
            usual = len(sample) > min(len(cells), 200) / 2  # not an occasional remark
            if (varied or words >= 3) if expected else (varied and usual and words >= 6):
                found.append(name)
    if len(found) > 1:
        raise InputError(f"Columns {quoted(found)} all hold free text. Set `text` to one, or name them in `ignore`.")
    return found[0] if found else None


def _features(
    cells: pd.DataFrame, decimal: str | None, semicolons: bool, left_out: dict[str, list[str]], notes: list[str]
) -> pd.DataFrame:
    """Float columns, with NaN for a missing value, and columns of categories, with "" for an empty cell."""
    options = {name: fits for name in cells if (fits := readings(cells[name], notes))}
    numbers = settle(cells, options, decimal, semicolons)
    columns, categories, gaps, width = {}, [], [], len(numbers)
    for name in cells:
        if name in numbers:
            finite = np.isfinite(numbers[name])
            columns[name] = np.where(finite, numbers[name], np.nan)
            if not finite.all():
                gaps.append(f"{(~finite).sum():,} in {name!r} (first in {cells.index[finite.argmin()]})")
        elif (count := len({fold(cell) for cell in cells[name].unique()})) > max(10, len(cells) / 2):
            left_out["too varied to be categories; if it is the text, set `text`"].append(name)
        else:
            columns[name] = np.array(unify(cells[name], f"a value of {name!r}", notes), dtype=object)
            categories.append(name)
            width += min(count, MAX_CATEGORIES)
    if not columns:
        reasons = "".join(f" Left out ({why}): {quoted(names)}." for why, names in left_out.items())
        raise InputError(f"The table has no text or features beside its labels.{reasons}")
    check_shape(len(cells), width, "With its categories one-hot encoded, the table")
    kinds = {"numbers": list(numbers), "categories": categories}
    notes += [f"Read as {kind}: {quoted(names)}." for kind, names in kinds.items() if names]
    if gaps:
        notes.append(f"Empty, not-a-number and infinite values count as missing: {listing(gaps)}.")
    return pd.DataFrame(columns)
