"""Directives that put parts of the stored notebooks on a slide, so that no second copy of them can go stale.

Each takes a notebook's number and a name, as in `{cell-output} 01 slide-favourites`. Nothing is run.
"""

import re
from html import escape
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from docutils import nodes
from docutils.parsers.rst import directives
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

NOTEBOOKS = Path(__file__).resolve().parents[2] / "notebooks"


class FromNotebook(SphinxDirective):
    required_arguments = 2
    final_argument_whitespace = True

    def cells(self) -> list[NotebookNode]:
        paths = sorted(Path(self.config.notebooks).glob(f"{self.arguments[0]}_*.ipynb"), key=lambda path: path.stem)
        if not paths:
            raise self.error(f"There is no notebook {self.arguments[0]}.")
        self.env.note_dependency(str(paths[0]))
        return nbformat.read(paths[0], as_version=4).cells  # a -Copy1 sorts after its original

    def prose(self) -> str:
        return "\n\n".join(cell.source for cell in self.cells() if cell.cell_type == "markdown")

    def cells_from_tag(self) -> list[NotebookNode]:
        """The cell that has the tag, and all those below it."""
        cells = self.cells()
        for index, cell in enumerate(cells):
            if self.arguments[1] in cell.metadata.get("tags", []):
                return cells[index:]
        raise self.error(f"No cell of notebook {self.arguments[0]} has the tag {self.arguments[1]}.")

    def find(self, pattern: str, text: str) -> str:
        """The pattern's first group."""
        match = re.search(pattern, text, re.MULTILINE | re.DOTALL)
        if not match:
            raise self.error(f"Notebook {self.arguments[0]} has nothing for {self.name} {self.arguments[1]}.")
        return match[1]

    def render(self, markdown: str) -> list[nodes.Node]:
        """Links are left as their text, since the slides stand alone."""
        return self.parse_text_to_nodes(re.sub(r"\[([^\[\]]+)\]\([^()\s]+\)", r"\1", markdown))


class Summary(FromNotebook):
    """A notebook's Question, Answer or Recap."""

    def run(self) -> list[nodes.Node]:
        name = self.arguments[1]
        return self.render(
            self.find(rf"^(?:\*\*{name}\.\*\* |## {name}\n+)(.*?)(?=^\*\*[\w ]+\.\*\*|^#|\Z)", self.prose())
        )


class Formula(FromNotebook):
    """The first displayed formula that starts with these symbols. Two that stand side by side get a line each."""

    def run(self) -> list[nodes.Node]:
        formula = self.find(rf"\$\$\s*({re.escape(self.arguments[1])}.*?)\$\$", self.prose())
        return self.render("\n\n".join(f"$${part.strip()}$$" for part in formula.split(r"\qquad")))


class Table(FromNotebook):
    """The first table of a tagged Markdown cell."""

    def run(self) -> list[nodes.Node]:
        return self.render(self.find(r"^(\|.*?)(?:\n\n|\Z)", self.cells_from_tag()[0].source))


class LastParagraph(FromNotebook):
    """The last paragraph of a tagged Markdown cell."""

    def run(self) -> list[nodes.Node]:
        return self.render(self.cells_from_tag()[0].source.strip().split("\n\n")[-1])


class Comment(FromNotebook):
    """What the notebook says of a tagged cell's output: the next Markdown cell, as far as its first heading."""

    def run(self) -> list[nodes.Node]:
        below = [cell.source for cell in self.cells_from_tag()[1:] if cell.cell_type == "markdown"]
        return self.render(self.find(r"\A(?!#)(.+?)(?=^#|\Z)", below[0] if below else ""))


class Output(FromNotebook):
    """What a tagged code cell shows.

    With `:covered:`, the captions under a row of pictures stay hidden until the next key press.
    With `:vote:`, each table gets a slide, and a row shows only its first column until the next key press.
    """

    option_spec = {"covered": directives.flag, "vote": directives.flag}

    def run(self) -> list[nodes.Node]:
        parts = [_as_html(output) for output in self.cells_from_tag()[0].get("outputs", [])]
        if not any(parts):
            raise self.error(f"The cell {self.arguments[1]} of notebook {self.arguments[0]} has no stored output.")
        if "vote" in self.options:
            tables = [_row_by_row(part) for part in parts if "<table" in part]
            html = "</section><section><h3>Vote, and then see</h3>".join(map(_framed, tables))
        elif "covered" in self.options:
            html = _framed(f'<div class="covered">{"".join(parts)}<div class="cover fragment fade-out"></div></div>')
        else:
            html = _framed("".join(parts))
        return [nodes.raw("", html, format="html")]


class TeacherNotes(SphinxDirective):
    """Notes for the speaker's window. Those of sphinx-revealjs run their paragraphs together."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        opening = nodes.raw("", '<aside class="notes">', format="html")
        closing = nodes.raw("", "</aside>", format="html")
        return [opening, *self.parse_content_to_nodes(), closing]


def _as_html(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        alt = output.metadata.get("image/png", {}).get("alt", "")
        return f'<img alt="{escape(alt)}" src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/html" in data:
        return data["text/html"]
    text = output.get("text") or data.get("text/plain")
    return f"<pre>{escape(text)}</pre>" if text else ""


def _framed(html: str) -> str:
    return f'<div class="output">{html}</div>'


def _row_by_row(html: str) -> str:
    table = BeautifulSoup(html, "html.parser")
    for step, row in enumerate(table.select("tr")[1:]):
        for cell in row.select("th, td")[1:]:
            cell["class"] = "fragment"
            cell["data-fragment-index"] = str(step)
    return str(table)


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.add_config_value("notebooks", str(NOTEBOOKS), "env")
    app.add_directive("notebook-summary", Summary)
    app.add_directive("notebook-formula", Formula)
    app.add_directive("cell-table", Table)
    app.add_directive("cell-last-paragraph", LastParagraph)
    app.add_directive("cell-comment", Comment)
    app.add_directive("cell-output", Output)
    app.add_directive("teacher-notes", TeacherNotes)
