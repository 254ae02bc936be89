"""What a training column holds, and how a value typed by hand becomes one of its own kind."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import pandas as pd

from exemplars.errors import InputError

_NUMBER = Real | Decimal
_NUMBERS = ("integer", "floating", "decimal", "number")
_TIMES = ("datetime", "date", "time", "timedelta", "period")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


class Column:
    """A training column.

    Attributes:
        kind: What its values are, whatever the dtype that holds them: pandas' `infer_dtype` name, or "number".
        numeric: Whether they are numbers.
        ordered: Whether bounds make sense on it.
    """

    def __init__(self, column: pd.Series) -> None:
        self._column, self._categories = column, getattr(column.dtype, "categories", [])
        known = self._categories if column.dtype == "category" else column.dropna()
        self._example = next(iter(known), None)
        self.kind = pd.api.types.infer_dtype(known).removesuffix("64")
        if self.kind.startswith("mixed") and all(
            isinstance(value, _NUMBER) and not isinstance(value, bool) for value in known
        ):
            self.kind = "number"
        self.numeric = self.kind in _NUMBERS
        self.ordered = getattr(column.dtype, "ordered", self.kind in _NUMBERS + _TIMES)

    def plus(self, values: list) -> pd.Series:
        """The column followed by `values`. It keeps its dtype, unless that cannot hold one of them."""
        column, values = self._column, [None if pd.isna(value) else self._convert(value) for value in values]
        if values == [None]:
            return column.reindex(range(len(column) + 1))
        if column.dtype == "category" and (new := sorted(set(values) - {None, *self._categories}, key=str)):
            column = column.cat.add_categories(new).cat.as_unordered()  # Nothing says where a new one ranks.
        more = pd.Series(values, dtype=object if column.dtype == object else None)
        try:
            cast = more.astype(column.dtype)
            if column.dtype.kind == "f" or (cast == more)[more.notna()].all():
                more = cast
        except OverflowError:
            more = more.astype(float)
        except (TypeError, ValueError):
            pass
        return pd.concat([column, more], ignore_index=True)

    def _convert(self, value: Any) -> Any:
        if isinstance(value, str):  # A category may be given as it prints.
            value = next((known for known in self._categories if str(known) == value), value)
        try:
            if self.numeric:
                return self._number(value)
            if self.kind in _TIMES:
                return self._time(value)
            if self.kind == "boolean":
                return _TRUTHS[str(value).lower()]
        except (KeyError, TypeError, ValueError):
            held = "numbers" if self.numeric else "dates or times" if self.kind in _TIMES else "True and False"
            raise InputError(
                f"The column {self._column.name!r} holds {held} such as {self._example}, "
                f"but the row has {value!r} there."
            ) from None
        return str(value) if self.kind == "string" else value

    def _number(self, value: Any) -> Any:
        value = +value  # Text raises a TypeError, and True becomes 1.
        if self.kind == "decimal":
            return Decimal(str(value))
        return float(value) if isinstance(value, Decimal) and self.kind != "number" else value

    def _time(self, value: Any) -> Any:
        if isinstance(value, _NUMBER):
            raise TypeError
        if self.kind == "timedelta":
            return pd.Timedelta(value)
        if self.kind == "time":
            return datetime.time.fromisoformat(str(value))
        if self.kind == "period":
            return pd.Period(value, getattr(self._example, "freq", None))
        # Only ISO dates, since 01/02 is January to some and February to others.
        moment, zone = pd.to_datetime(value, format="ISO8601"), getattr(self._example, "tzinfo", None)
        if self.kind == "date":
            return moment.date()
        if moment.tzinfo and not zone:
            raise ValueError
        return moment.tz_convert(zone) if moment.tzinfo else moment.tz_localize(zone)
