"""The most influence that relevant, distinguishable explanations can hold."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from exemplars.errors import InputError, check_choice, check_count, check_number
from exemplars.explainers.beyond.pricing import EITHER, OPPOSERS, SUPPORTERS, Problem, Terms, joined
from exemplars.explainers.influence import Influence
from exemplars.explainers.neighbours import Neighbours
from exemplars.explainers.ranking import SELECTIONS
from exemplars.models import Data, Inputs, Trained, objective
from exemplars.support.arrays import as_array

DIAL = 3.5
MAX_OVERLAP = 0.01
_STAND_INS = 1000  # this and the next two bound the time and the memory
_BLOCK_CELLS = 1_000_000
_KEPT_BLOCKS = 16


class _Limits(NamedTuple):
    """What the user asked of explanations of `n` examples, chosen by `select`. None leaves a limit to us."""

    min_relevance: float | None
    max_overlap: float | None
    select: str
    n: int


class Local(Influence):
    """Ranks examples by ``merit = |effect| + closeness * cosine - price``, and signs them as IF does.

    `closeness` and the prices are solved for, on training rows that stand in as explananda, so that explanations hold
    the most effect within two limits. `terms` holds the solution. A score's size falls from 1 as merit falls.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    backend : str, optional
        As for `Influence`.
    dial : float, default 3.5
        Moves away from the solution: 0 ranks by effect alone, 3.5 is the solution, and higher is closer.
    min_relevance : float, optional
        The floor on the mean cosine. The default is RIF's, and under "both" each side must reach RIF's.
    max_overlap : float, optional
        The cap on the overlap. The default is 0.01, or more where both RIF and the nearest neighbours overlap more.
    select : {"absolute", "supporters", "opposers", "both"}, default "absolute"
        How the explanations to which the limits apply are chosen.
    n : int, default 5
        How many examples they have.
    damping : float, optional
        As for `Influence`.
    """

    def __init__(
        self,
        trained: Trained,
        backend: str | None = None,
        dial: float = DIAL,
        *,
        min_relevance: float | None = None,
        max_overlap: float | None = None,
        select: str = "absolute",
        n: int = 5,
        damping: float | None = None,
    ) -> None:
        turn = check_number(dial, "dial", 0, 100) / DIAL
        limits = _Limits(
            min_relevance=None if min_relevance is None else check_number(min_relevance, "min_relevance", 0, 1),
            max_overlap=None if max_overlap is None else check_number(max_overlap, "max_overlap", 1e-6, 1),
            select=check_choice(select, SELECTIONS, "way to select examples"),
            n=check_count(n, "n"),
        )
        super().__init__(trained, backend, damping=damping)
        if "neighbours" not in trained.memo:
            trained.memo["neighbours"] = Neighbours(trained)
        self._neighbours: Neighbours = trained.memo["neighbours"]
        leverage = self.leverage().double().clamp(0, 0.99)  # only rounding, or a saddle, takes a leverage to 1
        self._others_share = 1 - leverage  # of the curvature that resists an example's removal

        key = ("local", self.curvature, limits)  # the solution is the same for every dial
        if key not in trained.memo:
            trained.memo[key] = self._solve(limits)
        self.terms: Terms = trained.memo[key]

        up_to_solution = min(turn, 1)
        past_solution = max(turn - 1, 0)
        self._price = up_to_solution * self.terms.price.to(leverage.device)
        self._closeness = up_to_solution * self.terms.closeness
        self._closeness += past_solution * max(self.terms.closeness, self.terms.rate)

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        effects = self._effects(x, predicted)
        merit = self._cosines(x)
        merit *= self._closeness
        merit += effects.abs()
        merit -= self._price

        # A score's sign is taken, so merit becomes a size from 0 to 1, in the same order.
        spread = merit.std(1, keepdim=True).clamp(min=1e-300)
        merit -= merit.amax(1, keepdim=True)
        merit /= spread
        sizes = merit.clamp_(min=-700).exp_()  # any lower would round to zero, and lose its sign
        return sizes.mul_(effects.sign_())

    def effects(self, x: Data) -> np.ndarray:
        """How far each explanandum's margin would fall without each example, by one Newton step of retraining."""
        rows = self.trained.inputs(x)
        return as_array(self._effects(rows, self.trained.predicted(rows)))

    def _effects(self, x: Inputs, predicted: Tensor) -> Tensor:
        effects = self.curvature.products(x, predicted)
        effects *= self.errors  # IF without e(t): the influence on the margin, in place of the loss
        return effects.double().div_(self._others_share)

    def _cosines(self, x: Inputs) -> Tensor:
        return self._neighbours.cosines(x).clamp_(0, 1)

    def _solve(self, limits: _Limits) -> Terms:
        problem = self._problem(limits.select, min(limits.n, len(self.trained.y) - 1))
        rif_divisors = (self.self_influence().double().sqrt() / self._others_share).clamp(min=1e-300).cpu()
        rif_sides, strongest_sides, nearest_sides = problem.ranked(
            lambda effect, cosine: effect / rif_divisors,
            lambda effect, cosine: effect,
            lambda effect, cosine: cosine,
        )
        rif = joined(rif_sides)
        nearest = joined(nearest_sides)
        floor = limits.min_relevance
        if floor is not None and floor > nearest.relevance:
            raise InputError(
                f"min_relevance is {floor:g}, but even the nearest examples reach only {nearest.relevance:.3f}."
            )

        # The prices fit the stand-ins' own noise, which can hide up to twice its variance from their overlap.
        cap = limits.max_overlap or MAX_OVERLAP
        hidden_overlap = 2 * limits.n / (2 * limits.n - 1) / len(rif.examples)
        aim = max(cap - hidden_overlap, cap / 2)
        if limits.max_overlap is None:  # never less than explanations that meet the floor are known to reach
            aim = max(aim, nearest.overlap if floor else min(nearest.overlap, rif.overlap))

        floors = [side.relevance for side in rif_sides] if floor is None else floor
        terms = problem.settle(floors, aim, joined(strongest_sides), nearest)
        if limits.max_overlap is not None and (terms.overlap > 1.05 * cap or terms.shortfall > 0.01):
            raise InputError(
                f"No way was found to keep the overlap under {cap:g} and the relevance on its floor: the search ended "
                f"at {terms.overlap:.4f} and {terms.relevance:.3f}. Raise max_overlap, or lower min_relevance."
            )
        return terms

    def _problem(self, select: str, n: int) -> Problem:
        n_train = len(self.trained.y)
        stand_ins = torch.randperm(n_train, generator=torch.Generator().manual_seed(0))[:_STAND_INS]
        parts = stand_ins.to(self.trained.y.device).split(max(1, _BLOCK_CELLS // n_train))
        as_unseen = cache(self._as_unseen) if len(parts) <= _KEPT_BLOCKS else self._as_unseen
        counts = {
            "absolute": {EITHER: n},
            "supporters": {SUPPORTERS: n},
            "opposers": {OPPOSERS: n},
            "both": {SUPPORTERS: n - n // 2, OPPOSERS: n // 2},
        }[select]
        sides = {side: count for side, count in counts.items() if count}
        return Problem(lambda: map(as_unseen, parts), sides, n_train)

    def _as_unseen(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Effects and cosines for training rows, as if each had been left out of training.

        Without its own share h of the curvature, a row's margin moves 1 / (1 - h) times as far. And without
        its effect on itself, its prediction may flip, which swaps supporters and opposers.
        """
        x = self.trained.x[as_array(rows)]
        itself = rows[:, None]
        predicted = self.trained.predicted(x)
        effects = self._effects(x, predicted)
        margins_without = objective.margin(self.trained.logits(x), predicted)[:, None] - effects.gather(1, itself)
        effects *= torch.where(margins_without < 0, -1, 1) / self._others_share[itself]
        effects.scatter_(1, itself, 0)
        return effects.cpu(), self._cosines(x).cpu()
