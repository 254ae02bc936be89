"""Whether a doubt matters. A choice that has no bearing on the label gets a note, and one that has is a question."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.names import fold, listing, quoted, written
from exemplars.readers.reading import Reading

_SHORT_CODE = re.compile(r"(?i)(?!no$)([a-z]{2}|(([a-z])/?\3 ?)+)")  # Aa, mW and AaBb


def predictor(columns: pd.DataFrame, target: np.ndarray) -> str | None:
    """The first of the columns that has a bearing on `target`.

    It has if a chi-squared test says so at the 0.1% level, over all the columns, and the effect is not slight.
    """
    for name, column in columns.items():
        from scipy.stats import chi2_contingency

        test = chi2_contingency(pd.crosstab(_coarse(column), target), correction=False)
        if test.pvalue * columns.shape[1] < 0.001 and test.statistic - test.dof > len(target) / 100:
            return name
    return None


def roughly(values: pd.Series) -> pd.Series:
    """The numbers in a column, whatever signs stand around them, and NaN for the rest. Enough to put them in order."""
    texts = values.astype(str).str.replace(r",(?=\d\d?\b)", ".", regex=True)
    return pd.to_numeric(texts.str.replace(r"[^\w.-]", "", regex=True), errors="coerce")


def _coarse(values: pd.Series) -> np.ndarray:
    """Groups that are large enough for the test: numbers in a few bins, and the rarest values as one."""
    numbers = roughly(values)
    if numbers.count() > values.ne("").sum() / 2:
        values = np.ceil(numbers.rank(pct=True) * round(len(values) ** (1 / 3)))
    return pd.factorize(values.where(values.map(values.value_counts()) > 2))[0]


def unify(cells: pd.Series, reading: Reading, known: Any = (), beside: Any = None) -> np.ndarray:
    """Give each value of a column its `known` spelling, or else its commonest.

    Common spellings that differ in case may be different things, as the genotypes AA and Aa are. They are a question,
    unless the table `beside` shows that their rows are alike. Labels that are short codes always are.
    """
    name, values = cells.name, cells.map(written).to_numpy(object)
    counts, groups = Counter(values), defaultdict(list)
    for value in dict.fromkeys([*known, *dict(counts.most_common())]):
        groups[value if name in reading.as_written else fold(value).removesuffix(".") or value].append(value)
    merged = [group for group in groups.values() if len(group) > 1]
    for group in [] if len(known) or name in reading.merge else merged:
        common = [value for value in group if counts[value] >= max(3, counts[group[0]] / 20)]
        rows = np.isin(values, common)
        untestable = beside is None or (name == reading.label and _SHORT_CODE.fullmatch(group[0]))
        if len(set(map(str.lower, common))) < len(common) and (untestable or predictor(beside[rows], values[rows])):
            raise InputError(
                f"The values {quoted(common)} of {name!r} differ only in letter case, and each is common. If they are "
                f"different things, set `as_written` to {name!r}. If they are one, set `merge` to {name!r}."
            )
    if merged:
        reading.note(f"Spellings in {name!r} were merged: {listing([' = '.join(map(repr, g)) for g in merged])}.")
    usual = {value: group[0] for group in groups.values() for value in group}
    return np.array([usual[value] for value in values], dtype=object)
