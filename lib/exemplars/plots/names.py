"""The names that the text uses for explainers and metrics, in place of their keys in code and in CSV files."""

from collections.abc import Hashable
from typing import TypeVar

import pandas as pd

Table = TypeVar("Table", pd.DataFrame, pd.Series)

_EXPLAINERS = {
    "if": "IF",
    "dm": "DM",
    "tracin": "TracIn",
    "rif": "RIF",
    "tracin_p": "TracIn as coded",
    "rif_loss": "RIF as coded",
    "if_knn": "IF + knn",
    "if_supporters": "IF, supporters",
    "dm_supporters": "DM, supporters",
    "tracin_supporters": "TracIn, supporters",
    "weighted_supporters": "weighted, supporters",
    "five_and_five": "five and five",
    "eight_and_two": "eight and two",
}
_METRICS = {
    "active_domain": "active domain",
    "active_domain_per_slot": "active domain per slot",
    "ambiguous_gain": "gain on ambiguous explananda",
    "clear_gain": "gain on clear explananda",
    "correctness_control": "control",
    "easy_share": "share of easy examples",
    "estimated_drop": "estimated drop",
    "flipped_share": "share of flipped labels",
    "lds": "LDS",
    "lds_ceiling": "LDS ceiling",
    "ll_contrast": "contrast in LL",
    "margin_drop": "margin drop",
    "margin_spread": "margin spread",
    "net_correctness": "specificity",
    "outlier_gain": "gain from outliers",
    "outlier_share": "share of outliers",
    "ps_contrast": "contrast in Ps",
    "rule_accuracy": "accuracy on the rule",
    "same_digit": "share of the same digit",
    "sign_agreement": "sign agreement",
    "top_popularity": "highest popularity",
    "untouched_unchanged": "untouched rows unchanged",
}
_NAMES = _EXPLAINERS | _METRICS | {"n": "N"}
_COLUMNS_OF_KEYS = ("explainer", "metric", "against")


def name_of(key: str) -> str:
    """The name that the text uses for an explainer or a metric.

    Parameters
    ----------
    key : str
        Its name in code and in CSV files. An explainer's may be followed by options in brackets.

    Returns
    -------
    str
        The name to show. A key that has no other name, such as a plug-in's, comes back as it is.

    Examples
    --------
    >>> from exemplars import plots
    >>> plots.name_of("rif_loss"), plots.name_of("local"), plots.name_of("if(damping=0.1)")
    ('RIF as coded', 'local', 'IF (damping=0.1)')
    """
    explainer, bracket, options = key.partition("(")
    if bracket and explainer in _EXPLAINERS:
        return f"{_EXPLAINERS[explainer]} ({options}"
    return _NAMES.get(key, key)


def named(table: Table) -> Table:
    """A copy of a table for display, in which explainers and metrics have the names that the text uses.

    Parameters
    ----------
    table : DataFrame or Series
        Keys are replaced in the labels of its rows and columns, and in the columns `explainer`, `metric` and
        `against`. Other cells, and the names of data sets, stay as they are.

    Returns
    -------
    DataFrame or Series
        The table to show. Save the original, so that its CSV file keeps the keys.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> plots.named(pd.DataFrame({"explainer": ["tracin_p"], "margin_drop": [0.4]}))
             explainer  margin drop
    0  TracIn as coded          0.4
    """
    shown = table.set_axis(_named_labels(table.index))
    if isinstance(shown, pd.Series):
        return shown.rename(_named_label(shown.name))
    for column in _COLUMNS_OF_KEYS:
        if column in list(shown.columns):
            shown[column] = shown[column].map(_named_label)
    return shown.set_axis(_named_labels(shown.columns), axis="columns")


def _named_labels(labels: pd.Index) -> pd.Index:
    levels = [labels.get_level_values(position) for position in range(labels.nlevels)]
    levels = [level if level.name == "dataset" else level.map(_named_label) for level in levels]
    levels = [level.rename(_named_label(level.name)) for level in levels]
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _named_label(label: Hashable) -> Hashable:
    return name_of(label) if isinstance(label, str) else label
