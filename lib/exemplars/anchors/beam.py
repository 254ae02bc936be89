"""Beam search for the widest short rule that the guide expects to reach a precision."""

from typing import NamedTuple

import numpy as np

from exemplars.anchors.bins import Bins, Span

Rule = tuple[Span, ...]  # One span for each column.

_WIDTH = 5
_PATIENCE = 2  # Steps without a clearly cheaper rule, after which the search ends.
_POOL = 1000  # The perturbations over which the guide's precision is averaged.
_FEATURE_COST = 0.08  # A further feature must widen the rule by about this share to be worth reading.
_NARROWNESS_COST = 0.05  # Prefers wider conditions among rules that cover the same few rows.


class Scored(NamedTuple):
    """A rule with the guide's precision for it, and its cost: -log(coverage) plus a charge for each feature."""

    cost: float
    precision: float
    rule: Rule


class _Moves(NamedTuple):
    """Some spans of one column, and what each does."""

    spans: list[Span]
    masks: np.ndarray  # The population rows that it covers, as bits.
    costs: np.ndarray
    codes: np.ndarray  # The pool's bins, once the values outside it are redrawn.


class Beam:
    """The search over one table. Call `steer` with the guide's effects before each `search`."""

    def __init__(self, columns: list[Bins], max_size: int, rng: np.random.Generator) -> None:
        self._columns, self._max_size = columns, max_size
        self._free: Rule = tuple(column.free for column in columns)
        self._pool = rng.integers(len(columns[0].codes) - 1, size=_POOL)
        self._luck = rng.random((len(columns), _POOL))  # Shared by all rules, so that they differ by more than noise.
        self._average = np.full(_POOL, 1 / _POOL, dtype=np.float32)
        self._sorted = [np.sort(column.codes, kind="stable") for column in columns]
        self._spans: dict[tuple[int, Span], tuple[np.ndarray, float, np.ndarray]] = {}
        self._moves: dict[tuple[int, Span, bool], _Moves] = {}
        self._odds: dict[tuple[int, Span, bool], np.ndarray] = {}
        self._effects: list[np.ndarray] = []

    def steer(self, effects: list[np.ndarray]) -> None:
        """Score rules by these effects from now on."""
        self._effects, self._odds = [effect.astype(np.float32) for effect in effects], {}

    def search(self, goal: float, keep: int) -> list[Scored]:
        """The `keep` cheapest rules found that reach `goal`, or failing that the most precise one."""
        start = self.score(self._free)
        if start.precision >= goal:
            return [start]
        beam, best = [start], start
        done: list[Scored] = []
        limit, stale = np.inf, 0
        for _ in range(2 * self._max_size):
            front = self._front(beam, limit, tighten=True)
            best = min([best, *front], key=_shortfall)
            done += [rule for rule in front if rule.precision >= goal][:1]
            if done:
                stale = stale + 1 if done[-1].cost > limit - _FEATURE_COST / 4 else 0
                limit = done[-1].cost
            short = [r for r in front if beam[0].precision < r.precision < goal and r.cost + _FEATURE_COST / 2 < limit]
            if not short or stale == _PATIENCE:
                break
            # Spread the beam from wide and imprecise to narrow and precise, evenly in the log of the error.
            errors = np.log([1 - rule.precision for rule in short])
            marks = np.linspace(np.log(1 - beam[0].precision), errors[-1], _WIDTH + 1)[1:]
            beam = [short[i] for i in np.unique(np.abs(errors - marks[:, None]).argmin(axis=1))]
        if not done:
            return [best]
        return sorted({self._widen(rule, goal) for rule in sorted(done)[:keep]})[:keep]

    def score(self, rule: Rule) -> Scored:
        """One rule's cost and expected precision."""
        masks, costs, logits = self._parts(rule)
        cost = _rarity(np.bitwise_and.reduce(masks)) + costs.sum()
        return Scored(float(cost), float(np.mean(1 / (1 + _odds_against(logits.sum(axis=0))))), rule)

    def _widen(self, scored: Scored, goal: float) -> Scored:
        """Drop conditions and loosen bounds for as long as the rule still reaches `goal`."""
        while wider := [r for r in self._front([scored], scored.cost - 1e-6, tighten=False) if r.precision >= goal]:
            scored = wider[0]
        return scored

    def _front(self, parents: list[Scored], limit: float, tighten: bool) -> list[Scored]:
        """The rules one move from a parent that cost under `limit` and beat every cheaper one, cheapest first."""
        costs, precisions, changes = [], [], []
        for parent in parents:
            rule = parent.rule
            masks, charges, logits = self._parts(rule)
            used = [j for j, span in enumerate(rule) if span != self._free[j]]
            mask, charge = np.bitwise_and.reduce(masks), charges.sum()
            rest = _odds_against(logits.sum(axis=0) - logits)  # For each column, the odds that the others give.
            for j in range(len(rule)) if tighten and len(used) < self._max_size else used:
                moves, odds = self._options(j, rule[j], tighten)
                if moves.spans:
                    others = np.bitwise_and.reduce(masks[[i for i in used if i != j]]) if j in used else mask
                    costs.append(_rarity(others & moves.masks) + moves.costs + (charge - charges[j]))
                    chances = odds * rest[j]
                    chances += 1
                    precisions.append(np.reciprocal(chances, out=chances) @ self._average)
                    changes += [(rule, j, span) for span in moves.spans]
        if not changes:
            return []
        cost, precision = np.concatenate(costs), np.concatenate(precisions)
        order = np.lexsort((-precision, cost))
        order = order[cost[order] < limit]
        record = np.diff(np.maximum.accumulate(precision[order]), prepend=-1) > 1e-6
        return [Scored(float(cost[i]), float(precision[i]), replace(*changes[i])) for i in order[record]]

    def _parts(self, rule: Rule) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each column: the rows that its span covers, its charge, and its log-odds on the pool."""
        masks, costs, codes = zip(*(self._span(j, span) for j, span in enumerate(rule)), strict=True)
        logits = [effect.take(code) for effect, code in zip(self._effects, codes, strict=True)]
        return np.array(masks), np.array(costs), np.array(logits)

    def _options(self, j: int, span: Span, tighten: bool) -> tuple[_Moves, np.ndarray]:
        """The tighter or the looser spans of column j, and each one's odds against a hit on the pool."""
        key = (j, span, tighten)
        if key not in self._moves:
            spans = [s for s in self._columns[j].moves(span) if (s[1] - s[0] < span[1] - span[0]) == tighten]
            parts = [self._span(j, s) for s in spans]
            masks, costs, codes = (np.array([part[i] for part in parts]) for i in range(3))
            self._moves[key] = _Moves(spans, masks, costs, codes.astype(np.intp))
        if key not in self._odds:
            self._odds[key] = _odds_against(self._effects[j]).take(self._moves[key].codes)
        return self._moves[key], self._odds[key]

    def _span(self, j: int, span: Span) -> tuple[np.ndarray, float, np.ndarray]:
        if (j, span) not in self._spans:
            codes, ordered = self._columns[j].codes, self._sorted[j]
            inside = (codes >= span[0]) & (codes < span[1])
            first, end = ordered.searchsorted(np.array(span, dtype=np.uint8))
            redrawn = ordered[first + (self._luck[j] * (end - first)).astype(int)]
            bits = np.packbits(inside)
            mask = np.concatenate([bits, np.zeros(-len(bits) % 8, np.uint8)]).view(np.uint64)
            cost = _FEATURE_COST * (span != self._free[j]) + _NARROWNESS_COST * np.log(len(codes) / (end - first))
            self._spans[j, span] = mask, cost, np.where(inside[self._pool], codes[self._pool], redrawn)
        return self._spans[j, span]


def replace(rule: Rule, j: int, span: Span) -> Rule:
    """The rule with another span for column j."""
    return (*rule[:j], span, *rule[j + 1 :])


def _shortfall(rule: Scored) -> float:
    """Ranks rules that miss the goal: by their error, but a sliver of precision is not worth a much narrower rule."""
    return float(np.log(max(1 - rule.precision, 1e-6))) + 0.05 * rule.cost


def _odds_against(logits: np.ndarray) -> np.ndarray:
    return np.exp(-logits.clip(-40, 40))


def _rarity(masks: np.ndarray) -> np.ndarray:
    """-log of the number of rows covered. The explained row is one of them, so it is finite."""
    return -np.log(np.bitwise_count(masks).sum(axis=-1, dtype=np.uint32))
