"""The notebooks at the top of one folder, and below them all that they link to: for a class, and for the book."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from exemplars.cli import notebooks
from exemplars.paths import bundled

if TYPE_CHECKING:
    from nbformat import NotebookNode

_CODE_OR_LINK = re.compile(r"(`+).*?\1|(?P<mark>!?)\[(?P<text>(?:[^][]|\[[^][]*\])*)\]\((?P<target>[^\s)]+)\)", re.S)
_SOLUTION = re.compile(r"<details><summary>Solution</summary>.*?</details>\s*", re.S)
_RESULT_LINK = re.compile(r'href="\.\./figures/([^"]+)"')  # in an output, as `plots.say` writes it
_OTHER_PAGES = ("CHANGELOG.md", "data/README.md", "figures/README.md")
_LINKED_FILES = ("figures/", "data/", "docs/", "LICENSE")


class Handout:
    """A folder that stands alone, held in memory. Each link leads to a page or a file in it, or else becomes text.

    A page's *name* is its path in the project, such as `notebooks/03_metrics.ipynb`, and its *place* is its path in
    the handout. `notebook_places` gives the place of each notebook that will be added.
    """

    def __init__(self, notebook_places: Mapping[Path, str]) -> None:
        docs = [f"docs/{path.name}" for path in sorted(bundled("docs").glob("*.md"))]
        docs += [name for name in _OTHER_PAGES if bundled(name).exists()]
        self._places = {name: name for name in docs} | {"README.md": "index.md"}
        text_pages = list(self._places)
        self._places |= {f"notebooks/{path.name}": place for path, place in notebook_places.items()}

        self.files: dict[str, bytes] = {}  # what the pages link to
        self.notebooks: dict[str, NotebookNode] = {}
        self.texts = {self._places[name]: self._relinked(bundled(name).read_text("utf-8"), name) for name in text_pages}

    def add_notebook(self, path: Path, solutions: bool = True, results: Path | None = None) -> "NotebookNode":
        """Add a notebook. `results` is the folder of its run's files, if they are not the project's stored ones."""
        import nbformat

        name = f"notebooks/{path.name}"
        notebook = notebooks.read(path)
        notebooks.drop_widgets(notebook)
        if not re.search("^# ", opening(notebook), re.M):
            notebook.cells.insert(0, nbformat.v4.new_markdown_cell(f"# {literal(path.stem)}"))
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                text = cell.source if solutions else _SOLUTION.sub("", cell.source)
                cell.source = self._relinked(text, name, results)
            for output in cell.get("outputs", []):
                if "text/html" in output.get("data", {}):
                    output.data["text/html"] = self._relinked_output(output.data["text/html"], name, results)
        self.notebooks[self._places[name]] = notebook
        return notebook

    def contents(self) -> dict[str, bytes]:
        """Every file by its place."""
        import nbformat

        texts = self.texts | {place: nbformat.writes(notebook) for place, notebook in self.notebooks.items()}
        return self.files | {place: text.encode() for place, text in texts.items()}

    def _relinked(self, text: str, name: str, results: Path | None = None) -> str:
        def relink(found: re.Match[str]) -> str:
            path, hash_sign, anchor = (found["target"] or "").partition("#")
            if not path or ":" in path:  # code, a link within the page, or one to the web
                return found[0]
            address = self._address(path, name, results)
            return f"{found['mark']}[{found['text']}]({address}{hash_sign}{anchor})" if address else found["text"]

        return _CODE_OR_LINK.sub(relink, text)

    def _relinked_output(self, html: str, name: str, results: Path | None) -> str:
        def relink(found: re.Match[str]) -> str:
            address = self._address(f"../figures/{found[1]}", name, results)
            return f'href="{address}"' if address else ""

        return _RESULT_LINK.sub(relink, html)

    def _address(self, link: str, name: str, results: Path | None) -> str | None:
        """What a link on the page `name` becomes. A file that it leads to is copied in."""
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(link)))
        result = target.removeprefix("figures/")
        if target in self._places:
            place = self._places[target]
        elif results and target.startswith("figures/") and (results / result).is_file():
            place = f"results/{result}"
            self.files[place] = (results / result).read_bytes()
        elif target.startswith(_LINKED_FILES) and bundled(target).is_file():
            place = target
            self.files[place] = bundled(target).read_bytes()
        else:
            return None
        return "../" * self._places[name].count("/") + quote(place)


def of_project(solutions: bool = True) -> Handout:
    """The project's notebooks as they are stored, and its docs."""
    places = {path: place_of(path) for path in notebooks.find([])}
    handout = Handout(places)
    for path in places:
        handout.add_notebook(path, solutions)
    return handout


def place_of(notebook: Path) -> str:
    """A notebook's file name in a handout. Sphinx keeps some names for itself, and cannot link to some signs."""
    stem = re.sub(r"[^\w .+=()-]", lambda sign: f"-{ord(sign[0]):x}", notebook.stem)
    if stem.lower() in ("index", "search", "self", "changelog"):
        stem += "-notebook"
    return f"{stem}.ipynb"


def opening(notebook: "NotebookNode") -> str:
    """The notebook's first cell of text."""
    return next((cell.source for cell in notebook.cells if cell.cell_type == "markdown"), "")


def literal(text: str) -> str:
    """Users' text as Markdown that shows it as it is."""
    return re.sub(r"[^\w ]|_", lambda sign: f"&#{ord(sign[0])};", text)
