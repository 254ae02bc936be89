"""The notebooks at the top of one folder, and below them all that they link to: for a class, and for the book."""

import posixpath
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from exemplars.cli import notebooks
from exemplars.paths import bundled

_CODE_OR_LINK = re.compile(r"(`+).*?\1|(?P<mark>!?)\[(?P<text>(?:[^][]|\[[^][]*\])*)\]\((?P<target>[^\s)]+)\)", re.S)
_SOLUTION = re.compile(r"<details><summary>Solution</summary>.*?</details>\s*", re.S)


def lay_out(paths: list[Path], front: str = "", solutions: bool = True) -> dict[str, bytes]:
    """Each file by its place. `front` stands in for the README."""
    import nbformat

    pages = [f"docs/{path.name}" for path in sorted(bundled("docs").glob("*.md"))]
    pages += [name for name in ("CHANGELOG.md", "data/README.md", "figures/README.md") if bundled(name).exists()]
    places = {name: name for name in pages} | {"README.md": "index.md"}
    places |= {f"notebooks/{path.name}": f"{page_name(path)}.ipynb" for path in paths}
    laid: dict[str, bytes] = {}

    def relinked(text: str, name: str) -> str:
        """Each link leads to a page or to a copy of a result. One that could do neither becomes text."""

        def relink(found: re.Match) -> str:
            path, hash_sign, anchor = (found["target"] or "").partition("#")
            if not path or ":" in path:
                return found[0]
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(path)))
            if target not in places:
                if not (target.startswith(("figures/", "data/", "docs/", "LICENSE")) and bundled(target).is_file()):
                    return found["text"]
                laid[target] = bundled(target).read_bytes()
            place = "../" * places[name].count("/") + quote(places.get(target, target))
            return f"{found['mark']}[{found['text']}]({place}{hash_sign}{anchor})"

        return _CODE_OR_LINK.sub(relink, text)

    for name in pages:
        laid[name] = relinked(bundled(name).read_text("utf-8"), name).encode()
    laid["index.md"] = relinked(front or bundled("README.md").read_text("utf-8"), "README.md").encode()
    for path in paths:
        notebook, name = notebooks.read(path), f"notebooks/{path.name}"
        notebooks.drop_widgets(notebook)
        if not re.search("^# ", opening(notebook), re.M):
            notebook.cells.insert(0, nbformat.v4.new_markdown_cell(f"# {literal(path.stem)}"))
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = relinked(cell.source if solutions else _SOLUTION.sub("", cell.source), name)
        text = nbformat.writes(notebook)
        if not front:  # a run's pages link to the run's own files, and the stored notebooks to ours
            for target in re.findall(r'href=\\"\.\./(figures/[\w.-]+)', text):
                laid[target] = bundled(target).read_bytes()
            text = text.replace('href=\\"../figures/', 'href=\\"figures/')
        laid[places[name]] = text.encode()
    return laid


def page_name(notebook: Path) -> str:
    """The name of a notebook's page, without its suffix. Sphinx keeps some names, and cannot link to some signs."""
    name = re.sub(r"[^\w .+=()-]", lambda sign: f"-{ord(sign[0]):x}", notebook.stem)
    return name + "-notebook" * (name.lower() in ("index", "search", "self", "changelog"))


def opening(notebook: Any) -> str:
    """The notebook's first cell of text."""
    return next((cell.source for cell in notebook.cells if cell.cell_type == "markdown"), "")


def literal(text: str) -> str:
    """Users' text as Markdown that shows it as it is."""
    return re.sub(r"[^\w ]|_", lambda sign: f"&#{ord(sign[0])};", text)
