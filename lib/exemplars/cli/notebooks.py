"""Find notebooks, and match the command line's parameters to theirs."""

import ast
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from exemplars.errors import InputError, check_choice
from exemplars.experiments.parameters import Parameter, assigned, parameter, setting_parameters, syntax
from exemplars.paths import bundled

SOLUTION = re.compile(  # its code, and the block that shows its output
    r"<details><summary>Solution</summary>(?:(?!</details>).)*?```python\n(?P<code>.*?)```"
    r"(?P<shown>\s*(?:It prints:\s*)?```text\n.*?```)?",
    re.S,
)


def find(names: Sequence[str]) -> list[Path]:
    """The notebooks with these numbers, names or paths; all of the project's if there are none."""
    ours = {path.stem: path for path in sorted(bundled("notebooks").glob("[0-9]*.ipynb"))}
    numbered = {name.partition("_")[0].lstrip("0"): name for name in ours}

    def one(name: str) -> Path:
        if name.endswith(".ipynb") and Path(name).is_file():
            return Path(name)
        stem = numbered.get(name.lower().lstrip("0"), name.removesuffix(".ipynb"))
        return ours[check_choice(stem, ours, "notebook")]

    return list(dict.fromkeys(map(one, names)) or ours.values())


def read(path: Path) -> Any:
    """The notebook in this file."""
    import nbformat

    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from error


def parameters(path: Path) -> dict[str, Parameter]:
    """A notebook's own parameters: those of its parameters cell, and those that it declares to `begin`."""
    return _declared(path)[0]


def takes_settings(path: Path) -> bool:
    """Whether a notebook makes its `Settings` from its globals, and so takes every setting."""
    return _declared(path)[1]


def assign(paths: Sequence[Path], given: Mapping[str, str]) -> dict[Path, dict[str, Any]]:
    """Each notebook with those of the given parameters that it takes. One that none of them takes is an error."""
    known = {}
    for path in paths:
        own, settings = _declared(path)
        known[path] = setting_parameters() | own if settings and given.keys() - own.keys() else own
    for name in given:
        check_choice(name, ChainMap(*known.values()), "parameter")
    return {
        path: {name: own[name].typed(text) for name, text in given.items() if name in own}
        for path, own in known.items()
    }


def drop_widgets(notebook: Any) -> None:
    """Take an executed notebook's widgets out, since they are dead without their kernel."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                o for o in cell.outputs if "application/vnd.jupyter.widget-view+json" not in o.get("data", {})
            ]


def _declared(path: Path) -> tuple[dict[str, Parameter], bool]:
    cells = [cell for cell in read(path).cells if cell.cell_type == "code"]
    own = next((assigned(cell.source) for cell in cells if "parameters" in cell.metadata.get("tags", [])), {})
    for cell in cells:
        for call in ast.walk(syntax(cell.source)):
            if isinstance(call, ast.Call) and re.match(r"[\w.]*begin\(globals", ast.unparse(call)):
                further = {word.arg: parameter(word.value, cell.source) for word in call.keywords if word.arg}
                further.pop("notebook", None)
                further.pop("prose_describes_defaults", None)
                settings = further.pop("settings", Parameter(True)).default
                return own | further | own, settings
    return own, False
