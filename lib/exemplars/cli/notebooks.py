"""Find notebooks, and match the command line's parameters to theirs."""

import ast
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from exemplars.errors import InputError, check_choice
from exemplars.experiments.parameters import Parameter, Values, assigned, parameter, setting_parameters, syntax
from exemplars.paths import bundled

if TYPE_CHECKING:
    from nbformat import NotebookNode

SOLUTION = re.compile(  # its code, and the block that shows its output
    r"<details><summary>Solution</summary>(?:(?!</details>).)*?```python\n(?P<code>.*?)```"
    r"(?P<shown>\s*(?:It prints:\s*)?```text\n.*?```)?",
    re.S,
)
_WIDGET = "application/vnd.jupyter.widget-view+json"
_OPTIONS_OF_BEGIN = ("settings", "notebook", "prose_describes_defaults", "unused")


def find(names: Sequence[str]) -> list[Path]:
    """The notebooks with these numbers, names or paths; all of the project's if there are none."""
    ours = {path.stem: path for path in sorted(bundled("notebooks").glob("[0-9]*.ipynb"))}
    if not names:
        return list(ours.values())
    by_number = {stem.partition("_")[0].lstrip("0"): stem for stem in ours}
    found = []
    for name in names:
        if name.endswith(".ipynb") and Path(name).is_file():
            found.append(Path(name))
        else:
            stem = by_number.get(name.lower().lstrip("0"), name.removesuffix(".ipynb"))
            found.append(ours[check_choice(stem, ours, "notebook")])
    return list(dict.fromkeys(found))


def read(path: Path) -> "NotebookNode":
    """The notebook in this file."""
    import nbformat

    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from error


def tagged(notebook: "NotebookNode", tag: str) -> list["NotebookNode"]:
    """The cells that have this tag."""
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def parameters(path: Path) -> dict[str, Parameter]:
    """A notebook's own parameters: those of its parameters cell, and then those that it declares to `begin`."""
    notebook = read(path)
    cells = [cell for cell in tagged(notebook, "parameters") if cell.cell_type == "code"]
    found = assigned(cells[0].source) if cells else {}
    for name, declared in (_keywords_of_begin(notebook) or {}).items():
        if name not in _OPTIONS_OF_BEGIN:
            found.setdefault(name, declared)
    return found


def takes_settings(path: Path) -> bool:
    """Whether a notebook makes its `Settings` from its globals, and so takes every setting."""
    keywords = _keywords_of_begin(read(path))
    if keywords is None:
        return False
    return "settings" not in keywords or bool(keywords["settings"].default)


def assign(paths: Sequence[Path], given: Mapping[str, str]) -> dict[Path, Values]:
    """Each notebook with those of the given parameters that it takes. One that none of them takes is an error."""
    plan = {}
    taken: dict[str, Parameter] = {}
    for path in paths:
        known = parameters(path)
        if given.keys() - known.keys() and takes_settings(path):  # only then, since listing the settings is slow
            known = setting_parameters() | known
        plan[path] = {name: known[name].typed(text) for name, text in given.items() if name in known}
        taken |= known
    for name in given:
        check_choice(name, taken, "parameter")
    return plan


def drop_widgets(notebook: "NotebookNode") -> None:
    """Take an executed notebook's widgets out, since they are dead without their kernel."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if _WIDGET not in output.get("data", {})]


def _keywords_of_begin(notebook: "NotebookNode") -> dict[str, Parameter] | None:
    """The keywords of the notebook's call to `begin`, or None if it has no such call."""
    for source in (cell.source for cell in notebook.cells if cell.cell_type == "code"):
        for node in ast.walk(syntax(source)):
            if isinstance(node, ast.Call) and re.match(r"[\w.]*begin\(globals", ast.unparse(node)):
                return {keyword.arg: parameter(keyword.value, source) for keyword in node.keywords if keyword.arg}
    return None
