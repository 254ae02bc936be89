"""The explainer that users hold."""

import zlib
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from exemplars.anchors.bounds import lower_bound, sample_size
from exemplars.anchors.inputs import append_row, check_names, check_row, check_table, is_numeric, labeller
from exemplars.anchors.rule import Anchor, Condition, covered
from exemplars.anchors.sampling import Sampler, check_ranges, gather, uniform_population
from exemplars.anchors.search import Measured, Oracle, Search, measure
from exemplars.errors import InputError, check_count, check_number

_POPULATION, _SEARCH, _CHECK, _SAMPLE = range(4)  # Independent random streams.


class AnchorExplainer:
    """Explains a classifier's predictions on a table with if-then rules.

    Args:
        model: Has `.predict`, or is a function. It gets a DataFrame like `data` and returns one label a row.
        data: The training rows, without the label. Perturbations are drawn from them, and coverage counts them.
        categorical_features: Columns to treat as categories although they hold numbers.
        numerical_features: Columns to treat as quantities. Every column of numbers is, unless it is listed above.
        feature_ranges: Switches to uniform perturbations. Maps each categorical feature to its choices and each
            numerical one to (low, high); columns in neither list stay fixed. `data` is then optional, and without
            it coverage counts perturbations.
        seed: The same seed and row give the same anchor, whatever was explained before.
    """

    def __init__(
        self,
        model: Any,
        data: pd.DataFrame | None = None,
        *,
        categorical_features: Iterable[Hashable] = (),
        numerical_features: Iterable[Hashable] = (),
        feature_ranges: Mapping[Any, Any] | None = None,
        seed: int = 0,
    ) -> None:
        if data is None and feature_ranges is None:
            raise InputError("Give the training rows as `data`, or `feature_ranges` for uniform perturbations.")
        self._labels, self._seed = labeller(model), check_count(seed, "seed", least=0)
        self._data = None if data is None else check_table(data)
        known = None if self._data is None else self._data.columns
        categorical = check_names(categorical_features, known, "categorical_features")
        self._numerical = check_names(numerical_features, known, "numerical_features")
        if both := [name for name in categorical if name in self._numerical]:
            raise InputError(f"{both} cannot be both categorical and numerical.")
        self._ranges = {} if feature_ranges is None else check_ranges(feature_ranges, categorical, self._numerical)
        if self._data is not None:
            numbers = [name for name, column in self._data.items() if is_numeric(column) and name not in categorical]
            if text := [name for name in self._numerical if name not in numbers]:
                raise InputError(f"numerical_features names {text}, which do not hold numbers.")
            self._numerical = self._numerical if self._ranges else numbers
        self._sampling = np.random.default_rng([self._seed, _SAMPLE])

    def explain(self, row: Any, precision_threshold: float = 0.95, max_anchor_size: int | None = None) -> Anchor:
        """Find a short, wide rule under which the model keeps its prediction for `row`.

        `row` is a dict, a Series or a one-row DataFrame, and the rule uses at most `max_anchor_size` features.
        The chance of returning a certified rule whose true precision is below the threshold is at most 1%.
        """
        threshold = check_number(precision_threshold, "precision_threshold", 0, 1)
        oracle = Oracle(self._labels, self._table(row))
        width = oracle.table.shape[1]
        size = width if max_anchor_size is None else min(check_count(max_anchor_size, "max_anchor_size"), width)
        result = Search(oracle, self._numerical, threshold, size, self._rng(oracle.table, _SEARCH)).run()
        if len(result.conditions) == size < width:
            failure = f"The search found no better rule within max_anchor_size={size}."
        else:
            failure = "The search found no better rule." if result.conditions else "No condition was found to help."
        return self._anchor(oracle, result, threshold, failure)

    def explain_formatted(
        self, row: Any, precision_threshold: float = 0.95, max_anchor_size: int | None = None
    ) -> dict[str, Any]:
        """`explain` as a dict: the `rule` as text, `precision`, `coverage`, `certified`, `reason` and the `anchor`."""
        anchor = self.explain(row, precision_threshold, max_anchor_size)
        names = ("rule", "precision", "coverage", "certified", "reason")
        return {name: getattr(anchor, name) for name in names} | {"anchor": anchor}

    def check(self, row: Any, conditions: Iterable[Condition], precision_threshold: float = 0.95) -> Anchor:
        """Measure a rule of your own for `row`. Each call is one attempt, with no correction for earlier calls."""
        threshold = check_number(precision_threshold, "precision_threshold", 0, 1)
        oracle = Oracle(self._labels, self._table(row))
        rule = tuple(conditions) if isinstance(conditions, Iterable) else (conditions,)
        if not all(isinstance(condition, Condition) for condition in rule):
            raise InputError("conditions must be a list of Condition objects.")
        if len({condition.feature for condition in rule}) < len(rule):
            raise InputError("Give one condition for each feature; a Condition can have both `low` and `high`.")
        if broken := [str(condition) for condition in rule if not condition.covers(oracle.table.tail(1))[0]]:
            raise InputError(f"A rule must cover the row that it explains, but the row breaks {broken}.")
        sources = Sampler(oracle.table, self._rng(oracle.table, _CHECK)).draw(rule, sample_size(threshold))
        return self._anchor(oracle, measure(rule, oracle.hits(sources)), threshold, "")

    def sample(self, anchor: Anchor, n: int) -> pd.DataFrame:
        """`n` perturbations that satisfy the anchor. Every call draws new ones, none of them from the search."""
        if not isinstance(anchor, Anchor):
            raise InputError(f"sample needs the Anchor that explain returned, not a {type(anchor).__name__}.")
        table = self._table(anchor.row)
        return gather(table, Sampler(table, self._sampling).draw(anchor.conditions, check_count(n, "n")))

    def _table(self, row: Any) -> pd.DataFrame:
        """The population that perturbations come from, followed by the row."""
        population = self._data
        values = check_row(row, self._ranges if population is None else population.columns)
        if population is not None:
            values = {name: values[name] for name in population.columns}
        if population is None or self._ranges:
            rng = np.random.default_rng([self._seed, _POPULATION])
            population = uniform_population(values, self._ranges, self._numerical, rng)
        return append_row(population, values)

    def _rng(self, table: pd.DataFrame, stream: int) -> np.random.Generator:
        """Each row has its own stream, so that one unlucky sample cannot mislead the anchors of many rows."""
        return np.random.default_rng([self._seed, stream, zlib.crc32(str(check_row(table.tail(1), ())).encode())])

    def _anchor(self, oracle: Oracle, result: Measured, threshold: float, failure: str) -> Anchor:
        certified, n = result.lower_bound >= threshold, sample_size(threshold)
        if certified:
            share = f"{result.precision:.1%} of all perturbations get this prediction"
            reason = "" if result.conditions else f"The rule is empty because it needs no condition: {share}."
        elif lower_bound(n, n) < threshold:
            reason = f"A threshold of {threshold:g} is too high to certify, even if all {n:,} samples agree."
        else:
            empty = "" if result.conditions else "The rule is empty. "
            reason = f"{empty}The lower bound on its precision is below {threshold:g}. {failure}".rstrip()
        return Anchor(
            conditions=result.conditions,
            prediction=oracle.prediction,
            precision=result.precision,
            lower_bound=result.lower_bound,
            coverage=float(covered(result.conditions, oracle.table[:-1] if self._data is None else self._data).mean()),
            certified=certified,
            reason=reason,
            rows_predicted=oracle.rows_predicted,
            row=check_row(oracle.table.tail(1), ()),
        )
