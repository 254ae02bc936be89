"""Tables for the eye. They average over seeds, and give runs that differ otherwise rows of their own."""

import re
from collections.abc import Callable, Collection
from urllib.parse import quote

import pandas as pd
from IPython.display import HTML, display

from exemplars.paths import figures_link
from exemplars.plots.markup import LITERAL, as_text, html_table, without_maths
from exemplars.plots.names import name_of, named
from exemplars.plots.tidy import separate_runs

_TABLE_1 = {
    "relevance": "Relevance",
    "active_domain_per_slot": "Active Domain",
    "overlap": "Overlap",
    "correctness": "Correctness",
}
_MEAN_OF_RULES = "sms-rules"
_REPLICATED = ("cats-dogs", "dog-fish", "koh-liang", "sms")  # the data sets that stand for the paper's

# GitHub drops styles and keeps `align`; JupyterLab and the book let a style win over `align`.
_CENTRED = 'align="center" style="text-align: center"'
_RULED = 'align="center" style="text-align: center; border-bottom: 1px solid; border-left: 1px solid #8886"'


class _Results(pd.DataFrame):
    """A DataFrame that keeps its keys for code, and shows a notebook's reader the names that the text uses."""

    @property
    def _constructor(self) -> type["_Results"]:
        return _Results

    def _repr_html_(self) -> str:
        return _grouped_html(named(self))


def wide(table: pd.DataFrame, *metrics: str) -> pd.DataFrame:
    """Lay out a tidy table with a row for each explainer, and a column for each metric and N.

    Parameters
    ----------
    table : DataFrame
        A tidy table. Several seeds give their mean. Runs that differ in any other column, such as a protocol or an
        option, get rows of their own; drop a column that should not tell runs apart.
    *metrics : str
        The metrics to show, in order.

    Returns
    -------
    DataFrame
        The values to three decimals. Its labels are the keys, such as `rif_loss`, and a notebook displays their names.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> row = {"dataset": "mine", "explainer": "if", "n": 10, "metric": "relevance"}
    >>> runs = {"seed": [0, 1, 0, 1], "l2": [0.1, 0.1, 1, 1], "value": [0.5, 0.7, 0.2, 0.4]}
    >>> plots.wide(pd.DataFrame(row | runs), "relevance")
    metric                relevance
    n                            10
    l2  dataset explainer
    0.1 mine    if              0.6
    1   mine    if              0.3
    """
    laid_out = _lay_out(table, metrics, "mean").round(3)
    return _Results(laid_out.rename(columns={0: ""}))  # A metric that has no N is stored under 0.


def table1(table: pd.DataFrame) -> pd.DataFrame:
    """Lay out a tidy table as text, like the paper's Table 1.

    As in the paper, the correctness of "sms-rules" stands beside the other metrics of the data sets that replicate it.
    Any other data set shows only what was measured on it.

    Parameters
    ----------
    table : DataFrame
        A tidy table. Runs are kept apart as in `wide`.

    Returns
    -------
    DataFrame
        Relevance, active domain per slot, overlap and correctness at each N. Several seeds give their mean ± their
        standard deviation.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> row = {"dataset": "mine", "explainer": "if", "n": 10, "metric": "overlap"}
    >>> laid_out = plots.table1(pd.DataFrame(row | {"seed": [0, 1], "value": [0.1, 0.3]}))
    >>> laid_out.loc[("mine", "IF"), ("Overlap", "N=10")]
    '0.200 ± 0.141'
    """
    laid_out = _lay_out(_with_rules_beside(table), _TABLE_1, _mean_and_spread).fillna("")
    laid_out = laid_out.rename(columns=_TABLE_1, level="metric").rename(columns="N={}".format, level="n")
    return laid_out.rename(index=name_of, level="explainer")


def text_table(table: pd.DataFrame) -> HTML:
    """Show a table that holds long text or users' text, wrapped and literally.

    Parameters
    ----------
    table : DataFrame
        The cells, which are cut after 400 characters. Its index is left out.

    Returns
    -------
    HTML
        An object that a notebook displays.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> "&lt;b&gt;WIN" in plots.text_table(pd.DataFrame({"message": ["<b>WIN</b>"]})).data
    True
    """
    header = [as_text(name) for name in table.columns]
    rows = [[as_text(value) for value in row] for row in table.itertuples(index=False)]
    return HTML(html_table(header, rows))


def folded(table: pd.DataFrame, summary: str) -> HTML:
    """Show a table that stays hidden under its summary until the reader opens it.

    Parameters
    ----------
    table : DataFrame
        The table, with its index.
    summary : str
        The line that the reader clicks.

    Returns
    -------
    HTML
        An object that a notebook displays.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> plots.folded(pd.DataFrame({"value": [0.5]}), "All the numbers").data.startswith("<details>")
    True
    """
    page = table._repr_html_() if isinstance(table, _Results) else _grouped_html(pd.DataFrame(table))
    return HTML(f'<details><summary class="{LITERAL}">{as_text(summary)}</summary>{page}</details>')


def say(text: str, link: str = "") -> None:
    """Display a finding as a paragraph that wraps, with its first sentence in bold.

    Parameters
    ----------
    text : str
        The finding, which is shown literally, but for a word between backticks, which is shown as code.
    link : str
        The name of a file in the run's `figures/` folder, to link at the end.

    Examples
    --------
    >>> from exemplars import plots
    >>> plots.say("Use RIF. It shows the most relevant examples.")  # outside a notebook, both forms are printed
    {'text/html': '<p ...><b>Use RIF. </b>It shows...', 'text/plain': 'Use RIF. It shows the most relevant examples.'}
    """
    first, stop, rest = text.partition(". ")
    page = f"<b>{as_text(first + stop, limit=len(text))}</b>{as_text(rest, limit=len(text))}"
    page = re.sub(r"`([^`\s]+)`", r"<code>\1</code>", page)
    if link:
        address = quote(f"{figures_link()}/{link}")
        page += f' <a href="{address}">{as_text(link)}</a>'
    display({"text/html": f'<p class="finding {LITERAL}">{page}</p>', "text/plain": text}, raw=True)


def _lay_out(table: pd.DataFrame, metrics: Collection[str], combine: str | Callable[[pd.Series], str]) -> pd.DataFrame:
    """A row for each run and explainer, and a column for each metric and N. `combine` takes the seeds' values."""
    rows, apart = separate_runs(table[table["metric"].isin(metrics)])
    laid_out = rows.pivot_table("value", [*apart, "dataset", "explainer"], ["metric", "n"], combine, sort=False)
    return laid_out.sort_index(axis=1).reindex(columns=list(metrics), level=0)


def _with_rules_beside(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of the SMS rules in place of each rule, and under the name of each data set of the replication."""
    mean = table[table["dataset"] == _MEAN_OF_RULES]
    if mean.empty:
        return table
    others = table[~table["dataset"].str.fullmatch(r"sms-rule(s|\d+)")]
    with_own_rule = set(others.loc[others["metric"] == "correctness", "dataset"])
    names = [name for name in others["dataset"].unique() if name in _REPLICATED and name not in with_own_rule]
    beside = [mean.assign(dataset=name) for name in names or [_MEAN_OF_RULES]]
    return pd.concat([others, *beside])


def _mean_and_spread(values: pd.Series) -> str:
    if values.count() < 2:
        return f"{values.mean():.3f}" if values.count() else ""
    return f"{values.mean():.3f} ± {values.std():.3f}"


def _grouped_html(table: pd.DataFrame) -> str:
    """The table with each group's header centred over its columns, and ruled off from the next."""
    page = table.to_html(classes=LITERAL, border=0, na_rep="", max_rows=200)
    page = re.sub(r"<(t[dh])>", rf"<\1 {_CENTRED}>", page)
    return without_maths(page.replace('halign="left"', _RULED))
