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

_ROUNDS, _REFRESH, _SHORTLIST = 240, 30, 100  # at most so many rounds, on shortlists that are drawn up now and then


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

    `counts` says how many examples each side of an explanation has: supporters (1), opposers (-1) or either (0).
    """

    blocks: Callable[[], Iterable[tuple[Tensor, Tensor]]]
    counts: dict[int, int]
    n_train: int

    def ranked(self, *merits: Callable[[Tensor, Tensor], Tensor], spare: int = 0) -> list[list[Choice]]:
        """For each function of |effect| and cosine, the best examples of each side, and `spare` more."""
        found: list[dict[int, Choice]] = [{} for _ in merits]
        for effect, cosine in self.blocks():
            for sign, count in self.counts.items():
                absent = effect * sign <= 0 if sign else effect == 0
                size = effect.abs().masked_fill_(absent, -torch.inf)
                everyone = Choice(torch.arange(self.n_train).expand_as(size), size, cosine)
                for sides, merit in zip(found, merits, strict=True):
                    best = everyone.best(merit(size, cosine).masked_fill(absent, -torch.inf), count + spare)
                    # Joined at once: many small results between the large blocks would keep those from being reused.
                    sides[sign] = joined([sides[sign], best], 0) if sign in sides else best
        return [list(sides.values()) for sides in found]

    def settle(self, floors: list[float] | float, cap: float, strongest: Choice, nearest: Choice) -> Terms:
        """Choose, raise the multiplier of a limit that is broken or else lower it, and repeat in smaller steps.

        `floors` is one floor on the sides together, or one for each side, of which the hardest decides.
        """
        typical = float(strongest.effect.amax(1).clamp(min=0).mean()) or 1.0
        span = max(nearest.relevance - strongest.relevance, 1e-6)
        closeness, least = typical / span / 3, 0.0
        price, step, pull = (torch.full((self.n_train,), v, dtype=torch.float64) for v in (0, typical / 100, 0))

        def merit(size: Tensor, cosine: Tensor, examples: Tensor | slice = slice(None)) -> Tensor:
            return size.add(cosine, alpha=closeness).sub_(price[examples])

        for done in range(_ROUNDS + 1):
            fresh = done % _REFRESH == 0 or self.n_train <= _SHORTLIST  # then no example is overlooked
            if fresh:
                (shortlists,) = self.ranked(merit, spare=_SHORTLIST)
            merits = [merit(listed.effect, listed.cosine, listed.examples) for listed in shortlists]
            sides = list(map(Choice.best, shortlists, merits, self.counts.values()))
            shown = joined(sides)
            reached = [side.relevance for side in sides] if isinstance(floors, list) else shown.relevance
            shortfall, excess = float(np.max(np.subtract(floors, reached))), shown.overlap / cap
            if fresh and done >= 2 * _REFRESH:
                if done == _ROUNDS or (excess < 1.03 and shortfall < span / 50):
                    break
                if done % _REFRESH == 0:  # stalled: take longer steps again
                    step = step.maximum(price / 10)
                    if excess > 1.5:  # explananda that rank the examples alike defeat any prices, so set them apart
                        least = max(2 * closeness, typical / span / 10)

            uses = shown.examples[shown.effect.isfinite()].bincount(minlength=self.n_train).double()
            level = max(float(price.norm()), 1e-9 * typical) * min(excess, 2) if done else typical
            before, pull = pull, level * normalize(uses, dim=0) - price
            # Each price has a step of its own, which shrinks when it overshoots: or all would flee it at once.
            step = torch.where(pull * before < 0, step / 2, torch.where(pull.abs() > step, step * 1.3, step))
            price += pull.clamp(-step, step)
            gain = min(0.3, 7 / (done + 6))
            closeness = max(least, closeness * float(np.exp(gain * np.clip(5 * shortfall / span, -1, 1))))
        return Terms(closeness, price, typical / span, shown.relevance, shortfall, excess * cap)


def joined(parts: list[Choice], axis: int = 1) -> Choice:
    """The sides of each explanation together or, along axis 0, the explananda of several blocks."""
    return Choice(*(torch.cat(values, axis) for values in zip(*parts, strict=True)))
