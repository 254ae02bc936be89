"""Find notebooks, and match the command line's parameters to theirs."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from exemplars.errors import InputError, check_choice
from exemplars.paths import bundled

_WIDGET = "application/vnd.jupyter.widget-view+json"
_WORDS = {"true": True, "false": False, "none": None}


def find(names: Sequence[str]) -> list[Path]:
    """The notebooks with these numbers, names or paths; all of the project's if there are none."""
    ours = {path.stem: path for path in sorted(bundled("notebooks").glob("*.ipynb"))}
    numbered = {name[:2]: name for name in ours}

    def one(name: str) -> Path:
        if name.endswith(".ipynb") and Path(name).is_file():
            return Path(name)
        return ours[check_choice(numbered.get(name.zfill(2), name.removesuffix(".ipynb")), ours, "notebook")]

    return [one(name) for name in names] or list(ours.values())


def parameters(path: Path) -> dict[str, tuple[Any, str]]:
    """The default and the comment of each parameter of a notebook."""
    from papermill import inspect_notebook

    try:
        found = inspect_notebook(str(path))
    except ValueError as error:
        raise InputError(f"{path} is not a notebook that papermill can read: {error}") from error
    return {name: (parse(entry["default"], None), entry["help"]) for name, entry in found.items()}


def assign(paths: Sequence[Path], given: Mapping[str, str]) -> dict[Path, dict[str, Any]]:
    """Each notebook with those of the given parameters that it has. One that none of them has is an error."""
    known = {path: parameters(path) for path in paths}
    for name in given:
        check_choice(name, sorted({name for names in known.values() for name in names}), "parameter")
    return {
        path: {name: parse(text, own[name][0]) for name, text in given.items() if name in own}
        for path, own in known.items()
    }


def parse(text: str, default: Any) -> Any:
    """A typed value from the command line. Where the default is text, so is the value, whatever it looks like."""
    if isinstance(default, str):
        return text
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)
    return list(value) if isinstance(value, tuple | set) else value


def drop_widgets(notebook: Any) -> None:
    """Take an executed notebook's widgets out, since they are dead without their kernel."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if _WIDGET not in o.get("data", {})]
