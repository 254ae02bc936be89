"""Conditions and anchors: what they cover, and how they print."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from exemplars.errors import InputError


@dataclass(frozen=True)
class Condition:
    """A test of one column: it `equals` a value, or lies from `low` to `high` inclusive, or else is missing."""

    feature: Hashable
    equals: Any = None
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if self.equals is not None and (self.low is not None or self.high is not None):
            raise InputError(f"The condition on {self.feature!r} takes either `equals` or bounds, not both.")

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row, whether it passes. A missing value fails every comparison."""
        if self.feature not in frame.columns:
            raise InputError(f"The rule uses the column {self.feature!r}, which the table lacks.")
        column = frame[self.feature]
        if self.equals is not None:
            passes = column == self.equals
        elif self.low is None and self.high is None:
            passes = column.isna()
        else:
            try:
                passes = column.between(
                    -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
                )
            except TypeError as error:
                raise InputError(f"The condition {self} needs numbers, but the column is {column.dtype}.") from error
        return passes.to_numpy(dtype=bool, na_value=False)

    def __str__(self) -> str:
        if self.equals is not None:
            return f"{self.feature} = {self.equals!r}"
        if self.low is None:
            return f"{self.feature} is missing" if self.high is None else f"{self.feature} <= {self.high}"
        return f"{self.feature} >= {self.low}" if self.high is None else f"{self.low} <= {self.feature} <= {self.high}"


def covered(conditions: Iterable[Condition], frame: pd.DataFrame) -> np.ndarray:
    """For each row of `frame`, whether it passes every condition."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A rule covers the rows of a DataFrame, not of a {type(frame).__name__}.")
    passes = np.ones(len(frame), dtype=bool)
    for condition in conditions:
        passes &= condition.covers(frame)
    return passes


@dataclass(frozen=True)
class Anchor:
    """A rule for one prediction, and the evidence for it.

    Attributes:
        conditions: The tests that make up the rule, one per feature.
        prediction: The model's label for the explained row.
        precision: The share of fresh perturbations under the rule that got that label.
        lower_bound: An exact lower confidence bound on the precision, corrected for the number of tries.
        coverage: The share of the training rows that the rule covers.
        certified: Whether `lower_bound` reaches the threshold that was asked for.
        reason: Why the rule is uncertified or empty; otherwise "".
        rows_predicted: How many rows the model was asked about.
        row: The explained row, by column.
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    precision: float
    lower_bound: float
    coverage: float
    certified: bool
    reason: str
    rows_predicted: int
    row: dict[Hashable, Any] = field(repr=False, compare=False)

    @property
    def rule(self) -> str:
        """The rule alone, as IF ... THEN .... The bounds are printed in full."""
        return f"IF {' AND '.join(map(str, self.conditions)) or 'anything'} THEN {self.prediction}"

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row of `frame`, whether the rule applies to it."""
        return covered(self.conditions, frame)

    def __str__(self) -> str:
        verdict = "certified" if self.certified else "NOT certified"
        figures = f"precision {self.precision:.3f} (lower bound {self.lower_bound:.3f}), coverage {self.coverage:.2%}"
        return f"{self.rule}\n{figures}, {verdict}\n{self.reason}".rstrip()
