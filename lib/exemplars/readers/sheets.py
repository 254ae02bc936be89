"""An Excel sheet, with each cell as Excel shows it: a formula's result, a percentage, a merged cell's value."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from exemplars.errors import InputError
from exemplars.readers.grids import HEAD, Grid, Unsolved, as_cell, find_header, from_rows
from exemplars.readers.limits import check_limit
from exemplars.readers.names import find, quoted
from exemplars.readers.reading import Reading


def from_workbook(path: Path, reading: Reading) -> Grid:
    """The sheet of that name, or else the one that has the label column."""
    sheet = reading.test_sheet if reading.testing else reading.sheet
    with ZipFile(path) as archive:
        check_limit(sum(part.file_size for part in archive.infolist()), "bytes", f"Decompressed, {path.name}")
        # XlsxWriter saves 0 as each formula's result, and asks Excel to calculate when it opens the file.
        unsolved = (None, 0) if b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") else (None,)
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles that openpyxl drops
        closing(load_workbook(path, read_only=True)) as book,
        closing(load_workbook(path, read_only=True, data_only=True)) as results,
    ):
        names = [page.title for page in book.worksheets]
        if not sheet:
            heads = {n: find_header(list(islice(_rows(book[n], results[n], ()), HEAD)), reading.sought) for n in names}
            if len(fitting := [name for name in names if heads[name][0]]) > 1:
                raise InputError(f"Sheets {quoted(fitting)} could each be meant. Set `sheet` (or `test_sheet`) to one.")
            sheet = max(names, key=lambda name: heads[name][:2])
        sheet = find(sheet, names, "sheet")
        reading.note(f"Read sheet {sheet!r} of {quoted(names)}.")
        return from_rows(_rows(book[sheet], results[sheet], unsolved), path, reading)


def _rows(formulas: Any, results: Any, unsolved: tuple) -> Iterator[list]:
    """A sheet's rows. A cell that is merged with the one above repeats it."""
    merged = defaultdict(list)
    above: dict[int, object] = {}
    with formulas._get_source() as xml:  # a sheet that is streamed tells its merged cells in no other way
        for area in re.findall(rb'mergeCell ref="(\w+:\w+)"', xml.read()):
            left, top, _, bottom = range_boundaries(area.decode())
            for number in range(top + 1, bottom + 1):
                merged[number].append(left - 1)
    formulas.reset_dimensions()  # the declared size is often wrong
    results.reset_dimensions()
    saved_rows = enumerate(results.iter_rows(), 1)  # parsed only as far as the last formula
    for number, cells in enumerate(formulas.iter_rows(), 1):
        saved = cells
        if any(cell.data_type == "f" for cell in cells):
            saved = next(row for at, row in saved_rows if at == number)
        row = {i: _shown(cell, saved[i], unsolved) for i, cell in enumerate(cells) if cell.value is not None}
        above = row and row | {i: above.get(i, "") for i in merged[number]}
        yield [above.get(i, "") for i in range(max(above, default=-1) + 1)]


def _shown(cell: Any, saved: Any, unsolved: tuple) -> object:
    if cell.data_type == "f" and saved.data_type == "n" and saved.value in unsolved:
        source = str(getattr(cell.value, "text", cell.value))
        # pandas saves any text that starts with = as a formula. A real one has a cell, a function or a quotation.
        return Unsolved(source) if re.search(r'\b\$?[A-Z]{1,3}\$?\d|\w\(|\[|^="', source) else source
    if saved.data_type == "n" and re.search("[0#] ?%", saved.number_format):
        return f"{saved.value * 100:.15g}%"
    return as_cell(unescape(saved.value) if isinstance(saved.value, str) else saved.value)
