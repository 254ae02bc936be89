"""A text file whose cells are set off by commas, semicolons, tabs or bars.

pyarrow parses a regular body, and makes no Python object of any cell. It cannot say which row is short or which quote
is stray, so any other body is read row by row, by the `csv` module.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from exemplars.errors import InputError
from exemplars.readers import layout
from exemplars.readers.grids import Grid
from exemplars.readers.limits import LIMITS, check_table
from exemplars.readers.names import PADDING
from exemplars.readers.reading import Reading

_SEPARATORS = "\t;,|"
_BARE_QUOTE = re.compile(r' *"(?!([^"]|"")*"$)')  # a cell that opens with a quote, yet is not quoted as CSV writers do


@dataclass(frozen=True)
class _TextFile:
    path: Path
    encoding: str
    separator: str
    quotes_cells: bool = True

    def lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.encoding) as file:
                for line in file:
                    yield line.removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"Cannot read {self.path.name} as {self.encoding} text. Set `encoding` to the one it was saved in, "
                "such as cp1252 or utf-16, or save it as CSV UTF-8."
            ) from error

    def rows(self, strict: bool = True) -> Iterator[list[str]]:
        reader = csv.reader(
            self.lines(),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes_cells else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        lines_read = 0
        try:
            for row in reader:
                lines_read = reader.line_num
                yield row[: LIMITS["features"] + 2]  # enough to be refused
        except csv.Error as error:
            raise InputError(
                f"{self.path.name} has a stray quote in the row that starts on line {lines_read + 1}. "
                'Put quotes around the whole cell, and double those inside it: "a ""quoted"" word".'
            ) from error

    def head(self, strict: bool = True) -> list[list[str]]:
        return list(islice(self.rows(strict), layout.HEAD))


def from_text(path: Path, reading: Reading, sought: str) -> Grid:
    """The table in a text file. Its header is the row that names the column `sought`."""
    usual_limit = csv.field_size_limit(2**31 - 1)  # the default is shorter than some documents
    try:
        return _read(path, reading, sought)
    finally:
        csv.field_size_limit(usual_limit)


def _read(path: Path, reading: Reading, sought: str) -> Grid:
    candidates = [_TextFile(path, reading.encoding, separator) for separator in _SEPARATORS]
    file = max(candidates, key=lambda candidate: _fit(candidate, sought))
    if file.separator == "\t" and _is_unquoted(file):
        file = replace(file, quotes_cells=False)
        reading.note("The file does not quote its cells, so quotation marks were read as part of the text.")
    head = file.head()
    header = layout.find_header(head, sought)
    names = layout.column_names(head, header, path, reading)
    start = layout.body_start(header, reading)
    _refuse_if_huge(file, start)
    cells = _regular_body(file, head[:start], names)
    if cells is None:
        return layout.from_rows(file.rows(), header, names, path, reading, file.separator)
    return Grid(path.stem, cells, file.separator)


def _fit(file: _TextFile, sought: str) -> tuple[bool, int]:
    """The right separator gives a header that names `sought`, and the most rows of that header's length."""
    head = file.head(strict=False)
    header = layout.find_header(head, sought)
    if header.filled < 2:
        return header.has_sought, 0
    return header.has_sought, sum(len(row) == len(header.cells) for row in head)


def _is_unquoted(file: _TextFile) -> bool:
    """Whether each line is a whole row, and some text opens a quote that it never closes, as in many .tsv files."""
    widths = set()
    has_bare_quote = False
    for line in dropwhile(lambda line: "\t" not in line, file.lines()):
        if line.strip(" \t\n"):
            widths.add(line.count("\t"))
        if '"' in line and any(map(_BARE_QUOTE.match, line.rstrip("\n").split("\t"))):
            has_bare_quote = True
    return has_bare_quote and len(widths) == 1


def _refuse_if_huge(file: _TextFile, start: int) -> None:
    """Count a large file's cells before any is kept."""
    if file.path.stat().st_size <= LIMITS["cells"]:
        return
    if sum(line.count(file.separator) for line in file.lines()) <= LIMITS["cells"]:
        return
    body = (row for row in islice(file.rows(), start, None) if any(row))
    for count, row in enumerate(body, 1):
        check_table(count, len(row), file.path.name)


def _regular_body(file: _TextFile, above: list[list[str]], names: list[str]) -> pd.DataFrame | None:
    """The cells below the rows `above`, as text, or None unless the body is regular.

    It is if each line is one row with a cell for each name, each quote is in its place, and no row repeats the header.
    """
    check_table(0, len(names), file.path.name)
    origins, text = _body_text(file, above, len(names))
    if not origins or not _is_well_quoted(text, file):
        return None
    positions = [str(position) for position in range(len(names))]  # the names themselves may repeat
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=positions, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=file.separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid:  # some row has another length
        return None
    columns = table.columns
    if b" " in text:  # as after the commas of "1, 2, 3"
        columns = [pc.ascii_ltrim(column, " ") for column in columns]
    if above and _may_repeat(above[-1], columns):
        return None
    check_table(len(table), len(names), file.path.name)
    cells = pa.table(columns, positions).to_pandas(types_mapper=pd.ArrowDtype)
    cells.columns = layout.filled_in(names, len(names))
    cells.index = origins
    return cells


def _body_text(file: _TextFile, above: list[list[str]], width: int) -> tuple[list[str], bytes]:
    """The lines below the rows `above` that are not blank: the name of each as a row, and all of them as one text."""
    lines_above = sum(1 + "".join(row).count("\n") for row in above)
    origins = []
    text = io.BytesIO()
    for number, line in enumerate(islice(file.lines(), lines_above, None), len(above) + 1):
        if not line.lstrip(f'{PADDING}{file.separator}"'):
            continue
        if file.separator not in line:  # a lone cell, such as a footer
            line = line.rstrip("\n") + file.separator * (width - 1) + "\n"
        origins.append(f"row {number}")
        text.write(line.encode())
    return origins, text.getvalue()


def _is_well_quoted(text: bytes, file: _TextFile) -> bool:
    """Whether each cell either has no quote, or lies in quotes on one line and doubles those inside it."""
    if b'"' not in text:
        return True
    cell = f'(?:"(?:[^"\n]|"")*"|[^"\n{file.separator}]*)'
    cells = f"^{cell}(?:[\n{file.separator}]{cell})*$"
    return file.quotes_cells and pc.match_substring_regex(pa.scalar(text), cells).as_py()


def _may_repeat(header: list[str], columns: list[pa.ChunkedArray]) -> bool:
    """Whether the first few columns each hold their own name."""
    first = zip(header[:5], columns, strict=False)
    return all(pc.any(pc.equal(column, name.lstrip(" "))).as_py() for name, column in first)
