"""The one shape that every data set takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from exemplars.errors import InputError

Kind: TypeAlias = Literal["image", "text", "table", "embedding"]
Source: TypeAlias = str | Path | pd.DataFrame  # a file, a folder or a table
ColumnName: TypeAlias = str | int | None  # a column's name, if one is given
ColumnNames: TypeAlias = ColumnName | Sequence[str | int]  # any number of names, as a list or as "a,b"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled items, split into training and test rows.

    `exemplars.readers.read` makes one from a file, `Dataset.from_frame` from a DataFrame, and
    `exemplars.datasets.load` gives those of the project.

    Parameters
    ----------
    name : str
        What tables and file names call the data.
    kind : {"image", "text", "table", "embedding"}
        What `items` holds.
    items : ndarray or DataFrame
        One entry for each row: a picture (a path, or a uint8 array), a string, a row of a table, or an embedding.
    labels : ndarray of int
        Each row's position in `classes`, or -1 for a test row whose label is not known.
    classes : tuple of str
        The names of the classes.
    origins : ndarray
        Where each item came from, such as "row 17" or "cat/tom.jpg".
    train, test : ndarray of int
        The positions in `items` of the training rows and of the test rows.
    meets_rule : ndarray of bool, optional
        Whether each row meets the condition c(x) of a rule. The metric of correctness needs it.
    notes : tuple of str
        What the user should know about how the data were read.
    l2 : float
        The weight decay that suits the data. The project's data sets chose theirs on validation folds.
    planted : bool
        Whether the labels were changed to follow the rule.
    cells : DataFrame, optional
        A table's columns as the user typed them, without the label and the text.
    copies : ndarray of int, optional
        A number for each row, which is the same for rows that are copies of each other.
    shuffled : bool
        Whether the test rows are in random order, so that the first of them are a fair sample.

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars.datasets import Dataset, split
    >>> x, y = np.eye(8), np.arange(8) % 2
    >>> train, test = split(y, seed=0)
    >>> data = Dataset("toy", "embedding", x, y, ("even", "odd"), np.arange(8), train, test)
    >>> data.take(data.train).shape
    (6, 8)
    """

    name: str
    kind: Kind
    items: Any  # an array or a DataFrame, as `kind` says
    labels: np.ndarray
    classes: tuple[str, ...]
    origins: np.ndarray
    train: np.ndarray
    test: np.ndarray
    meets_rule: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    l2: float = 1e-4
    planted: bool = False
    cells: pd.DataFrame | None = None
    copies: np.ndarray | None = None
    shuffled: bool = False

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        label: ColumnName,
        *,
        name: str = "table",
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
    ) -> "Dataset":
        """Read a DataFrame as `exemplars.readers.read` reads a file's table. Its index names the rows.

        Parameters
        ----------
        frame : DataFrame
            The table. A column of dtype `category` is read as categories.
        label : str
            The column that holds the classes.
        name : str
            What tables and file names call the data.
        test : DataFrame or path, optional
            The test rows, with or without labels. By default a quarter of each class is held out.
        seed : int
            Chooses the rows that are held out.
        split, text, names, rule : str, optional
            The column that marks the test rows, holds the free text, names the rows, or says which rows meet a rule.
        use, ignore, keep, as_written, merge : str or list of str, optional
            Columns to use alone, to leave out, to keep though they look like identifiers, to take letter for letter,
            or to read whatever their letter case.
        decimal : {".", ","}, optional
            The decimal mark of numbers that are stored as text.
        ragged, header, encoding, sheet, test_sheet : optional
            As in `read`. They matter only if `test` is a file.

        Returns
        -------
        Dataset
            Its `notes` say how each column was read.

        Examples
        --------
        >>> import pandas as pd
        >>> from exemplars import Dataset
        >>> frame = pd.DataFrame({"mass": [3.1, 4.2, 30.5, 24.8], "pet": ["cat", "cat", "dog", "dog"]})
        >>> Dataset.from_frame(frame, "pet").notes
        ("Read as numbers: 'mass'.",)
        """
        from exemplars.readers import read  # here, since the readers build on this module

        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"from_frame takes a pandas DataFrame, not {type(frame).__name__}.")
        data = read(
            frame,
            label,
            test=test,
            seed=seed,
            split=split,
            text=text,
            names=names,
            rule=rule,
            use=use,
            ignore=ignore,
            keep=keep,
            as_written=as_written,
            merge=merge,
            decimal=decimal,
            ragged=ragged,
            header=header,
            encoding=encoding,
            sheet=sheet,
            test_sheet=test_sheet,
        )
        return replace(data, name=name)

    def take(self, rows: np.ndarray) -> Any:
        """The items at some positions.

        Parameters
        ----------
        rows : array of int
            Positions in `items`, such as `train` or `test`.

        Returns
        -------
        ndarray or DataFrame
            Of the same type as `items`.
        """
        return self.items.take(rows, axis=0)
