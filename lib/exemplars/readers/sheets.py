"""An Excel sheet, with each cell as Excel shows it: a formula's result, a percentage, a merged cell's value."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._read_only import ReadOnlyWorksheet

from exemplars.errors import InputError
from exemplars.readers import layout
from exemplars.readers.grids import Grid, UnsolvedFormula, as_cell
from exemplars.readers.limits import check_limit
from exemplars.readers.names import find, fold, quoted
from exemplars.readers.reading import Reading

# pandas saves any text that starts with = as a formula. A real one has a cell, a function, a table or a quotation.
_REAL_FORMULA = re.compile(r'\b\$?[A-Z]{1,3}\$?\d|\w\(|\[|^="')
_PERCENT_FORMAT = re.compile("[0#] ?%")


class _Sheet:
    """One sheet, which openpyxl shows in two views: with its formulas, and with their saved results."""

    def __init__(
        self, formulas: ReadOnlyWorksheet, results: ReadOnlyWorksheet, zero_is_unsolved: bool, sought: str
    ) -> None:
        self.name: str = formulas.title
        self.is_hidden: bool = formulas.sheet_state != "visible"
        self._formulas = formulas
        self._results = results
        self._no_result = (None, 0) if zero_is_unsolved else (None,)
        self.sought = sought
        formulas.reset_dimensions()  # the declared size is often wrong
        results.reset_dimensions()

    @cached_property
    def head(self) -> list[list[object]]:
        return list(islice(self.rows(), layout.HEAD))

    @cached_property
    def header(self) -> layout.Header:
        return layout.find_header(self.head, self.sought)

    @cached_property
    def sought_column(self) -> list[str]:
        """The first cells of the column whose header is sought, from the top of the sheet."""
        position = [fold(cell) for cell in self.header.cells].index(fold(self.sought))
        cells = [fold(row[position]) for row in self.head if position < len(row)]
        return [cell for cell in cells if cell]

    def rows(self) -> Iterator[list[object]]:
        """Each row's cells. One that is merged with the cell above repeats it."""
        merged = self._merged_downward()
        saved_rows = enumerate(self._results.iter_rows(), 1)  # parsed only as far as the last formula
        above: dict[int, object] = {}
        for number, cells in enumerate(self._formulas.iter_rows(), 1):
            saved = cells
            if any(cell.data_type == "f" for cell in cells):
                saved = next(row for row_number, row in saved_rows if row_number == number)
            row = {i: self._shown(cell, saved[i]) for i, cell in enumerate(cells) if cell.value is not None}
            if row:
                row |= {i: above.get(i, "") for i in merged[number]}
            yield [row.get(i, "") for i in range(max(row, default=-1) + 1)]
            above = row

    def _merged_downward(self) -> dict[int, list[int]]:
        """For each row's number, the positions of its cells that are merged with the one above."""
        merged = defaultdict(list)
        with self._formulas._get_source() as xml:  # a sheet that is streamed tells its merged cells in no other way
            areas = re.findall(rb'mergeCell ref="(\w+:\w+)"', xml.read())
        for area in areas:
            left, top, _, bottom = range_boundaries(area.decode())
            for number in range(top + 1, bottom + 1):
                merged[number].append(left - 1)
        return merged

    def _shown(self, cell: ReadOnlyCell, saved: ReadOnlyCell) -> object:
        is_number = saved.data_type == "n"
        if cell.data_type == "f" and is_number and saved.value in self._no_result:
            source = str(getattr(cell.value, "text", cell.value))  # an array formula is an object
            return UnsolvedFormula(source) if _REAL_FORMULA.search(source) else source
        if is_number and _PERCENT_FORMAT.search(saved.number_format):
            return f"{saved.value * 100:.15g}%"
        return as_cell(unescape(saved.value) if isinstance(saved.value, str) else saved.value)


def from_workbook(path: Path, reading: Reading, sought: str) -> Grid:
    """The sheet that the user names, or else the one with the data. Its header names the column `sought`."""
    with ZipFile(path) as archive:
        check_limit(sum(part.file_size for part in archive.infolist()), "bytes", f"Decompressed, {path.name}")
        # XlsxWriter saves 0 as each formula's result, and asks Excel to calculate when it opens the file.
        zero_is_unsolved = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles that openpyxl drops
        closing(load_workbook(path, read_only=True)) as book,
        closing(load_workbook(path, read_only=True, data_only=True)) as results,
    ):
        sheets = {page.title: _Sheet(page, results[page.title], zero_is_unsolved, sought) for page in book.worksheets}
        given = reading.test_sheet if reading.testing else reading.sheet
        sheet = sheets[find(given, sheets, "sheet")] if given else _data_sheet(list(sheets.values()), reading)
        reading.note(f"Read sheet {sheet.name!r} of {quoted(sheets)}.")
        names = layout.column_names(sheet.head, sheet.header, path, reading)
        return layout.from_rows(sheet.rows(), sheet.header, names, path, reading)


def _data_sheet(sheets: list[_Sheet], reading: Reading) -> _Sheet:
    """The one sheet that holds the data. Others may name the label too, to describe its column or count its classes."""
    fitting = [sheet for sheet in sheets if sheet.header.has_sought]
    if not fitting:
        return max(sheets, key=lambda sheet: sheet.header.filled)
    fitting = [sheet for sheet in fitting if not _lists_columns(sheet, fitting)] or fitting
    if not reading.testing:
        fitting = [sheet for sheet in fitting if _repeats_a_class(sheet)] or fitting
    fitting = [sheet for sheet in fitting if not sheet.is_hidden] or fitting
    if len(fitting) > 1:
        names = quoted(sheet.name for sheet in fitting)
        raise InputError(f"Sheets {names} could each be meant. Set `sheet` (or `test_sheet`) to one.")
    return fitting[0]


def _lists_columns(sheet: _Sheet, sheets: list[_Sheet]) -> bool:
    """Whether a sheet has, one below the other, the names that another has side by side: a data dictionary."""
    for other in sheets:
        names = {fold(cell) for cell in other.header.cells} - {""}
        listed = names.intersection(sheet.sought_column)
        lists_most = len(listed) >= max(2, min(len(names), layout.HEAD) / 2)
        is_a_list = len(listed) > len(sheet.sought_column) / 4  # and not labels that head the columns of a summary
        if other is not sheet and lists_most and is_a_list:
            return True
    return False


def _repeats_a_class(sheet: _Sheet) -> bool:
    """Whether some label occurs twice, as it does not in a summary with a row for each class."""
    labels = [cell for cell in sheet.sought_column if cell != fold(sheet.sought)]
    return len(set(labels)) < len(labels)
