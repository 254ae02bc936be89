"""Whether a column has a bearing on the label. A doubt about one that has none gets a note, and not a question."""

import numpy as np
import pandas as pd

_LEVEL = 0.001  # of significance
_SLIGHT = 0.01  # an effect, as the mean square contingency, that does not count however significant it is


def has_bearing(values: pd.Series, target: np.ndarray, tests: int = 1) -> bool:
    """Whether a chi-squared test finds more than a slight association. `tests` is the number that are made together."""
    from scipy.stats.contingency import chi2_contingency, crosstab

    counts = crosstab(_groups(values), pd.factorize(target)[0]).count
    result = chi2_contingency(counts, correction=False)
    effect = (result.statistic - result.dof) / len(target)
    return result.pvalue * tests < _LEVEL and effect > _SLIGHT


def any_bearing(columns: pd.DataFrame, target: np.ndarray) -> bool:
    """Whether some column has a bearing on the target."""
    return any(has_bearing(values, target, tests=columns.shape[1]) for _, values in columns.items())


def rough_numbers(values: pd.Series) -> pd.Series:
    """The numbers in a column, whatever signs stand around them, and NaN for the rest. Enough to put them in order."""
    with_points = values.astype(str).str.replace(r",(?=\d\d?\b)", ".", regex=True)
    without_signs = with_points.str.replace(r"[^\w.-]", "", regex=True)
    return pd.to_numeric(without_signs, errors="coerce")


def _groups(values: pd.Series) -> np.ndarray:
    """Groups that are large enough for the test: numbers in a few bins, and the rarest values as one."""
    numbers = rough_numbers(values)
    if numbers.count() > values.ne("").sum() / 2:
        bins = round(len(values) ** (1 / 3))
        values = np.ceil(numbers.rank(pct=True) * bins)
    is_common = values.map(values.value_counts()) > 2
    return pd.factorize(values.where(is_common))[0]
