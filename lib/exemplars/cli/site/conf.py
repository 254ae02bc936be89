"""Sphinx's settings for the book and for the pages of a run."""

import json
import re
from html import escape
from pathlib import Path
from typing import Any

from docutils import nodes

project = html_title = "exemplars"
extensions = ["myst_nb", "sphinx_copybutton", "sphinx-mathjax-offline"]

nb_execution_mode = "off"
nb_merge_streams = True
myst_enable_extensions = ["dollarmath", "amsmath", "strikethrough"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
smartquotes = False  # they would turn the -- of a flag into a dash

html_theme = "sphinx_book_theme"
html_theme_options = {
    "home_page_in_toc": True,
    "navbar_persistent": [],  # the sidebar has a search box already
    "use_download_button": False,
    "use_fullscreen_button": False,
    "footer_content_items": ["credits.html"],
}
templates_path = ["templates"]
html_static_path = ["static"]
html_css_files = ["book.css"]
html_js_files = ["book.js"]
html_copy_source = False
html_use_index = False
copybutton_selector = ":not(.output, .highlight-text) > div.highlight pre"  # code, and never what it printed

_NOT_PROSE = nodes.section | nodes.container | nodes.compound | nodes.raw  # a container is a cell of code


def setup(app: Any) -> None:
    """Sphinx calls this."""
    app.connect("source-read", _adapt)
    app.connect("build-finished", _index_sections)


def _adapt(app: Any, name: str, source: list[str]) -> None:
    """Jupyter links to a heading as #What's-this, and MyST as #whats-this."""
    link = r"(?:(?<=\]\(#)|(?<=\.ipynb#))[^\s)]+(?=\))"
    source[0] = re.sub(link, lambda anchor: re.sub(r"%..|[^\w-]", "", anchor[0].lower()), source[0])
    if app.env.doc2path(name).suffix == ".ipynb":
        source[0] = json.dumps(json.loads(source[0], object_hook=_described))


def _described(output: dict) -> dict:
    """myst-nb does not read a figure's alternative text, so each figure becomes HTML that has it."""
    match output:
        case {"data": {"image/png": picture}, "metadata": {"image/png": {"alt": alt}}}:
            output["data"] = {"text/html": f'<img alt="{escape(alt)}" src="data:image/png;base64,{"".join(picture)}">'}
    return output


def _index_sections(app: Any, error: Exception | None) -> None:
    """For static/searchtools.js. Sphinx's own search drops the word "IF", and shows no snippet without a server."""
    sections = []
    for name in () if error else app.env.found_docs:
        for section in app.env.get_doctree(name).findall(nodes.section):
            heading, *texts = (part.astext() for part in section if not isinstance(part, _NOT_PROSE))
            title = app.env.titles[name].astext()
            sections.append([f"{name}.html", section["ids"][0], title, heading, " ".join(texts)])
    Path(app.outdir, "searchindex.js").write_text(f"const SECTIONS = {json.dumps(sections)};")
