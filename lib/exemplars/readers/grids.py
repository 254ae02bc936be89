"""A table before its columns have roles, and how a DataFrame or a Parquet file becomes one."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.limits import check_limit, check_table
from exemplars.readers.names import fold, quoted
from exemplars.readers.reading import Reading


@dataclass
class Grid:
    """Cells under the names of their columns, and under the names by which the user knows their rows."""

    name: str
    cells: pd.DataFrame  # text, or numbers where the source stores them as such
    separator: str = ""  # of a text file
    uneven: Collection[str] = ()  # the rows whose cells may have shifted
    decimal: str = ""  # the decimal mark, once its numbers have shown it

    def column(self, name: str) -> pd.Series:
        """A column's cells as Python objects, however they are stored."""
        return self.cells[name].astype(object)


class UnsolvedFormula(str):
    """The source of a formula that was saved without its result."""


def as_cell(value: object) -> object:
    """A stored value as a number or as text."""
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.replace("\r\n", "\n")


def stores_numbers(column: pd.Series) -> bool:
    """Whether a column is a NumPy array of real numbers."""
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"


def from_frame(frame: pd.DataFrame, reading: Reading, name: str = "table") -> Grid:
    """A DataFrame's cells. Its index names the rows, and its columns of dtype `category` are taken as written."""
    check_table(len(frame), frame.shape[1], name)
    if frame.empty:
        raise InputError(f"The {name} is empty.")
    cells = pd.concat([_as_cells(column) for _, column in frame.items()], axis=1)
    cells.index = frame.index.to_flat_index()
    cells.columns = [" ".join(str(column).split()) for column in frame]
    categorical = cells.columns[frame.dtypes == "category"]
    reading.as_written += [column for column in categorical if fold(column) != fold(reading.label)]
    return Grid(name, cells)


def from_parquet(path: Path, reading: Reading) -> Grid:
    """A Parquet file's cells. Too large a file is refused from its header."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        flat = [field.name for field in file.schema_arrow if not field.type.num_fields]
        nested = [field.name for field in file.schema_arrow if field.type.num_fields]
        check_table(file.metadata.num_rows, len(flat), path.name)
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        check_limit(size, "bytes", f"Decompressed, {path.name}")
        frame = file.read(flat).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    if nested:
        reading.note(f"Left out {quoted(nested)}: lists or records. Embeddings go in an .npz file.")
    frame.index = [f"row {number}" for number in range(1, len(frame) + 1)]
    return from_frame(frame, reading, path.stem)


def _as_cells(column: pd.Series) -> pd.Series:
    if stores_numbers(column):
        return column
    return column.astype(object).where(column.notna(), "").map(as_cell)
