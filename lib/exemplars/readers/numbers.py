"""Columns of numbers as people write them: 1,234.5 and 1.234,5, with signs, units and gaps."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.columns import Column
from exemplars.readers.grids import Grid
from exemplars.readers.names import MISSING, is_number_like, listing, written
from exemplars.readers.plain_numbers import ByMark
from exemplars.readers.reading import Reading

_WITH_POINT = re.compile(r"[+-]?((\d+|[1-9]\d{0,2}([, '’]\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_UNIT = re.compile(r" ?([$€£¥₹%]) ?")
# PC 17599, c536379, 85123A and 02139-4307, but not "about 30", "12 kg" or "10-20"
_CODE = re.compile(
    r"([A-Z](?![a-z]{3})[^a-z]*([a-z]+ )?|[A-Za-z]{1,3}[-_/]?|[A-Za-z]+[-_/#])\d[\w./-]*|\d{4,}[A-Z]\w*"
    r"|\d{3,}[A-Fa-f]|\d{3,}-\d{3,}|\d{5,}-\d+|\d+(-\w+){2,}"
)
_FEW = 12  # so few different values, such as 2, 3, 4 and "5 or more", can be categories


def read_numbers(columns: Sequence[Column], grid: Grid, reading: Reading) -> dict[str, np.ndarray]:
    """The columns that hold numbers, with NaN for a missing or infinite one. In test rows, every column must.

    Where both marks fit, as with 1,234, the user decides, or else the other columns, or else the training rows.
    `grid.decimal` keeps the decision.
    """
    parsed = {column: column.plain or _typed_numbers(column, reading) for column in columns}
    proven_marks = {mark for by_mark in parsed.values() if len(by_mark) == 1 for mark in by_mark}
    if reading.decimal:
        grid.decimal = reading.decimal
    elif len(proven_marks) == 1:
        (grid.decimal,) = proven_marks

    numbers = {}
    gaps = []
    for column, by_mark in parsed.items():
        if not by_mark:
            continue
        if len(by_mark) == 2 and not grid.decimal:
            _check_point_is_decimal(column, by_mark, suspect=grid.separator == ";" or bool(proven_marks))
        mark = grid.decimal if grid.decimal in by_mark else next(iter(by_mark))
        values = by_mark[mark]
        is_gap = ~np.isfinite(values)
        if is_gap.any():
            gaps.append(f"{is_gap.sum():,} in {column.name!r} (the first in {grid.cells.index[is_gap.argmax()]})")
            values = np.where(is_gap, np.nan, values)
        numbers[column.name] = values
    if gaps:
        reading.note(f"Missing or infinite numbers: {listing(gaps, 40)}.")
    return numbers


def _check_point_is_decimal(column: Column, by_mark: ByMark, suspect: bool) -> None:
    """With no other clue 1.234 is a fraction, unless the file is `suspect`. 1,234 is always a question."""
    differs = (by_mark["."] != by_mark[","]) & ~np.isnan(by_mark["."])
    if not differs.any():
        return
    has_only_points = next(iter(column.plain), None) == "."
    if has_only_points and not suspect:
        return
    unsure = column.cells[differs]
    if suspect or "," in "".join(unsure):
        raise InputError(
            f"Column {column.name!r} holds {unsure.iloc[0]!r} in {unsure.index[0]}, where the mark could set off "
            "decimals or thousands. Set `decimal` to the file's decimal mark, '.' or ','."
        )


def _typed_numbers(column: Column, reading: Reading) -> ByMark:
    """The column's values under each decimal mark that fits all of it. Empty if it is not a column of numbers."""
    codes, distinct = pd.factorize(column.cells.to_numpy(), use_na_sentinel=False)
    texts = [unicodedata.normalize("NFKC", written(cell)).lower().replace("−", "-") for cell in distinct]
    has_percent = np.array(["%" in text for text in texts])
    units = set(_UNIT.findall(" ".join(texts)))
    if len(units) == 1:
        texts = [_UNIT.sub("", text) or text for text in texts]

    by_mark = {}
    misfits = []  # under each mark, whether each row's cell is no number
    for mark in ".,":
        values = [_parse(cell, text, mark) for cell, text in zip(distinct, texts, strict=True)]
        misfits.append(np.array([value is None for value in values])[codes])
        if not misfits[-1].any():
            by_mark[mark] = _as_fractions(np.array(values), has_percent)[codes]
    if not by_mark:
        _check_not_numbers(column, texts, column.cells[min(misfits, key=np.sum)], reading)
    return by_mark


def _parse(cell: object, text: str, mark: str) -> float | None:
    """The number in a cell whose tidied text is `text`, NaN if it is missing, or None if it is no number."""
    if text in MISSING:
        return np.nan
    if mark == "," and isinstance(cell, str):  # a number that is stored as one always has a point
        text = text.translate(_SWAP_MARKS)
    if not _WITH_POINT.fullmatch(text):
        return None
    return float(re.sub("[, '’]", "", text))


def _as_fractions(values: np.ndarray, has_percent: np.ndarray) -> np.ndarray:
    """84% is 0.84. Beside it, a bare 72 is a percentage too, and a bare 0.72 is a fraction."""
    if has_percent.any() and (abs(values[~has_percent]) > 1).any():
        return values / 100
    return np.where(has_percent, values / 100, values)


def _check_not_numbers(column: Column, texts: list[str], misfits: pd.Series, reading: Reading) -> None:
    """Numbers with a few `misfits` among them are a question, unless they may be codes or a few categories."""
    present = [text for text in texts if text not in MISSING]
    are_mostly_numbers = sum(map(is_number_like, present)) > len(present) / 2
    if not are_mostly_numbers and not reading.testing:
        return
    places = listing([f"{cell!r} in {origin}" for origin, cell in misfits.items()], 3)
    are_codes = np.mean([bool(_CODE.fullmatch(written(cell))) for cell in misfits.unique()]) > 0.5
    are_few = len(present) <= min(_FEW, len(column) / 2)
    if reading.testing or not (are_codes or are_few):
        raise InputError(
            f"Column {column.name!r} holds mostly numbers, but also {places}. Write those like its plain numbers "
            "or empty them. Or name the column in `as_written`, to read it as categories, or in `ignore`."
        )
    reading.note(f"Column {column.name!r} was read as codes or categories, not numbers, because of {places}.")
