"""Results over several seeds: their spread, and each explainer against a chosen one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit  # Student's t, without the second that scipy.stats takes to import

from exemplars.errors import InputError, check_choice

_KEYS = ("protocol", "variant", "dataset", "explainer", "metric", "n")


def over_seeds(table: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """A tidy table's mean over its seeds, as `value`, with their `sd` and their number, `seeds`.

    `low` and `high` are Student's 95% interval of the mean. A result with one seed keeps its own interval.
    `also` names any further columns that tell results apart.
    """
    groups = table.groupby(_keys(table, also), sort=False, dropna=False, observed=True)
    summary = groups["value"].agg(value="mean", sd="std", seeds="count")
    half = stdtrit(summary["seeds"] - 1.0, 0.975) * summary["sd"] / np.sqrt(summary["seeds"])
    for edge, sign in (("low", -1), ("high", 1)):
        own = groups[edge].first() if edge in table else np.nan
        summary[edge] = (summary["value"] + sign * half).where(summary["seeds"] > 1, own)
    return summary.reset_index()


def against(table: pd.DataFrame, baseline: str = "if") -> pd.DataFrame:
    """Each explainer's mean and sd over the seeds, and its `difference` from `baseline`, paired seed by seed.

    `low` and `high` are the 95% interval of that difference, and `p` is the paired t-test's, with no
    correction for the number of rows. `higher` counts the seeds on which it is above the baseline.
    """
    check_choice(baseline, table["explainer"].unique(), "explainer to compare with")
    table, keys = table.reset_index(drop=True), _keys(table)
    if table.duplicated([*keys, "seed"]).any():
        raise InputError("The table holds a result twice for one seed, so its rows cannot be paired.")
    shared = [key for key in (*keys, "seed") if key != "explainer"]
    pairs = table.assign(theirs=table["value"].where(table["explainer"] == baseline))
    gap = table["value"] - pairs.groupby(shared, dropna=False, observed=True)["theirs"].transform("max")
    gap = gap.where(table["explainer"] != baseline)
    measures = table["value"], gap, np.sign(gap).clip(0)
    own, gaps, above = (over_seeds(table[keys].assign(value=each)) for each in measures)
    return own[[*keys, "value", "sd", "seeds"]].assign(
        against=baseline,
        difference=gaps["value"],
        low=gaps["low"],
        high=gaps["high"],
        p=2 * stdtr(gaps["seeds"] - 1.0, -gaps.eval("abs(value) / sd * sqrt(seeds)")),
        higher=above.eval("value * seeds").round().astype("Int64"),
    )


def _keys(table: pd.DataFrame, also: Sequence[str] = ()) -> list[str]:
    return [key for key in dict.fromkeys([*_KEYS, *also]) if key in table]


def summary(compared: pd.DataFrame) -> pd.DataFrame:
    """The result of `against` for print: "mean ± sd" at the largest N, with a column for each metric.

    (+) and (-) mark a paired difference whose 95% interval lies above zero, or below it.
    """
    rows = compared[compared["n"] == compared.groupby("metric")["n"].transform("max")]
    spread = rows["sd"].map(lambda sd: f" ± {sd:.3f}" if pd.notna(sd) else "")
    mark = np.select([rows["low"] > 0, rows["high"] < 0], [" (+)", " (-)"], "")
    cells = rows.assign(cell=rows["value"].map("{:.3f}".format) + spread + mark)
    index = [key for key in _keys(rows) if key not in ("metric", "n")]
    laid_out = cells.pivot_table("cell", index, "metric", aggfunc="first", sort=False, fill_value="")
    return laid_out.reset_index().rename_axis(columns=None)
