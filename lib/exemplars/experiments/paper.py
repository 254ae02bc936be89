"""The explainers of Nematov, Sacharidis, Sagi and Hose (2024, arXiv:2407.20678), and its figures, for comparison."""

from collections.abc import Sequence

import pandas as pd

from exemplars import plugins
from exemplars.explainers import EXPLAINERS

PUBLISHED = ("if", "dm", "tracin", "rif")  # the paper's four explainers, in its order
AS_CODED = ("if", "dm", "tracin_p", "rif_loss")  # the same, as its first author's code computes them

# Their active domain falls as N grows, so we read it as a share of the slots. Each list is for N = 2, 5, 10.
_METRICS = ("relevance", "active_domain_per_slot", "overlap", "correctness")
_TABLE_1 = {
    "if": ([0.5, 0.52, 0.52], [0.095, 0.059, 0.04], [0.14, 0.14, 0.16], [0.76, 0.8, 0.82]),
    "dm": ([0.55, 0.54, 0.53], [0.21, 0.1, 0.06], [0.04, 0.06, 0.1], [0.7, 0.75, 0.79]),
    "tracin": ([0.56, 0.55, 0.27], [0.017, 0.017, 0.018], [0.31, 0.56, 0.4], [0.31, 0.31, 0.4]),
    "rif": ([0.74, 0.76, 0.68], [0.366, 0.22, 0.15], [0.02, 0.03, 0.06], [0.2, 0.3, 0.3]),
}


def papers_four(explainers: Sequence[str]) -> list[str]:
    """The paper's four explainers, and then any that a plug-in has added.

    Parameters
    ----------
    explainers : list of str
        A protocol's explainers. If `tracin_p` is among them, RIF and TracIn are taken as coded.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.paper import papers_four
    >>> papers_four(ex.Settings(protocol="authors").explainers)
    ['if', 'dm', 'tracin_p', 'rif_loss']
    """
    four = AS_CODED if "tracin_p" in explainers else PUBLISHED
    return [*four, *plugins.added(EXPLAINERS)]


def paper_table1() -> pd.DataFrame:
    """The paper's Table 1.

    Returns
    -------
    DataFrame
        A tidy table of the data set "paper", with no intervals. Its RIF stands as `rif`, and its TracIn as `tracin`.

    Examples
    --------
    >>> from exemplars.experiments.paper import paper_table1
    >>> paper_table1().query("explainer == 'rif' and metric == 'correctness'")["value"].tolist()
    [0.2, 0.3, 0.3]
    """
    rows = [
        ("paper", name, n, metric, value)
        for name, columns in _TABLE_1.items()
        for metric, values in zip(_METRICS, columns, strict=True)
        for n, value in zip((2, 5, 10), values, strict=True)
    ]
    return pd.DataFrame(rows, columns=["dataset", "explainer", "n", "metric", "value"])


def paper_table2() -> pd.DataFrame:
    """The paper's Table 2.

    Returns
    -------
    DataFrame
        A row for each rule, with the column names of `rule_learning.table2`.

    Examples
    --------
    >>> from exemplars.experiments.paper import paper_table2
    >>> paper_table2()["acc_i_after"].tolist()
    [0.83, 0.85, 0.92]
    """
    columns = ["rule", "acc_i_after", "ll_i_before", "ll_i_after", "ll_u_before", "ll_u_after", "ps_i", "ps_u"]
    rows = [
        ("sms-rule1", 0.83, -5.87, -0.42, -9.4, -9.2, 100, 15),
        ("sms-rule2", 0.85, -12, -3.4, -9.3, -7.2, 100, 24.5),
        ("sms-rule3", 0.92, -0.07, -1.83, -10.6, -9.5, 98, 12),
    ]
    return pd.DataFrame(rows, columns=columns)
