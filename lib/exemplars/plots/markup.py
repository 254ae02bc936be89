"""HTML in which users' text stays text."""

from html import escape

LITERAL = "tex2jax_ignore mathjax_ignore"  # the classes of an element that MathJax must leave alone
_CELL = "text-align: left; vertical-align: top; max-width: 34em; overflow-wrap: break-word; padding: 3px 8px"
_TABLE = "table-layout: auto; margin: 0 0 1.5em; line-height: 1.3"


def as_text(value: object, limit: int = 400) -> str:
    """Any value as HTML that shows it literally, cut after `limit` characters."""
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    if len(text) > limit:
        text = text[:limit] + "…"
    return without_maths(escape(text))


def without_maths(html: str) -> str:
    """The HTML with each sign that could start a formula in an element of its own, where it starts none."""
    return html.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def html_table(header: list[str], rows: list[list[str]], labelled: bool = False) -> str:
    """A left-aligned table of cells that are HTML already. If it is `labelled`, each row begins with its label."""
    head = "".join(_cell("th", name) for name in header)
    body = ""
    for first, *others in rows:
        cells = _cell("th" if labelled else "td", first) + "".join(_cell("td", other) for other in others)
        body += f"<tr>{cells}</tr>"
    parts = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>" if header else f"<tbody>{body}</tbody>"
    return f'<table class="{LITERAL}" style="{_TABLE}">{parts}</table>'


def _cell(tag: str, content: str) -> str:
    return f'<{tag} style="{_CELL}">{content}</{tag}>'
