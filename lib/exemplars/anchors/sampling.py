"""The perturbation distributions.

Both work on a table whose last row is the explained one; the rows before it are the population. A batch of
perturbations is an array of *sources*, of shape (columns, perturbations): the row that each value is copied from.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cache

import numpy as np
import pandas as pd

from exemplars.anchors.columns import Column
from exemplars.anchors.rule import Condition
from exemplars.anchors.trial import Trial
from exemplars.errors import InputError, check_number

Ranges = dict[Hashable, list]  # the choices of each categorical feature, and the [low, high] of each numerical one

_UNIFORM_ROWS = 30_000
_LARGEST = 1e300


class Sampler:
    """Draws perturbations from one table."""

    def __init__(self, table: pd.DataFrame, rng: np.random.Generator) -> None:
        self.table = table
        self.rng = rng
        self._explained = len(table) - 1  # its position, which is also the size of the population
        self._population_meets = cache(lambda condition: condition.covers(table)[:-1])

    def draw(self, conditions: Iterable[Condition], n: int) -> np.ndarray:
        """Sources for `n` population rows. A value that breaks its condition is redrawn from those that meet it.

        If no value in the population meets a condition, the explained row's own value is used.
        """
        rows = self.rng.integers(self._explained, size=n, dtype=np.int32)
        sources = np.tile(rows, (len(self.table.columns), 1))
        for condition in conditions:
            column = self.table.columns.get_loc(condition.feature)
            meets = self._population_meets(condition)
            breaks = ~meets[sources[column]]
            if meets.any():
                sources[column, breaks] = self.rng.choice(np.flatnonzero(meets), breaks.sum())
            else:
                sources[column, breaks] = self._explained
        return sources

    def draw_nearby(self, n: int) -> np.ndarray:
        """Sources for `n` blends of a population row with the explained row, from none of it to all of it."""
        sources = self.draw((), n)
        luck = self.rng.random(sources.shape)
        share_of_explained = self.rng.random(n) ** 3
        sources[luck < share_of_explained] = self._explained
        return sources

    def gather(self, sources: np.ndarray) -> pd.DataFrame:
        """The perturbations themselves, with the table's columns and dtypes."""
        columns = {}
        for (name, column), rows in zip(self.table.items(), sources, strict=True):
            columns[name] = pd.Series(column.array.take(rows), dtype=column.dtype)
        return pd.DataFrame(columns, copy=False)

    def hits(self, trial: Trial, sources: np.ndarray) -> np.ndarray:
        """Whether each perturbation keeps the prediction. The explained row rides along with the first model call."""
        if trial.rows_predicted:
            return trial.hits(self.gather(sources))
        explained = np.full(len(sources), self._explained)
        return trial.hits(self.gather(np.column_stack([sources, explained])))[:-1]


def check_ranges(ranges: object, categorical: list[Hashable], numerical: list[Hashable]) -> Ranges:
    """The user's `feature_ranges`, if they give what each of these features needs."""
    if not isinstance(ranges, Mapping) or not categorical + numerical:
        raise InputError("feature_ranges must be a dict, and comes with categorical_features or numerical_features.")
    checked = {}
    for name in categorical + numerical:
        given = ranges.get(name, ())
        choices = list(given) if pd.api.types.is_list_like(given) else []
        if not choices or (name in numerical and len(choices) != 2):
            raise InputError(f"feature_ranges needs a list of choices or a (low, high) pair for {name!r}.")
        if isinstance(given, set):  # A set's order can change from one process to the next.
            choices.sort(key=repr)
        if name in numerical:
            low = check_number(choices[0], f"The low end of {name!r}", -_LARGEST, _LARGEST)
            check_number(choices[1], f"The high end of (low, high) for {name!r}", low, _LARGEST)
        checked[name] = choices
    return checked


def uniform_table(
    row: Mapping[Hashable, object],
    ranges: Ranges,
    numerical: Collection[Hashable],
    training: Mapping[Hashable, Column],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Invented rows, then `row`. Each feature with a range keeps the row's value half the time, or else is uniform.

    The features are independent, so redrawing the ones that break a rule amounts to keeping the rows that meet it.
    The `training` columns, if there are any, lend their dtypes.
    """
    columns = {}
    for name, value in row.items():
        chance_to_keep = 0.5 if name in ranges else 1
        keeps_own = np.append(rng.random(_UNIFORM_ROWS) < chance_to_keep, True)
        choices = ranges.get(name, [value])
        if name in numerical:
            low, high = choices
            choices = _uniform_numbers(low, high, name in training and training[name].kind == "integer", rng)
        column = training.get(name) or Column(pd.Series(choices, name=name))
        values = column.followed_by([*choices, value]).tail(len(choices) + 1)
        own_position = len(choices)
        picks = np.where(keeps_own, own_position, rng.integers(len(choices), size=len(keeps_own)))
        columns[name] = values.take(picks).reset_index(drop=True)
    return pd.DataFrame(columns)


def _uniform_numbers(low: float, high: float, whole: bool, rng: np.random.Generator) -> list[float]:
    if whole and math.ceil(low) <= high:
        return rng.integers(math.ceil(low), math.floor(high) + 1, _UNIFORM_ROWS).tolist()
    return rng.uniform(low, high, _UNIFORM_ROWS).tolist()
