"""The anchor explorer's controls for one row's values."""

from collections.abc import Hashable

import ipywidgets as widgets
import pandas as pd

from exemplars.anchors.columns import Column
from exemplars.errors import InputError
from exemplars.plots.markup import as_text

LABEL_STYLE = {"description_width": "110px"}


class Field:
    """A control for one column, which takes only values that a row could have.

    A category gets a menu. A number or a date gets a text box, since that can be left blank for a missing value.
    `known` holds the values that rows are known to have.
    """

    def __init__(self, name: Hashable, known: pd.Series) -> None:
        self._name = name
        self._column = Column(known.rename(name))
        self._present = known.dropna()
        self._may_be_missing = len(self._present) < len(known)
        self._typed = self._column.ordered and known.dtype != "category"
        label = {"description": as_text(name), "description_allow_html": True, "style": LABEL_STYLE}
        if self._typed:
            self.control = widgets.Text(continuous_update=False, placeholder=self._range(), **label)
        else:
            options = [(str(value), value) for value in sorted(self._present.unique(), key=str)]
            self.control = widgets.Dropdown(options=options, **label)

    def show(self, value: object) -> None:
        """Put a value of the table into the control."""
        self.control.value = self._as_shown(value)

    def read(self, original: object) -> object:
        """The control's value, which is the `original` itself unless the user has changed it."""
        if self.control.value == self._as_shown(original):
            return original
        if not self._typed:
            return self.control.value
        typed = self.control.value.strip()
        if not typed and self._may_be_missing:
            return None
        value = self._parsed(typed)
        if value is None or not self._present.min() <= value <= self._present.max():
            blank = ", or blank if it is missing" if self._may_be_missing else ""
            raise InputError(
                f"{self._name} must be {self._kind()} from {self._range()}, as in the known rows{blank}; not {typed!r}."
            )
        return value

    def _as_shown(self, value: object) -> object:
        if self._typed:
            return "" if pd.isna(value) else str(value)
        return None if pd.isna(value) else value

    def _parsed(self, typed: str) -> object:
        """The text as a value of the column's kind, or None if it is not one."""
        value = pd.to_numeric(typed, errors="coerce") if self._column.numeric else typed
        if not typed or pd.isna(value) or (self._holds_whole_numbers() and not float(value).is_integer()):
            return None
        try:
            return self._column.convert(value)
        except InputError:
            return None

    def _holds_whole_numbers(self) -> bool:
        """A column of integers is one of floats as soon as a value is missing, so the dtype does not tell."""
        return self._column.numeric and bool((self._present % 1 == 0).all())

    def _kind(self) -> str:
        if self._holds_whole_numbers():
            return "a whole number"
        return "a number" if self._column.numeric else "a date or time"

    def _range(self) -> str:
        return f"{self._present.min()} to {self._present.max()}"
