"""One column of a table, with the facts about it that several decisions need."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from exemplars.readers.names import MISSING, written
from exemplars.readers.plain_numbers import ByMark, plain_numbers

UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_FORMS = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}",  # 2024-01-31
    rf"\d\d?[ -]{_MONTH}[ -]\d+",  # 31 Jan 2024
    rf"{_MONTH} \d\d?, \d+",  # Jan 31, 2024
    r"\d\d?:\d\d",  # 12:30
)
_DATE = re.compile(rf"(?i)({'|'.join(_DATE_FORMS)})([ t:][\d:.+ apmzutc-]*)?")


class Column:
    """Each fact is worked out when it is first needed, so that a wide table of plain numbers is read quickly."""

    def __init__(self, stored: pd.Series) -> None:
        self.name = str(stored.name)
        self._stored = stored

    def __len__(self) -> int:
        return len(self._stored)

    @cached_property
    def cells(self) -> pd.Series:
        """The cells as Python objects, under the names of their rows."""
        return self._stored.astype(object)

    @cached_property
    def plain(self) -> ByMark:
        """The values under each decimal mark that fits, if every cell is a bare number or is missing."""
        return plain_numbers(self._stored)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The values as they are plainly read, or None."""
        return next(iter(self.plain.values()), None)

    @cached_property
    def distinct(self) -> int:
        """The number of different cells."""
        return self.cells.nunique()

    @cached_property
    def sample(self) -> list[str]:
        """The first 300 different values, without the missing ones."""
        values = map(written, self.cells.unique()[:300])
        return [value for value in values if value.lower() not in MISSING]

    def is_constant(self) -> bool:
        """Whether the column is empty, or the same in every row."""
        if self.numbers is not None and np.fmin.reduce(self.numbers) < np.fmax.reduce(self.numbers):
            return False
        return not self.sample or self.cells.nunique(dropna=False) == 1

    def holds_dates(self) -> bool:
        """Whether most values are dates or times."""
        return self.numbers is None and self.mostly(_DATE)

    def is_too_varied(self) -> bool:
        """Whether most cells are the only one of their kind, as names are, and so are no categories."""
        unique_cells = (~self.cells.duplicated(keep=False)).sum()
        return unique_cells > max(10, len(self) / 2)

    def mostly(self, pattern: re.Pattern[str]) -> bool:
        """Whether over half of the different values match a pattern."""
        return sum(1 for value in self.sample if pattern.fullmatch(value)) > len(self.sample) / 2
