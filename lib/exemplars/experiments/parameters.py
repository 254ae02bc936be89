"""A notebook's parameters: those of its cell, those that it declares to `begin`, and every setting."""

import ast
import hashlib
import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from exemplars import paths, plugins
from exemplars.errors import InputError, as_number, check_choice
from exemplars.support import files, run_folder, staging

if TYPE_CHECKING:
    from exemplars.experiments.settings import Settings

Values = dict[str, Any]  # a notebook's variables can hold anything

NOTE = "The prose describes the default run, and this run changes"
SAVED_IN = "Figures and tables are saved in"
PUBLISHED = "default_parameters"  # in a notebook's metadata: the values for which its prose was written
NOTEBOOK_VARIABLE = "JPY_SESSION_NAME"  # Jupyter tells a kernel its notebook's path here, and so does our runner
_TEXT_ANNOTATIONS = ("str", "<class 'str'>", "str | None", "Optional[str]")
_WORDS = {"true": True, "false": False, "none": None}
_UNDER_THE_TITLE = (  # a kernel cannot edit the notebook's first cell, but its output can style it
    '<style class="changed">.jp-Notebook:has(style.changed) h1::after {display: block; font-size: 1rem;'
    ' margin-top: 1em; padding: 0.5em; border-left: 4px solid #E69F00; content: "%s"}</style>'
)


class Parameter(NamedTuple):
    """A parameter's default, the comment that explains it, and its type as it is written."""

    default: object
    meaning: str = ""
    annotation: str = ""

    def typed(self, value: object) -> object:
        """What a value means for this parameter, where a command line or YAML may have given it the wrong type.

        Where the default or the annotation says that the parameter is text, so is the value, whatever it looks like.
        """
        takes_text = type(self.default) is str or (self.annotation in _TEXT_ANNOTATIONS and value != "None")
        if takes_text:
            return str(value) if isinstance(value, int | float) else value
        if isinstance(value, str):
            value = as_number(_WORDS.get(value.lower(), value))
        return list(value) if isinstance(value, tuple | set) else value


class _Code(str):
    """A default that is an expression and no literal, kept as its source."""

    __repr__ = str.__str__


def begin(
    variables: Values,
    settings: bool = True,
    notebook: str = "",
    prose_describes_defaults: bool = True,
    unused: Collection[str] = (),
    **further: object,
) -> "Settings | None":
    """Check a notebook's parameters, and give its run a folder. Call it once, after the parameters cell.

    It refuses a misspelt parameter from papermill, says which parameters differ from the defaults, and records them
    all in ``figures/NAME.parameters.json``.

    Parameters
    ----------
    variables : dict
        The notebook's ``globals()``.
    settings : bool, default True
        Whether the notebook takes every setting of `Settings`, beside the parameters that it lists.
    notebook : str, optional
        The number of the project's notebook that this is, or a name for yours. It names the run's folder.
    prose_describes_defaults : bool, default True
        Pass False if the notebook's text states no result, so that other parameters need no note.
    unused : collection of str, optional
        Settings that have no effect in this notebook, such as "model" where it trains its own. If one is given, the
        notebook says so, and its files are not labelled with it.
    **further
        More parameters, each with its default. They become globals, like those of the parameters cell.

    Returns
    -------
    Settings or None
        The settings of this run, or None if `settings` is False.

    Examples
    --------
    >>> import exemplars as ex
    >>> variables = {"seed": 3}  # in a notebook, pass globals()
    >>> settings = ex.begin(variables, notebook="mine", rounds=10)
    Figures and tables are saved in ...
    >>> settings.seed, variables["rounds"]
    (3, 10)
    """
    plugins.ensure()
    _fill_in(variables, further)
    published = _published(notebook)
    as_settings = setting_parameters() if settings else {}
    unlisted = as_settings | {name: Parameter(default) for name, default in further.items()}
    listed, injected = _parameter_cells(variables.get("In", []), published.keys() - further.keys())

    known = unlisted | listed
    for name in injected:
        check_choice(name, known, "parameter")
        variables[name] = known[name].typed(variables[name])
    defaults = _defaults(known)
    if published:  # the cell may have been edited since, so it does not say what the defaults are
        _report_unknown(listed, [*published, *unlisted])
        defaults |= _defaults(unlisted) | published
    given = {name: variables[name] for name in defaults if name in variables}
    if "model" not in listed | injected and not isinstance(given.get("model", ""), str):
        del given["model"]  # a common name for the notebook's own network, which is no setting
    for name in unused:
        if name in listed | injected:
            print(f"The setting `{name}` has no effect in this notebook.")
        given.pop(name, None)
        injected.pop(name, None)

    chosen = None
    values = dict(given)
    if settings:  # compared after Settings has tidied them, "[2,5]" is no change from [2, 5]
        chosen = _settings_from(given, as_settings)
        values |= chosen.flat()
        defaults |= _settings_from(defaults, as_settings).flat()
    changed = [name for name in given if not _same(values[name], defaults[name])]

    shell = variables["get_ipython"]() if "get_ipython" in variables else None
    under_our_runner = paths.LINK_VARIABLE in os.environ
    if changed and prose_describes_defaults and (listed or published):
        note = f"{NOTE} {', '.join(changed)}."
        print(note)
        if shell and not under_our_runner:
            shell.display_pub.publish({"text/html": _UNDER_THE_TITLE % note})

    name = notebook or Path(os.environ.get(NOTEBOOK_VARIABLE, "")).stem
    record = json.dumps(values | {"plugins": os.environ.get(plugins.VARIABLE, "")}, indent=1, default=str)
    paths.run.folder = _folder_name(name or "run", {each: variables[each] for each in changed}, record)
    paths.run.given = {each: variables[each] for each in (*changed, *injected)}
    if shell and not under_our_runner and staging.is_unattended(shell):
        staging.start(shell, name)
    run_folder.save(f"{name or 'run'}{files.PARAMETERS_SUFFIX}", record)
    print(f"{SAVED_IN} {paths.figures_link()}/")
    return chosen


def setting_parameters() -> dict[str, Parameter]:
    """Every setting, and the options that explainers declare. This imports torch."""
    from exemplars.experiments.settings import Settings, parameters

    return {name: Parameter(value, "", str(Settings.__annotations__.get(name))) for name, value in parameters().items()}


def assigned(source: str) -> dict[str, Parameter]:
    """What a cell assigns to plain names, with the comment on each line."""
    found = {}
    for statement in syntax(source).body:
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                if isinstance(target, ast.Name):
                    found[target.id] = parameter(statement.value, source)
        elif isinstance(statement, ast.AnnAssign) and statement.value and isinstance(statement.target, ast.Name):
            found[statement.target.id] = parameter(statement.value, source, ast.unparse(statement.annotation))
    return found


def parameter(value: ast.expr, source: str, annotation: str = "") -> Parameter:
    """The parameter that has this expression of `source` as its default."""
    try:
        default = ast.literal_eval(value)
    except (ValueError, TypeError):
        default = _Code(ast.unparse(value))
    last_line = source.encode().splitlines()[(value.end_lineno or 1) - 1]  # a node's offsets count bytes
    _, _, comment = last_line[value.end_col_offset :].decode().partition("#")
    return Parameter(default, comment.strip(), annotation)


def syntax(source: str) -> ast.Module:
    """A cell's syntax tree. IPython's own commands are allowed, and a cell that cannot run has an empty one."""
    without_magics = re.sub(r"(?m)^( *)[%!]+\w.*", r"\1pass", source)
    try:
        return ast.parse(without_magics)
    except SyntaxError:
        return ast.parse("")


def _fill_in(variables: Values, further: Values) -> None:
    """Give each further parameter its default, unless the user has set it. An edited default takes effect."""
    filled = variables.setdefault("_exemplars_filled", {})
    for name, default in further.items():
        still_ours = name in filled and variables.get(name) is filled[name]
        if name not in variables or still_ours:
            variables[name] = default
            filled[name] = default


def _published(number: str) -> Values:
    """The defaults that the prose was written for: from the running notebook's file, or else from our original."""
    running = Path(os.environ.get(NOTEBOOK_VARIABLE, ""))
    for path in (running, *paths.bundled("notebooks").glob(f"{number}_*.ipynb")):
        with suppress(KeyError, OSError, ValueError):
            return json.loads(path.read_bytes())["metadata"][PUBLISHED]
    return {}


def _parameter_cells(history: list[str], expected: set[str]) -> tuple[dict[str, Parameter], dict[str, Parameter]]:
    """The parameters cell and what papermill injected after it, from the code that has been run.

    Without papermill, the parameters cell is the latest one that sets at least half of the `expected` names.
    """
    for before, cell in pairwise(history):
        if cell.startswith("# Parameters\n") and assigned(before):
            return assigned(before), assigned(cell)
    for cell in reversed(history):
        names = assigned(cell)
        if expected and len(expected & names.keys()) >= len(expected) / 2:
            return names, {}
    return {}, {}


def _defaults(parameters: dict[str, Parameter]) -> Values:
    return {name: entry.default for name, entry in parameters.items()}


def _report_unknown(listed: Collection[str], known: list[str]) -> None:
    """A name that was added to the parameters cell may be misspelt, or may be the user's own."""
    for name in listed:
        try:
            check_choice(name, dict.fromkeys(known), "parameter")
        except InputError as error:
            print(f"Only cells that you add can use `{name}`. {error}")


def _settings_from(values: Values, names: Collection[str]) -> "Settings":
    from exemplars.experiments.settings import Settings

    given = {name: value for name, value in values.items() if name in names and not isinstance(value, _Code)}
    return Settings().but(**given)


def _same(value: object, default: object) -> bool:
    """A default that is code has no value to differ from."""
    return isinstance(default, _Code) or json.dumps(value, default=repr) == json.dumps(default, default=repr)


def _folder_name(notebook: str, changed: Values, record: str) -> str:
    """The notebook's name, the parameters that differ from the defaults, and a hash of them all."""
    label = "-".join([notebook, *(f"{name}={value}" for name, value in changed.items())])
    label = re.sub(r"[^\w=.-]+", "_", label, flags=re.ASCII)
    return f"runs/{label[:60]}-{hashlib.sha256(record.encode()).hexdigest()[:8]}"
