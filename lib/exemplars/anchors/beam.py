"""Beam search for the widest short rule that the guide expects to reach a precision.

The model is never asked here. A rule's expected precision is the guide's mean chance of a hit, over a fixed pool of
perturbations.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from exemplars.anchors.bins import Bins, Span
from exemplars.anchors.guide import Effects

Rule = tuple[tuple[int, Span], ...]  # The columns that have a condition, in order, each with its span.

_WIDTH = 5
_PATIENCE = 2  # Steps without a clearly cheaper rule, after which the search ends.
_KEPT_FROM_A_STEP = 4  # of the rules that reach the goal
_POOL = (1000, 4000)  # The fewest and the most perturbations in the pool.
_FEATURE_COST = 0.08  # A further feature must widen the rule by about this share to be worth reading.
_NARROWNESS_COST = 0.05  # Prefers wider conditions among rules that cover the same few rows.
_LARGEST_LOGIT = 28  # so that a product of three odds fits single precision
_TINY = 1e-6


class Scored(NamedTuple):
    """A rule with the guide's precision for it, and its cost: -log(coverage) plus a charge for each feature."""

    cost: float
    precision: float
    rule: Rule


class _Condition(NamedTuple):
    """What the search needs to know about one span of one column."""

    covered: np.ndarray  # the table's rows that meet it, packed as bits
    charge: float
    pool_bins: np.ndarray  # each perturbation's bin in that column, once it has been made to meet the condition


class _Moves(NamedTuple):
    """Changes of one condition each. Every array has a row for each change."""

    columns: np.ndarray
    spans: np.ndarray
    covered: np.ndarray
    charges: np.ndarray
    odds_factors: np.ndarray  # by how much it multiplies each perturbation's odds against a hit


class Beam:
    """The search over one table. Call `steer` with the guide's effects before each `search`."""

    def __init__(self, columns: list[Bins], max_size: int, pool_size: int, rng: np.random.Generator) -> None:
        self._columns = columns
        self._max_size = max_size
        population = len(columns[0].codes) - 1
        self._pool = rng.integers(population, size=np.clip(pool_size, *_POOL))
        # All rules redraw values with the same random numbers, so that they differ by more than noise.
        self._uniforms = rng.random((len(columns), len(self._pool)))
        self._condition = cache(self._describe_condition)

    def steer(self, effects: Effects) -> None:
        """Score rules by these effects from now on, and use only their columns."""
        self._effects = {j: _clipped(effect.astype(np.float32)) for j, effect in effects.items()}
        self._free_spans = {j: self._columns[j].free for j in effects}
        self._logits = cache(self._pool_logits)
        self._moves = cache(self._describe_moves)

    def search(self, goal: float, keep: int) -> list[Scored]:
        """The `keep` cheapest rules found that reach `goal`, or failing that the most precise one."""
        closest = self.score(())
        if closest.precision >= goal:
            return [closest]
        beam = [closest]
        reached: list[Scored] = []
        cost_to_beat = np.inf
        stale_steps = 0
        for _ in range(2 * self._max_size):
            front = self._pareto_front(beam, cost_to_beat, tighten=True)
            closest = min([closest, *front], key=_shortfall)
            precise = [rule for rule in front if rule.precision >= goal]
            reached += precise[:_KEPT_FROM_A_STEP]

            cheapest = precise[0].cost if precise else cost_to_beat
            stale_steps = stale_steps + 1 if cheapest > cost_to_beat - _FEATURE_COST / 4 else 0
            cost_to_beat = cheapest

            improved = [rule for rule in front if beam[0].precision < rule.precision < goal]
            promising = [rule for rule in improved if rule.cost + _FEATURE_COST / 2 < cost_to_beat]
            if not promising or stale_steps == _PATIENCE:
                break
            beam = _spread(promising, beam[0].precision)
        if not reached:
            return [closest]
        widened = {self._widen(rule, goal) for rule in _cheapest_on_each_set_of_columns(reached)[:keep]}
        return sorted(widened)

    def score(self, rule: Rule) -> Scored:
        """One rule's cost and expected precision."""
        covered, charge = self._covered_and_charge(rule)
        precision = np.mean(1 / (1 + self._odds_against(rule)), dtype=float)
        return Scored(float(_rarity(covered)) + charge, precision, rule)

    def _widen(self, scored: Scored, goal: float) -> Scored:
        """Drop conditions and loosen bounds for as long as the rule still reaches `goal`."""
        while True:
            front = self._pareto_front([scored], scored.cost - _TINY, tighten=False)
            wider = [rule for rule in front if rule.precision >= goal]
            if not wider:
                return scored
            scored = wider[0]

    def _pareto_front(self, parents: list[Scored], cost_to_beat: float, tighten: bool) -> list[Scored]:
        """The rules one move from a parent that are cheap enough and beat every cheaper one, cheapest first."""
        costs, precisions, columns, spans = [], [], [], []
        unchanged: list[Rule] = []
        for parent in parents:
            odds = self._odds_against(parent.rule)
            for others, movable in self._ways_to_change(parent.rule, tighten):
                moves = self._moves(movable, tighten)
                if moves is None:
                    continue
                covered, charge = self._covered_and_charge(others)
                cost = _rarity(covered & moves.covered) + moves.charges + charge
                column_is_taken = (moves.columns[:, None] == [j for j, _ in others]).any(axis=1)
                allowed = np.flatnonzero((cost < cost_to_beat) & ~column_is_taken)
                costs.append(cost[allowed])
                precisions.append(np.mean(1 / (1 + moves.odds_factors[allowed] * odds), axis=1))
                columns.append(moves.columns[allowed])
                spans.append(moves.spans[allowed])
                unchanged += [others] * len(allowed)
        if not unchanged:
            return []

        cost, precision, column, span = (np.concatenate(parts) for parts in (costs, precisions, columns, spans))
        front = []
        for i in _unbeaten(cost, precision):
            rule = self._with_condition(unchanged[i], int(column[i]), tuple(span[i].tolist()))
            front.append(Scored(cost[i], float(precision[i]), rule))
        return front

    def _ways_to_change(self, rule: Rule, tighten: bool) -> list[tuple[Rule, Rule]]:
        """Pairs of the conditions that stay, and those of which one may move. A free column's move adds a condition."""
        ways: list[tuple[Rule, Rule]] = [(without(rule, i), (rule[i],)) for i in range(len(rule))]
        if tighten and len(rule) < self._max_size:
            ways.append((rule, tuple(self._free_spans.items())))
        return ways

    def _with_condition(self, others: Rule, j: int, span: Span) -> Rule:
        if span == self._free_spans[j]:
            return others
        return tuple(sorted([*others, (j, span)]))

    def _covered_and_charge(self, rule: Rule) -> tuple[np.ndarray, float]:
        """The rows that a rule covers, as bits, and the charge for its conditions."""
        conditions = [self._condition(j, span) for j, span in rule or self._free_spans.items()]
        covered = np.bitwise_and.reduce([condition.covered for condition in conditions])
        return covered, sum(condition.charge for condition in conditions)

    def _odds_against(self, rule: Rule) -> np.ndarray:
        """The odds against a hit, for each perturbation of the pool."""
        spans = self._free_spans | dict(rule)
        logits = sum(self._logits(j, span) for j, span in spans.items())
        return np.exp(-_clipped(np.asarray(logits)))

    def _pool_logits(self, j: int, span: Span) -> np.ndarray:
        """What column j adds to each perturbation's log-odds of a hit, under this span."""
        return self._effects[j].take(self._condition(j, span).pool_bins)

    def _describe_moves(self, movable: Rule, tighten: bool) -> _Moves | None:
        """Each move from one of these spans to a tighter one, or else to a looser one; None if there is none."""
        moves = []
        for j, old in movable:
            for new in self._columns[j].moves(old):
                is_tighter = new[1] - new[0] < old[1] - old[0]
                if is_tighter == tighten:
                    condition = self._condition(j, new)
                    odds_factor = np.exp(self._logits(j, old) - self._logits(j, new))
                    moves.append((j, new, condition.covered, condition.charge, odds_factor))
        if not moves:
            return None
        return _Moves(*(np.array(field) for field in zip(*moves, strict=True)))

    def _describe_condition(self, j: int, span: Span) -> _Condition:
        column = self._columns[j]
        start, stop = span
        meets = (column.codes >= start) & (column.codes < stop)
        padding = -len(meets) % 64
        covered = np.packbits(np.pad(meets, (0, padding))).view(np.uint64)

        allowed_bins = np.arange(start, stop, dtype=np.uint8).repeat(column.sizes[start:stop])  # one for each row
        redrawn = allowed_bins[(self._uniforms[j] * len(allowed_bins)).astype(int)]
        pool_bins = np.where(meets[self._pool], column.codes[self._pool], redrawn)

        feature_cost = 0.0 if span == column.free else _FEATURE_COST
        narrowness = np.log(len(meets) / len(allowed_bins))
        return _Condition(covered, feature_cost + _NARROWNESS_COST * narrowness, pool_bins)


def without(rule: Rule, place: int) -> Rule:
    """The rule without its condition at this place."""
    return rule[:place] + rule[place + 1 :]


def _unbeaten(cost: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The positions of the rules that are more precise than every cheaper one, cheapest first."""
    cheapest_first = np.lexsort((-precision, cost))
    best_so_far = np.maximum.accumulate(precision[cheapest_first])
    return cheapest_first[np.diff(best_so_far, prepend=-1) > _TINY]


def _spread(rules: list[Scored], from_precision: float) -> list[Scored]:
    """The next beam: a few rules from wide and imprecise to narrow and precise, evenly spaced in log error."""
    log_errors = np.log([1 - rule.precision for rule in rules])
    targets = np.linspace(np.log(1 - from_precision), log_errors[-1], _WIDTH + 1)[1:]
    nearest = np.abs(log_errors - targets[:, None]).argmin(axis=1)
    return [rules[i] for i in np.unique(nearest)]


def _cheapest_on_each_set_of_columns(rules: list[Scored]) -> list[Scored]:
    """Rules on different columns, cheapest first, so that the model is asked about each way to reach the goal."""
    cheapest: dict[tuple[int, ...], Scored] = {}
    for scored in sorted(rules):
        cheapest.setdefault(tuple(j for j, _ in scored.rule), scored)
    return list(cheapest.values())


def _shortfall(rule: Scored) -> float:
    """Ranks rules that miss the goal: by their error, but a sliver of precision is not worth a much narrower rule."""
    return np.log(max(1 - rule.precision, _TINY)) + 0.05 * rule.cost


def _rarity(covered: np.ndarray) -> np.ndarray:
    """-log of the number of rows covered. The explained row is one of them, so it is finite."""
    return -np.log(np.bitwise_count(covered).sum(axis=-1, dtype=np.uint32))


def _clipped(logits: np.ndarray) -> np.ndarray:
    return logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
