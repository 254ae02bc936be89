"""Which rows have a label, and which classes the labels make."""

from collections import Counter

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.association import rough_numbers
from exemplars.readers.limits import check_limit
from exemplars.readers.names import MISSING, TRUE_OR_FALSE, fold, is_number_like, quoted
from exemplars.readers.reading import Reading


def labelled(rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The rows that have a label. NA, ? and the like mean that it is not known."""
    cells = rows[reading.label].astype(object)
    keys = cells.map(fold)
    marks = {""} if reading.label in reading.as_written else _marks_for_missing(set(keys))
    is_missing = keys.isin(marks).to_numpy()
    marked = cells[is_missing & keys.ne("").to_numpy()]
    if len(marked):
        reading.note(
            f"Took {quoted(marked.unique())} for a missing label. If it is a class, set `as_written` to "
            f"{reading.label!r}."
        )
    return reading.without(rows, is_missing, "with no label")


def classes_of(labels: np.ndarray, source: str, reading: Reading, may_be_quantity: bool) -> list[str]:
    """The classes in order: numbers by their size, and then words by the alphabet."""
    sizes = Counter(labels)
    numbers = rough_numbers(pd.Series(list(sizes), index=list(sizes))).dropna()
    if may_be_quantity and _is_quantity(numbers, smallest_class=min(sizes.values())):
        raise InputError(
            f"{reading.label!r} holds {len(numbers):,} different numbers, such as {quoted(numbers.index, 3)}. "
            "Predicting a quantity is regression, which exemplars does not explain: group the values into a few "
            f"classes. If each number is a class, set `as_written` to {reading.label!r}."
        )
    check_limit(len(sizes), "classes", source, f"Are these the labels? They begin {quoted(sizes, 3)}.")
    if len(sizes) == 1:
        raise InputError(f"The labels hold a single class, {quoted(sizes)}, and need two. {' '.join(reading.notes)}")
    return sorted(sizes, key=lambda label: (numbers.get(label, np.inf), fold(label)))


def _marks_for_missing(keys: set[str]) -> set[str]:
    """Those of the labels that mean "not known". Among words, "none" is a class, and so is - beside +."""
    marks = keys & MISSING
    words = {key for key in keys - MISSING - TRUE_OR_FALSE if not is_number_like(key)}
    if words:
        marks.discard("none")
    if "+" in words:
        marks.discard("-")
    return marks


def _is_quantity(numbers: pd.Series, smallest_class: int) -> bool:
    """Many different numbers are a quantity, unless they number classes: 0, 1, 2 and so on, with a few rows each."""
    if len(numbers) <= 10:
        return False
    count_up = numbers.min() in (0, 1) and set(np.diff(sorted(numbers))) == {1}
    return not count_up or smallest_class < 3
