"""One spelling for each class or category, such as "Male" for "male " and "MALE."."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.association import any_bearing
from exemplars.readers.names import fold, listing, quoted, written
from exemplars.readers.reading import Reading

_SHORT_CODE = re.compile(r"(?i)(?!no$)([a-z]{2}|(([a-z])/?\3 ?)+)")  # Aa, mW and AaBb


def commonest_spellings(cells: pd.Series, reading: Reading, beside: pd.DataFrame | None) -> np.ndarray:
    """Give each value of a column its commonest spelling.

    Common spellings that differ in case may be different things, as the genotypes AA and Aa are. They are a question,
    unless the table `beside` shows that their rows are alike. Labels that are short codes always are.
    """
    name = str(cells.name)
    values = cells.map(written).to_numpy(object)
    counts = Counter(values)
    groups = _groups([value for value, _ in counts.most_common()], name, reading)
    for group in groups:
        common = [value for value in group if counts[value] >= max(3, counts[group[0]] / 20)]
        differ_in_case = len({value.lower() for value in common}) < len(common)
        if not differ_in_case or name in reading.merge:
            continue
        rows = np.isin(values, common)
        is_code = name == reading.label and _SHORT_CODE.fullmatch(group[0])
        if is_code or beside is None or any_bearing(beside[rows], values[rows]):
            raise InputError(
                f"The values {quoted(common)} of {name!r} differ only in letter case, and each is common. If they are "
                f"different things, set `as_written` to {name!r}. If they are one, set `merge` to {name!r}."
            )
    return _respelt(values, groups, name, reading)


def known_spellings(cells: pd.Series, reading: Reading, known: Iterable[str]) -> np.ndarray:
    """Give each value of a test column the spelling that it has among the `known` values of the training rows."""
    name = str(cells.name)
    values = cells.map(written).to_numpy(object)
    by_frequency = [value for value, _ in Counter(values).most_common()]
    return _respelt(values, _groups([*known, *by_frequency], name, reading), name, reading)


def _groups(spellings: list[str], name: str, reading: Reading) -> list[list[str]]:
    """The spellings of each value that has several, in the order in which they are given."""
    if name in reading.as_written:
        return []
    groups = defaultdict(list)
    for spelling in dict.fromkeys(spellings):
        key = fold(spelling).removesuffix(".") or spelling
        groups[key].append(spelling)
    return [group for group in groups.values() if len(group) > 1]


def _respelt(values: np.ndarray, groups: list[list[str]], name: str, reading: Reading) -> np.ndarray:
    """The values, each spelt as the first of its group."""
    if groups:
        reading.note(f"Spellings in {name!r} were merged: {listing([' = '.join(map(repr, g)) for g in groups])}.")
    first = {spelling: group[0] for group in groups for spelling in group}
    return np.array([first.get(value, value) for value in values], dtype=object)
