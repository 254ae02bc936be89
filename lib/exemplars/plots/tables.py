"""Tables for the eye."""

import re
from collections.abc import Collection
from html import escape
from typing import Any
from urllib.parse import quote

import pandas as pd
from IPython.display import HTML, display

from exemplars.paths import figures_link
from exemplars.plots.style import TITLES

_TABLE_1 = {
    "relevance": "Relevance",
    "active_domain_per_slot": "Active Domain",
    "overlap": "Overlap",
    "correctness": "Correctness",
}
_LITERAL = "tex2jax_ignore mathjax_ignore"
_CELL = 'style="text-align: left; vertical-align: top; max-width: 34em; overflow-wrap: break-word; padding: 3px 8px"'


class _Grouped(pd.DataFrame):
    """A DataFrame that shows each group's header centred over its columns, and ruled off from the next."""

    @property
    def _constructor(self) -> type["_Grouped"]:
        return _Grouped

    def _repr_html_(self) -> str:
        # GitHub drops styles and keeps `align`; JupyterLab and the book let a style win over `align`.
        page = self.to_html(classes=_LITERAL, border=0, na_rep="", max_rows=200)
        page = re.sub(r"<t[dh](?=>)", r'\g<0> align="center" style="text-align: center"', page)
        ruled = 'align="center" style="text-align: center; border-bottom: 1px solid; border-left: 1px solid #8886"'
        return _no_maths(page.replace('halign="left"', ruled))


def wide(table: pd.DataFrame, *metrics: str) -> pd.DataFrame:
    """A tidy table laid out like the paper's Table 1: a row per explainer, a column per metric and N.

    Several seeds give their mean. Several protocols or variants each get rows of their own.
    """
    return _Grouped(_across(table, metrics, "mean").round(3).rename(columns={0: ""}))


def table1(table: pd.DataFrame) -> pd.DataFrame:
    """A tidy table as text in the layout of the paper's Table 1. Several seeds give their mean ± standard deviation.

    As in the paper, the correctness of "sms-rules" stands beside the other metrics of each data set.
    """
    rules, others = table[table["dataset"] == "sms-rules"], table[~table["dataset"].str.startswith("sms-rule")]
    beside = [rules.assign(dataset=name) for name in others["dataset"].unique()]
    laid_out = _across(pd.concat([others, *beside]) if beside else rules, _TABLE_1, _with_spread).fillna("")
    return laid_out.rename(columns=lambda key: _TABLE_1.get(key, f"N={key}")).rename(TITLES, level=-1)


def variants(table: pd.DataFrame) -> list[str]:
    """Those of the columns `protocol` and `variant` that tell this table's rows apart."""
    return [column for column in ("protocol", "variant") if column in table and table[column].nunique() > 1]


def _across(table: pd.DataFrame, metrics: Collection[str], combine: Any) -> pd.DataFrame:
    chosen, down = table[table["metric"].isin(metrics)], [*variants(table), "dataset", "explainer"]
    laid_out = chosen.pivot_table("value", down, ["metric", "n"], combine, sort=False)
    return laid_out.sort_index(axis=1).reindex(columns=list(metrics), level=0)


def _with_spread(values: pd.Series) -> str:
    return f"{values.mean():.3f}" + f" ± {values.std():.3f}" * (len(values) > 1)


def as_text(value: object, limit: int = 400) -> str:
    """Any value as HTML that shows it literally: neither the browser nor MathJax will interpret it."""
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    text = text if len(text) <= limit else text[:limit] + "…"
    return _no_maths(escape(text))


def _no_maths(html: str) -> str:
    return html.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def html_table(header: list[str], rows: list[list[str]]) -> str:
    """A left-aligned table of cells that are HTML already."""
    lines = [("th", header), *(("td", row) for row in rows)]
    body = "".join("<tr>" + "".join(f"<{tag} {_CELL}>{cell}</{tag}>" for cell in row) + "</tr>" for tag, row in lines)
    return f'<table class="{_LITERAL}" style="table-layout: auto; margin: 0 0 1.5em; line-height: 1.3">{body}</table>'


def text_table(table: pd.DataFrame) -> HTML:
    """A table that holds long text or users' text, wrapped and shown literally."""
    rows = [[as_text(value) for value in row] for row in table.itertuples(index=False)]
    return HTML(html_table([as_text(name) for name in table.columns], rows))


def folded(table: pd.DataFrame, summary: str) -> HTML:
    """A table that stays hidden under its summary until the reader opens it."""
    page = _Grouped(table)._repr_html_()
    return HTML(f'<details><summary class="{_LITERAL}">{as_text(summary)}</summary>{page}</details>')


def say(text: str, link: str = "") -> None:
    """Display a finding as a paragraph that wraps, with its first sentence in bold. `link` names a saved file."""
    first, stop, rest = text.partition(". ")
    anchor = link and f' <a href="{quote(f"{figures_link()}/{link}")}">{as_text(link)}</a>'
    page = f'<p class="finding {_LITERAL}"><b>{as_text(first + stop)}</b>{as_text(rest, len(rest))}{anchor}</p>'
    display({"text/html": page, "text/plain": text}, raw=True)
