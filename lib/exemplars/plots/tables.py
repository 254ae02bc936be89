"""Tables for the eye."""

import re
from html import escape
from urllib.parse import quote

import pandas as pd
from IPython.display import HTML, display

from exemplars.paths import figures_link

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
    apart = [column for column in ("protocol", "variant") if column in table and table[column].nunique() > 1]
    chosen = pd.concat([table[table["metric"] == metric] for metric in metrics])
    laid_out = chosen.pivot_table("value", [*apart, "dataset", "explainer"], ["metric", "n"], sort=False).round(3)
    in_order = sorted(laid_out.columns, key=lambda column: (metrics.index(column[0]), column[1]))
    return _Grouped(laid_out[in_order].rename(columns={0: ""}, level="n"))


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
