"""What an entry of `EXPLAINERS` says about itself: a class, or a `functools.partial` of one that fixes some options."""

from inspect import signature
from typing import Any

from exemplars.errors import as_list
from exemplars.explainers.tracin import TracIn


def arguments(entry: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Those of `values` that its constructor names. None leaves a default.

    With `takes`, only those listed there, and those that it shares with a parent of ours.
    """
    if TracIn in _lineage(entry):
        values = values | {"layers": values["tracin_layers"]}
    defaults = _defaults(entry)
    named = defaults.keys() & values.keys() - getattr(entry, "keywords", ())
    if hasattr(_kind(entry), "takes"):
        ours = [signature(parent).parameters for parent in _lineage(entry) if _is_ours(parent)]
        named &= set(declared(entry)).union(*ours)
    return {name: defaults[name] if values[name] is None else values[name] for name in sorted(named)}


def declared(entry: Any) -> dict[str, Any]:
    """The options that it lists in `takes`, with their defaults."""
    return {name: _defaults(entry)[name] for name in _listed(entry)}


def version(entry: Any) -> tuple | None:
    """What stands for its code in a cache key. A user's code has none, unless it sets `version` itself."""
    own = "ours" if _is_ours(entry) else vars(entry).get("version")
    names = _kind(entry).__module__, getattr(entry, "__qualname__", entry)  # a partial's text has its options
    return None if own is None else (own, repr(names))


def serves(entry: Any, trained: Any) -> bool:
    """Whether it can explain this model."""
    return not hasattr(_kind(entry), "serves") or _kind(entry).serves(trained)


def _is_ours(entry: Any) -> bool:
    return entry.__module__.startswith("exemplars.")


def _listed(entry: Any) -> list[str]:
    return as_list(getattr(_kind(entry), "takes", ()), "takes", str, empty=True)


def _kind(entry: Any) -> Any:
    return getattr(entry, "func", entry)


def _lineage(entry: Any) -> Any:
    """The class and those of its parents that have a constructor, or a function alone."""
    kind = _kind(entry)
    return [each for each in kind.__mro__[:-1] if "__init__" in vars(each)] if isinstance(kind, type) else [kind]


def _defaults(entry: Any) -> dict[str, Any]:
    """The default of each argument after the model, with those that `**options` passes to a parent."""
    found: dict[str, Any] = {}
    for owner in _lineage(entry):
        own = list(signature(owner).parameters.values())
        found = {each.name: None if each.default is each.empty else each.default for each in own[1:]} | found
        if all(each.kind != each.VAR_KEYWORD for each in own):
            break
    return dict.fromkeys(_listed(entry)) | found
