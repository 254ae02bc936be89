"""The most influence that relevant, distinguishable explanations can hold."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from exemplars.errors import InputError, check_choice, check_count, check_number
from exemplars.explainers.influence import Influence
from exemplars.explainers.neighbours import Neighbours
from exemplars.explainers.pricing import Problem, Terms, joined
from exemplars.explainers.ranking import SELECTIONS
from exemplars.models import Inputs, Trained, objective
from exemplars.support.arrays import as_array

DIAL = 3.5
MAX_OVERLAP = 0.01
_STAND_INS, _BLOCK_CELLS, _KEPT_BLOCKS = 1000, 1_000_000, 16  # these bound the time and the memory


class Local(Influence):
    """Ranks examples by  merit = |effect| + closeness * cosine - price,  and signs them as IF does.

    `closeness` and the prices are solved for, on training rows that stand in as explananda, so that
    explanations of `n` examples, chosen by `select`, hold the most effect within two limits:

    min_relevance: by default RIF's. Under "both", supporters and opposers must each reach RIF's.
    max_overlap: by default 0.01, or more where both RIF and the nearest neighbours overlap more.

    `terms` holds the solution, and `dial` moves away from it: 0 ranks by effect alone, 3.5 is the solution,
    and higher is closer. A score's size falls from 1 as merit falls.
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
        floor = None if min_relevance is None else check_number(min_relevance, "min_relevance", 0, 1)
        cap = None if max_overlap is None else check_number(max_overlap, "max_overlap", 1e-6, 1)
        asked = floor, cap, check_choice(select, SELECTIONS, "way to select examples"), check_count(n, "n")
        super().__init__(trained, backend, damping=damping)
        if "neighbours" not in trained.memo:
            trained.memo["neighbours"] = Neighbours(trained)
        self._rest = 1 - self.leverage().double().clamp(0, 0.99)  # only rounding, or a saddle, takes a leverage to 1
        if (key := ("local", self.curvature, asked)) not in trained.memo:  # the same for every dial
            trained.memo[key] = self._solve(*asked)
        self.terms: Terms = trained.memo[key]
        solved, self._price = self.terms.closeness, min(turn, 1) * self.terms.price.to(self._rest.device)
        self._closeness = min(turn, 1) * solved + max(turn - 1, 0) * max(solved, self.terms.rate)

    def effects(self, x: Any) -> np.ndarray:
        """How far each explanandum's margin would fall without each example, by one Newton step of retraining."""
        rows = self.trained.inputs(x)
        return as_array(self._effects(rows, self.trained.predicted(rows)))

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        effect = self._effects(x, predicted)
        merit = self._cosines(x).mul_(self._closeness).add_(effect.abs()).sub_(self._price)
        merit = merit.sub_(merit.amax(1, keepdim=True)).div_(merit.std(1, keepdim=True).clamp(min=1e-300))
        return merit.clamp_(min=-700).exp_().mul_(effect.sign_())

    def _effects(self, x: Inputs, predicted: Tensor) -> Tensor:
        return self.curvature.between(x, predicted).mul_(self._slopes).double().div_(self._rest)

    def _cosines(self, x: Inputs) -> Tensor:
        return self.trained.memo["neighbours"].cosines(x).clamp_(0, 1)

    def _solve(self, floor: float | None, cap: float | None, select: str, n: int) -> Terms:
        problem = self._problem(select, min(n, len(self._rest) - 1))
        divisor = (self.self_influence().double().sqrt() / self._rest).clamp(min=1e-300).cpu()
        rankings = problem.ranked(lambda size, _: size / divisor, lambda size, _: size, lambda _, cosine: cosine)
        rif, strongest, nearest = map(joined, rankings)
        if floor is not None and floor > (most := nearest.relevance):
            raise InputError(f"min_relevance is {floor:g}, but even the nearest examples reach only {most:.3f}.")
        # The prices fit the stand-ins' own noise, which can hide up to twice its variance from their overlap.
        limit = cap or MAX_OVERLAP
        aim = max(limit - 2 * n / (2 * n - 1) / len(rif.examples), limit / 2)
        if cap is None:  # never less than explanations that meet the floor are known to reach
            aim = max(aim, nearest.overlap if floor else min(nearest.overlap, rif.overlap))
        floors = [side.relevance for side in rankings[0]] if floor is None else floor
        terms = problem.settle(floors, aim, strongest, nearest)
        if cap is not None and (terms.overlap > 1.05 * cap or terms.shortfall > 0.01):
            raise InputError(
                f"No way was found to keep the overlap under {cap:g} and the relevance on its floor: the search ended "
                f"at {terms.overlap:.4f} and {terms.relevance:.3f}. Raise max_overlap, or lower min_relevance."
            )
        return terms

    def _problem(self, select: str, n: int) -> Problem:
        n_train = len(self._rest)
        stand_ins = torch.randperm(n_train, generator=torch.Generator().manual_seed(0))[:_STAND_INS]
        parts = stand_ins.to(self._rest.device).split(max(1, _BLOCK_CELLS // n_train))
        as_unseen = cache(self._as_unseen) if len(parts) <= _KEPT_BLOCKS else self._as_unseen
        counts = {"absolute": {0: n}, "supporters": {1: n}, "opposers": {-1: n}, "both": {1: n - n // 2, -1: n // 2}}
        sides = {sign: count for sign, count in counts[select].items() if count}
        return Problem(lambda: map(as_unseen, parts), sides, n_train)

    def _as_unseen(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Effects and cosines for training rows, as if each had been left out of training.

        Without its own share h of the curvature, a row's margin moves 1 / (1 - h) times as far. And without
        its effect on itself, its prediction may flip, which swaps supporters and opposers.
        """
        x, own = self.trained.x[as_array(rows)], rows[:, None]
        predicted = self.trained.predicted(x)
        effect = self._effects(x, predicted)
        margin = objective.margin(self.trained.logits(x), predicted)[:, None] - effect.gather(1, own)
        effect *= torch.where(margin < 0, -1, 1) / self._rest[own]
        return effect.scatter_(1, own, 0).cpu(), self._cosines(x).cpu()
