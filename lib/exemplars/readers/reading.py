"""One reading of a user's files: what they said of them, and the notes that go back to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exemplars.errors import InputError
from exemplars.readers.names import listing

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

    @property
    def sought(self) -> str:
        """A column by which to recognise the header. A test file may lack the label, but not what the model uses."""
        return "" if not self.header else self.use[0] if self.testing else self.label

    def note(self, text: str) -> None:
        """Tell the user."""
        self.notes.append(f"Test rows: {text}" if self.testing else text)

    def without(self, rows: Any, unwanted: Any, fault: str) -> Any:
        """A Series or a DataFrame without some rows, which are counted and located."""
        if unwanted.all():
            raise InputError(f"Nothing is left to read, since there are only rows {fault}.")
        if count := unwanted.sum():
            self.note(f"Left out {count:,} {'rows' if count > 1 else 'row'} {fault}: {listing(rows.index[unwanted])}.")
        return rows[~unwanted]
