"""Many anchors at once, comparisons of groups, and the forest that the notebooks explain."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from exemplars.anchors import AnchorExplainer
from exemplars.anchors.inputs import ClassNames, Labeller, Model
from exemplars.anchors.trial import Verdict
from exemplars.errors import check_count
from exemplars.metrics import Estimate, mean_estimate
from exemplars.support.cache import cached

_FIELDS = ("rule", "prediction", "precision", "coverage", "certified", "lower_bound", "reason")


def fit_forest(people: pd.DataFrame, income: pd.Series, trees: int = 100, seed: int = 0, leaf: int = 1) -> Pipeline:
    """Train a random forest on a table of numbers and categories.

    Parameters
    ----------
    people : DataFrame
        The training rows, without the label.
    income : Series
        Their labels, of any kind.
    trees : int
        The number of trees.
    seed : int
        Fixes the forest's random choices.
    leaf : int
        The fewest rows in a leaf.

    Returns
    -------
    Pipeline
        The forest, behind a step that numbers the categories. Its `predict` takes a DataFrame.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.surveys import fit_forest
    >>> people = pd.DataFrame({"age": range(20, 60), "job": ["cook", "vet"] * 20})
    >>> fit_forest(people, people["job"] == "vet", trees=5).predict(people[:2])
    array([False,  True])
    """
    numbers = list(people.select_dtypes("number"))
    categories = {name: pd.factorize(people[name], sort=True)[1] for name in people if name not in numbers}
    encoder = FunctionTransformer(_numbered, kw_args={"categories": categories, "numbers": numbers})
    forest = RandomForestClassifier(
        check_count(trees, "trees"), min_samples_leaf=check_count(leaf, "leaf"), random_state=seed
    )
    return make_pipeline(encoder, forest).fit(people, income)


def as_table(anchors: Mapping[str, Verdict]) -> pd.DataFrame:
    """List some anchors in a table.

    Parameters
    ----------
    anchors : dict of str to Anchor or TextAnchor
        The anchors, each under a name.

    Returns
    -------
    DataFrame
        A row for each: its `name`, `rule`, `prediction`, `precision`, `coverage`, `certified`, `lower_bound` and
        `reason`.

    Examples
    --------
    >>> from exemplars.anchors import TextAnchorExplainer
    >>> from exemplars.surveys import as_table
    >>> explainer = TextAnchorExplainer(lambda texts: ["win" in text for text in texts], ["win cash", "hello"])
    >>> as_table({"mine": explainer.explain("you win")})[["name", "coverage", "certified"]]
       name  coverage  certified
    0  mine       0.5       True
    """
    return pd.DataFrame({"name": name} | _fields(anchor) for name, anchor in anchors.items())


def survey(
    model: Model,
    train: pd.DataFrame | None,
    test: pd.DataFrame,
    people: Iterable[Hashable],
    threshold: float = 0.95,
    version: object = None,
    *,
    categorical_features: Iterable[Hashable] = (),
    numerical_features: Iterable[Hashable] = (),
    feature_ranges: Mapping[Hashable, Iterable] | None = None,
    seed: int = 0,
    effort: float = 1,
    class_names: ClassNames | None = None,
) -> pd.DataFrame:
    """Find the anchors of several rows, and try each on the other real rows that it covers.

    Parameters
    ----------
    model, train
        The model and its training rows, as for `AnchorExplainer`.
    test : DataFrame
        Held-out rows with the training columns.
    people : list
        The index labels of the rows of `test` to explain.
    threshold : float
        The precision that a rule must reach.
    version : optional
        With a version, such as "1", the result is cached on disk. Change it whenever the model changes.
    categorical_features, numerical_features, feature_ranges, seed, effort, class_names
        As for `AnchorExplainer`.

    Returns
    -------
    DataFrame
        A row for each of `people`, with the anchor's figures as in `as_table` and its `length`. `real_precision` is
        measured on the other rows of `test` that it covers, and `real_rows` counts them. `uses FEATURE` says
        whether it has a condition on that feature.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.surveys import survey
    >>> rows = pd.DataFrame({"age": range(20, 60), "job": ["cook", "vet"] * 20})
    >>> rules = survey(lambda rows: rows["job"] == "vet", rows[:30], rows[30:], people=[31])
    >>> rules[["rule", "real_rows", "real_precision", "uses age"]]
                            rule  real_rows  real_precision  uses age
    31  IF job = 'vet' THEN True          4             1.0     False
    """
    explainer = AnchorExplainer(
        model,
        train,
        categorical_features=categorical_features,
        numerical_features=numerical_features,
        feature_ranges=feature_ranges,
        seed=seed,
        effort=effort,
        class_names=class_names,
    )
    people = list(people)
    if train is not None:
        test = test[train.columns]
    predictions = Labeller(model)(test)

    def describe(person: Hashable) -> dict[str, object]:
        anchor = explainer.explain(test.loc[[person]], threshold)
        others_covered = anchor.covers(test) & (test.index != person)
        agree = pd.Series(predictions[others_covered] == anchor.prediction)
        used = {condition.feature for condition in anchor.conditions}
        on_real_rows = {"length": len(used), "real_rows": len(agree), "real_precision": agree.mean()}
        return _fields(anchor) | on_real_rows | {f"uses {name}": name in used for name in test}

    def compute() -> pd.DataFrame:
        return pd.DataFrame([describe(person) for person in people], index=people)

    if version is None:
        return compute()
    options = (categorical_features, numerical_features, feature_ranges, seed, effort, class_names)
    return cached("anchors", (version, predictions, train, test, people, threshold, options), compute)


def group_means(table: pd.DataFrame, groups: Mapping[str, pd.Index], seed: int = 0) -> pd.DataFrame:
    """Take the mean of each column in each group of rows, with a 95% interval.

    Parameters
    ----------
    table : DataFrame
        Columns of numbers, or of true and false. Missing values are left out.
    groups : dict of str to Index
        The index labels of each group's rows. Groups may overlap.
    seed : int
        Fixes the resamples.

    Returns
    -------
    DataFrame
        A row for each `measure` and `group`, with the number of `people`, the `value`, and its interval from `low` to
        `high`. The interval is exact (Clopper-Pearson) for true and false, and otherwise that of `mean_estimate`.
        A column that lies wholly from 0 to 1 is taken for shares, and its intervals stay in that range.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.surveys import group_means
    >>> table = pd.DataFrame({"uses sex": [False] * 15})
    >>> group_means(table, {"women": table.index}).round(2)
        measure  group  people  value  low  high
    0  uses sex  women      15    0.0  0.0  0.22
    """
    rows = []
    for measure, column in table.items():
        is_share = column.dropna().between(0, 1).all()
        for group, members in groups.items():
            values = column.loc[members].dropna()
            value, low, high = _mean_with_interval(values, seed)
            if is_share:
                low, high = np.clip([low, high], 0, 1)
            rows.append((measure, group, len(values), value, low, high))
    return pd.DataFrame(rows, columns=["measure", "group", "people", "value", "low", "high"])


def _mean_with_interval(values: pd.Series, seed: int) -> Estimate:
    if values.empty:
        return Estimate(np.nan, np.nan, np.nan)
    if values.dtype == bool:
        low, high = binomtest(values.sum(), len(values)).proportion_ci()
        return Estimate(values.mean(), low, high)
    return mean_estimate(values, seed)


def _fields(anchor: Verdict) -> dict[str, object]:
    return {name: getattr(anchor, name) for name in _FIELDS}


def _numbered(rows: pd.DataFrame, categories: dict[Hashable, pd.Index], numbers: list[Hashable]) -> np.ndarray:
    """Each category's place in order, or -1 for a new one, and then the numbers. Quicker than an OrdinalEncoder."""
    places = [known.get_indexer(rows[name]) for name, known in categories.items()]
    return np.column_stack([*places, rows[numbers]])
