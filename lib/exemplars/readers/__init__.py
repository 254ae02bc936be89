"""Reads a user's table, pictures or embeddings into a Dataset. docs/files.md is the manual.

A reader does what is plain, notes a doubt that has no bearing on the label, and asks about one that has. A table goes
through these modules in turn:

    delimited, sheets, grids    the file becomes a Grid of cells, whose header `layout` finds
    alignment, split_column     the cells are checked, and any test rows are set aside
    tables                      each column gets its role, from `identifiers`, `texts`, `numbers` and `spellings`
    rows                        the rows become a Dataset, as do those of `images` and `embeddings`
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from exemplars.datasets.dataset import ColumnName, ColumnNames, Dataset, Source
from exemplars.errors import InputError, check_count
from exemplars.readers import grids, tables
from exemplars.readers.delimited import from_text
from exemplars.readers.embeddings import read_embeddings
from exemplars.readers.images import read_images
from exemplars.readers.limits import check_limit
from exemplars.readers.reading import Reading, as_name, as_names
from exemplars.readers.rows import Rows, to_dataset
from exemplars.readers.split_column import take_test_rows

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".npz")
_TABLE = "a table"
_PICTURES = "a folder of pictures"
_EMBEDDINGS = "an .npz file"


def read(
    path: Source,
    label: ColumnName = None,
    *,
    test: Source | None = None,
    seed: int = 0,
    split: ColumnName = None,
    text: ColumnName = None,
    names: ColumnName = None,
    rule: ColumnName = None,
    use: ColumnNames = None,
    ignore: ColumnNames = None,
    keep: ColumnNames = None,
    as_written: ColumnNames = None,
    merge: ColumnNames = None,
    decimal: str | None = None,
    ragged: str | None = None,
    header: bool = True,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    test_sheet: str | int | None = None,
) -> Dataset:
    """Read a table, a folder of pictures or a file of embeddings, and split it into training and test rows.

    Names of columns match whatever their letter case and stray spaces. Give several as a list, or as "a,b".

    Parameters
    ----------
    path : str, Path or DataFrame
        A table (CSV, TSV, Excel or Parquet), a folder with one subfolder of pictures per class, or an .npz file with a
        matrix of embeddings and their labels.
    label : str, optional
        The column that holds the classes. Pictures need none, and an .npz only if several arrays could be meant.
    test : str, Path or DataFrame, optional
        The test rows, in the same form as `path`, with or without labels. By default they are the rows that a column
        marks, or else a quarter of each class.
    seed : int
        Chooses that quarter.
    split : str, optional
        The column that marks each row as train or test, if it is not found by itself.
    text : str, optional
        The column of free text, if it is not found by itself.
    names : str, optional
        A column whose values name the rows, in place of their numbers.
    rule : str, optional
        The condition for the metric of correctness: a true/false column, or else a regular expression that is searched
        for in each text or file name.
    use : str or list of str, optional
        The only columns to use.
    ignore : str or list of str, optional
        Columns, arrays or subfolders to leave out.
    keep : str or list of str, optional
        Columns that are features, though they look like identifiers or a split.
    as_written : str or list of str, optional
        Columns in which every spelling, NA too, is a class or a category of its own.
    merge : str or list of str, optional
        Columns in which values that differ only in letter case are the same.
    decimal : {".", ","}, optional
        The decimal mark, if the numbers leave it open, as 1,234 does.
    ragged : {"skip", "keep"}, optional
        What to do with rows that have a cell too few or too many.
    header : bool
        False if the table has no header row. Its columns are then named 1, 2, 3 and so on.
    encoding : str
        The encoding of a text file, such as "cp1252" or "utf-16".
    sheet, test_sheet : str, optional
        The Excel sheet to read in `path` and in `test`, if several hold data.

    Returns
    -------
    Dataset
        Its `notes` say how each column was read, and what was left out.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways that differ. The message names the parameter to set.

    Examples
    --------
    >>> from exemplars.paths import bundled
    >>> from exemplars.readers import read
    >>> data = read(bundled("data/example.csv"), "label")
    >>> data.classes, len(data.train), len(data.test)
    (('ham', 'spam'), 600, 200)
    >>> data.notes
    ("Read column 'message' as free text.",)
    """
    check_count(seed, "seed", 0)
    reading = Reading(
        label=as_name(label),
        split=as_name(split),
        text=as_name(text),
        names=as_name(names),
        rule=as_name(rule),
        use=as_names(use),
        ignore=as_names(ignore),
        keep=as_names(keep),
        as_written=as_names(as_written),
        merge=as_names(merge),
        ragged=as_name(ragged),
        header=header,
        encoding=as_name(encoding),
        decimal=as_name(decimal),
        sheet=as_name(sheet),
        test_sheet=as_name(test_sheet),
    )
    if isinstance(test, str) and not test:  # as a notebook's parameter says "none"
        test = None
    form = _form(path)
    if test is not None and _form(test) != form:
        raise InputError(f"The training data are {form}, so `test` must be too.")
    if form == _TABLE:
        given, held = _read_tables(path, test, reading)
    elif reading.split or reading.use or reading.names:
        raise InputError(f"`split`, `use` and `names` are for a table's columns, and this is {form}.")
    else:
        given = _read_items(path, reading)
        held = None if test is None else _read_items(test, reading.of_test_rows())
    return to_dataset(given, held, reading, seed)


def _form(source: Source) -> str:
    if isinstance(source, pd.DataFrame):
        return _TABLE
    path = Path(str(source)).expanduser()
    if source == "" or not path.exists():
        raise InputError(f"There is no file or folder {str(source)!r} (looked for {path.absolute()}).")
    if path.is_dir():
        return _PICTURES
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"Cannot read {path.name}. Give a folder of pictures or a file: {', '.join(_SUFFIXES)}. "
            "In Python, Dataset.from_frame takes whatever pandas can read."
        )
    return _EMBEDDINGS if path.suffix.lower() == ".npz" else _TABLE


def _read_tables(source: Source, test: Source | None, reading: Reading) -> tuple[Rows, Rows | None]:
    """A table's labelled rows, and the test rows if a file or a column gives them."""
    grid = _read_grid(source, reading, sought=reading.label)
    tables.prepare(grid, reading)
    test_grid = take_test_rows(grid, reading, has_test_file=test is not None)
    train = tables.training_rows(grid, reading)

    testing = reading.of_test_rows()
    if test is not None:  # that file may lack the label, but not what the model uses
        test_grid = _read_grid(test, testing, sought=tables.used_columns(train, reading)[0])
    if test_grid is None:
        return train, None
    try:
        return train, tables.test_rows(test_grid, train, grid, testing)
    except InputError as error:
        raise InputError(f"In the test rows: {error}") from error


def _read_grid(source: Source, reading: Reading, sought: str) -> grids.Grid:
    """A table's cells. `sought` is a column by which to recognise the header."""
    if isinstance(source, pd.DataFrame):
        return grids.from_frame(source, reading)
    path = Path(source).expanduser()
    if not reading.header:
        sought = ""
    with _naming_damage(path):
        check_limit(path.stat().st_size, "bytes", path.name)
        if path.suffix.lower() == ".parquet":
            return grids.from_parquet(path, reading)
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            from exemplars.readers.sheets import from_workbook  # here, since openpyxl is slow to import

            return from_workbook(path, reading, sought)
        return from_text(path, reading, sought)


def _read_items(source: Source, reading: Reading) -> Rows:
    """A folder's pictures, or a file's embeddings."""
    path = Path(source).expanduser()
    with _naming_damage(path):
        return read_images(path, reading) if path.is_dir() else read_embeddings(path, reading)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    """Turn what the libraries raise for a damaged file into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (OSError, BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, ValueError, NotImplementedError) as error:
        raise InputError(f"Cannot read {path}. It may be damaged, locked or of another format: {error}") from error
