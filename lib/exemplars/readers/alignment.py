"""Makes sure that a table's cells are values, each in its own column."""

from collections.abc import Collection

import numpy as np

from exemplars.errors import InputError
from exemplars.readers.columns import UNNAMED, Column
from exemplars.readers.grids import Grid, UnsolvedFormula
from exemplars.readers.names import among, is_number_like, listing, quoted, written
from exemplars.readers.reading import Reading
from exemplars.readers.texts import is_free_text

NO_HEADER = "If the file has no header row, add one, or set `header` to False and the columns are named 1, 2, 3..."


def check_header(grid: Grid, label: str) -> None:
    """Refuse a header that is a row of data: the label's name is a label, and half the names look like their cells."""
    names = list(grid.cells)
    are_numbered = names == [str(position) for position in range(len(names))]  # as pandas names them
    if are_numbered or not among(label, set(grid.cells[label].to_numpy(object).flat)):
        return
    alike = [is_number_like(name) or name in set(grid.cells.iloc[:300, i]) for i, name in enumerate(names)]
    if sum(alike) >= len(names) / 2:
        raise InputError(f"The first row looks like data: {label!r} is also a label. {NO_HEADER}")


def align(grid: Grid, reading: Reading, needed: Collection[str]) -> None:
    """Mend or refuse what is out of place in `grid`. Only the `needed` columns must have their formulas solved."""
    repeated = grid.cells.columns[grid.cells.columns.duplicated()]
    if len(repeated):
        raise InputError(f"Several columns are named {quoted(repeated)}. Rename them.")
    if not grid.separator:  # a text file has no formulas
        _check_formulas(grid, set(needed) - {*reading.ignore, *reading.as_written})

    spills_over = _join_run_on_text(grid, reading)
    is_uneven = grid.cells.index.isin(grid.uneven)
    if grid.separator:  # in a sheet, a cell beside the table moves no other
        is_uneven |= spills_over
    if reading.ragged == "skip":
        grid.cells = reading.without(grid.cells, is_uneven, "of uneven length")
    elif is_uneven.any() and reading.ragged != "keep":
        raise InputError(
            f"{grid.name} has a cell too few or too many in {listing(grid.cells.index[is_uneven])}, so values may "
            "stand in the wrong columns. Add the missing cell, or put quotes around a value that contains the "
            "separator. Or set `ragged` to skip, to leave such rows out, or to keep, if their cells are in the right "
            "columns."
        )


def _check_formulas(grid: Grid, needed: set[str]) -> None:
    for name, dtype in grid.cells.dtypes.items():
        if name not in needed or dtype != np.dtype(object):
            continue
        unsolved = [origin for origin, cell in grid.cells[name].items() if isinstance(cell, UnsolvedFormula)]
        if unsolved:
            raise InputError(
                f"Column {name!r} holds formulas with no saved result, in {listing(unsolved)}. Open the file in a "
                "spreadsheet program and save it. Or name the column in `as_written`, if those are text, or in "
                "`ignore`."
            )


def _join_run_on_text(grid: Grid, reading: Reading) -> np.ndarray:
    """Make whole a text that runs on into unnamed columns. Return whether each row still has cells in those."""
    cells = grid.cells
    last = max((i for i, name in enumerate(cells) if not UNNAMED.fullmatch(name)), default=0)
    last_name = cells.columns[last]
    stray = [name for name in cells.columns[last + 1 :] if name not in reading.ignore]
    stray = [name for name in stray if grid.column(name).eq("").any()]
    spills_over = cells[stray].astype(object).map(written).ne("").any(axis=1).to_numpy()
    if not spills_over.any() or not (last_name == reading.text or is_free_text(Column(cells[last_name]))):
        return spills_over

    reading.note(
        f"The text runs on into {quoted(stray)} in {listing(cells.index[spills_over])}, and was joined with commas. "
        "If those cells are something else, name their columns in `ignore`."
    )
    parts = cells[[last_name, *stray]].to_numpy(object)
    cells[last_name] = [", ".join(written(part) for part in row if written(part)) for row in parts]
    cells[stray] = ""
    return np.zeros(len(cells), bool)
