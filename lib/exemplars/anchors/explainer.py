"""The explainer that users hold."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

import pandas as pd

from exemplars.anchors.bounds import Evidence
from exemplars.anchors.columns import Column
from exemplars.anchors.inputs import Labeller, check_row, check_table
from exemplars.anchors.rule import Anchor, Condition, covered
from exemplars.anchors.sampling import Sampler, check_ranges, uniform_table
from exemplars.anchors.search import Search
from exemplars.anchors.trial import Trial, stream
from exemplars.errors import InputError, as_list, check_count, check_number

_POPULATION, _SEARCH, _CHECK, _SAMPLE = range(4)  # Independent random streams.
_LEAST_CHECKED, _MOST_CHECKED = 6, 40  # Units of samples for a rule of the user's.


class AnchorExplainer:
    """Explains a classifier's predictions on a table with if-then rules.

    Args:
        model: Has `.predict`, or is a function. It gets a DataFrame like `data` and returns one label a row.
        data: The training rows, without the label. Perturbations are drawn from them, and coverage counts them.
        categorical_features: Columns to treat as plain categories although their values have an order.
        numerical_features: Columns that get bounds. Every ordered column does, unless it is listed above.
        feature_ranges: Switches to uniform perturbations. Maps each categorical feature to its choices and each
            numerical one to (low, high). A column in neither list stays fixed, and so is a condition of every rule.
            `data` is then optional, and without it coverage counts perturbations.
        seed: The same seed and row give the same anchor, whatever was explained before.
        effort: Multiplies the rows that `explain` asks the model about. More effort finds wider rules.
        class_names: What a rule calls the classes: a dict from the model's labels, or a list in the order of its
            `classes_`, or else of 0, 1, 2...
    """

    def __init__(
        self,
        model: Any,
        data: pd.DataFrame | None = None,
        *,
        categorical_features: Iterable[Hashable] = (),
        numerical_features: Iterable[Hashable] = (),
        feature_ranges: Mapping | None = None,
        seed: int = 0,
        effort: float = 1,
        class_names: Any = None,
    ) -> None:
        if data is None and feature_ranges is None:
            raise InputError("Give the training rows as `data`, or `feature_ranges` for uniform perturbations.")
        self._labels, self._seed = Labeller(model, class_names), check_count(seed, "seed", least=0)
        self._effort = check_number(effort, "effort", 0.25, 30)
        self._data = pd.DataFrame() if data is None else check_table(data)
        self._columns = {name: Column(column) for name, column in self._data.items()}
        categorical = as_list(categorical_features, "categorical_features", str, empty=True)
        numerical = as_list(numerical_features, "numerical_features", str, empty=True)
        for name in categorical + numerical:
            if name in categorical and name in numerical:
                raise InputError(f"{name!r} cannot be both categorical and numerical.")
            if self._columns and name not in self._columns:
                raise InputError(f"There is no feature {name!r}. The columns are {list(self._columns)}.")
        ordered = [name for name, column in self._columns.items() if column.ordered and name not in categorical]
        if self._columns and (text := set(numerical) - set(ordered)):
            raise InputError(f"numerical_features names {text}, which do not hold numbers.")
        self._ranges = {} if feature_ranges is None else check_ranges(feature_ranges, categorical, numerical)
        self._ordered = numerical if self._ranges else ordered
        self._sampling = stream(seed, _SAMPLE)

    def explain(self, row: Any, precision_threshold: float = 0.95, max_anchor_size: int | None = None) -> Anchor:
        """Find a short, wide rule under which the model keeps its prediction for `row`.

        `row` is a dict, a Series or a one-row DataFrame, and the rule uses at most `max_anchor_size` features.
        The chance of returning a certified rule whose true precision is below the threshold is at most 1%.
        """
        trial = Trial(self._labels, precision_threshold, self._effort, max_anchor_size)
        sampler = self._sampler(row, _SEARCH)
        rule, evidence = Search(trial, sampler, self._ordered).run()
        return self._anchor(trial, sampler.table, rule, evidence)

    def explain_formatted(
        self, row: Any, precision_threshold: float = 0.95, max_anchor_size: int | None = None
    ) -> dict[str, Any]:
        """`explain` as a dict: the `rule` as text, `precision`, `coverage`, `certified`, `reason` and the `anchor`."""
        anchor = self.explain(row, precision_threshold, max_anchor_size)
        names = ("rule", "precision", "coverage", "certified", "reason")
        return {name: getattr(anchor, name) for name in names} | {"anchor": anchor}

    def check(self, row: Any, conditions: Iterable[Condition], precision_threshold: float = 0.95) -> Anchor:
        """Measure a rule of your own for `row`. Each call is one attempt, with no correction for earlier calls."""
        trial, sampler = Trial(self._labels, precision_threshold), self._sampler(row, _CHECK)
        rule = tuple(as_list(conditions, "conditions", empty=True))
        if not all(isinstance(condition, Condition) for condition in rule):
            raise InputError("conditions must be a list of Condition objects.")
        if len({condition.feature for condition in rule}) < len(rule):
            raise InputError("Give one condition for each feature; a Condition can have both `low` and `high`.")
        if broken := [str(condition) for condition in rule if not condition.covers(sampler.table.tail(1))[0]]:
            raise InputError(f"A rule must cover the row that it explains, but the row breaks {broken}.")
        evidence = trial.test(lambda n: ~sampler.hits(trial, sampler.draw(rule, n)), _MOST_CHECKED, _LEAST_CHECKED)
        return self._anchor(trial, sampler.table, rule, evidence)

    def sample(self, anchor: Anchor, n: int) -> pd.DataFrame:
        """`n` perturbations that satisfy the anchor. Every call draws new ones, none of them from the search."""
        if not isinstance(anchor, Anchor):
            raise InputError(f"sample needs the Anchor that explain returned, not a {type(anchor).__name__}.")
        sampler = Sampler(self._table(anchor.row), self._sampling)
        return sampler.gather(sampler.draw(anchor.conditions, check_count(n, "n")))

    def _table(self, row: Any) -> pd.DataFrame:
        """The population that perturbations come from, followed by the row."""
        values = check_row(row, self._columns or self._ranges)
        values = {name: values[name] for name in self._columns or values}
        if self._ranges:
            return uniform_table(values, self._ranges, self._ordered, self._columns, stream(self._seed, _POPULATION))
        return pd.DataFrame({name: column.plus([values[name]]) for name, column in self._columns.items()})

    def _sampler(self, row: Any, purpose: int) -> Sampler:
        table = self._table(row)
        return Sampler(table, stream(self._seed, purpose, check_row(table.tail(1))))

    def _anchor(self, trial: Trial, table: pd.DataFrame, rule: tuple, evidence: Evidence) -> Anchor:
        row, population = check_row(table.tail(1)), table[:-1]
        fixed = [name for name in table if self._ranges and table[name].nunique(dropna=False) == 1]
        rule = tuple(condition for condition in rule if condition.feature not in fixed)
        notes = [*_thin_bounds(rule, population), *self._new_categories(table)]
        if fixed:
            notes.append(f"No perturbation varies {fixed}, so their values are conditions too.")
        rule += tuple(Condition(name, row[name]) for name in fixed)
        counted, things = (self._data, "training rows") if self._columns else (population, "perturbations")
        # Every perturbation has the fixed values, so only training rows can say how common those are.
        covers = covered(rule, counted) if self._columns or not fixed else None
        verdict = trial.verdict(list(map(str, rule)), evidence, covers, things, *notes)
        return Anchor(conditions=rule, row=row, **verdict)

    def _new_categories(self, table: pd.DataFrame) -> Iterator[str]:
        """A warning for each category, of the row or of `feature_ranges`, that the data never had."""
        for name, known in (self._data if self._columns else self._ranges).items():
            column = table[name]
            if column.dtype == "category" or (name not in self._ordered and column.dtype.kind != "f"):
                for value in column[~column.isin(pd.Series(known).unique())].dropna().astype(str).unique():
                    near = get_close_matches(value, set(map(str, known)), n=1)
                    hint = f" Did you mean {near[0]!r}?" if near else ""
                    yield f"{value!r} is not a known category of {name!r}.{hint}"


def _thin_bounds(rule: tuple[Condition, ...], population: pd.DataFrame) -> Iterator[str]:
    """A warning for each bound that admits many values, of which the perturbations tried one, and not the usual one."""
    for condition in rule:
        if condition.low is not None or condition.high is not None:
            column, meets = population[condition.feature], condition.covers(population)
            if meets.mean() < 0.5 and column[meets].nunique() <= 1 and (column.nunique() > 2 or not meets.any()):
                support = "a single training value" if meets.any() else "no training value, only on this row's"
                yield f"The bound {condition} rests on {support}, so the other values that it admits are untested."
