"""Tables for the eye."""

from html import escape

import pandas as pd
from IPython.display import HTML


def wide(table: pd.DataFrame, *metrics: str) -> pd.DataFrame:
    """A tidy table laid out like the paper's Table 1: a row per explainer, a column per metric and N."""
    chosen = pd.concat([table[table["metric"] == metric] for metric in metrics])
    laid_out = chosen.pivot_table("value", ["dataset", "explainer"], ["metric", "n"], sort=False).round(3)
    return laid_out.rename(columns={0: ""}, level="n")


def as_text(value: object, limit: int = 400) -> str:
    """Any value as HTML that shows it literally: neither the browser nor MathJax will interpret it."""
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    text = text if len(text) <= limit else text[:limit] + "…"
    return escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def html_table(header: list[str], rows: list[list[str]]) -> str:
    """A left-aligned table of cells that are HTML already."""
    style = (
        'style="text-align: left; vertical-align: top; max-width: 34em; overflow-wrap: break-word; padding: 3px 8px"'
    )
    lines = [("th", header), *(("td", row) for row in rows)]
    body = "".join("<tr>" + "".join(f"<{tag} {style}>{cell}</{tag}>" for cell in row) + "</tr>" for tag, row in lines)
    frame = 'style="table-layout: auto; margin: 0 0 1.5em; line-height: 1.3"'
    return f'<table class="tex2jax_ignore mathjax_ignore" {frame}>{body}</table>'


def text_table(table: pd.DataFrame) -> HTML:
    """A table that holds long text or users' text, wrapped and shown literally."""
    rows = [[as_text(value) for value in row] for row in table.itertuples(index=False)]
    return HTML(html_table([as_text(name) for name in table.columns], rows))
