"""Conditions and anchors: what they cover, and how they print."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from exemplars.anchors.trial import Verdict
from exemplars.errors import InputError


@dataclass(frozen=True)
class Condition:
    """A test of one column: it equals a value, lies between bounds, or is missing.

    Parameters
    ----------
    feature : hashable
        The column's name. With no other argument, the condition is that its value is missing.
    equals : optional
        The one value that passes. It cannot be combined with bounds.
    low, high : optional
        Inclusive bounds, of which either may be left out. They may be numbers, dates, durations or categories.
    order : tuple
        For bounds on categories: all the categories, lowest first.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.anchors import Condition
    >>> young = Condition("age", high=30)
    >>> print(young)
    age <= 30
    >>> young.covers(pd.DataFrame({"age": [25, 40, None]}))
    array([ True, False, False])
    """

    feature: Hashable
    equals: object = None
    low: object = None
    high: object = None
    order: tuple[Hashable, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if pd.isna(self.equals) is True:
            object.__setattr__(self, "equals", None)  # the only way to set a field of a frozen dataclass
        if self.equals is not None and self.bounded:
            raise InputError(f"The condition on {self.feature!r} takes either `equals` or bounds, not both.")
        if self.order and any(bound is not None and bound not in self.order for bound in (self.low, self.high)):
            raise InputError(f"The bounds on {self.feature!r} must be among {list(self.order)}.")

    @property
    def bounded(self) -> bool:
        """Whether it has a lower or an upper bound."""
        return self.low is not None or self.high is not None

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """Test each row of a table. A missing value fails every comparison.

        Parameters
        ----------
        frame : DataFrame
            Rows that have this condition's column.

        Returns
        -------
        ndarray of bool
            Whether each row passes.
        """
        if self.feature not in frame.columns:
            raise InputError(f"The rule uses the column {self.feature!r}, which the table lacks.")
        column = frame[self.feature]
        if self.equals is not None:
            passes = column == self.equals
        elif self.bounded:
            passes = self._within_bounds(column)
        else:
            passes = column.isna()
        return passes.to_numpy(dtype=bool, na_value=False)

    def _within_bounds(self, column: pd.Series) -> pd.Series:
        if self.order:
            first = 0 if self.low is None else self.order.index(self.low)
            last = len(self.order) if self.high is None else self.order.index(self.high)
            return column.isin(self.order[first : last + 1])
        try:
            if self.low is None:
                return column <= self.high
            if self.high is None:
                return column >= self.low
            return column.between(self.low, self.high)
        except TypeError as error:
            raise InputError(
                f"The condition {self} needs numbers or other ordered values of its bounds' kind, "
                f"but the column is {column.dtype}."
            ) from error

    def __str__(self) -> str:
        if self.equals is not None:
            return f"{self.feature} = {_text(self.equals)}"
        if not self.bounded:
            return f"{self.feature} is missing"
        if self.low is None:
            return f"{self.feature} <= {_text(self.high)}"
        if self.high is None:
            return f"{self.feature} >= {_text(self.low)}"
        return f"{_text(self.low)} <= {self.feature} <= {_text(self.high)}"


@dataclass(frozen=True)
class Anchor(Verdict):
    """An if-then rule for one row's prediction, and the evidence for it. `AnchorExplainer.explain` makes one.

    Parameters
    ----------
    rule : str
        The rule as text: IF ... THEN ....
    prediction : hashable
        The model's label for the explained row.
    class_name : str
        What the rule calls that label.
    precision : float
        The share of fresh perturbations under the rule that got that label.
    lower_bound : float
        A lower confidence bound on the precision, corrected for the number of rules that were tried.
    certified : bool
        Whether `lower_bound` reaches the threshold that was asked for.
    coverage : float
        The share of the training rows that the rule covers.
    reason : str
        What to know before relying on the rule, such as why it is not certified. Otherwise it is empty.
    rows_predicted : int
        How many rows the model was asked about.
    conditions : tuple of Condition
        The rule's conditions, at most one for each feature.
    row : dict
        The explained row, by column.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.anchors import AnchorExplainer
    >>> train = pd.DataFrame({"plan": ["basic", "premium"] * 50})
    >>> anchor = AnchorExplainer(lambda rows: rows["plan"] == "basic", train).explain({"plan": "basic"})
    >>> anchor.rule, anchor.coverage, anchor.certified
    ("IF plan = 'basic' THEN True", 0.5, True)
    """

    conditions: tuple[Condition, ...]
    row: dict[Hashable, object] = field(repr=False, compare=False)

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """Find the rows of a table that the rule applies to.

        Parameters
        ----------
        frame : DataFrame
            Rows that have the rule's columns.

        Returns
        -------
        ndarray of bool
            Whether each row passes every condition.
        """
        return covered(self.conditions, frame)


def covered(conditions: Iterable[Condition], frame: pd.DataFrame) -> np.ndarray:
    """For each row of `frame`, whether it passes every condition."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A rule covers the rows of a DataFrame, not of a {type(frame).__name__}.")
    passes = np.ones(len(frame), dtype=bool)
    for condition in conditions:
        passes &= condition.covers(frame)
    return passes


def _text(value: object) -> str:
    """Text in quotes, a date without a needless midnight, and anything else as it prints."""
    if isinstance(value, str):
        return repr(str(value))
    return str(value).removesuffix(" 00:00:00")
