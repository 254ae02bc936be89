"""From a row to a certified rule: propose with the guide, ask the model, learn, and certify on fresh samples."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exemplars.anchors.beam import Beam, Rule, replace
from exemplars.anchors.bins import Bins
from exemplars.anchors.bounds import lower_bound, safe_precision, sample_size
from exemplars.anchors.guide import Guide
from exemplars.anchors.inputs import plain
from exemplars.anchors.rule import Condition
from exemplars.anchors.sampling import Sampler, gather

_FIRST_BATCH = 2500
_ROUNDS = 2
_PROPOSALS = 3
_TRIES = 5
_WORTHWHILE = 0.02  # The least fall in cost for which a certified rule is given up.


class Measured(NamedTuple):
    """A rule's result on fresh samples."""

    conditions: tuple[Condition, ...]
    precision: float
    lower_bound: float


class Oracle:
    """Asks the model whether perturbations keep the prediction for the table's last row, and counts the cost."""

    def __init__(self, labels: Callable[[pd.DataFrame], np.ndarray], table: pd.DataFrame) -> None:
        self._labels, self.table = labels, table
        self.prediction: Any = None
        self.rows_predicted = 0

    def hits(self, sources: np.ndarray) -> np.ndarray:
        """One model call. The explained row rides along with the first."""
        first = not self.rows_predicted
        if first:
            sources = np.c_[sources, np.full(len(sources), len(self.table) - 1)]
        labels = self._labels(gather(self.table, sources))
        self.rows_predicted += len(labels)
        if first:
            labels, self.prediction = labels[:-1], plain(labels[-1])
        return labels == self.prediction


def measure(conditions: tuple[Condition, ...], hits: np.ndarray, attempt: int = 1) -> Measured:
    """Summarise samples that were drawn after the rule was chosen."""
    return Measured(conditions, float(hits.mean()), lower_bound(int(hits.sum()), len(hits), attempt))


class Search:
    """The search for one row's anchor."""

    def __init__(
        self, oracle: Oracle, numerical: list[Hashable], threshold: float, max_size: int, rng: np.random.Generator
    ) -> None:
        self._oracle, self._sampler, self._threshold = oracle, Sampler(oracle.table, rng), threshold
        self._columns = [Bins(column, name in numerical) for name, column in oracle.table.items()]
        self._guide, self._beam = Guide(self._columns), Beam(self._columns, max_size, rng)
        self._n, self._goal = sample_size(threshold), safe_precision(threshold)
        self._attempts = 0

    def run(self) -> Measured:
        """The first rule that is certified, pruned; or else the one that came closest."""
        self._ask(self._sampler.draw_nearby(_FIRST_BATCH))
        for _ in range(_ROUNDS):
            rules = self._propose(self._goal, _PROPOSALS)
            self._ask(np.hstack([self._draw(rule, self._n // (2 * len(rules))) for rule in rules]))
        goal, tried = self._goal, []
        for _ in range(_TRIES):
            [rule] = self._propose(goal, 1)
            result = self._attempt(rule, self._n)
            if result.lower_bound >= self._threshold:
                return self._relax(rule, result)
            tried.append((result, rule))
            goal += (1 - goal) * 0.15
        result, rule = max(tried, key=lambda pair: pair[0].precision)
        if result.precision > self._threshold:  # Perhaps all that it lacks is samples.
            result = self._attempt(rule, 5 * self._n)
        return self._relax(rule, result) if result.lower_bound >= self._threshold else result

    def _propose(self, goal: float, count: int) -> list[Rule]:
        self._beam.steer(self._guide.effects())
        return [scored.rule for scored in self._beam.search(goal, count)]

    def _attempt(self, rule: Rule, n: int) -> Measured:
        self._attempts += 1
        return measure(self._conditions(rule), self._ask(self._draw(rule, n)), self._attempts)

    def _relax(self, rule: Rule, result: Measured) -> Measured:
        """Ask the model about the rule without each of its conditions, and move to a wider rule that is certified."""
        while result.conditions:
            wider = [replace(rule, j, column.free) for j, column in enumerate(self._columns) if rule[j] != column.free]
            if result.precision > (1 + self._goal) / 2:  # Precision to spare: the guide may now see a wider rule.
                limit = self._beam.score(rule).cost - _WORTHWHILE
                wider += [r for r in self._propose(self._goal, 1) if self._beam.score(r).cost < limit]
            hits = self._ask(np.hstack([self._draw(r, self._n // 10) for r in wider])).reshape(len(wider), -1)
            hopeful = [r for r, precision in zip(wider, hits.mean(axis=1), strict=True) if precision >= self._goal]
            for rule in sorted(hopeful, key=lambda r: self._beam.score(r).cost)[:2]:
                if (trial := self._attempt(rule, self._n)).lower_bound >= self._threshold:
                    result = trial
                    break
            else:
                break
        return result

    def _ask(self, sources: np.ndarray) -> np.ndarray:
        hits = self._oracle.hits(sources)
        self._guide.learn(sources, hits)
        return hits

    def _draw(self, rule: Rule, n: int) -> np.ndarray:
        return self._sampler.draw(self._conditions(rule), n)

    def _conditions(self, rule: Rule) -> tuple[Condition, ...]:
        return tuple(c.condition(span) for c, span in zip(self._columns, rule, strict=True) if span != c.free)
