"""`exemplars book`, and the pages of a run. Notebooks and docs are laid out for Sphinx, which does the rest."""

import argparse
import os
import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from exemplars.cli import notebooks, options
from exemplars.errors import InputError
from exemplars.paths import bundled
from exemplars.support import files

_DOCS = "protocol results teaching commands parameters files api models local extending anchors troubleshooting"
_CODE_OR_LINK = re.compile(r"(`+).*?\1|(?P<mark>!?)\[(?P<text>(?:[^][]|\[[^][]*\])*)\]\((?P<target>[^\s)]+)\)", re.S)
_UNUSED = re.compile(r"_static/mathjax/(?!tex-chtml\.js)[^/]*\.js|.*\.map|_sources/.*|\..*")


def add_to(commands: Any) -> None:
    """Add the command and its flags."""
    parser = options.command(commands, "book", _book)
    parser.add_argument("--out", type=Path, default=Path("book"), metavar="DIR", help="default: book")
    options.add_overwrite(parser)


def _book(arguments: argparse.Namespace) -> None:
    """Build one site from the notebooks as they are stored and the docs. Nothing is run."""
    front = bundled("README.md").read_text("utf-8")
    print(_build(notebooks.find([]), front, arguments.out.expanduser()), end="", file=sys.stderr)
    print(f"Book: {arguments.out / 'index.html'}")


def write_pages(out: Path) -> Path:
    """Build `out/html/` from the notebooks in `out/notebooks/` that ran to their end, and return its first page."""
    front, finished = "# This run\n\n", []
    for path in sorted((out / "notebooks").glob("*.ipynb")):
        notebook = notebooks.read(path)
        if not notebooks.ran_to_its_end(notebook):
            print(f"{path} did not run to its end, so it has no page.", file=sys.stderr)
            continue
        question = re.search(r"\*\*Question\.\*\* (.*?)(\n\n|$)", _opening(notebook), re.S)
        front += f"**[](notebooks/{quote(path.name)})**\\\n{question[1] if question else '&nbsp;'}\n\n"
        finished.append(path)
    _build(finished, front, out / "html")
    return out / "html" / "index.html"


def page_name(notebook: Path) -> str:
    """The name of a notebook's page, without its suffix."""
    return notebook.stem + "-notebook" * (notebook.stem.lower() in ("index", "search", "self"))


def remove(folder: Path, keep: frozenset[Path] = frozenset()) -> None:
    """Delete a site's pages, its search index and the files that they link to, where those are as we wrote them."""
    patterns = ("*.html", "docs/*.html", "data/*.html", "searchindex.js", "_downloads/*/*", "_images/*")
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        if path not in keep and files.is_ours(path):
            path.unlink()


def _build(paths: list[Path], front: str, folder: Path) -> str:
    """Returns Sphinx's warnings."""
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "html")
        _lay_out(paths, front, source)
        command = ["sphinx", "-q", "-c", str(Path(__file__).with_name("site")), str(source), str(built)]
        done = subprocess.run([sys.executable, "-P", "-m", *command], capture_output=True, errors="replace")
        if done.returncode:
            raise InputError(f"Sphinx could not build the pages:\n{done.stderr}")
        names = [path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file()]
        made = {folder / name: built / name for name in names if not _UNUSED.fullmatch(name)}
        for target, path in made.items():
            if not (target.is_file() and target.read_bytes() == path.read_bytes()):
                files.check(target)
        for target, path in made.items():
            files.write(target, path.read_bytes())
        remove(folder, keep=frozenset(made))
        return done.stderr.replace(f"{source}{os.sep}", "")


def _lay_out(paths: list[Path], front: str, source: Path) -> None:
    """The project's own layout, except that the notebooks and the first page stand at the top."""
    import nbformat

    docs = sorted(bundled("docs").glob("*.md"), key=lambda path: f"{_DOCS} {path.stem}".split().index(path.stem))
    texts = {f"docs/{path.name}": path.read_text("utf-8") for path in docs}
    texts["data/README.md"] = bundled("data/README.md").read_text("utf-8")
    chapters = {f"notebooks/{path.name}": f"{page_name(path)}.ipynb" for path in paths}
    places = {"README.md": "index.md"} | chapters | {name: name for name in texts}
    for caption, names in (("Notebooks", chapters.values()), ("Reference", texts)):
        front += "\n".join(["\n\n```{toctree}", ":hidden:", f":caption: {caption}", "", *names, "```\n"])
    for name, text in (texts | {"README.md": front}).items():
        (source / places[name]).parent.mkdir(parents=True, exist_ok=True)
        (source / places[name]).write_text(_relinked(text, name, places, source), "utf-8")
    for path, name in zip(paths, chapters, strict=True):
        notebook = notebooks.read(path)
        notebooks.drop_widgets(notebook)
        if not re.search("^# ", _opening(notebook), re.M):
            notebook.cells.insert(0, nbformat.v4.new_markdown_cell(f"# {escape(path.stem)}"))
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _relinked(cell.source, name, places, source)
            for output in cell.get("outputs", []):
                if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):  # myst-nb does not read it
                    picture = f"data:image/png;base64,{output.data['image/png']}"
                    output.data = {"text/html": f'<img alt="{escape(alt)}" src="{picture}">'}
        nbformat.write(notebook, source / places[name])


def _relinked(text: str, name: str, places: dict[str, str], source: Path) -> str:
    """Each link leads to a page or to a copy of a file of the project. One that could do neither becomes text."""

    def relink(found: re.Match) -> str:
        path, hash_sign, anchor = (found["target"] or "").partition("#")
        if not path or ":" in path:
            return found[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(path)))
        if target not in places:
            if target.startswith(("..", "/")) or target.endswith((".md", ".ipynb")) or not bundled(target).is_file():
                return found["text"]
            (source / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundled(target), source / target)
        place = "../" * places[name].count("/") + places.get(target, target)
        return f"{found['mark']}[{found['text']}](<{place}{hash_sign}{anchor}>)"

    return _CODE_OR_LINK.sub(relink, text)


def _opening(notebook: Any) -> str:
    return next((cell.source for cell in notebook.cells if cell.cell_type == "markdown"), "")
