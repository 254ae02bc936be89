"""The one shape that every data set takes, and how a user's files get it. docs/files.md is the manual."""

import zlib
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from exemplars.datasets.dataset import Dataset, Source
from exemplars.errors import InputError, check_count
from exemplars.readers import delimited, embeddings, grids, images, labels, limits, tables
from exemplars.readers.reading import Reading

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".npz")


def read(path: Source, label: Any = None, *, test: Source | None = None, seed: int = 0, **options: Any) -> Dataset:
    """Read and split a table, a folder with one subfolder of pictures per class, or an .npz of embeddings.

    The test rows come from `test`, labelled or not, or from a column that marks them; otherwise `seed` draws them.
    Of the `options`, `split`, `text` and `names` each name a column, and `use`, `ignore`, `keep`, `as_written` and
    `merge` any number. `rule` is a true/false column, or a regular expression on the text or the file names. `ragged`,
    `header`, `encoding`, `decimal`, `sheet` and `test_sheet` settle what a file leaves open.

    A choice made on the user's behalf is in the result's `notes`. One that is in doubt, and matters, is an InputError.
    """
    reading, kind, load_test = Reading(label, **options), _kind(path), None
    if test is not None and str(test):
        if _kind(test) != kind:
            raise InputError(f"The training data are {kind}, so `test` must be too.")
        load_test = partial(_load, test, reading)
    if kind == "a table":
        rows, held = tables.read_table(_load(path, reading), reading, load_test)
    elif reading.split or reading.use or reading.names:
        raise InputError(f"`split`, `use` and `names` are for a table's columns, and this is {kind}.")
    else:
        rows, reading.testing = _load(path, reading), True
        held = load_test() if load_test else None
    return Dataset(**labels.assemble(rows, held, reading, check_count(seed, "seed", 0)))


def _kind(source: Source) -> str:
    if isinstance(source, pd.DataFrame):
        return "a table"
    file = Path(str(source)).expanduser()
    if source == "" or not file.exists():
        raise InputError(f"There is no file or folder {str(source)!r} (looked for {file.absolute()}).")
    if file.is_dir():
        return "a folder of pictures"
    if file.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"Cannot read {file.name}. Give a folder of pictures or a file: {', '.join(_SUFFIXES)}. "
            "In Python, Dataset.from_frame takes whatever pandas can read."
        )
    return "an .npz file" if file.suffix.lower() == ".npz" else "a table"


def _load(source: Source, reading: Reading) -> Any:
    """A table's Grid, or the Rows of anything else."""
    if isinstance(source, pd.DataFrame):
        return grids.from_frame(source, reading)
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            return images.read_images(path, reading)
        if (suffix := path.suffix.lower()) == ".npz":
            return embeddings.read_embeddings(path, reading)
        limits.check_limit(path.stat().st_size, "bytes", path.name)
        if suffix in (".xlsx", ".xlsm"):
            from exemplars.readers.sheets import from_workbook

            return from_workbook(path, reading)
        return (grids.from_parquet if suffix == ".parquet" else delimited.from_text)(path, reading)
    except InputError:
        raise
    except (OSError, BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, ValueError, NotImplementedError) as error:
        raise InputError(f"Cannot read {path}. It may be damaged, locked or of another format: {error}") from error
