"""Anchors for the rows of a table."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from difflib import get_close_matches

import numpy as np
import pandas as pd

from exemplars.anchors.bounds import Evidence
from exemplars.anchors.columns import Column
from exemplars.anchors.inputs import ClassNames, Labeller, Model, Row, check_row, check_table
from exemplars.anchors.rule import Anchor, Condition, covered
from exemplars.anchors.sampling import Sampler, check_ranges, uniform_table
from exemplars.anchors.search import Search
from exemplars.anchors.trial import Trial, random_stream
from exemplars.errors import InputError, as_list, check_count, check_number

_POPULATION, _SEARCH, _CHECK, _SAMPLE = range(4)  # Independent random streams.
_LEAST_CHECKED = 6  # Units of samples for a rule of the user's.
_MOST_CHECKED = 40


class AnchorExplainer:
    """Explain a classifier's predictions on a table with if-then rules.

    Parameters
    ----------
    model : function, or object with `predict`
        It gets a DataFrame like `data`, and returns one label for each row.
    data : DataFrame, optional
        The training rows, without the label. Perturbations are drawn from them, and coverage counts them.
    categorical_features : list of column names
        Columns to treat as plain categories although their values have an order.
    numerical_features : list of column names
        Columns that get bounds. Every ordered column does, unless it is among the categorical ones.
    feature_ranges : dict, optional
        Switches to uniform perturbations. It maps each categorical feature to its choices, and each numerical one to
        (low, high). A column in neither list stays fixed, and so is a condition of every rule. `data` may then be
        left out, in which case coverage counts perturbations.
    seed : int
        The same seed and row give the same anchor, whatever was explained before.
    effort : float
        From 0.25 to 30. It multiplies the rows that `explain` asks the model about. More effort finds wider rules.
    class_names : dict or list, optional
        What a rule calls the classes: a dict from the model's labels, or a list in the order of its `classes_`, or
        else of the labels 0, 1, 2 and so on.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.anchors import AnchorExplainer
    >>> train = pd.DataFrame({"age": range(20, 80), "plan": ["basic", "premium"] * 30})
    >>> explainer = AnchorExplainer(lambda rows: rows["plan"] == "basic", train, class_names=["stays", "leaves"])
    >>> explainer.explain({"age": 25, "plan": "basic"}).rule
    "IF plan = 'basic' THEN leaves"
    """

    def __init__(
        self,
        model: Model,
        data: pd.DataFrame | None = None,
        *,
        categorical_features: Iterable[Hashable] = (),
        numerical_features: Iterable[Hashable] = (),
        feature_ranges: Mapping[Hashable, Iterable] | None = None,
        seed: int = 0,
        effort: float = 1,
        class_names: ClassNames | None = None,
    ) -> None:
        if data is None and feature_ranges is None:
            raise InputError("Give the training rows as `data`, or `feature_ranges` for uniform perturbations.")
        self._labeller = Labeller(model, class_names)
        self._seed = check_count(seed, "seed", least=0)
        self._effort = check_number(effort, "effort", 0.25, 30)
        self._data = pd.DataFrame() if data is None else check_table(data)
        self._columns = {name: Column(column) for name, column in self._data.items()}

        categorical = as_list(categorical_features, "categorical_features", str, empty=True)
        numerical = as_list(numerical_features, "numerical_features", str, empty=True)
        self._check_features(categorical, numerical)
        if feature_ranges is None:
            self._ranges = {}
            self._ordered = [name for name, each in self._columns.items() if each.ordered and name not in categorical]
        else:
            self._ranges = check_ranges(feature_ranges, categorical, numerical)
            self._ordered = numerical
        self._sample_rng = random_stream(seed, _SAMPLE)

    @property
    def known_values(self) -> dict[Hashable, pd.Series]:
        """Each feature's values in the training rows or, if there are none, in `feature_ranges`."""
        if self._columns:
            return {name: column.copy() for name, column in self._data.items()}
        return {name: pd.Series(choices) for name, choices in self._ranges.items()}

    def explain(self, row: Row, precision_threshold: float = 0.95, max_anchor_size: int | None = None) -> Anchor:
        """Find a short, wide rule under which the model keeps its prediction for a row.

        The chance of returning a certified rule whose true precision is below the threshold is at most 1%.

        Parameters
        ----------
        row : dict, Series or DataFrame with one row
            The row to explain. Further columns are ignored.
        precision_threshold : float
            The share of perturbations that must keep the prediction.
        max_anchor_size : int, optional
            The most features that the rule may use.

        Returns
        -------
        Anchor
            The rule. If none could be certified it is the closest one, and its `reason` says so.
        """
        trial = Trial(self._labeller, precision_threshold, self._effort, max_anchor_size)
        sampler = self._sampler(row, _SEARCH)
        rule, evidence = Search(trial, sampler, self._ordered).run()
        return self._anchor(trial, sampler.table, rule, evidence)

    def explain_formatted(
        self, row: Row, precision_threshold: float = 0.95, max_anchor_size: int | None = None
    ) -> dict[str, object]:
        """Find an anchor as `explain` does, and give its main fields as a dict.

        Parameters
        ----------
        row, precision_threshold, max_anchor_size
            As for `explain`.

        Returns
        -------
        dict
            The `rule` as text, its `precision`, `coverage`, `certified` and `reason`, and the `anchor` itself.
        """
        anchor = self.explain(row, precision_threshold, max_anchor_size)
        names = ("rule", "precision", "coverage", "certified", "reason")
        return {name: getattr(anchor, name) for name in names} | {"anchor": anchor}

    def check(self, row: Row, conditions: Iterable[Condition], precision_threshold: float = 0.95) -> Anchor:
        """Measure a rule of your own. Each call is one attempt, with no correction for earlier calls.

        Parameters
        ----------
        row : dict, Series or DataFrame with one row
            The row whose prediction the rule should hold. It must meet the rule.
        conditions : list of Condition
            The rule, with at most one condition for each feature. It may be empty.
        precision_threshold : float
            The precision that it must reach to be certified.

        Returns
        -------
        Anchor
            Your rule, with its precision and coverage.
        """
        trial = Trial(self._labeller, precision_threshold)
        sampler = self._sampler(row, _CHECK)
        rule = _check_rule(conditions, sampler.table.tail(1))

        def misses(n: int) -> np.ndarray:
            return ~sampler.hits(trial, sampler.draw(rule, n))

        evidence = trial.test(misses, _MOST_CHECKED, _LEAST_CHECKED)
        return self._anchor(trial, sampler.table, rule, evidence)

    def sample(self, anchor: Anchor, n: int) -> pd.DataFrame:
        """Draw perturbations that meet an anchor. Every call draws new ones, none of them from the search.

        Parameters
        ----------
        anchor : Anchor
            The result of `explain` or `check`.
        n : int
            How many to draw.

        Returns
        -------
        DataFrame
            The perturbations, with the training columns.
        """
        if not isinstance(anchor, Anchor):
            raise InputError(f"sample needs the Anchor that explain returned, not a {type(anchor).__name__}.")
        sampler = Sampler(self._population_and_row(anchor.row), self._sample_rng)
        return sampler.gather(sampler.draw(anchor.conditions, check_count(n, "n")))

    def _check_features(self, categorical: list[Hashable], numerical: list[Hashable]) -> None:
        for name in categorical + numerical:
            if name in categorical and name in numerical:
                raise InputError(f"{name!r} cannot be both categorical and numerical.")
            if self._columns and name not in self._columns:
                raise InputError(f"There is no feature {name!r}. The columns are {list(self._columns)}.")
        unordered = {name for name in numerical if self._columns and not self._columns[name].ordered}
        if unordered:
            raise InputError(f"numerical_features names {unordered}, which do not hold numbers.")

    def _population_and_row(self, row: Row) -> pd.DataFrame:
        """The population that perturbations come from, followed by the row."""
        values = check_row(row, needed=self._columns or self._ranges)
        if self._columns:
            values = {name: values[name] for name in self._columns}
        if self._ranges:
            rng = random_stream(self._seed, _POPULATION)
            return uniform_table(values, self._ranges, self._ordered, self._columns, rng)
        return pd.DataFrame({name: column.followed_by([values[name]]) for name, column in self._columns.items()})

    def _sampler(self, row: Row, purpose: int) -> Sampler:
        table = self._population_and_row(row)
        return Sampler(table, random_stream(self._seed, purpose, check_row(table.tail(1))))

    def _anchor(self, trial: Trial, table: pd.DataFrame, rule: tuple[Condition, ...], evidence: Evidence) -> Anchor:
        """The rule as the user gets it: with the columns that never varied, its coverage, and any warnings."""
        row = check_row(table.tail(1))
        population = table[:-1]
        fixed = [name for name in table if self._ranges and table[name].nunique(dropna=False) == 1]
        rule = tuple(condition for condition in rule if condition.feature not in fixed)
        notes = [*_thin_bounds(rule, population), *self._new_categories(table)]
        if fixed:
            notes.append(f"No perturbation varies {fixed}, so their values are conditions too.")
            rule += tuple(Condition(name, row[name]) for name in fixed)

        parts = [str(condition) for condition in rule]
        if self._columns:
            verdict = trial.verdict(parts, evidence, covered(rule, self._data), "training rows", notes)
        else:  # Every perturbation has the fixed values, so only training rows could say how common those are.
            meets = None if fixed else covered(rule, population)
            verdict = trial.verdict(parts, evidence, meets, "perturbations", notes)
        return Anchor(**vars(verdict), conditions=rule, row=row)

    def _new_categories(self, table: pd.DataFrame) -> Iterator[str]:
        """A warning for each category, of the row or of `feature_ranges`, that the data never had."""
        for name, known in self.known_values.items():
            column = table[name]
            measured = name in self._ordered or column.dtype.kind == "f"
            if measured and column.dtype != "category":
                continue
            new = column[~column.isin(known.unique())].dropna()
            for value in new.astype(str).unique():
                near = get_close_matches(value, set(map(str, known)), n=1)
                hint = f" Did you mean {near[0]!r}?" if near else ""
                yield f"{value!r} is not a known category of {name!r}.{hint}"


def _check_rule(conditions: Iterable[Condition], row: pd.DataFrame) -> tuple[Condition, ...]:
    rule = tuple(as_list(conditions, "conditions", empty=True))
    if not all(isinstance(condition, Condition) for condition in rule):
        raise InputError("conditions must be a list of Condition objects.")
    if len({condition.feature for condition in rule}) < len(rule):
        raise InputError("Give one condition for each feature; a Condition can have both `low` and `high`.")
    broken = [str(condition) for condition in rule if not condition.covers(row)[0]]
    if broken:
        raise InputError(f"A rule must cover the row that it explains, but the row breaks {broken}.")
    return rule


def _thin_bounds(rule: tuple[Condition, ...], population: pd.DataFrame) -> Iterator[str]:
    """A warning for each bound that admits many values, of which the perturbations tried one, and not the usual one."""
    for condition in rule:
        if not condition.bounded:
            continue
        column = population[condition.feature]
        meets = condition.covers(population)
        if not meets.any():
            support = "no training value, only on this row's"
        elif meets.mean() < 0.5 and column[meets].nunique() == 1 and column.nunique() > 2:
            support = "a single training value"
        else:
            continue
        yield f"The bound {condition} rests on {support}, so the other values that it admits are untested."
