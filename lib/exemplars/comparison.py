"""Results over several seeds: their spread, and each explainer against a chosen one.

Only seeds are ever averaged. Runs that differ in another column, such as an option, stay apart.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit  # Student's t, without the second that scipy.stats takes to import

from exemplars.errors import InputError, check_choice

_RESULT = ("dataset", "explainer", "metric")
_KINDS_OF_RUN = ("protocol", "variant")
# What was measured, which may differ from seed to seed. Any other column is taken to describe the run.
_MEASURED = ("value", "low", "high", "sd", "seeds", "rule_learned", "accuracy", "cases")
_COMPARED = ("against", "difference", "p", "higher")


def over_seeds(table: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """A tidy table's mean over its seeds.

    Parameters
    ----------
    table : DataFrame
        Tidy results of one or more seeds.
    also : list of str
        Further columns to keep. One that tells runs apart, such as an option's, is kept in any case.

    Returns
    -------
    DataFrame
        The mean as `value`, with the `sd` of the seeds and their number, `seeds`. `low` and `high` are Student's 95%
        interval of the mean. A result with one seed keeps its own interval.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.comparison import over_seeds
    >>> table = pd.DataFrame({"explainer": "if", "seed": [0, 1, 2], "value": [0.4, 0.5, 0.6]})
    >>> over_seeds(table).round(2)
      explainer  value   sd  seeds   low  high
    0        if    0.5  0.1      3  0.25  0.75
    """
    groups = table.groupby(_keys(table, also), sort=False, dropna=False, observed=True)
    means = groups["value"].agg(value="mean", sd="std", seeds="count")
    half_width = stdtrit(means["seeds"] - 1.0, 0.975) * means["sd"] / np.sqrt(means["seeds"])
    for edge, sign in (("low", -1), ("high", 1)):
        own = groups[edge].first() if edge in table else np.nan
        means[edge] = (means["value"] + sign * half_width).where(means["seeds"] > 1, own)
    return means.reset_index()


def against(table: pd.DataFrame, baseline: str = "if") -> pd.DataFrame:
    """Compare each explainer with one of them, paired seed by seed.

    Parameters
    ----------
    table : DataFrame
        Tidy results of several seeds.
    baseline : str
        The explainer to compare the others with.

    Returns
    -------
    DataFrame
        Each explainer's mean (`value`) and `sd` over the seeds, and its `difference` from the baseline. `low` and
        `high` are the 95% interval of that difference, and `p` is the paired t-test's, with no correction for the
        number of rows. `higher` counts the seeds on which it is above the baseline.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.comparison import against
    >>> values = [0.4, 0.5, 0.6, 0.6, 0.8, 0.8]
    >>> table = pd.DataFrame({"explainer": ["if"] * 3 + ["mine"] * 3, "seed": [0, 1, 2] * 2, "value": values})
    >>> against(table, "if").loc[1, ["difference", "low", "high"]].astype(float).round(2).tolist()
    [0.23, 0.09, 0.38]
    """
    check_choice(baseline, table["explainer"].unique(), "explainer to compare with")
    table = table.reset_index(drop=True)
    keys = _keys(table)
    if table.duplicated([*keys, "seed"]).any():
        raise InputError("The table holds a result twice for one seed, so its rows cannot be paired.")

    is_baseline = table["explainer"] == baseline
    pair = [table[key] for key in (*keys, "seed") if key != "explainer"]
    baseline_value = table["value"].where(is_baseline).groupby(pair, dropna=False, observed=True).transform("max")
    difference = (table["value"] - baseline_value).mask(is_baseline)

    def mean_of(values: pd.Series) -> pd.DataFrame:
        return over_seeds(table[keys].assign(value=values), keys)

    differences = mean_of(difference)
    t_statistic = differences["value"].abs() / differences["sd"] * np.sqrt(differences["seeds"])
    share_higher = mean_of(np.sign(difference).clip(0))
    return mean_of(table["value"])[[*keys, "value", "sd", "seeds"]].assign(
        against=baseline,
        difference=differences["value"],
        low=differences["low"],
        high=differences["high"],
        p=2 * stdtr(differences["seeds"] - 1.0, -t_statistic),
        higher=(share_higher["value"] * share_higher["seeds"]).round().astype("Int64"),
    )


def summary(compared: pd.DataFrame) -> pd.DataFrame:
    """A comparison laid out for print, at the largest N.

    Parameters
    ----------
    compared : DataFrame
        The result of `against`.

    Returns
    -------
    DataFrame
        "mean ± sd" with a row for each explainer and a column for each metric. (+) and (-) mark a paired difference
        whose 95% interval lies above zero, or below it.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.comparison import against, summary
    >>> values = [0.4, 0.5, 0.6, 0.6, 0.8, 0.8]
    >>> table = pd.DataFrame({"explainer": ["if"] * 3 + ["mine"] * 3, "seed": [0, 1, 2] * 2, "value": values})
    >>> summary(against(table.assign(metric="relevance", n=5)))["relevance"].tolist()
    ['0.500 ± 0.100', '0.733 ± 0.115 (+)']
    """
    rows = compared[compared["n"] == compared.groupby("metric")["n"].transform("max")]
    spread = rows["sd"].map(lambda sd: f" ± {sd:.3f}" if pd.notna(sd) else "")
    mark = np.select([rows["low"] > 0, rows["high"] < 0], [" (+)", " (-)"], "")
    cells = rows.assign(cell=rows["value"].map("{:.3f}".format) + spread + mark)
    options = run_columns(rows)
    cells[options] = cells[options].astype(object).map(option_text)
    index = [key for key in _keys(rows) if key not in ("metric", "n")]
    laid_out = cells.pivot_table("cell", index, "metric", aggfunc="first", sort=False, fill_value="")
    return laid_out.reset_index().rename_axis(columns=None)


def option_columns(table: pd.DataFrame, along: Sequence[str] = ("n",)) -> list[str]:
    """The columns of a tidy table that describe a run: all that neither name a result nor hold what was measured.

    `along` names the columns that the caller spreads out itself, such as that of a figure's horizontal axis.
    """
    return [column for column in table if column not in (*_RESULT, "seed", *along, *_MEASURED, *_COMPARED)]


def run_columns(table: pd.DataFrame, along: Sequence[str] = ("n",)) -> list[str]:
    """The option columns that tell runs apart, since they have several values for one result."""
    # A line along N is one run's. Along any other column, each point is a run of its own.
    result = [column for column in dict.fromkeys([*_RESULT, *along]) if column in table and column != "n"]
    apart = []
    for column in option_columns(table, along):
        values = table[column].astype(object).map(option_text)
        by_result = values.groupby([table[key].to_numpy() for key in result] or np.zeros(len(table)), dropna=False)
        several_kinds = column in _KINDS_OF_RUN and table[column].nunique() > 1
        if several_kinds or by_result.nunique().max() > 1:
            apart.append(column)
    return apart


def option_text(value: object) -> str:
    """As text, an option is the same whether it was set in Python or read from a CSV file, and may be a list."""
    if pd.isna(value) is True:
        return "default"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _keys(table: pd.DataFrame, also: Sequence[str] = ()) -> list[str]:
    """The columns that, with the seed, say which result a row holds."""
    keys = [*_KINDS_OF_RUN, *_RESULT, "n", *also, *run_columns(table, ["n", *also])]
    return [key for key in dict.fromkeys(keys) if key in table]
