"""Conditions and anchors: what they cover, and how they print."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from exemplars.anchors.trial import Verdict
from exemplars.errors import InputError


@dataclass(frozen=True)
class Condition:
    """A test of one column: it `equals` a value, or lies from `low` to `high` inclusive, or else is missing.

    Bounds may be numbers, dates or durations. Bounds on categories come with `order`: all of them, lowest first.
    """

    feature: Hashable
    equals: Any = None
    low: Any = None
    high: Any = None
    order: tuple = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if pd.isna(self.equals) is True:
            object.__setattr__(self, "equals", None)
        if self.equals is not None and (self.low is not None or self.high is not None):
            raise InputError(f"The condition on {self.feature!r} takes either `equals` or bounds, not both.")
        if self.order and any(bound is not None and bound not in self.order for bound in (self.low, self.high)):
            raise InputError(f"The bounds on {self.feature!r} must be among {list(self.order)}.")

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row, whether it passes. A missing value fails every comparison."""
        if self.feature not in frame.columns:
            raise InputError(f"The rule uses the column {self.feature!r}, which the table lacks.")
        column = frame[self.feature]
        if self.equals is not None:
            passes = column == self.equals
        elif self.low is None and self.high is None:
            passes = column.isna()
        elif self.order:
            passes = column.isin(pd.Series(self.order, self.order).loc[self.low : self.high])
        else:
            try:  # In place of a bound that is left out, a value is compared with itself.
                passes = column.between(*(column if end is None else end for end in (self.low, self.high)))
            except TypeError as error:
                raise InputError(
                    f"The condition {self} needs numbers or other ordered values of its bounds' kind, "
                    f"but the column is {column.dtype}."
                ) from error
        return passes.to_numpy(dtype=bool, na_value=False)

    def __str__(self) -> str:
        low, high = _text(self.low), _text(self.high)
        if self.equals is not None:
            return f"{self.feature} = {_text(self.equals)}"
        if self.low is None:
            return f"{self.feature} is missing" if self.high is None else f"{self.feature} <= {high}"
        return f"{self.feature} >= {low}" if self.high is None else f"{low} <= {self.feature} <= {high}"


def _text(value: Any) -> str:
    """Text in quotes, a date without a needless midnight, and anything else as it prints."""
    if isinstance(value, str):
        return repr(str(value))
    return str(value).removesuffix(" 00:00:00")


def covered(conditions: Iterable[Condition], frame: pd.DataFrame) -> np.ndarray:
    """For each row of `frame`, whether it passes every condition."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A rule covers the rows of a DataFrame, not of a {type(frame).__name__}.")
    passes = np.ones(len(frame), dtype=bool)
    for condition in conditions:
        passes &= condition.covers(frame)
    return passes


@dataclass(frozen=True)
class Anchor(Verdict):
    """A rule for one row's prediction: its `conditions`, one per feature, and the explained `row`, by column."""

    conditions: tuple[Condition, ...]
    row: dict[Hashable, Any] = field(repr=False, compare=False)

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row of `frame`, whether the rule applies to it."""
        return covered(self.conditions, frame)
