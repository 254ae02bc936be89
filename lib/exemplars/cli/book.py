"""`exemplars book`, and the pages of a run. Notebooks and docs are laid out for Sphinx, which does the rest."""

import argparse
import re
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from exemplars.cli import notebooks, options
from exemplars.cli.handout import lay_out, literal, opening
from exemplars.errors import InputError
from exemplars.support import files

_PARTS = {  # of the sidebar. A page stands in the first part whose pattern it matches.
    "The paper": r"(0[1-7]|07b)_.*ipynb",
    "Beyond the paper": r"(07[c-z]|08[a-z]?|11)_.*ipynb",
    "Anchors": r"(09|10[a-z]?)_.*ipynb",
    "Notebooks": r".*ipynb",
    "Learning": r"docs/(glossary|teaching|assignments)\.md",
    "Findings": r"docs/(replication|protocol|results|local)\.md|figures/.*md",
    "Manual": r"docs/.*md",
    "About": r"(?!index).*md",
}
_UNUSED = re.compile(r"_static/mathjax/(?!tex-chtml\.js)[^/]*\.js|.*\.map|_sources/.*|\..*")


def add_to(commands: Any) -> None:
    """Add the command and its flags."""
    parser = options.command(commands, "book", _book)
    parser.add_argument("--out", type=Path, default="book", metavar="DIR", help="default: book")
    options.add_overwrite(parser)


def _book(arguments: argparse.Namespace) -> None:
    """Build one site from the notebooks as they are stored and the docs. Nothing is run."""
    print(_build(notebooks.find([]), "", arguments.out.expanduser()), end="", file=sys.stderr)
    print(f"Book: {arguments.out / 'index.html'}")


def write_pages(out: Path) -> Path:
    """Build `out/html/` from the notebooks in `out/notebooks/` that ran to their end, and return its first page."""
    front, finished = "# This run\n\n", []
    for path in sorted((out / "notebooks").glob("*.ipynb")):
        notebook = notebooks.read(path)
        if notebook.metadata.get("papermill", {}).get("exception"):
            print(f"{path} did not run to its end, so it has no page.", file=sys.stderr)
        else:
            front += f"**[](notebooks/{quote(path.name)})**\\\n{_summary(notebook, path)}\n\n"
            finished.append(path)
    _build(finished, front, out / "html")
    return out / "html/index.html"


def _summary(notebook: Any, path: Path) -> str:
    """When it ran, with which parameters, its question, and the first thing that it said with `plots.say`."""
    given = notebook.metadata.get("papermill", {}).get("parameters", {})
    date = f"{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"
    lines = [literal(", ".join([date, *(f"{name} = {value}" for name, value in given.items())]))]
    lines += re.findall(r"\*\*Question\.\*\* (.*)", opening(notebook))
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    said = [literal(data["text/plain"]) for data in shown if data.get("text/html", "").startswith('<p class="finding')]
    return "\\\n".join(lines + said[:1])


def _build(paths: list[Path], front: str, folder: Path) -> str:
    """Returns Sphinx's warnings."""
    laid = lay_out(paths, front)
    left = list(laid)
    for caption, pattern in _PARTS.items():
        part = [name for name in left if re.fullmatch(pattern, name)]
        left = [name for name in left if name not in part]
        laid["index.md"] += "\n".join(
            ["\n\n```{toctree}", ":hidden:", f":caption: {caption}", "", *part, "```"]
        ).encode()
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in laid.items():
            files.write_whole(Path(scratch, "source", name), data)
        command = [sys.executable, "-m", "sphinx", "-q", "-c", str(Path(__file__).with_name("site")), "source", "html"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace")
        if done.returncode:
            raise InputError(f"Sphinx could not build the pages:\n{done.stderr}")
        made = files.read_all(Path(scratch, "html")) | {name: laid[name] for name in left if name.endswith(".csv")}
    files.replace(folder, "site", {name: data for name, data in made.items() if not _UNUSED.fullmatch(name)})
    return done.stderr
