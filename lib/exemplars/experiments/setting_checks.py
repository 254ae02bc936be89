"""The checks that stand beside the settings. Each takes a value and the setting's name, and returns the value tidied.

A command line or a YAML file may have left a number or a list as text, so the checks read those too.
"""

from collections.abc import Callable, Iterable
from typing import cast

from exemplars.errors import InputError, as_list, as_number, check_choice, check_count, check_number
from exemplars.experiments.options import split_name
from exemplars.support.devices import check_device

Check = Callable[[object, str], object]


def whole_number(least: int) -> Check:
    """A check for a whole number of at least `least`."""
    return lambda value, name: check_count(as_number(value), name, least)


def number(low: float, high: float) -> Check:
    """A check for a number from `low` to `high`."""
    return lambda value, name: check_number(as_number(value), name, low, high)


def one_of(choices: Iterable[str]) -> Check:
    """A check for one of these names. A registry is read at each check, so names that were added later count."""
    return lambda value, name: check_choice(value, choices, name)


def true_or_false(value: object, name: str) -> object:
    """True or False."""
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return value


def list_of_sizes(value: object, name: str) -> tuple[int, ...]:
    """Whole numbers, which come back sorted and without repeats."""
    return tuple(sorted({check_count(n, f"Each of {name}") for n in as_list(value, name)}))


def list_of_explainers(value: object, name: str) -> tuple[str, ...]:
    """Names of explainers, which come back in their order and without repeats."""
    names = as_list(value, name, str)
    for each in names:
        split_name(each)  # refuses an unknown explainer or option
    return tuple(dict.fromkeys(names))


def torch_device(value: object, name: str) -> str:
    """A device that torch can use here."""
    return str(check_device(cast(str, value)))


def checked_on_use(value: object, name: str) -> object:
    """Anything. The code that reads the setting says if it cannot use it."""
    return value
