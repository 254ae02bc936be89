"""From rows of cells, a DataFrame or a Parquet file to named columns, with the row numbers that the user sees."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import median, mode

import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.limits import check_limit, check_shape
from exemplars.readers.names import NUMBER_LIKE, fold, listing, quoted, written
from exemplars.readers.reading import Reading

HEAD = 100  # the header is looked for in this many rows


@dataclass
class Grid:
    """A table before its columns have roles."""

    name: str
    cells: pd.DataFrame  # text, or numbers where the source stores them as such; indexed by "row 17"
    separator: str = ""  # of a text file
    uneven: Collection[str] = ()  # rows whose cells may have shifted
    decimal: str = ""  # the mark that its numbers show


class Unsolved(str):
    """The source of a formula that was saved without its result."""


def as_cell(value: object) -> object:
    """A stored value as a number or as text."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
    return text.replace("\r\n", "\n")


def from_frame(frame: pd.DataFrame, reading: Reading, name: str = "table") -> Grid:
    """A DataFrame's cells. Its index names the rows, and its columns of dtype `category` are taken as written."""
    check_shape(len(frame), frame.shape[1] - 1, name, "cells")
    if frame.empty:
        raise InputError(f"The {name} is empty.")
    columns = [
        column if column.dtype in (float, int) else column.astype(object).where(column.notna(), "").map(as_cell)
        for _, column in frame.items()
    ]
    cells = pd.concat(columns, axis=1).set_axis(frame.index.to_flat_index())
    cells.columns = [" ".join(str(column).split()) for column in frame]
    declared = cells.columns[frame.dtypes == "category"]
    reading.as_written = [*reading.as_written, *(column for column in declared if fold(column) != fold(reading.label))]
    return Grid(name, cells)


def from_parquet(path: Path, reading: Reading) -> Grid:
    """A Parquet file's cells. Too large a file is refused from its header."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        facts, names = file.metadata, [field.name for field in file.schema_arrow if not field.type.num_fields]
        check_shape(facts.num_rows, len(names) - 1, path.name, "cells")
        size = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
        check_limit(size, "bytes", f"Decompressed, {path.name}")
        if nested := quoted([name for name in file.schema_arrow.names if name not in names]):
            reading.note(f"Left out {nested}: lists or records. Embeddings go in an .npz file.")
        frame = file.read(names).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    return from_frame(frame.rename(index=lambda position: f"row {position + 1}"), reading, path.stem)


def find_header(head: list[list], label: str) -> tuple[bool, int, int]:
    """Whether the header names the label, how many columns it names, and its position."""
    keys, key = [[fold(cell) for cell in row] for row in head], fold(label)
    widths = [sum(map(bool, row)) for row in keys]
    if not any(widths):
        return False, 0, 0
    usual = median(filter(None, widths))
    first_wide = next(i for i, width in enumerate(widths) if width > usual / 2)
    for i, row in enumerate(keys):
        if key and key in row and (widths[i] > 1 or usual == 1):
            at = row.index(key)
            again = [j for j in range(first_wide, len(keys)) if keys[j][at : at + 1] == [key] and keys[j] != row]
            if again == [i + 1] and widths[i + 1] > widths[i]:  # a header of two rows, with the label's cells merged
                return True, widths[i + 1], i + 1
            if i == first_wide or (widths[i] >= usual / 2 and not again and not key.isdigit()):
                return True, widths[i], i
    return False, widths[first_wide], first_wide


def from_rows(rows: Iterator[list], path: Path, reading: Reading, separator: str = "") -> Grid:
    """The rows below the header."""
    head = list(islice(rows, HEAD))
    _, named, start = find_header(head, reading.sought)
    if not named:
        raise InputError(f"{path.name} is empty, or its first {HEAD} rows are.")
    if any(map(written, chain(*head[:start]))):
        reading.note(f"The table starts in row {start + 1}; what stands above it was skipped.")
    header = [" ".join(written(cell).split()) for cell in head[start]]
    if not reading.header:
        header, start = [str(i + 1) for i in range(max(map(len, head)))], start - 1
    body, repeats, width = {}, [], len(header)
    for number, row in enumerate(chain(head[start + 1 :], rows), start + 2):
        if reading.header and row == head[start]:
            repeats.append(f"row {number}")
        elif any(map(written, row)):
            body[f"row {number}"], width = row, max(width, len(row))
            check_shape(len(body), width - 1, path.name, "cells")
    if not body:
        raise InputError(f"{path.name} has no rows below its header, which is row {start + 1}.")
    if repeats:
        reading.note(f"Left out the rows that repeat the header: {listing(repeats)}.")
    numbered = all(len(row) == len(header) + 1 and row[0] == str(i) for i, row in enumerate(body.values(), 1))
    if numbered and any(row[-1] for row in body.values()):
        header.insert(0, "")  # R gives its row names no header
    cells = pd.DataFrame([row + [""] * (width - len(row)) for row in body.values()], list(body), dtype=object)
    cells.columns = [name or f"Unnamed: {i}" for i, name in zip_longest(range(width), header)]
    return Grid(path.stem, cells, separator, _uneven(body, header) if separator else ())


def _uneven(body: dict[str, list], header: list[str]) -> list[str]:
    """The rows of another length than the rest, but for a lone cell, and rows whose last cell cannot have moved."""
    named = max(i for i, name in enumerate(header, 1) if name)
    usual = mode([len(row) for row in body.values() if len(row) >= named] or [named])
    model = next((row for row in body.values() if len(row) == usual and all(row[:named])), None)

    def shifted(row: list) -> bool:
        if len(row) > len(header) and any(map(written, row[named:])):
            return True
        if len(row) in (1, usual) or not model:
            return len(row) not in (1, usual)
        last, other = (len(row) - 1, len(row)) if len(row) < named else (named - 1, named - 2)
        cell, here, there = (bool(NUMBER_LIKE.fullmatch(text)) for text in (row[last], model[last], model[other]))
        return not row[last] or cell != here or cell == there

    return [origin for origin, row in body.items() if shifted(row)]
