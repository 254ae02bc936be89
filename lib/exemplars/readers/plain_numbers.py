"""Columns of bare numbers, such as 12, -0.5 or 0,25, which pyarrow parses whole. Any others are left to `numbers`."""

from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exemplars.readers.grids import stores_numbers
from exemplars.readers.names import MISSING

ByMark: TypeAlias = dict[str, np.ndarray]  # a column's values under each decimal mark that fits all of its cells

_MISSING = pa.array(sorted({spelling for mark in MISSING for spelling in (mark, mark.upper(), mark.title())}))
_OTHER_MARK = {".": ",", ",": "."}
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_FIRST = 16  # so many cells settle most questions about a column, and are tried before the whole


def plain_numbers(column: pd.Series) -> ByMark:
    """A column's values, with NaN for a missing one. The result is empty unless every cell is a bare number."""
    if stores_numbers(column):
        return _under_both_marks(column.to_numpy(float))
    try:
        cells = pa.array(column.array)
    except (pa.ArrowException, OverflowError, UnicodeError):  # numbers among texts, say
        return {}
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _under_both_marks(column.to_numpy(float))

    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    is_missing = pc.is_in(cells, _MISSING)
    if is_missing.true_count:
        cells = pc.if_else(is_missing, None, cells)
    return _by_mark(cells)


def _by_mark(texts: pa.Array) -> ByMark:
    mark = "."
    values = _floats(texts)
    if values is None:
        mark = ","
        values = _floats(_with_marks_swapped(texts))
    if values is None:
        return {}
    if not _contains(texts, mark):
        return _under_both_marks(values)
    if _may_set_off_thousands(texts, mark):
        thousands = _floats(pc.replace_substring(texts, mark, ""))
        if thousands is not None:
            return {mark: values, _OTHER_MARK[mark]: thousands}
    return {mark: values}


def _with_marks_swapped(texts: pa.Array) -> pa.Array:
    """Points for commas, and the reverse. All the texts lie in one buffer, which is translated in one step."""
    validity, offsets, characters = texts.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(_SWAP_MARKS))
    return pa.Array.from_buffers(texts.type, len(texts), [validity, offsets, swapped], offset=texts.offset)


def _under_both_marks(values: np.ndarray) -> ByMark:
    return {".": values, ",": values}


def _floats(texts: pa.Array) -> np.ndarray | None:
    try:
        pc.cast(texts[:_FIRST], pa.float64())  # a failure costs time for each cell, so fail early
        return np.asarray(pc.cast(texts, pa.float64()))
    except pa.ArrowInvalid:
        return None


def _contains(texts: pa.Array, mark: str) -> bool:
    return any(pc.any(pc.match_substring(part, mark)).as_py() for part in (texts[:_FIRST], texts))


def _may_set_off_thousands(texts: pa.Array, mark: str) -> bool:
    pattern = rf"^[+-]?(\d+|[1-9]\d{{0,2}}[{mark}]\d{{3}})$|^[+-]?(?i:nan|inf)"
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (texts[:_FIRST], texts))
