"""The error for bad input, and the checks that raise it."""

from ast import literal_eval
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """Something that the user can put right. The message names the cause, and the command line prints nothing else.

    Examples
    --------
    >>> from exemplars.errors import InputError, check_count
    >>> try:
    ...     check_count(0, "n")
    ... except InputError as error:
    ...     print(error)
    n must be a whole number of at least 1, not 0.
    """


def check_choice(value: object, choices: Iterable[str], what: str) -> str:
    """Check that a value is one of some names.

    Parameters
    ----------
    value : object
        What the user gave.
    choices : iterable of str
        The names that are allowed.
    what : str
        What the error calls the value, such as ``"explainer"``.

    Returns
    -------
    str
        The value.

    Raises
    ------
    InputError
        If it is none of the choices. The message lists them, and suggests the nearest.

    Examples
    --------
    >>> from exemplars.errors import check_choice
    >>> check_choice("rif", ["if", "rif"], "explainer")
    'rif'
    """
    names = list(choices)
    if isinstance(value, str) and value in names:
        return value
    nearest = get_close_matches(str(value).lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise InputError(f"Unknown {what} {value!r}.{hint} The choices are: {', '.join(names)}.")


def check_count(value: object, what: str, least: int = 1) -> int:
    """Check that a value is a whole number that is large enough.

    Parameters
    ----------
    value : object
        What the user gave. True and False do not count as numbers.
    what : str
        What the error calls the value.
    least : int, default 1
        The smallest number that is allowed.

    Returns
    -------
    int
        The value.

    Examples
    --------
    >>> from exemplars.errors import check_count
    >>> check_count(0, "seed", least=0)
    0
    """
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(value: object, what: str, low: float, high: float = 1e12) -> float:
    """Check that a value is a number within a range.

    Parameters
    ----------
    value : object
        What the user gave. True, False and NaN do not count as numbers.
    what : str
        What the error calls the value.
    low, high : float
        The smallest and the largest number that are allowed.

    Returns
    -------
    float
        The value.

    Examples
    --------
    >>> from exemplars.errors import check_number
    >>> check_number(1, "fraction", 0, 1)
    1.0
    """
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def as_list(value: object, what: str, kind: type = float, empty: bool = False) -> list:
    """Make a list of a parameter's value, however the user or papermill has spelt it.

    Parameters
    ----------
    value : object
        A list, a single value, or text such as ``"[2, 5]"`` or ``"if,rif"``.
    what : str
        What the error calls the value.
    kind : type, default float
        With ``str``, the items stay text. Otherwise an item that spells a number becomes that number.
    empty : bool, default False
        Whether an empty list is allowed.

    Returns
    -------
    list
        The items.

    Examples
    --------
    >>> from exemplars.errors import as_list
    >>> as_list("[2, 5]", "sizes")
    [2, 5]
    >>> as_list("if,rif", "explainers", str)
    ['if', 'rif']
    """
    if isinstance(value, str):
        inside = value.strip().removeprefix("[").removesuffix("]")
        words = [word.strip(" '\"") for word in inside.split(",")]
        items: list[object] = [word for word in words if word]
    elif isinstance(value, Iterable):
        items = list(value)
    else:
        items = [value]
    if not items and not empty:
        raise InputError(f"{what} is empty.")
    if kind is str:
        return items
    return [as_number(item) for item in items]


def as_number(value: object) -> Any:
    """The literal that a text spells, such as the 1e-3 that YAML leaves as text. Anything else comes back as it is."""
    if not isinstance(value, str):
        return value
    try:
        return literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        return value  # for the caller's check to refuse by name
