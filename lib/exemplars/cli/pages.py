"""What a notebook or a text needs in order to read well as a page of the book."""

import re
from html import escape
from typing import TYPE_CHECKING

from exemplars.cli import notebooks
from exemplars.experiments.parameters import SAVED_IN

if TYPE_CHECKING:
    from nbformat import NotebookNode

ANSWER_TAG = "answer"
_JUPYTER_ANCHOR = re.compile(r"(?:(?<=\]\(#)|(?<=\.ipynb#))[^\s)]+(?=\))")
_ANCHOR_FOR_JUPYTERLAB = re.compile(r'^<a id="[\w-]+"></a>\n(?=#)', re.M)
_TITLE = re.compile(r"^# .*", re.M)


def adapt_text(markdown: str) -> str:
    """Jupyter links to a heading as #What's-this, and MyST as #whats-this. MyST needs no anchor above a heading."""
    markdown = _ANCHOR_FOR_JUPYTERLAB.sub("", markdown)
    return _JUPYTER_ANCHOR.sub(lambda anchor: re.sub(r"%..|[^\w-]", "", anchor[0].lower()), markdown)


def adapt_notebook(notebook: "NotebookNode") -> None:
    """Adapt its text and its outputs, and put its answer first."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = adapt_text(cell.source)
        elif cell.cell_type == "code":
            for output in cell.outputs:
                _describe_figure(output)
                if "text" in output:  # the folder is not part of the pages
                    output.text = re.sub(rf"(?m)^{SAVED_IN} .*\n", "", output.text)
            cell.outputs = [output for output in cell.outputs if output.get("text") != ""]
    _lead_with_answer(notebook)


def findings(notebook: "NotebookNode") -> list[str]:
    """The HTML of what its cells tagged `answer` said with `plots.say`, or else of the first thing that it said."""
    answer = notebooks.tagged(notebook, ANSWER_TAG)
    outputs = [output for cell in answer or notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}).get("text/html", "") for output in outputs]
    said = [html for html in shown if html.startswith('<p class="finding')]
    return said if answer else said[:1]


def under_title(notebook: "NotebookNode", cells: list["NotebookNode"]) -> None:
    """Insert cells between the notebook's title and the rest of its opening."""
    from nbformat.v4 import new_markdown_cell

    for position, cell in enumerate(notebook.cells):
        title = _TITLE.search(cell.source) if cell.cell_type == "markdown" else None
        if title:
            rest = new_markdown_cell(cell.source[title.end() :])
            cell.source = cell.source[: title.end()]
            notebook.cells[position + 1 : position + 1] = [*cells, rest]
            return


def _lead_with_answer(notebook: "NotebookNode") -> None:
    """The text and the outputs of the cells tagged `answer` move up under the title. Their code stays."""
    from nbformat.v4 import new_code_cell

    answer = []
    for cell in notebooks.tagged(notebook, ANSWER_TAG):
        if cell.cell_type == "code":
            answer.append(new_code_cell(cell.source, outputs=cell.outputs, metadata={"tags": ["remove-input"]}))
            cell.outputs = []
        elif not _TITLE.match(cell.source):
            answer.append(cell)
            notebook.cells.remove(cell)
    if answer:
        under_title(notebook, answer)


def _describe_figure(output: "NotebookNode") -> None:
    """myst-nb does not read a figure's alternative text, so the figure becomes HTML that has it."""
    details = output.get("metadata", {}).get("image/png", {})
    if "alt" in details:
        width = f' width="{escape(str(details["width"]))}"' if "width" in details else ""
        source = f"data:image/png;base64,{output.data['image/png']}"
        output.data = {"text/html": f'<img alt="{escape(details["alt"])}"{width} src="{source}">'}
