"""A notebook's parameters: those of its cell, those that it declares to `begin`, and every setting."""

import ast
import hashlib
import json
import os
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from exemplars import paths, plugins
from exemplars.errors import InputError, as_number, check_choice
from exemplars.support import files

NOTE = "The prose describes the default run, and this run changes"
PUBLISHED = "default_parameters"  # in a notebook's metadata: the values for which its prose was written
NOTEBOOK_VARIABLE = "JPY_SESSION_NAME"  # Jupyter tells a kernel its notebook's path here, and so does our runner
_TEXT = ("str", "<class 'str'>", "str | None", "Optional[str]")
_WORDS = {"true": True, "false": False, "none": None}
_UNDER_THE_TITLE = (  # a kernel cannot edit the notebook's first cell, but its output can style it
    '<style class="changed">.jp-Notebook:has(style.changed) h1::after {display: block; font-size: 1rem;'
    f' margin-top: 1em; padding: 0.5em; border-left: 4px solid #E69F00; content: "{NOTE} %s."}}</style>'
)


class Parameter(NamedTuple):
    """Where the default or the annotation says that it is text, so is a value, whatever it looks like."""

    default: Any
    meaning: str = ""
    annotation: str = ""

    def typed(self, value: Any) -> Any:
        """What a value means for this parameter, where a command line or YAML may have given it the wrong type."""
        if type(self.default) is str or (self.annotation in _TEXT and value != "None"):
            return str(value) if isinstance(value, int | float) else value
        found = as_number(_WORDS.get(value.lower(), value)) if isinstance(value, str) else value
        return list(found) if isinstance(found, tuple | set) else found


def begin(
    variables: dict[str, Any],
    settings: bool = True,
    notebook: str = "",
    prose_describes_defaults: bool = True,
    **further: Any,
) -> Any:
    """Check a notebook's parameters and return its `Settings`. Call it with `globals()`, after the parameters cell.

    With `settings=False` it returns None, and takes no setting that the notebook does not list. `notebook` is the
    number of ours that this is, or a name for yours. Each other keyword declares one more parameter with its default,
    which becomes a global like those of the cell.
    """
    plugins.ensure()
    filled = variables.setdefault("_exemplars_filled", {})
    for name, default in further.items():
        if name not in variables or (name in filled and variables[name] is filled[name]):
            variables[name] = filled[name] = default
    published, as_settings = _published(notebook), setting_parameters() if settings else {}
    listed, injected = _cells(variables.get("In", []), published)
    known = as_settings | {name: Parameter(value) for name, value in further.items()} | listed
    for name in injected:
        variables[name] = known[check_choice(name, known, "parameter")].typed(variables[name])
    for name in listed if published else ():
        try:
            check_choice(name, published | as_settings | further, "parameter")
        except InputError as error:
            print(f"Only cells that you add can use `{name}`. {error}")

    defaults = {name: entry.default for name, entry in known.items()} | published
    values, picked = {name: variables[name] for name in defaults if name in variables}, None
    if settings:
        from exemplars.experiments.settings import Settings

        picked, usual = (
            Settings().but(**{k: v for k, v in each.items() if k in as_settings and not isinstance(v, _Code)})
            for each in (values, defaults)
        )
        values, defaults = values | picked.flat(), defaults | usual.flat()  # tidied: "[2,5]" is no change from [2, 5]
    changed = [name for name in values if name in variables and not _same(values[name], defaults[name])]
    if changed and prose_describes_defaults and (listed or published):
        print(f"{NOTE} {', '.join(changed)}.")
        if "get_ipython" in variables and paths.LINK_VARIABLE not in os.environ:
            variables["get_ipython"]().display_pub.publish({"text/html": _UNDER_THE_TITLE % ", ".join(changed)})
    _open_run(notebook, values, {name: variables[name] for name in (*changed, *injected)}, changed)
    return picked


def setting_parameters() -> dict[str, Parameter]:
    """Every setting, and the options that explainers declare. This imports torch."""
    from exemplars.experiments.settings import Settings, parameters

    return {name: Parameter(value, "", str(Settings.__annotations__.get(name))) for name, value in parameters().items()}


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
    try:
        default = ast.literal_eval(value)
    except (ValueError, TypeError):
        default = _Code(ast.unparse(value))
    return Parameter(default, line[value.end_col_offset :].decode().partition("#")[2].strip(), annotation)


def syntax(source: str) -> ast.Module:
    """A cell's syntax tree. IPython's own commands are allowed, and a cell that cannot run has an empty one."""
    with suppress(SyntaxError):
        return ast.parse(re.sub(r"(?m)^( *)[%!]+\w.*", r"\1pass", source))
    return ast.parse("")


class _Code(str):
    __repr__ = str.__str__


def _open_run(notebook: str, values: dict[str, Any], given: dict[str, Any], changed: list[str]) -> None:
    """Give these parameters a folder of their own, unless one was chosen, and record them beside the tables."""
    text = json.dumps(values | {"plugins": os.environ.get(plugins.VARIABLE, "")}, indent=1, default=str)
    name = notebook or Path(os.environ.get(NOTEBOOK_VARIABLE, "run")).stem
    label = re.sub(r"[^\w=.-]+", "_", "-".join([name, *(f"{key}={given[key]}" for key in changed)]), flags=re.A)
    paths.run.folder, paths.run.given = f"runs/{label[:60]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}", given
    files.write(paths.figures_dir() / f"{name}.parameters.json", text)
    print(f"Figures and tables are saved in {paths.figures_link()}/")


def _cells(history: list[str], published: dict[str, Any]) -> tuple[dict[str, Parameter], dict[str, Parameter]]:
    """The parameters cell and what papermill injected after it, from the code that has been run."""
    for before, cell in pairwise(history):
        if cell.startswith("# Parameters\n") and (listed := assigned(before)):
            return listed, assigned(cell)
    latest_first = map(assigned, reversed(history))
    return next((cell for cell in latest_first if len(cell.keys() & published) > len(published) / 2), {}), {}


def _published(number: str) -> dict[str, Any]:
    """The defaults that the prose was written for: from the running notebook's file, or else from our original."""
    for path in (Path(os.environ.get(NOTEBOOK_VARIABLE, "")), *paths.bundled("notebooks").glob(f"{number}_*.ipynb")):
        with suppress(KeyError, OSError, ValueError):
            return json.loads(path.read_bytes())["metadata"][PUBLISHED]
    return {}


def _same(value: Any, default: Any) -> bool:
    return isinstance(default, _Code) or json.dumps(value, default=repr) == json.dumps(default, default=repr)
