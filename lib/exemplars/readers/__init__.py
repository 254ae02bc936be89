"""The one shape that every data set takes, and how a user's files get it. docs/files.md is the manual."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from exemplars.errors import InputError, check_count
from exemplars.readers.delimited import from_text
from exemplars.readers.embeddings import read_embeddings
from exemplars.readers.grids import Grid, from_frame, from_parquet
from exemplars.readers.images import read_images
from exemplars.readers.labels import assemble
from exemplars.readers.limits import check_limit
from exemplars.readers.reading import Reading
from exemplars.readers.tables import read_table
from exemplars.support.pictures import on_one_scale
from exemplars.support.splits import sample

Source: TypeAlias = str | Path | pd.DataFrame
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled items, split into training and test rows.

    `items` holds one entry per row: pictures (paths, or uint8 arrays), strings, the rows of a
    DataFrame, or embeddings, as `kind` says.
    """

    name: str
    kind: Literal["image", "text", "table", "embedding"]
    items: Any
    labels: np.ndarray  # positions in `classes`; -1 for a test row whose label is not known
    classes: tuple[str, ...]
    origins: np.ndarray  # where each item came from, such as "row 17" or "cat/tom.jpg"
    train: np.ndarray  # positions in `items`
    test: np.ndarray
    meets_rule: np.ndarray | None = None  # the condition c(x), for correctness
    notes: tuple[str, ...] = ()  # what the reader should know about how the data were read
    l2: float = 1e-4  # the weight decay that suits it; the project's sets chose theirs on validation folds
    planted: bool = False  # the labels were changed to follow the rule
    cells: pd.DataFrame | None = None  # a table's columns as the user typed them, but for the label and the text
    copies: np.ndarray | None = None  # equal for rows that are copies of each other
    shuffled: bool = False  # the test rows are in random order, so the first are a fair sample

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, label: str, *, name: str = "table", **options: Any) -> "Dataset":
        """A DataFrame, read as a file's table is, with the `options` of `read`. Its index names the rows."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"from_frame takes a pandas DataFrame, not {type(frame).__name__}.")
        return replace(read(frame, label, **options), name=name)

    def take(self, rows: np.ndarray) -> Any:
        """The items at these positions."""
        return self.items.take(rows, axis=0)

    def validation(self, fold: int, folds: int = 4) -> Self:
        """The same data without the test rows: one fold of the training rows takes their place."""
        held = np.arange(len(self.train)) % folds == fold
        return replace(self, train=self.train[~held], test=self.train[held])

    def shrunk(self, most: int) -> Self:
        """At most about `most` training rows and as many test rows, with every class among the training rows."""
        if max(len(self.train) - len(self.classes), len(self.test)) <= most:
            return self
        first_of_each = self.train[np.unique(self.labels[self.train], return_index=True)[1]]
        train = self.train[np.isin(self.train, [*sample(self.train, most), *first_of_each])]
        rows = np.concatenate([train, sample(self.test, most)])
        per_row = {name: vars(self)[name] for name in ("items", "labels", "origins", "meets_rule", "cells", "copies")}
        return replace(
            self,
            **{name: values.take(rows, axis=0) for name, values in per_row.items() if values is not None},
            train=np.arange(len(train)),
            test=np.arange(len(train), len(rows)),
            notes=(*self.notes, f"`small` keeps {len(rows):,} of the {len(self.labels):,} rows."),
        )


def read(path: Source, label: Any = None, *, test: Source | None = None, seed: int = 0, **options: Any) -> Dataset:
    """Read and split a table, a folder with one subfolder of pictures per class, or an .npz of embeddings.

    The test rows come from `test`, labelled or not, or from a column that marks them; otherwise `seed` draws them.
    Of the `options`, `split`, `text` and `names` each name a column, and `use`, `ignore`, `keep`, `as_written` and
    `merge` any number. `rule` is a true/false column, or a regular expression on the text or the file names. `ragged`,
    `header`, `encoding`, `decimal`, `sheet` and `test_sheet` settle what a file leaves open.

    A choice made on the user's behalf is in the result's `notes`. One that is in doubt, and matters, is an InputError.
    """
    reading, held = Reading(label, **options), None
    test = None if isinstance(test, str) and not test else test
    try:
        kind = _kind(path)
        if test is not None and _kind(test) != kind:
            raise InputError(f"The training data are {kind}, so `test` must be too, but it is {_kind(test)}.")
        if kind == "a table":
            later = None if test is None else partial(_grid, test, reading)
            rows, held = read_table(_grid(path, reading, reading.label), reading, later)
        elif reading.split or reading.use or reading.names:
            raise InputError(f"`split`, `use` and `names` are for a table's columns, and this is {kind}.")
        else:
            reader = read_embeddings if kind == "an .npz file" else read_images
            rows, reading.testing = reader(Path(path).expanduser(), reading), True
            held = None if test is None else reader(Path(test).expanduser(), reading)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error}") from error
    if held and held.items.shape[1:] != rows.items.shape[1:]:
        raise InputError(f"The test embeddings have {held.items.shape[1]:,} values each, unlike the training ones.")
    fields = assemble(rows, held, reading, check_count(seed, "seed", least=0))
    if rows.kind == "image":
        fields["items"] = on_one_scale(fields["items"], reading.note)
    if rows.cells is not None:
        fields["cells"] = fields["cells"].drop(columns=[reading.label, reading.text], errors="ignore")
    return Dataset(**fields, notes=tuple(reading.notes))


def _kind(source: Source) -> str:
    if isinstance(source, pd.DataFrame):
        return "a table"
    file = Path(str(source)).expanduser()
    if source == "" or not file.exists():
        raise InputError(f"There is no file or folder {str(source)!r} (looked for {file.absolute()}).")
    if file.is_dir():
        return "a folder of pictures"
    if file.suffix.lower() in (*_TABLES, ".npz"):
        return "a table" if file.suffix.lower() in _TABLES else "an .npz file"
    raise InputError(
        f"Cannot read {file.name}. Give a folder of pictures or a file: {', '.join(_TABLES)} or .npz. "
        "In Python, Dataset.from_frame takes whatever pandas can read."
    )


def _grid(source: Source, reading: Reading, label: str) -> Grid:
    if isinstance(source, pd.DataFrame):
        return from_frame(source, reading)
    path, label = Path(source).expanduser(), label if reading.header else ""
    check_limit(path.stat().st_size, "bytes", path.name)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from exemplars.readers.sheets import from_workbook

        return from_workbook(path, label, reading)
    return from_parquet(path, reading) if path.suffix.lower() == ".parquet" else from_text(path, label, reading)
