"""Tell the runs of a tidy table apart, so that a table or a figure averages over seeds and nothing else."""

from collections.abc import Collection, Sequence

import pandas as pd

from exemplars.comparison import option_columns, option_text, run_columns
from exemplars.errors import InputError

_RESULT = ("dataset", "explainer", "metric")
_KINDS_OF_RUN = ("protocol", "variant")


def rows_of(table: pd.DataFrame, metrics: Collection[str]) -> pd.DataFrame:
    """The rows of a tidy table that hold these metrics."""
    rows = table[table["metric"].isin(metrics)]
    if rows.empty:
        present = list(table["metric"].unique())
        raise InputError(f"The table holds none of the metrics {list(metrics)}; it has {present}.")
    return rows


def separate_runs(table: pd.DataFrame, along: Sequence[str] = ("n",)) -> tuple[pd.DataFrame, list[str]]:
    """The table with one row for each result and seed, and the further columns that tell its runs apart.

    `along` names the columns that the caller spreads out itself, such as that of a figure's horizontal axis. In the
    columns that are returned, a run that did not set the option has the value "default".
    """
    along = [column for column in along if column in table]
    rows = table.reset_index(drop=True)
    apart = run_columns(rows, along)
    for column in option_columns(rows, along):
        rows[column] = rows[column].astype(object).map(option_text)

    identity = [column for column in dict.fromkeys([*_RESULT, *along, *apart, "seed"]) if column in rows]
    rows = rows.drop_duplicates([*identity, "value"])
    if rows.duplicated(identity).any():
        twice = rows.loc[rows.duplicated(identity), identity].iloc[0]
        where = ", ".join(f"{column}={value}" for column, value in twice.items())
        raise InputError(
            f"The table holds a result twice for one seed, with different values ({where}). "
            "Add a column that says how those runs differ, as in table.assign(l2=0.1)."
        )
    return rows, apart


def run_title(rows: pd.DataFrame, apart: Sequence[str]) -> str:
    """A title for the rows of one run: their data set, and their value in each column that tells runs apart."""
    first = rows.iloc[0]
    parts = [first[column] if column in _KINDS_OF_RUN else f"{column}={first[column]}" for column in apart]
    return ", ".join([str(first["dataset"]), *parts])
