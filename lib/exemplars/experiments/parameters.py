"""A notebook's parameters: those of its cell, those that it declares to `begin`, and every setting."""

import ast
import json
import os
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from exemplars import plugins
from exemplars.errors import check_choice

NOTE = "The prose describes the default run, and this run changes"
PUBLISHED = "default_parameters"  # in a notebook's metadata: the values for which its prose was written
NOTEBOOK_VARIABLE = "JPY_SESSION_NAME"  # Jupyter tells a kernel its notebook's path here, and so does our runner
_FILLED = "_exemplars_filled"


class Parameter(NamedTuple):
    """`is_text` says that a value from the command line is text, whatever it looks like."""

    default: Any
    meaning: str = ""
    is_text: bool = False


def begin(variables: MutableMapping[str, Any], settings: bool = True, **further: Any) -> Any:
    """Check a notebook's parameters and return its `Settings`. Call it with `globals()`, after the parameters cell.

    With `settings=False` it returns None, and takes no setting that the notebook does not list. Each keyword declares
    one more parameter with its default, which becomes a global like those of the cell.
    """
    plugins.ensure()
    filled = variables.setdefault(_FILLED, {})
    for name, default in further.items():
        if name not in variables or (name in filled and variables[name] is filled[name]):
            variables[name] = filled[name] = default
    setting_names = list(setting_parameters()) if settings else []
    listed, injected = _cells(variables.get("In", []))
    for name in injected:
        check_choice(name, sorted({*listed, *further, *setting_names}), "parameter")

    known = listed | _published()  # empty in a notebook that is neither ours nor run by papermill
    defaults = further | known
    given = {name: variables[name] for name in (*defaults, *setting_names) if name in variables}
    picked = None
    if settings:
        from exemplars.experiments.settings import Settings

        picked = Settings.pick(variables)
        usual = Settings.pick({k: v for k, v in defaults.items() if not isinstance(v, _Code)})
        for name in given.keys() & setting_names:  # tidied, so that "[2,5,10]" is no change from [2, 5, 10]
            given[name], defaults[name] = getattr(picked, name), getattr(usual, name)
    if known and (changed := [name for name, value in given.items() if not _same(value, defaults[name])]):
        print(f"{NOTE} {', '.join(changed)}.")
    return picked


def setting_parameters() -> dict[str, Parameter]:
    """Every field of `Settings`. This imports torch."""
    from exemplars.experiments.settings import Settings

    return {f.name: Parameter(f.default, is_text=f.type in (str, str | None)) for f in fields(Settings)}


def assigned(source: str) -> dict[str, Parameter]:
    """What a cell assigns to plain names, with the comment on each line."""
    found = {}
    for node in syntax(source).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            annotation = ast.unparse(node.annotation) if isinstance(node, ast.AnnAssign) else ""
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    found[target.id] = parameter(node.value, source, annotation)
    return found


def parameter(value: ast.expr, source: str, annotation: str = "") -> Parameter:
    """The parameter that has this expression of `source` as its default. One that is no literal is kept as code."""
    line = source.encode().splitlines()[(value.end_lineno or 1) - 1]
    meaning = line[value.end_col_offset :].decode().partition("#")[2].strip()
    try:
        default = ast.literal_eval(value)
    except (ValueError, TypeError):
        return Parameter(_Code(ast.unparse(value)), meaning, annotation == "str")
    return Parameter(default, meaning, isinstance(default, str) or annotation in ("str | None", "Optional[str]"))


def syntax(source: str) -> ast.Module:
    """A cell's syntax tree. IPython's own commands are allowed, and a cell that cannot run has an empty one."""
    from IPython.core.inputtransformer2 import TransformerManager

    with suppress(SyntaxError):
        return ast.parse(source)
    with suppress(SyntaxError):
        return ast.parse("\n" * (len(source) - len(source.lstrip("\n"))) + TransformerManager().transform_cell(source))
    return ast.parse("")


class _Code(str):
    def __repr__(self) -> str:
        return str(self)


def _cells(history: Sequence[str]) -> tuple[dict[str, Any], Mapping[str, Parameter]]:
    """The defaults of the parameters cell and what papermill injected after it, from the code that has been run."""
    for before, cell in pairwise(history):
        if cell.startswith("# Parameters\n") and (listed := assigned(before)):
            return {name: entry.default for name, entry in listed.items()}, assigned(cell)
    return {}, {}


def _published() -> dict[str, Any]:
    """The defaults that the running notebook was published with, so that an edit by hand shows too."""
    try:
        return dict(json.loads(Path(os.environ[NOTEBOOK_VARIABLE]).read_bytes())["metadata"][PUBLISHED])
    except (KeyError, OSError, ValueError):
        return {}


def _same(value: Any, default: Any) -> bool:
    return isinstance(default, _Code) or json.dumps(value, default=repr) == json.dumps(default, default=repr)
