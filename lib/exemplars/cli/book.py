"""`exemplars book`, and the pages of a run. Notebooks and docs are laid out for Sphinx, which does the rest."""

import argparse
import re
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from exemplars.cli import handout, notebooks, options, pages
from exemplars.cli.handout import Handout, literal
from exemplars.errors import InputError
from exemplars.support import files

if TYPE_CHECKING:
    from nbformat import NotebookNode

_PARTS = {  # of the sidebar, and so the order of Next. A page stands in the first part whose pattern it matches.
    "The paper": r"(0[1-7]|07b)_.*ipynb",
    "Beyond the paper": r"(07[c-z]|08[a-z]?)_.*ipynb",
    "Anchors": r"(09|10[a-z]?)_.*ipynb",
    "Your own work": r"1[1-9][a-z]?_.*ipynb",
    "Notebooks": r"[^/]*ipynb",
    "Not part of this run": r"stored/.*ipynb",
    "Learning": r"docs/(glossary|teaching|assignments)\.md",
    "Findings": r"docs/(replication|protocol|results|local)\.md|figures/.*md",
    "Manual": r"docs/(?!citing).*md",
    "About": r"(?!index).*md",
}
_UNUSED = re.compile(r"_static/mathjax/(?!tex-chtml\.js)[^/]*\.js|.*\.map|_sources/.*|\..*")
_STORED = "> This notebook was not part of your run. It is shown as the project stores it, with the default results."


def add_to(commands: options.Commands) -> None:
    """Add the command and its flags."""
    parser = options.command(commands, "book", _book)
    parser.add_argument("--out", type=Path, default="book", metavar="DIR", help="default: book")
    options.add_overwrite(parser)


def _book(arguments: argparse.Namespace) -> None:
    """Build one site from the notebooks as they are stored, the docs and the docstrings. No notebook is run."""
    warnings = _build(handout.of_project(), arguments.out.expanduser(), with_reference=True)
    print(warnings, end="", file=sys.stderr)
    print(f"Book: {arguments.out / 'index.html'}")


def write_pages(out: Path) -> Path:
    """Build `out/html/` from the notebooks in `out/notebooks/` that ran to their end, and return its first page."""
    from nbformat.v4 import new_markdown_cell

    finished = {}
    for path in sorted((out / "notebooks").glob("*.ipynb")):
        if notebooks.read(path).metadata.get("papermill", {}).get("exception"):
            print(f"{path} did not run to its end, so it has no page.", file=sys.stderr)
        else:
            finished[path] = handout.place_of(path)
    stored = {path: f"stored/{path.name}" for path in _cited_by(list(finished))}

    site = Handout(finished | stored)
    summaries = []
    for path, place in finished.items():
        notebook = site.add_notebook(path, results=out / "figures")
        summaries.append(_summary(notebook, path, place))
    for path in stored:
        pages.under_title(site.add_notebook(path), [new_markdown_cell(_STORED)])
    site.texts["index.md"] = "\n\n".join(["# This run", *summaries])
    _build(site, out / "html", with_reference=False)  # which would import the whole library
    return out / "html/index.html"


def _cited_by(paths: list[Path]) -> list[Path]:
    """The project's other notebooks that these link to."""
    cells = [cell for path in paths for cell in notebooks.read(path).cells]
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    names = {path.name for path in paths}
    return [path for path in notebooks.find([]) if path.name not in names and f"]({path.name}" in prose]


def _summary(notebook: "NotebookNode", path: Path, place: str) -> str:
    """A link to the notebook's page, when and with which parameters it ran, its question, and its findings."""
    date = f"{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"
    given = notebook.metadata.get("papermill", {}).get("parameters", {})
    details = ", ".join([date, *(f"{name} = {value}" for name, value in given.items())])
    questions = re.findall(r"\*\*Question\.\*\* (.*)", handout.opening(notebook))
    lines = "\\\n".join([f"**[]({quote(place)})**", literal(details), *questions])
    findings = [" ".join(html.splitlines()) for html in pages.findings(notebook)]  # a blank line would end the HTML
    return "\n\n".join([lines, *findings])


def _build(site: Handout, folder: Path, with_reference: bool) -> str:
    """Turn the handout into a site in `folder`, and return Sphinx's warnings."""
    for notebook in site.notebooks.values():
        pages.adapt_notebook(notebook)
    site.texts = {place: pages.adapt_text(text) for place, text in site.texts.items()}
    site.texts["index.md"] += _sidebar([*site.notebooks, *site.texts])

    command = [sys.executable, "-m", "sphinx", "-q", "-c", str(Path(__file__).with_name("site")), "source", "html"]
    if with_reference:
        command += ["--tag", "reference"]
    with tempfile.TemporaryDirectory() as scratch:
        for place, data in site.contents().items():
            files.write_whole(Path(scratch, "source", place), data)
        sphinx = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace")
        if sphinx.returncode:
            raise InputError(f"Sphinx could not build the pages:\n{sphinx.stderr}")
        built = files.read_all(Path(scratch, "html"))
    used = {name: data for name, data in built.items() if not _UNUSED.fullmatch(name)}
    files.replace(folder, "site", site.files | used)  # Sphinx does not see the links in a cell's output
    return sphinx.stderr


def _sidebar(places: list[str]) -> str:
    """A hidden table of contents for each part."""
    text = ""
    for caption, pattern in _PARTS.items():
        part = [place for place in places if re.fullmatch(pattern, place)]
        places = [place for place in places if place not in part]
        text += "\n".join(["\n\n```{toctree}", ":hidden:", f":caption: {caption}", "", *part, "```"])
    return text
