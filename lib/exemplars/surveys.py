"""Many anchors at once, comparisons of groups, and the forest that the notebooks explain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from exemplars.anchors import AnchorExplainer
from exemplars.anchors.inputs import Labeller
from exemplars.errors import check_count
from exemplars.metrics import mean_estimate
from exemplars.support.cache import cached

_FIELDS = ("rule", "prediction", "precision", "coverage", "certified", "lower_bound", "reason")


def fit_forest(people: pd.DataFrame, income: pd.Series, trees: int = 100, seed: int = 0, leaf: int = 1) -> Pipeline:
    """A random forest with at least `leaf` people in a leaf, behind an encoder that numbers the categories."""
    numbers = list(people.select_dtypes("number"))
    categories = {name: pd.factorize(people[name], sort=True)[1] for name in people if name not in numbers}
    encoder = FunctionTransformer(_numbered, kw_args={"categories": categories, "numbers": numbers})
    forest = RandomForestClassifier(
        check_count(trees, "trees"), min_samples_leaf=check_count(leaf, "leaf"), random_state=seed
    )
    return make_pipeline(encoder, forest).fit(people, income)


def _numbered(rows: pd.DataFrame, categories: dict, numbers: list) -> np.ndarray:
    """Each category's place in order, or -1 for a new one, and then the numbers. Quicker than an OrdinalEncoder."""
    return np.column_stack([known.get_indexer(rows[name]) for name, known in categories.items()] + [rows[numbers]])


def as_table(anchors: Mapping) -> pd.DataFrame:
    """One row for each named anchor, of a row or of a text."""
    return pd.DataFrame({"name": name} | {f: getattr(anchor, f) for f in _FIELDS} for name, anchor in anchors.items())


def survey(
    model: Any,
    train: Any,
    test: pd.DataFrame,
    people: Any,
    threshold: float = 0.95,
    version: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """One row for the anchor of each of `people`, who are index labels of `test`.

    `model`, `train` and `options` are those of `AnchorExplainer`. `real_precision` is measured on the other rows of
    `test` that the rule covers, and `real_rows` counts them. `uses FEATURE` says whether the rule has a condition on
    that feature. The result is cached only if you give a `version`, which you must change whenever the model changes.
    """
    explainer, people = AnchorExplainer(model, train, **options), list(people)
    test = test if train is None else test[train.columns]
    predictions = Labeller(model)(test)

    def describe(person: Any) -> dict:
        anchor = explainer.explain(test.loc[[person]], threshold)
        kept = pd.Series(predictions[anchor.covers(test) & (test.index != person)] == anchor.prediction)
        used = {condition.feature for condition in anchor.conditions}
        return (
            {name: getattr(anchor, name) for name in _FIELDS}
            | {"length": len(used), "real_rows": len(kept), "real_precision": kept.mean()}
            | {f"uses {name}": name in used for name in test}
        )

    def compute() -> pd.DataFrame:
        return pd.DataFrame(map(describe, people), people)

    key = (version, predictions, train, test, people, threshold, options)
    return compute() if version is None else cached("anchors", key, compute)


def group_means(table: pd.DataFrame, groups: Mapping[str, pd.Index], seed: int = 0) -> pd.DataFrame:
    """The mean of each column in each group of rows, with a 95% interval. Missing values are left out.

    The interval is exact (Clopper-Pearson) for true/false columns, and a percentile bootstrap for the others.
    """
    rows = []
    for measure, column in table.items():
        for group, members in groups.items():
            values, estimate = column.loc[members].dropna(), [np.nan] * 3
            if len(values) and values.dtype == bool:
                estimate = [values.mean(), *binomtest(values.sum(), len(values)).proportion_ci()]
            elif len(values):
                estimate = [*mean_estimate(values, seed)]
            rows.append((measure, group, len(values), *estimate))
    return pd.DataFrame(rows, columns=["measure", "group", "people", "value", "low", "high"])
