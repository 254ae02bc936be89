"""The error for bad input, and the checks that raise it."""

from ast import literal_eval
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """Something the user can put right. The message names the cause; the command line prints nothing else."""


def check_choice(value: object, choices: Iterable[str], what: str) -> str:
    """Return `value` if it is one of `choices`; otherwise list them and suggest the nearest."""
    names = list(choices)
    if isinstance(value, str) and value in names:
        return value
    near = get_close_matches(str(value).lower(), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise InputError(f"Unknown {what} {value!r}.{hint} The choices are: {', '.join(names)}.")


def check_count(value: Any, what: str, least: int = 1) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(value: Any, what: str, low: float, high: float = 1e12) -> float:
    """Return `value` if it is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def as_list(value: Any, what: str, kind: type = float, empty: bool = False) -> list:
    """A list from a list, from one value, or from text such as '[2, 5]' or 'if,rif', as plain papermill passes it."""
    if isinstance(value, str):
        words = (word.strip(" '\"") for word in value.strip().removeprefix("[").removesuffix("]").split(","))
        value = [word for word in words if word]
    items = list(value) if hasattr(value, "__iter__") else [value]
    if not items and not empty:
        raise InputError(f"{what} is empty.")
    return items if kind is str else [as_number(item) for item in items]


def as_number(value: Any) -> Any:
    """The literal that a text spells, such as the 1e-3 that YAML leaves as text. Anything else comes back as it is."""
    try:
        return literal_eval(value) if isinstance(value, str) else value
    except (ValueError, SyntaxError, TypeError):
        return value  # for the caller's check to refuse by name
