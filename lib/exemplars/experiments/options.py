"""What an entry of `EXPLAINERS` says about itself: a class, or a `functools.partial` of one that fixes some options."""

from collections.abc import Mapping
from inspect import Parameter, isclass, signature
from typing import Any

from exemplars.errors import as_list, as_number


def arguments(entry: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that its constructor names, or with `takes` only those listed there. None leaves a default."""
    kind, chosen = getattr(entry, "func", entry), {}
    for name, (setting, default) in _parameters(kind).items():
        if setting in values and name not in getattr(entry, "keywords", ()):
            value = default if values[setting] is None else values[setting]
            chosen[name] = as_number(value) if isinstance(default, int | float) else value
    return chosen


def declared(entry: Any) -> dict[str, Any]:
    """The options that it lists in `takes`, with their defaults."""
    kind = getattr(entry, "func", entry)
    return {name: default for name, (_, default) in _parameters(kind).items()} if hasattr(kind, "takes") else {}


def version(entry: Any) -> tuple | None:
    """What stands for its code in a cache key. A user's code has none, unless it sets `version` itself."""
    own = "ours" if entry.__module__.startswith("exemplars.") else vars(entry).get("version")
    return None if own is None else (own, entry.__module__, getattr(entry, "__qualname__", ""))


def serves(entry: Any, trained: Any) -> bool:
    """Whether it can explain this model."""
    kind = getattr(entry, "func", entry)
    return not hasattr(kind, "serves") or kind.serves(trained)


def _parameters(kind: Any) -> dict[str, tuple[str, Any]]:
    """The setting and the default of each argument after the model, with those that `**options` passes to a parent."""
    found: dict[str, tuple[str, Any]] = {}
    for owner in [each for each in kind.__mro__[:-1] if "__init__" in vars(each)] if isclass(kind) else [kind]:
        own = list(signature(owner).parameters.values())
        for each in own[1:]:
            if each.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                setting = "tracin_layers" if each.name == "layers" and owner.__name__ == "TracIn" else each.name
                found.setdefault(each.name, (setting, None if each.default is each.empty else each.default))
        if all(each.kind != Parameter.VAR_KEYWORD for each in own):
            break
    takes = as_list(getattr(kind, "takes", found), "takes", str, empty=True)
    return {name: found.get(name, (name, None)) for name in takes}
