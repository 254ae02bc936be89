"""Anchors on the Adult table: the forest that they explain, many anchors at once, and comparisons of groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from exemplars.anchors import AnchorExplainer
from exemplars.errors import check_count
from exemplars.metrics import mean_estimate
from exemplars.support.cache import cached_table


def fit_forest(people: pd.DataFrame, income: pd.Series, trees: int = 100, seed: int = 0, leaf: int = 1) -> Pipeline:
    """A random forest with at least `leaf` people in a leaf, behind an encoder that numbers the categories."""
    categories = list(people.select_dtypes(exclude="number"))
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    forest = RandomForestClassifier(
        check_count(trees, "trees"),
        min_samples_leaf=check_count(leaf, "leaf"),
        random_state=check_count(seed, "seed", least=0),
    )
    columns = make_column_transformer((encoder, categories), remainder="passthrough", verbose_feature_names_out=False)
    return make_pipeline(columns, forest).fit(people, income)


def as_table(anchors: Mapping[Any, Any]) -> pd.DataFrame:
    """One row for each named anchor, of a row or of a text."""
    fields = ("rule", "prediction", "precision", "coverage", "certified")
    return pd.DataFrame({"name": name} | {f: getattr(anchor, f) for f in fields} for name, anchor in anchors.items())


def survey(
    forest: Pipeline,
    train: pd.DataFrame,
    test: pd.DataFrame,
    people: pd.Index,
    threshold: float = 0.95,
    **options: Any,
) -> pd.DataFrame:
    """One row for the anchor of each of `people`, who are index labels of `test`. `options` go to the explainer.

    `real_precision` is measured on the other rows of `test` that the rule covers, and `real_rows` counts them.
    `uses FEATURE` says whether the rule has a condition on that feature.
    """

    def compute() -> pd.DataFrame:
        explainer, predictions, rows = AnchorExplainer(forest, train, **options), forest.predict(test), []
        for person in people:
            anchor = explainer.explain(test.loc[person], threshold)
            kept = predictions[anchor.covers(test) & (test.index != person)] == anchor.prediction
            used = {condition.feature for condition in anchor.conditions}
            rows.append(
                {name: getattr(anchor, name) for name in ("rule", "prediction", "precision", "coverage", "certified")}
                | {"length": len(used), "real_rows": len(kept), "real_precision": kept.mean() if len(kept) else np.nan}
                | {f"uses {name}": name in used for name in train.columns}
            )
        return pd.DataFrame(rows)

    trees = [(tree.tree_.feature, tree.tree_.threshold, tree.tree_.value) for tree in forest[-1].estimators_]
    codes = [list(values) for values in forest[0].transformers_[0][1].categories_]
    return cached_table(
        "anchors", (trees, codes, train, test, list(people), threshold, options), compute, ("surveys.py",)
    ).set_index(people)


def group_means(table: pd.DataFrame, groups: Mapping[str, pd.Index], seed: int = 0) -> pd.DataFrame:
    """The mean of each column in each group of rows, with a 95% interval. Missing values are left out.

    The interval is exact (Clopper-Pearson) for true/false columns, and a percentile bootstrap for the others.
    """
    rows = []
    for measure, column in table.items():
        for group, members in groups.items():
            values = column.loc[members].dropna().to_numpy()
            n = len(values)
            if not n:
                estimate: tuple[float, float, float] = (np.nan, np.nan, np.nan)
            elif values.dtype == bool:
                k = values.sum()
                low = betaincinv(k, n - k + 1, 0.025) if k else 0.0
                estimate = (k / n, low, betaincinv(k + 1, n - k, 0.975) if k < n else 1.0)
            else:
                estimate = mean_estimate(values, seed)
            rows.append((measure, group, n, *estimate))
    return pd.DataFrame(rows, columns=["measure", "group", "people", "value", "low", "high"])
