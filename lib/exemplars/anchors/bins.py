"""Cut a column into bins, so that every candidate condition is a run of bins around the explained row's."""

import math
from typing import Any

import numpy as np
import pandas as pd

from exemplars.anchors.inputs import plain
from exemplars.anchors.rule import Condition

Span = tuple[int, int]  # The first bin, and one past the last.

_LEVELS = np.r_[0.003, 0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99, 0.997]
_MOST_CATEGORIES = 30


class Bins:
    """One column of a table whose last row is the explained one. That row's value gets a bin to itself.

    Attributes:
        codes: The bin of every row. In an ordered column, missing values have the last bin.
        sizes: The number of rows in each bin.
        count: The number of bins.
        ordered: How many of the bins are in order; 0 for plain categories.
        free: The span that stands for no condition.
    """

    def __init__(self, column: pd.Series, ordered: bool) -> None:
        self._name, self._equality = column.name, Condition(column.name, plain(column.iloc[-1]))
        self._order = tuple(getattr(column.dtype, "categories", ()))
        ordered = ordered and getattr(column.dtype, "ordered", True)  # A category loses its order with a new value.
        if ordered:
            ranks, self._values = pd.factorize(column, sort=True)
            starts = _quantile_starts(np.bincount(ranks[ranks >= 0], minlength=1))
            ranks = np.where(ranks < 0, len(self._values), ranks)
            starts = np.r_[starts, len(self._values)]
        else:
            ranks, _ = pd.factorize(column, use_na_sentinel=False)
            ranks = np.argsort(np.argsort(-np.bincount(ranks), kind="stable"))[ranks]
            starts = np.arange(_MOST_CATEGORIES)
        starts = np.unique(np.r_[0, starts, ranks[-1], ranks[-1] + 1])
        self._starts = starts[starts <= ranks.max()]
        self.codes = (self._starts.searchsorted(ranks, side="right") - 1).astype(np.uint8)
        self.sizes, self.count = np.bincount(self.codes), len(self._starts)
        self.ordered = int(self._starts.searchsorted(len(self._values))) if ordered else 0
        self.free: Span = (0, self.count)
        self._own = int(self.codes[-1])

    def moves(self, span: Span) -> list[Span]:
        """The spans one step away: the condition dropped, or added, or with one of its ends moved."""
        own = self._own
        if own >= self.ordered:
            spans = {(own, own + 1)}
        else:
            start, stop = span[0], min(span[1], self.ordered)
            spans = {(first, stop) for first in range(own + 1)}
            spans |= {(start, end) for end in range(own + 1, self.ordered + 1)}
        return sorted((spans | {self.free}) - {span})

    def condition(self, span: Span) -> Condition:
        """The condition that covers exactly the rows in these bins."""
        if self._own >= self.ordered:
            return self._equality
        start, stop = span
        low = self._bound(self._starts[start], -1) if start > 0 else None
        high = self._bound(self._starts[stop] - 1, 1) if stop < self.ordered else None
        if low is not None and low == high:
            return Condition(self._name, equals=low)
        if low is None and high is None:  # Every value passes, and only missing values fail.
            low = self._bound(0, -1)
        return Condition(self._name, low=low, high=high, order=self._order)

    def _bound(self, rank: int, outward: int) -> Any:
        """A bound that lets the value of this rank pass, and stops the next one in the direction `outward`."""
        inside = plain(self._values[rank])
        outside = plain(self._values[rank + outward]) if rank + outward >= 0 else -math.inf
        return inside if self._order else _shorten(inside, outside)


def _quantile_starts(counts: np.ndarray) -> Any:
    """The ranks at which bins start, given how often each distinct value occurs."""
    if len(counts) <= len(_LEVELS):
        return np.arange(len(counts))
    # Capped, so that one common value (a capital gain of zero) does not swallow all the quantiles.
    capped = np.minimum(counts, max(1, (counts.sum() - counts.max()) // 20))
    return np.searchsorted(capped.cumsum() / capped.sum(), _LEVELS) + 1


def _shorten(inside: Any, outside: Any) -> Any:
    """A bound with few digits that lets `inside` pass and stops its neighbour `outside`."""
    if not isinstance(inside, float) or not isinstance(outside, float) or not math.isfinite(inside):
        return inside
    gap = min(abs(outside - inside), max(abs(inside), 1))
    for digits in range(16):
        for bound in (round(inside, digits), round(inside + math.copysign(gap, outside - inside) / 2, digits)):
            if inside <= bound < outside or outside < bound <= inside:
                return int(bound) if digits == 0 and abs(bound) < 1e15 else bound
    return inside
