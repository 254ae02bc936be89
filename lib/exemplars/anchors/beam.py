"""Beam search for the widest short rule that the guide expects to reach a precision."""

from functools import cache
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from exemplars.anchors.bins import Bins, Span

Rule = tuple[tuple[int, Span], ...]  # The columns that have a condition, in order, each with its span.

_WIDTH = 5
_PATIENCE = 2  # Steps without a clearly cheaper rule, after which the search ends.
_POOL = (1000, 4000)  # The fewest and the most perturbations over which the guide's precision is averaged.
_FEATURE_COST = 0.08  # A further feature must widen the rule by about this share to be worth reading.
_NARROWNESS_COST = 0.05  # Prefers wider conditions among rules that cover the same few rows.


class Scored(NamedTuple):
    """A rule with the guide's precision for it, and its cost: -log(coverage) plus a charge for each feature."""

    cost: float
    precision: float
    rule: Rule


class Beam:
    """The search over one table. Call `steer` with the guide's effects before each `search`."""

    def __init__(self, columns: list[Bins], max_size: int, pool: int, rng: np.random.Generator) -> None:
        self._columns, self._max_size = columns, max_size
        self._pool = rng.integers(len(columns[0].codes) - 1, size=np.clip(pool, *_POOL))
        # Shared by all rules, so that they differ by more than noise.
        self._luck = rng.random((len(columns), len(self._pool)))
        self._span = cache(self._describe_span)

    def steer(self, effects: dict[int, np.ndarray]) -> None:
        """Score rules by these effects from now on, and use only their columns."""
        self._effects = {j: effect.astype(np.float32).clip(-28, 28) for j, effect in effects.items()}
        self._free = {j: self._columns[j].free for j in effects}
        self._logits = cache(lambda j, span: self._effects[j].take(self._span(j, span)[2]))
        self._moves = cache(self._describe_moves)

    def search(self, goal: float, keep: int) -> list[Scored]:
        """The `keep` cheapest rules found that reach `goal`, or failing that the most precise one."""
        start = self.score(())
        if start.precision >= goal:
            return [start]
        beam, best = [start], start
        reached: list[Scored] = []
        limit, stale = np.inf, 0
        for _ in range(2 * self._max_size):
            front = self._front(beam, limit, tighten=True)
            best = min([best, *front], key=_shortfall)
            precise = [rule for rule in front if rule.precision >= goal]
            reached += precise[:4]
            earlier, limit = limit, precise[0].cost if precise else limit
            stale = stale + 1 if limit > earlier - _FEATURE_COST / 4 else 0
            short = [r for r in front if beam[0].precision < r.precision < goal and r.cost + _FEATURE_COST / 2 < limit]
            if not short or stale == _PATIENCE:
                break
            # Spread the beam from wide and imprecise to narrow and precise, evenly in the log of the error.
            errors = np.log([1 - rule.precision for rule in short])
            marks = np.linspace(np.log(1 - beam[0].precision), errors[-1], _WIDTH + 1)[1:]
            beam = [short[i] for i in np.unique(np.abs(errors - marks[:, None]).argmin(axis=1))]
        if not reached:
            return [best]
        # Rules on different columns, so that the model is asked about each of the ways to reach the goal.
        unlike = {tuple(j for j, _ in scored.rule): scored for scored in sorted(reached, reverse=True)}
        return sorted({self._widen(rule, goal) for rule in sorted(unlike.values())[:keep]})[:keep]

    def score(self, rule: Rule) -> Scored:
        """One rule's cost and expected precision."""
        mask, charge = self._extent(rule)
        return Scored(_rarity(mask) + charge, np.mean(1 / (1 + self._odds(rule)), dtype=float), rule)

    def _widen(self, scored: Scored, goal: float) -> Scored:
        """Drop conditions and loosen bounds for as long as the rule still reaches `goal`."""
        while wider := [r for r in self._front([scored], scored.cost - 1e-6, tighten=False) if r.precision >= goal]:
            scored = wider[0]
        return scored

    def _front(self, parents: list[Scored], limit: float, tighten: bool) -> list[Scored]:
        """The rules one move from a parent that cost under `limit` and beat every cheaper one, cheapest first."""
        found, bases = [], []
        for _, _, rule in parents:
            odds = self._odds(rule)
            steps = [(rule[:i] + rule[i + 1 :], rule[i : i + 1]) for i in range(len(rule))]
            if tighten and len(rule) < self._max_size:
                steps.append((rule, tuple(self._free.items())))
            for base, parts in steps:
                if moves := self._moves(parts, tighten):
                    changes, masks, costs, factors = moves
                    mask, charge = self._extent(base)
                    costs = _rarity(mask & masks) + costs + charge
                    taken = (changes[:, :1] == [j for j, _ in base]).any(axis=1)  # One condition to a column.
                    rows = np.flatnonzero((costs < limit) & ~taken)
                    found.append((costs[rows], np.mean(1 / (1 + factors[rows] * odds), axis=1), changes[rows]))
                    bases += [base] * len(rows)
        if not bases:
            return []
        cost, precision, changes = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((-precision, cost))
        record = np.diff(np.maximum.accumulate(precision[order]), prepend=-1) > 1e-6
        return [Scored(cost[i], float(precision[i]), self._join(bases[i], *changes[i].tolist())) for i in order[record]]

    def _join(self, others: Rule, j: int, start: int, stop: int) -> Rule:
        return others if (start, stop) == self._free[j] else tuple(sorted((*others, (j, (start, stop)))))

    def _extent(self, rule: Rule) -> tuple[np.ndarray, float]:
        """The rows that a rule covers, and the charge for its conditions."""
        masks, charges, _ = zip(*starmap(self._span, rule or self._free.items()), strict=True)
        return np.bitwise_and.reduce(masks), sum(charges)

    def _odds(self, rule: Rule) -> np.ndarray:
        """The odds against a hit, for each perturbation of the pool."""
        logits = sum(starmap(self._logits, (self._free | dict(rule)).items()))
        return np.exp(-np.clip(logits, -28, 28))

    def _describe_moves(self, parts: Rule, tighten: bool) -> list[np.ndarray]:
        """Four arrays, with a row for each move from one of these spans to a tighter one, or to a looser one.

        They hold the column and its new span, the rows that it covers, its charge, and its factors on the odds.
        """
        moves = [
            ((j, *new), *self._span(j, new)[:2], np.exp(self._logits(j, old) - self._logits(j, new)))
            for j, old in parts
            for new in self._columns[j].moves(old)
            if (new[1] - new[0] < old[1] - old[0]) == tighten
        ]
        return list(map(np.array, zip(*moves, strict=True)))

    def _describe_span(self, j: int, span: Span) -> tuple[np.ndarray, float, np.ndarray]:
        """The rows that a span of column j covers, as bits; its charge; and the pool's bins once they meet it."""
        codes = self._columns[j].codes
        inside = (codes >= span[0]) & (codes < span[1])
        allowed = np.arange(*span, dtype=np.uint8).repeat(self._columns[j].sizes[slice(*span)])
        redrawn = allowed[(self._luck[j] * len(allowed)).astype(int)]
        mask = np.packbits(np.pad(inside, (0, -len(codes) % 64))).view(np.uint64)
        cost = _FEATURE_COST * (span != self._columns[j].free) + _NARROWNESS_COST * np.log(len(codes) / len(allowed))
        return mask, cost, np.where(inside[self._pool], codes[self._pool], redrawn)


def _shortfall(rule: Scored) -> float:
    """Ranks rules that miss the goal: by their error, but a sliver of precision is not worth a much narrower rule."""
    return np.log(max(1 - rule.precision, 1e-6)) + 0.05 * rule.cost


def _rarity(masks: np.ndarray) -> Any:
    """-log of the number of rows covered. The explained row is one of them, so it is finite."""
    return -np.log(np.bitwise_count(masks).sum(axis=-1, dtype=np.uint32))
