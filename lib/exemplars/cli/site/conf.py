"""Sphinx's settings for the book and for the pages of a run."""

import inspect
import json
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

project = "exemplars"
html_title = project
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton", "sphinx-mathjax-offline"]

nb_execution_mode = "off"
nb_merge_streams = True
myst_enable_extensions = ["dollarmath", "amsmath", "strikethrough"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
smartquotes = False  # they would turn the -- of a flag into a dash

default_role = "literal"  # in a docstring, `this` is code
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "sphinx_book_theme"
html_theme_options = {
    "home_page_in_toc": True,
    "navbar_persistent": [],  # the sidebar has a search box already
    "use_download_button": False,
    "use_fullscreen_button": False,
    "pygments_light_style": "a11y-high-contrast-light",
    "pygments_dark_style": "a11y-high-contrast-dark",
    "footer_content_items": ["credits.html"],
}
templates_path = ["templates"]
html_static_path = ["static"]
html_css_files = ["book.css"]
html_js_files = ["book.js", "tables.js"]
html_copy_source = False
html_use_index = False
copybutton_selector = ":not(.output, .highlight-text) > div.highlight pre"  # code, and never what it printed

_NOT_PROSE = nodes.section | nodes.container | nodes.compound | nodes.raw | addnodes.desc  # a container is a cell
_PUBLIC_NAMES = re.compile(r"^\| `(exemplars[\w.]*)` \|(.*)", re.M)  # a row of the table that ends docs/api.md


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.connect("source-read", _fill_reference)
    app.connect("build-finished", _index_sections)


def _fill_reference(app: Sphinx, name: str, source: list[str]) -> None:
    """Give the reference a section for each public module, in which autodoc describes its public names."""
    if name != "docs/reference" or "reference" not in app.tags:
        return
    homes: dict[object, str] = {}
    for module, row in _PUBLIC_NAMES.findall(Path(app.srcdir, "docs/api.md").read_text("utf-8")):
        entries = [_entry(f"{module}.{member}", homes) for member in re.findall(r"`(\w+)`", row)]
        source[0] += "\n".join([f"\n## `{module}`\n", "```{eval-rst}", "\n\n".join(entries), "```\n"])


def _entry(name: str, homes: dict[object, str]) -> str:
    """The directive for one name. `homes` has the first name of each function and class that has been described."""
    thing = pkgutil.resolve_name(name)
    if not callable(thing):
        return f".. py:data:: {name}\n   :type: {type(thing).__name__}"
    if homes.setdefault(thing, name) != name:
        return f"``{name}`` is :py:obj:`{homes[thing]}`."
    if inspect.isclass(thing):
        return f".. autoclass:: {name}\n   :members:"
    return f".. autofunction:: {name}"


def _index_sections(app: Sphinx, error: Exception | None) -> None:
    """For static/searchtools.js. Sphinx's own search drops the word "IF", and shows no snippet without a server."""
    if error:
        return
    index = [
        {"page": f"{name}.html", "title": app.env.titles[name].astext(), "sections": list(_sections(app, name))}
        for name in sorted(app.env.found_docs)
    ]
    Path(app.outdir, "searchindex.js").write_text(f"const PAGES = {json.dumps(index)};")


def _sections(app: Sphinx, name: str) -> Iterator[dict[str, str]]:
    """The prose under each heading of a page, and each entry of the reference."""
    tree = app.env.get_doctree(name)
    for section in tree.findall(nodes.section):
        heading, *texts = [part.astext() for part in section.children if not isinstance(part, _NOT_PROSE)]
        yield {"anchor": section["ids"][0], "heading": heading, "text": " ".join(texts)}
    for signature in tree.findall(addnodes.desc_signature):
        if signature["ids"]:
            description = signature.parent.children[-1].astext()
            yield {"anchor": signature["ids"][0], "heading": signature["fullname"], "text": description}
