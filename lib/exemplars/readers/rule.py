"""The two readings of `rule`: a true/false column, or a regular expression."""

import re
from collections.abc import Iterable

import numpy as np

from exemplars.errors import InputError
from exemplars.readers.names import counted, fold

_TRUE, _FALSE = {"true", "t", "yes", "y", "1"}, {"false", "f", "no", "n", "0", ""}


def from_flags(cells: Iterable[object], origins: np.ndarray, what: str, notes: list[str]) -> np.ndarray:
    """Which rows are marked true in the column or array that `what` describes."""
    keys = [fold(cell) for cell in cells]
    for key, origin in zip(keys, origins, strict=True):
        if key not in _TRUE and key not in _FALSE:
            raise InputError(f"The rule names {what}, but {origin} holds {key[:60]!r}, not true/false, yes/no or 1/0.")
    empty = f" ({counted(keys.count(''), 'empty cell')} taken as false)" if "" in keys else ""
    return _noted([key in _TRUE for key in keys], f"the true/false {what}{empty}", notes)


def from_pattern(pattern: str, texts: Iterable[str], what: str, notes: list[str]) -> np.ndarray:
    """Which texts contain a match."""
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise InputError(f"The rule {pattern!r} is not a valid regular expression: {error}.") from error
    return _noted([bool(search(text)) for text in texts], f"a regular expression, searched for in {what}", notes)


def _noted(meets: list[bool], reading: str, notes: list[str]) -> np.ndarray:
    notes.append(f"The rule was read as {reading}; it is met by {sum(meets):,} of {len(meets):,} examples.")
    return np.array(meets, dtype=bool)
