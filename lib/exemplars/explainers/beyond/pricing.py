"""The most effect under a floor on relevance and a cap on overlap, solved through its Lagrange multipliers.

Relevance is linear in the choice of examples, and overlap is close to the sum of the squared popularities.
So the best choice ranks by  |effect| + closeness * cosine - price,  with a price proportional to popularity.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from exemplars import metrics

SUPPORTERS = 1  # the sides of an explanation, by the sign of their examples' effects
OPPOSERS = -1
EITHER = 0

_MOST_ROUNDS = 240
_SPARE = 100  # most rounds look only at a shortlist: the best examples, and this many more
_ROUNDS_PER_SHORTLIST = 30

Merit = Callable[[Tensor, Tensor], Tensor]  # of the sizes of effects, and cosines


class Choice(NamedTuple):
    """Examples for each explanandum, shaped (explananda, slots). An empty slot has an effect of minus infinity."""

    examples: Tensor
    effect: Tensor
    cosine: Tensor

    def best(self, merit: Tensor, count: int) -> "Choice":
        """The `count` of the highest merit."""
        slots = merit.topk(min(count, merit.shape[1]), sorted=False).indices
        return Choice(*(values.gather(1, slots) for values in self))

    @property
    def relevance(self) -> float:
        """The mean cosine."""
        return float(self.cosine[self.effect.isfinite()].mean().nan_to_num(0))

    @property
    def overlap(self) -> float:
        """The mean Jaccard similarity. Each empty slot counts as an example that no other explanation has."""
        unshared = torch.arange(self.examples.numel()).view_as(self.examples) + self.examples.max() + 1
        return metrics.overlap(self.examples.where(self.effect.isfinite(), unshared))


class Terms(NamedTuple):
    """The multipliers, and what they reach."""

    closeness: float
    price: Tensor
    rate: float  # a typical largest effect, over the gain in relevance from the strongest examples to the nearest
    relevance: float
    shortfall: float  # of the relevance, below its floor
    overlap: float


@dataclass
class Problem:
    """`blocks` yields effects and cosines, a few explananda at a time, shaped (explananda, training examples).

    `counts` says how many examples each side of an explanation has: `SUPPORTERS`, `OPPOSERS` or `EITHER`.
    """

    blocks: Callable[[], Iterable[tuple[Tensor, Tensor]]]
    counts: dict[int, int]
    n_train: int

    def ranked(self, *merits: Merit, spare: int = 0) -> list[list[Choice]]:
        """For each way to rank the examples, the best of each side, and `spare` more."""
        rankings: list[dict[int, Choice]] = [{} for _ in merits]
        for effect, cosine in self.blocks():
            for side, count in self.counts.items():
                off_side = effect == 0 if side == EITHER else effect * side <= 0
                size = effect.abs().masked_fill_(off_side, -torch.inf)
                everyone = Choice(torch.arange(self.n_train).expand_as(size), size, cosine)
                for ranking, merit in zip(rankings, merits, strict=True):
                    best = everyone.best(merit(size, cosine).masked_fill(off_side, -torch.inf), count + spare)
                    # Joined at once: many small results between the large blocks would keep those from being reused.
                    ranking[side] = joined([ranking[side], best], axis=0) if side in ranking else best
        return [list(ranking.values()) for ranking in rankings]

    def settle(self, floors: list[float] | float, cap: float, strongest: Choice, nearest: Choice) -> Terms:
        """Choose, raise the multiplier of a limit that is broken or else lower it, and repeat in smaller steps.

        `floors` is one floor on the sides together, or one for each side, of which the hardest decides.
        """
        multipliers = _Multipliers(strongest, nearest, self.n_train)
        for done in range(_MOST_ROUNDS + 1):
            is_due = done % _ROUNDS_PER_SHORTLIST == 0
            sees_everyone = is_due or self.n_train <= _SPARE
            if sees_everyone:
                (shortlists,) = self.ranked(multipliers.merit, spare=_SPARE)
            sides = [
                shortlist.best(multipliers.merit(shortlist.effect, shortlist.cosine, shortlist.examples), count)
                for shortlist, count in zip(shortlists, self.counts.values(), strict=True)
            ]
            shown = joined(sides)
            reached = [side.relevance for side in sides] if isinstance(floors, list) else shown.relevance
            shortfall = float(np.max(np.subtract(floors, reached)))
            overlap = shown.overlap
            excess = overlap / cap

            if sees_everyone and done >= 2 * _ROUNDS_PER_SHORTLIST:
                within_limits = excess < 1.03 and shortfall < multipliers.span / 50
                if within_limits or done == _MOST_ROUNDS:
                    break
                if is_due:
                    multipliers.restart(excess)
            multipliers.move_prices(shown, excess, done)
            multipliers.move_closeness(shortfall, done)
        return Terms(multipliers.closeness, multipliers.price, multipliers.rate, shown.relevance, shortfall, overlap)


class _Multipliers:
    """`closeness` and the prices, while they are searched for. `excess` is the overlap as a multiple of its cap."""

    def __init__(self, strongest: Choice, nearest: Choice, n_train: int) -> None:
        self.typical_effect = float(strongest.effect.amax(1).clamp(min=0).mean()) or 1.0
        self.span = max(nearest.relevance - strongest.relevance, 1e-6)  # of the relevance that can be had
        self.rate = self.typical_effect / self.span
        self.closeness = self.rate / 3
        self.price = torch.zeros(n_train, dtype=torch.float64)
        self._least_closeness = 0.0
        self._longest_step = torch.full_like(self.price, self.typical_effect / 100)  # of each price
        self._last_gap = torch.zeros_like(self.price)

    def merit(self, size: Tensor, cosine: Tensor, examples: Tensor | None = None) -> Tensor:
        """|effect| + closeness * cosine - price, of these examples or else of all."""
        price = self.price if examples is None else self.price[examples]
        return size.add(cosine, alpha=self.closeness).sub_(price)

    def move_prices(self, shown: Choice, excess: float, done: int) -> None:
        """Move toward prices that are proportional to popularity, and higher while the overlap is over its cap."""
        times_shown = shown.examples[shown.effect.isfinite()].bincount(minlength=len(self.price)).double()
        if done == 0:
            level = self.typical_effect
        else:
            level = max(float(self.price.norm()), 1e-9 * self.typical_effect) * min(excess, 2)
        gap = level * normalize(times_shown, dim=0) - self.price

        # Each price has a step of its own, which shrinks when it overshoots: or all would flee it at once.
        step = self._longest_step
        overshot = gap * self._last_gap < 0
        falls_short = gap.abs() > step
        step = torch.where(overshot, step / 2, torch.where(falls_short, step * 1.3, step))
        self.price += gap.clamp(-step, step)
        self._longest_step = step
        self._last_gap = gap

    def move_closeness(self, shortfall: float, done: int) -> None:
        """Raise it while the relevance is under its floor, and lower it otherwise, by less as the rounds go by."""
        gain = min(0.3, 7 / (done + 6))
        factor = float(np.exp(gain * np.clip(5 * shortfall / self.span, -1, 1)))
        self.closeness = max(self._least_closeness, self.closeness * factor)

    def restart(self, excess: float) -> None:
        """The search has stalled, so take longer steps again."""
        self._longest_step = self._longest_step.maximum(self.price / 10)
        if excess > 1.5:  # explananda that rank the examples alike defeat any prices, so set them apart
            self._least_closeness = max(2 * self.closeness, self.rate / 10)


def joined(parts: list[Choice], axis: int = 1) -> Choice:
    """The sides of each explanation together or, along axis 0, the explananda of several blocks."""
    return Choice(*(torch.cat(values, axis) for values in zip(*parts, strict=True)))
