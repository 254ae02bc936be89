"""What an entry of `EXPLAINERS` or `MODELS` says about itself.

An entry is a class or a function, or a `functools.partial` of one, which fixes some of its options. An explainer's
name may choose one option too, as in "if(damping=0.1)".
"""

import re
from collections.abc import Callable, Mapping
from inspect import signature

from exemplars.errors import InputError, as_list, as_number, check_choice
from exemplars.explainers import EXPLAINERS, Explainer
from exemplars.explainers.tracin import TracIn
from exemplars.models import Trained

Entry = Callable[..., object]
_WITH_OPTION = re.compile(r"(?P<explainer>.+)\((?P<option>\w+)=(?P<value>.*)\)")
_WORDS = {"true": True, "false": False, "none": None}


def split_name(name: str) -> tuple[str, dict[str, object]]:
    """An explainer's name in `EXPLAINERS`, and the option that is chosen in brackets after it, if there is one."""
    parts = _WITH_OPTION.fullmatch(name) if isinstance(name, str) and name not in EXPLAINERS else None
    if parts is None:
        return check_choice(name, EXPLAINERS, "explainer"), {}
    explainer = check_choice(parts["explainer"], EXPLAINERS, "explainer")
    option = check_choice(parts["option"], free_options(explainer), f"option of {explainer}")
    text = parts["value"]
    if isinstance(defaults(EXPLAINERS[explainer])[option], str):
        return explainer, {option: text}
    return explainer, {option: _WORDS.get(text.lower(), as_number(text))}


def with_option(name: str, option: str, value: object) -> str:
    """The name of an explainer with this value of an option. It is the same for the text "0.50" and for 0.5."""
    _, chosen = split_name(f"{name}({option}={value})")
    return f"{name}({option}={chosen.get(option, value)})"


def explainer_entry(name: str) -> Callable[..., Explainer]:
    """The entry of `EXPLAINERS` that a name stands for."""
    return EXPLAINERS[split_name(name)[0]]


def free_options(name: str) -> list[str]:
    """The options that may be chosen after an explainer's name: all that it takes, and that no `partial` has fixed."""
    if name not in EXPLAINERS:
        return []  # it has chosen one already
    entry = EXPLAINERS[name]
    return [option for option in defaults(entry) if option not in getattr(entry, "keywords", {})]


def arguments(entry: Entry, settings: Mapping[str, object]) -> dict[str, object]:
    """The settings that an explainer's constructor names, as its arguments. A setting of None leaves the default.

    An explainer with `takes` gets only the names listed there, and those that it shares with a parent class of ours.
    """
    values = dict(settings)
    if TracIn in _constructors(entry):
        values["layers"] = values["tracin_layers"]
    own_defaults = defaults(entry)
    fixed = getattr(entry, "keywords", {})
    names = {name for name in own_defaults if name in values and name not in fixed}
    if hasattr(unwrapped(entry), "takes"):
        allowed = set(listed(entry))
        for parent in filter(_is_ours, _constructors(entry)):
            allowed.update(signature(parent).parameters)
        names &= allowed
    return {name: own_defaults[name] if values[name] is None else values[name] for name in sorted(names)}


def defaults(entry: Entry) -> dict[str, object]:
    """The default of each of an explainer's options, with those that `**options` passes on to a parent."""
    found: dict[str, object] = {}
    for constructor in _constructors(entry):
        _model, *parameters = signature(constructor).parameters.values()
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                found.setdefault(parameter.name, None if parameter.default is parameter.empty else parameter.default)
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return dict.fromkeys(listed(entry)) | found


def listed(entry: Entry) -> list[str]:
    """The names in its attribute `takes`."""
    return as_list(getattr(unwrapped(entry), "takes", ()), "takes", str, empty=True)


def version(entry: Entry) -> tuple[object, str] | None:
    """What stands for its code in a cache key. A user's code has none, unless it sets `version` itself."""
    own = "ours" if _is_ours(entry) else vars(entry).get("version")
    if own is None:
        return None
    name = getattr(entry, "__qualname__", entry)  # a partial has none, and its text holds its options
    return own, repr((unwrapped(entry).__module__, name))


def why_not(entry: Entry, trained: Trained) -> str | None:
    """Why an explainer cannot serve this model, or None if it can."""
    can_explain = getattr(unwrapped(entry), "can_explain", None)
    if can_explain is None or can_explain(trained):
        return None
    try:
        entry(trained)
    except InputError as refusal:
        return str(refusal)
    return "Its method `can_explain` refuses this model."


def unwrapped(entry: Entry) -> Entry:
    """The class or the function itself, without any `partial` around it."""
    return getattr(entry, "func", entry)


def _is_ours(entry: Entry) -> bool:
    return entry.__module__.startswith("exemplars.")


def _constructors(entry: Entry) -> list[Entry]:
    """A class and those of its parents that have a constructor of their own, or a function alone."""
    kind = unwrapped(entry)
    if not isinstance(kind, type):
        return [kind]
    return [parent for parent in kind.__mro__ if parent is not object and "__init__" in vars(parent)]
