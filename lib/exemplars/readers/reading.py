"""One reading of a user's files: what they said of them, and the notes that go back to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.names import listing


@dataclass
class Reading:
    """The options of `read`, where one that was not given is empty. A reader respells the names as its file does."""

    label: str
    split: str
    text: str
    names: str
    rule: str
    use: list[str]
    ignore: list[str]
    keep: list[str]
    as_written: list[str]
    merge: list[str]
    ragged: str
    header: bool
    encoding: str
    decimal: str
    sheet: str
    test_sheet: str
    notes: list[str] = field(default_factory=list)
    testing: bool = False  # whether it is the test rows that are being read

    def __post_init__(self) -> None:
        _check_option("decimal", self.decimal, (".", ","))
        _check_option("ragged", self.ragged, ("keep", "skip"))
        _check_option("header", self.header, (True, False))

    def of_test_rows(self) -> "Reading":
        """The same options and the same list of notes, for reading the test rows."""
        return replace(self, testing=True)

    def note(self, text: str) -> None:
        """Tell the user."""
        self.notes.append(f"Test rows: {text}" if self.testing else text)

    def without(self, rows: pd.DataFrame, unwanted: np.ndarray, fault: str) -> pd.DataFrame:
        """A table without the rows that have some fault. A note counts and locates them."""
        count = np.count_nonzero(unwanted)
        if count == len(rows):
            raise InputError(f"Nothing is left to read, since there are only rows {fault}.")
        if count == 0:
            return rows
        self.note(f"Left out {count:,} {'rows' if count > 1 else 'row'} {fault}: {listing(rows.index[unwanted])}.")
        return rows[~unwanted]


def as_names(value: object) -> list[str]:
    """An option as a list of texts. It may arrive as one name, as several, or from `-p label 3` as a number."""
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [str(each) for each in values if each not in (None, "")]


def as_name(value: object) -> str:
    """An option as one text. Papermill may have taken a name with commas for a list."""
    return ",".join(as_names(value))


def _check_option(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value != "" and value not in choices:
        raise InputError(f"{name} must be one of {choices}, not {value!r}.")
