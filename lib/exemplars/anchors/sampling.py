"""The perturbation distributions.

Both work on a table whose last row is the explained one; the rows before it are the population. A batch of
perturbations is an array of *sources*, of shape (columns, perturbations): the row that each value is copied from.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from exemplars.anchors.columns import Column
from exemplars.anchors.rule import Condition
from exemplars.anchors.trial import Trial
from exemplars.errors import InputError, check_number

_UNIFORM_ROWS = 30_000
_LARGEST = 1e300


class Sampler:
    """Draws perturbations from one table."""

    def __init__(self, table: pd.DataFrame, rng: np.random.Generator) -> None:
        self.table, self.rng, self._own = table, rng, len(table) - 1
        self._meets = cache(lambda condition: condition.covers(table)[:-1])

    def draw(self, conditions: Iterable[Condition], n: int) -> np.ndarray:
        """Sources for `n` population rows. A value that breaks its condition is redrawn from those that meet it.

        If no value in the population meets a condition, the explained row's own value is used.
        """
        sources = np.tile(self.rng.integers(self._own, size=n, dtype=np.int32), (self.table.shape[1], 1))
        for condition in conditions:
            meets, column = self._meets(condition), sources[self.table.columns.get_loc(condition.feature)]
            breaks = ~meets[column]
            column[breaks] = self.rng.choice(np.flatnonzero(meets), breaks.sum()) if meets.any() else self._own
        return sources

    def draw_nearby(self, n: int) -> np.ndarray:
        """Sources for `n` blends of a population row with the explained row, from none of it to all of it."""
        sources = self.draw((), n)
        sources[self.rng.random(sources.shape) < self.rng.random(n) ** 3] = self._own
        return sources

    def gather(self, sources: np.ndarray) -> pd.DataFrame:
        """The perturbations themselves, with the table's columns and dtypes."""
        columns = zip(self.table.items(), sources, strict=True)
        return pd.DataFrame(
            {name: pd.Series(c.array.take(rows), dtype=c.dtype) for (name, c), rows in columns}, copy=False
        )

    def hits(self, trial: Trial, sources: np.ndarray) -> np.ndarray:
        """Whether each perturbation keeps the prediction. The explained row rides along with the first model call."""
        asked = sources if trial.rows_predicted else np.c_[sources, np.full(len(sources), self._own)]
        return trial.hits(self.gather(asked))[: sources.shape[1]]


def check_ranges(ranges: Any, categorical: list[Hashable], numerical: list[Hashable]) -> dict[Hashable, list]:
    """The choices of each categorical feature and the [low, high] of each numerical one."""
    if not isinstance(ranges, Mapping) or not categorical + numerical:
        raise InputError("feature_ranges must be a dict, and comes with categorical_features or numerical_features.")
    checked = {}
    for name in categorical + numerical:
        values = ranges.get(name, ())
        choices = checked[name] = list(values) if pd.api.types.is_list_like(values) else []
        if not choices or (name in numerical and len(choices) != 2):
            raise InputError(f"feature_ranges needs a list of choices or a (low, high) pair for {name!r}.")
        if isinstance(values, set):
            choices.sort(key=repr)
        if name in numerical:
            low = check_number(choices[0], f"The low end of {name!r}", -_LARGEST, _LARGEST)
            check_number(choices[1], f"The high end of (low, high) for {name!r}", low, _LARGEST)
    return checked


def uniform_table(
    row: dict, ranges: dict, numerical: list, known: dict[Hashable, Column], rng: np.random.Generator
) -> pd.DataFrame:
    """Invented rows, then `row`. Each feature with a range keeps the row's value half the time, or else is uniform.

    The features are independent, so redrawing the ones that break a rule amounts to keeping the rows that meet it.
    The `known` training columns lend their dtypes.
    """
    columns = {}
    for name, value in row.items():
        keep = np.r_[rng.random(_UNIFORM_ROWS) < (0.5 if name in ranges else 1), True]
        choices = ranges.get(name, [value])
        if name in numerical:
            low, high = choices
            if known and known[name].kind == "integer" and math.ceil(low) <= high:
                choices = rng.integers(math.ceil(low), math.floor(high) + 1, _UNIFORM_ROWS).tolist()
            else:
                choices = rng.uniform(low, high, _UNIFORM_ROWS).tolist()
        values = (known.get(name) or Column(pd.Series(choices, name=name))).plus([*choices, value])
        values = values.tail(len(choices) + 1)
        picks = np.where(keep, -1, rng.integers(len(choices), size=len(keep)))
        columns[name] = values.take(picks).reset_index(drop=True)
    return pd.DataFrame(columns)
