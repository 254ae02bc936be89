"""One reading of a user's files: what they said of them, and the notes that go back to them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.names import FLAG, TRUE, counted, fold, listing

LISTS = ("use", "ignore", "keep", "as_written", "merge")
_CHOICES: dict[str, tuple] = {"decimal": (".", ","), "ragged": ("keep", "skip"), "header": (True, False)}


@dataclass
class Reading:
    """The options of docs/files.md. One that is not given is empty. A reader respells the names as its file does."""

    label: str = ""
    split: str = ""
    text: str = ""
    names: str = ""
    rule: str = ""
    use: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    as_written: Sequence[str] = ()
    merge: Sequence[str] = ()
    ragged: str = ""
    header: bool = True
    encoding: str = "utf-8"
    decimal: str = ""
    sheet: str = ""
    test_sheet: str = ""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            given = value if np.iterable(value) and not isinstance(value, str) else [value]
            texts = [str(part) for part in given if part not in (None, "")]  # `-p label 3` arrives as a number
            if name not in _CHOICES:
                setattr(self, name, texts if name in LISTS else ",".join(texts))
            elif texts and value not in _CHOICES[name]:
                raise InputError(f"{name} must be one of {_CHOICES[name]}, not {value!r}.")
        self.notes: list[str] = []
        self.testing = False  # the test rows are being read

    def note(self, text: str) -> None:
        """Tell the user."""
        self.notes.append(f"Test rows: {text}" if self.testing else text)

    def without(self, rows: Any, unwanted: Any, fault: str) -> Any:
        """A Series or a DataFrame without some rows, which are counted and located."""
        if unwanted.all():
            raise InputError(f"Nothing is left to read: found {counted(len(rows), 'row')} {fault}.")
        if unwanted.any():
            self.note(f"Left out {counted(unwanted.sum(), 'row')} {fault}: {listing(rows.index[unwanted])}.")
        return rows[~unwanted]

    def flagged(self, cells: pd.Series) -> np.ndarray:
        """Which rows meet a rule that names a true/false column or array."""
        for origin, cell in cells.items():
            if not FLAG.fullmatch(fold(cell)):
                raise InputError(f"The rule names {cells.name!r}, but {origin} holds {cell!r:.60}, not true or false.")
        return self._met(map(TRUE.fullmatch, map(fold, cells)), f"the true/false column {cells.name!r}")

    def matching(self, texts: Iterable[str]) -> np.ndarray:
        """Which texts or file names meet a rule that is a regular expression."""
        try:
            return self._met(map(re.compile(self.rule).search, texts), "a regular expression")
        except re.error as error:
            raise InputError(f"The rule {self.rule!r} is not a valid regular expression: {error}.") from error

    def _met(self, matches: Iterable, kind: str) -> np.ndarray:
        meets = np.fromiter(matches, bool)
        self.note(f"The rule was read as {kind}; it is met by {meets.sum():,} of {len(meets):,} examples.")
        return meets
