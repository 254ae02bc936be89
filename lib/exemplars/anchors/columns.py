"""What a training column holds, and how a value typed by hand becomes one of its own kind."""

import datetime
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real

import pandas as pd

from exemplars.errors import InputError

_NUMBERS = ("integer", "floating", "decimal", "number")
_TIMES = ("datetime", "date", "time", "timedelta", "period")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


class Column:
    """A training column.

    Attributes
    ----------
    kind : str
        What its values are, whatever the dtype that holds them: pandas' `infer_dtype` name, or "number".
    numeric : bool
        Whether they are numbers.
    ordered : bool
        Whether bounds make sense on it.
    """

    def __init__(self, column: pd.Series) -> None:
        categorical = column.dtype == "category"
        known = column.cat.categories if categorical else column.dropna()
        self._column = column
        self._categories = list(known) if categorical else []
        self._example = next(iter(known), None)
        self.kind = _kind_of(known)
        self.numeric = self.kind in _NUMBERS
        self.ordered = column.cat.ordered if categorical else self.kind in _NUMBERS + _TIMES

    def followed_by(self, values: Sequence[object]) -> pd.Series:
        """The column and then `values`. It keeps its dtype, unless that cannot hold one of them."""
        column = self._column
        values = [None if pd.isna(value) else self.convert(value) for value in values]
        if values == [None]:
            return column.reindex(range(len(column) + 1))
        if column.dtype == "category":
            new = sorted(set(values) - {None, *self._categories}, key=str)
            if new:
                column = column.cat.add_categories(new).cat.as_unordered()  # Nothing says where a new one ranks.
        return pd.concat([column, _like(column, values)], ignore_index=True)

    def convert(self, value: object) -> object:
        """The value as one of the column's own kind, such as a date for the text "2020-05-30"."""
        if isinstance(value, str):  # A category may be given as it prints.
            value = next((known for known in self._categories if str(known) == value), value)
        try:
            if self.numeric:
                return self._as_number(value)
            if self.kind in _TIMES:
                return self._as_time(value)
            if self.kind == "boolean":
                return _TRUTHS[str(value).lower()]
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"The column {self._column.name!r} holds {self._kind_in_words()} such as {self._example}, "
                f"but the row has {value!r} there."
            ) from None
        return str(value) if self.kind == "string" else value

    def _kind_in_words(self) -> str:
        if self.numeric:
            return "numbers"
        return "dates or times" if self.kind in _TIMES else "True and False"

    def _as_number(self, value: object) -> object:
        if not isinstance(value, Real | Decimal):
            raise TypeError
        number = int(value) if isinstance(value, bool) else value
        if self.kind == "decimal":
            return Decimal(str(number))
        if isinstance(number, Decimal) and self.kind != "number":
            return float(number)
        return number

    def _as_time(self, value: object) -> object:
        if isinstance(value, Real | Decimal):
            raise TypeError
        if self.kind == "timedelta":
            return pd.Timedelta(value)
        if self.kind == "time":
            return datetime.time.fromisoformat(str(value))
        if self.kind == "period":
            return pd.Period(value, getattr(self._example, "freq", None))
        moment = pd.to_datetime(value, format="ISO8601")  # 01/02 is January to some, and February to others.
        if self.kind == "date":
            return moment.date()
        zone = getattr(self._example, "tzinfo", None)
        if moment.tzinfo is None:
            return moment.tz_localize(zone)
        if zone is None:
            raise ValueError
        return moment.tz_convert(zone)


def _kind_of(values: Iterable[object]) -> str:
    kind = pd.api.types.infer_dtype(values).removesuffix("64")
    if kind.startswith("mixed") and all(map(_is_number, values)):
        return "number"
    return kind


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _like(column: pd.Series, values: Sequence[object]) -> pd.Series:
    """The values in the column's dtype, if that changes none of them by more than a float's rounding."""
    given = pd.Series(values, dtype=object if column.dtype == object else None)
    try:
        cast = given.astype(column.dtype)
        unchanged = column.dtype.kind == "f" or (cast == given)[given.notna()].all()
    except OverflowError:
        return given.astype(float)
    except (TypeError, ValueError):
        return given
    return cast if unchanged else given
