"""Where the table lies among the rows of a text file or a sheet: its header, its body, and its uneven rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import median, mode
from typing import TypeAlias

import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.grids import Grid
from exemplars.readers.limits import check_table
from exemplars.readers.names import PADDING, fold, is_number_like, listing, written
from exemplars.readers.reading import Reading

HEAD = 100  # the header is looked for in this many rows

Row: TypeAlias = Sequence[object]


@dataclass(frozen=True)
class Header:
    """The row that names the columns."""

    position: int  # among the rows, from 0
    cells: Row
    filled: int  # the number of its cells that are not empty
    has_sought: bool  # whether it names the column that was sought


def find_header(head: Sequence[Row], sought: str) -> Header:
    """The row that names the column `sought`, such as the label, or else the first row of about the usual width."""
    filled = [sum(1 for cell in row if str(cell).strip(PADDING)) for row in head]
    if not any(filled):
        return Header(0, [], 0, has_sought=False)
    usual = median(count for count in filled if count)
    first_wide = next(i for i, count in enumerate(filled) if count > usual / 2)

    key = fold(sought)
    for i, row in enumerate(head if key else []):
        if key not in fold(" ".join(map(str, row))):  # far quicker, for a wide row, than folding each cell
            continue
        keys = _keys(row)
        is_title = filled[i] == 1 and usual != 1
        if key not in keys or is_title:
            continue
        column = keys.index(key)
        # Other rows that have the name in this column, and are no repeat of this row.
        others = [j for j in range(first_wide, len(head)) if _keys(head[j][column : column + 1]) == [key]]
        others = [j for j in others if _keys(head[j]) != keys]
        if others == [i + 1] and filled[i + 1] > filled[i]:  # a header of two rows, with the label's cells merged
            return Header(i + 1, head[i + 1], filled[i + 1], has_sought=True)
        may_be_a_value = bool(others) or key.isdigit()
        if i == first_wide or (filled[i] >= usual / 2 and not may_be_a_value):
            return Header(i, row, filled[i], has_sought=True)
    return Header(first_wide, head[first_wide], filled[first_wide], has_sought=False)


def column_names(head: Sequence[Row], header: Header, path: Path, reading: Reading) -> list[str]:
    """The header's names, some of which may be empty, or 1, 2, 3 and so on if the user says that there is none."""
    if not header.filled:
        raise InputError(f"{path.name} is empty, or its first {HEAD} rows are.")
    if not all(map(is_blank, head[: header.position])):
        reading.note(f"The table starts in row {header.position + 1}; what stands above it was skipped.")
    if not reading.header:
        return [str(number) for number in range(1, max(map(len, head)) + 1)]
    return [" ".join(written(cell).split()) for cell in header.cells]


def body_start(header: Header, reading: Reading) -> int:
    """The position of the first row of data."""
    return header.position + 1 if reading.header else header.position


def filled_in(names: Sequence[str], width: int) -> list[str]:
    """A name for each of so many columns. One that has none is named as pandas would name it."""
    return [name or f"Unnamed: {position}" for position, name in zip_longest(range(width), names)]


def is_blank(row: Row) -> bool:
    """Whether no cell of a row holds anything."""
    return not any(map(written, row))


def from_rows(
    rows: Iterator[Row], header: Header, names: list[str], path: Path, reading: Reading, separator: str = ""
) -> Grid:
    """The table below the header. `rows` are all those of the file, so that each gets the number that the user sees."""
    body: dict[str, Row] = {}
    repeats = []
    width = len(names)
    for number, row in enumerate(rows, 1):
        if number <= body_start(header, reading) or is_blank(row):
            continue
        if reading.header and row == header.cells:
            repeats.append(f"row {number}")
            continue
        body[f"row {number}"] = row
        width = max(width, len(row))
        check_table(len(body), width, path.name)
    if not body:
        raise InputError(f"{path.name} has no rows below its header, which is row {header.position + 1}.")
    if repeats:
        reading.note(f"Left out the rows that repeat the header: {listing(repeats)}.")
    if _has_row_names(list(body.values()), len(names)):
        names = ["", *names]
    padded = [[*row, *[""] * (width - len(row))] for row in body.values()]
    cells = pd.DataFrame(padded, index=list(body), columns=filled_in(names, width), dtype=object)
    return Grid(path.stem, cells, separator, uneven=_uneven_rows(body, names) if separator else ())


def _keys(row: Row) -> list[str]:
    return [fold(cell) for cell in row]


def _has_row_names(rows: list[Row], named: int) -> bool:
    """Whether each row begins with its number, and the header has no cell for that. R writes such files."""
    are_numbered = all(len(row) == named + 1 and row[0] == str(number) for number, row in enumerate(rows, 1))
    return are_numbered and any(row[-1] for row in rows)


def _uneven_rows(body: dict[str, Row], names: list[str]) -> list[str]:
    """The rows of another length than the rest, but for a lone cell, and rows whose last cell cannot have moved."""
    named = max(number for number, name in enumerate(names, 1) if name)
    usual = mode([len(row) for row in body.values() if len(row) >= named] or [named])
    full_row = next((row for row in body.values() if len(row) == usual and all(row[:named])), None)

    def may_have_shifted(row: Row) -> bool:
        if len(row) > len(names) and not is_blank(row[named:]):
            return True
        if len(row) in (1, usual):
            return False
        if full_row is None:
            return True
        # A short row's last cell may belong one column to the right, and a long row's one to the left.
        is_short = len(row) < named
        last = min(len(row), named) - 1
        neighbour = last + 1 if is_short else last - 1
        is_number = is_number_like(str(row[last]))
        fits_here = is_number == is_number_like(str(full_row[last]))
        fits_there = is_number == is_number_like(str(full_row[neighbour]))
        return not row[last] or not fits_here or fits_there

    return [origin for origin, row in body.items() if may_have_shifted(row)]
