"""Cut a column into bins, so that every candidate condition is a run of bins around the explained row's."""

import math

import numpy as np
import pandas as pd

from exemplars.anchors.inputs import plain
from exemplars.anchors.rule import Condition

Span = tuple[int, int]  # The first bin, and one past the last.

_QUANTILES = np.array([0.003, 0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99, 0.997])
_MOST_CATEGORIES = 30  # The rarer ones share a bin.


class Bins:
    """One column of a table whose last row is the explained one. That row's value gets a bin to itself.

    Each distinct value has a rank: by size in an ordered column, and otherwise by frequency. A bin is a run of ranks.

    Attributes
    ----------
    codes : ndarray
        The bin of every row. In an ordered column, missing values have the last bin.
    sizes : ndarray
        The number of rows in each bin.
    count : int
        The number of bins.
    ordered_count : int
        How many of the bins are in order; 0 for plain categories.
    free : Span
        The span that stands for no condition.
    """

    def __init__(self, column: pd.Series, ordered: bool) -> None:
        self._name = column.name
        self._own_value = plain(column.iloc[-1])
        self._categories = tuple(getattr(column.dtype, "categories", ()))
        ordered = ordered and getattr(column.dtype, "ordered", True)  # A category loses its order with a new value.
        if ordered:
            ranks, self._values = pd.factorize(column, sort=True)
            missing = ranks < 0
            starts = [*_quantile_starts(np.bincount(ranks[~missing], minlength=1)), len(self._values)]
            ranks = np.where(missing, len(self._values), ranks)
        else:
            ranks = _ranks_by_frequency(column)
            starts = list(range(_MOST_CATEGORIES))

        own_rank = ranks[-1]
        cuts = np.unique([0, *starts, own_rank, own_rank + 1])
        self._starts = cuts[cuts <= ranks.max()]
        self.codes = (self._starts.searchsorted(ranks, side="right") - 1).astype(np.uint8)
        self.sizes = np.bincount(self.codes)
        self.count = len(self._starts)
        self.ordered_count = int(self._starts.searchsorted(len(self._values))) if ordered else 0
        self.free: Span = (0, self.count)
        self._own_bin = int(self.codes[-1])
        self._takes_bounds = self._own_bin < self.ordered_count  # not a plain category, and not missing

    def moves(self, span: Span) -> list[Span]:
        """The spans one step away: the condition dropped, or added, or with one of its ends moved."""
        own = self._own_bin
        spans = {self.free}
        if self._takes_bounds:
            start = span[0]
            stop = min(span[1], self.ordered_count)
            spans |= {(new_start, stop) for new_start in range(own + 1)}
            spans |= {(start, new_stop) for new_stop in range(own + 1, self.ordered_count + 1)}
        else:
            spans.add((own, own + 1))
        return sorted(spans - {span})

    def condition(self, span: Span) -> Condition:
        """The condition that covers exactly the rows in these bins."""
        if not self._takes_bounds:
            return Condition(self._name, equals=self._own_value)
        start, stop = span
        low = self._bound(self._starts[start], outward=-1) if start > 0 else None
        high = self._bound(self._starts[stop] - 1, outward=1) if stop < self.ordered_count else None
        if low is not None and low == high:
            return Condition(self._name, equals=low)
        if low is None and high is None:  # Every value passes, and only missing values fail.
            low = self._bound(0, outward=-1)
        return Condition(self._name, low=low, high=high, order=self._categories)

    def _bound(self, rank: int, outward: int) -> object:
        """A bound that lets the value of this rank pass, and stops the next one in the direction `outward`."""
        inside = plain(self._values[rank])
        outside = plain(self._values[rank + outward]) if rank + outward >= 0 else -math.inf
        if isinstance(inside, float) and isinstance(outside, float) and not self._categories:
            return _short_bound(inside, outside)
        return inside


def _ranks_by_frequency(column: pd.Series) -> np.ndarray:
    """For each row, 0 if its value is the commonest, 1 if it is the next, and so on."""
    values, _ = pd.factorize(column, use_na_sentinel=False)
    commonest_first = np.argsort(-np.bincount(values), kind="stable")
    rank_of_value = np.argsort(commonest_first)
    return rank_of_value[values]


def _quantile_starts(counts: np.ndarray) -> np.ndarray:
    """The ranks at which bins start, given how often each distinct value occurs."""
    if len(counts) <= len(_QUANTILES):
        return np.arange(len(counts))
    # Capped, so that one common value (a capital gain of zero) does not swallow all the quantiles.
    capped = np.minimum(counts, max(1, (counts.sum() - counts.max()) // 20))
    return np.searchsorted(capped.cumsum() / capped.sum(), _QUANTILES) + 1


def _short_bound(inside: float, outside: float) -> float:
    """A bound with few digits that lets `inside` pass and stops its neighbour `outside`."""
    if not math.isfinite(inside):
        return inside
    gap = min(abs(outside - inside), max(abs(inside), 1))
    halfway = inside + math.copysign(gap, outside - inside) / 2
    for digits in range(16):
        for bound in (round(inside, digits), round(halfway, digits)):
            if inside <= bound < outside or outside < bound <= inside:
                return int(bound) if digits == 0 and abs(bound) < 1e15 else bound
    return inside
