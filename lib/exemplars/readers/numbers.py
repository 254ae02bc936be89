"""Columns of numbers as people write them: 1,234.5 and 1.234,5, with signs, units and gaps."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.grids import Grid
from exemplars.readers.names import MISSING, NUMBER_LIKE, listing, written
from exemplars.readers.reading import Reading

_POINT = re.compile(r"[+-]?((\d+|[1-9]\d{0,2}([, '’]\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?")
_UNIT = re.compile(r" ?([$€£¥₹%]) ?")
# PC 17599, c536379, 85123A and 02139-4307, but not "about 30", "12 kg" or "10-20"
_CODE = re.compile(
    r"([A-Z](?![a-z]{3})[^a-z]*([a-z]+ )?|[A-Za-z]{1,3}[-_/]?|[A-Za-z]+[-_/#])\d[\w./-]*|\d{4,}[A-Z]\w*"
    r"|\d{3,}[A-Fa-f]|\d{3,}-\d{3,}|\d{5,}-\d+|\d+(-\w+){2,}"
)
_FEW = 12  # so few different values, such as 2, 3, 4 and "5 or more", can be categories
_SWAP = str.maketrans(".,", ",.")


def _parse(cell: object, text: str, mark: str) -> float | None:
    if MISSING.fullmatch(text):
        return np.nan
    text = text.translate(_SWAP) if mark == "," and isinstance(cell, str) else text
    return float(re.sub("[, '’]", "", text)) if _POINT.fullmatch(text) else None


def _readings(column: pd.Series, reading: Reading) -> dict:
    """The column's values under each decimal mark that fits all of it. Empty if it is not a column of numbers."""
    codes, distinct = pd.factorize(column.to_numpy(), use_na_sentinel=False)
    typed = " ".join(cell for cell in distinct if isinstance(cell, str))
    with suppress(ValueError):  # the quick way, for a clean column that can be read in one way only
        if "_" not in typed and ("." not in typed or re.search(r"\.(?!\d{3}\b)|\b0\.", typed)):
            return dict.fromkeys("." if "." in typed else ".,", distinct.astype(float)[codes])
    texts = [unicodedata.normalize("NFKC", written(cell)).lower().replace("−", "-") for cell in distinct]
    percent = np.array(["%" in text for text in texts])
    if len(set(_UNIT.findall(" ".join(texts)))) == 1:
        texts = [_UNIT.sub("", text) or text for text in texts]
    parsed = {mark: np.array([_parse(*pair, mark) for pair in zip(distinct, texts, strict=True)]) for mark in ".,"}
    if fits := {mark: values for mark, values in parsed.items() if values.dtype == float}:
        for values in fits.values():  # beside 84%, a bare 72 is a percentage too, and a bare 0.72 is a fraction
            values[percent | (percent.any() and (abs(values[~percent]) > 1).any())] /= 100
        return {mark: values[codes] for mark, values in fits.items()}
    like = [bool(NUMBER_LIKE.fullmatch(text)) for text in texts if not MISSING.fullmatch(text)]
    if reading.testing or np.mean(like) > 0.5:
        wrong = column[min((np.equal(values, np.array(None))[codes] for values in parsed.values()), key=np.sum)]
        places = listing([f"{cell!r} in {origin}" for origin, cell in wrong.items()], 3)
        are_codes = np.mean([bool(_CODE.fullmatch(written(cell))) for cell in wrong.unique()]) > 0.5
        if reading.testing or (not are_codes and len(like) > min(_FEW, len(column) / 2)):
            raise InputError(
                f"Column {column.name!r} holds mostly numbers, but also {places}. Write those like its plain numbers "
                "or empty them. Or name the column in `as_written`, to read it as categories, or in `ignore`."
            )
        reading.note(f"Column {column.name!r} was read as codes or categories, not numbers, because of {places}.")
    return {}


def read_numbers(cells: pd.DataFrame, grid: Grid, reading: Reading) -> dict[str, np.ndarray]:
    """The columns that hold numbers, with NaN for a missing or infinite one. In test rows, every column must.

    Where both marks fit, as with 1,234, the user decides, or else the other columns, or else the training rows.
    """
    readings = {name: fits for name in cells if (fits := _readings(cells[name], reading))}
    proven, numbers = "".join({mark for fits in readings.values() if len(fits) == 1 for mark in fits}), {}
    grid.decimal = reading.decimal or (proven if len(proven) == 1 else grid.decimal)
    for name, fits in readings.items():
        values = fits.get(grid.decimal, next(iter(fits.values())))
        unsure = cells[name][(fits.get(",", values) != values) & ~np.isnan(values)]
        if len(unsure) and not grid.decimal and (grid.separator == ";" or proven or "," in "".join(unsure)):
            raise InputError(
                f"Column {name!r} holds {unsure.iloc[0]!r} in {unsure.index[0]}, where the mark could set off "
                "decimals or thousands. Set `decimal` to the file's decimal mark, '.' or ','."
            )
        numbers[name] = np.where(np.isfinite(values), values, np.nan)
        if len(gaps := cells.index[~np.isfinite(values)]):
            reading.note(f"Missing or infinite numbers: {len(gaps):,} in {name!r}, the first in {gaps[0]}.")
    return numbers
