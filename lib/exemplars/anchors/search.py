"""From a row to a certified rule: propose with the guide, ask the model, learn, and certify on fresh samples."""

import math
from collections.abc import Hashable

import numpy as np

from exemplars.anchors.beam import Beam, Rule
from exemplars.anchors.bins import Bins
from exemplars.anchors.bounds import Evidence
from exemplars.anchors.guide import Guide
from exemplars.anchors.rule import Condition
from exemplars.anchors.sampling import Sampler
from exemplars.anchors.trial import Trial

# Sizes are in the trial's units: 500 samples at a threshold of 0.95.
_FIRST_BATCH = 2
_LAXNESS = (2.5, 1.7, 1.3, 1.1)  # Early rounds allow this many times the misses, and so explore wider rules.
_PROPOSALS = 3
_TRIES = 6
_MARGIN = 0.8  # How far above the threshold the search aims: 0.008 at a threshold of 0.95.
_PATIENCE = 12  # The most that one attempt takes.
_BUDGET = 13  # Once it has spent this and holds a certificate, the search proposes nothing new.
_WORTHWHILE = 0.1  # The least fall in cost for which a certified rule is given up.
_MOST_DRAWS = 70_000  # At one time, to bound the memory.
_GAUGE = 8000  # Perturbations on which the guide alone checks the beam's estimate.


class Search:
    """The search for one row's anchor."""

    def __init__(self, trial: Trial, sampler: Sampler, ordered: list[Hashable]) -> None:
        self._trial, self._sampler, self._unit = trial, sampler, trial.unit
        self._columns = [Bins(column, name in ordered) for name, column in sampler.table.items()]
        self._guide = Guide(self._columns)
        self._beam = Beam(self._columns, min(trial.max_size, len(self._columns)), trial.unit, sampler.rng)
        self._goal = trial.goal(_MARGIN)
        self._floor = max(math.sqrt((1 - trial.threshold) / 5), 0.04)  # The least chance of asking about a draw.
        self._last: Rule | None = None

    def run(self) -> tuple[tuple[Condition, ...], Evidence]:
        """The first rule that is certified, pruned; or else the one that came closest."""
        nearby = self._sampler.draw_nearby(_FIRST_BATCH * self._unit)
        self._guide.learn(nearby, self._sampler.hits(self._trial, nearby), np.ones(nearby.shape[1]))
        for laxness in _LAXNESS:
            self._ask(self._propose(1 - laxness * (1 - self._goal), _PROPOSALS), self._unit)
        goal = self._goal
        tried: list[tuple[Evidence, Rule]] = []
        for _ in range(_TRIES):
            [rule] = self._propose(goal, 1)
            evidence = self._attempt(rule, _PATIENCE)
            if evidence.certified:
                break
            goal += (1 - goal) * 0.1 * len(tried)
            tried.append((evidence, rule))
        else:
            evidence, rule = max(tried)
            if evidence.precision > self._trial.threshold:  # Perhaps all that it lacks is samples.
                evidence = self._attempt(rule, 3 * _PATIENCE)
        rule, evidence = self._relax(rule, evidence)
        return self._conditions(rule), evidence

    def _propose(self, goal: float, count: int) -> list[Rule]:
        self._beam.steer(self._guide.effects())
        if self._last is not None:  # The beam's small pool errs in the same direction for similar rules.
            pooled = 1 - self._beam.score(self._last).precision
            truer = self._guide.doubts(self._draw(self._last, _GAUGE)).mean()
            goal = 1 - (1 - goal) * float(np.clip((pooled + 0.005) / (truer + 0.005), 0.6, 1.5))
        return [scored.rule for scored in self._beam.search(goal, count)]

    def _attempt(self, rule: Rule, most: int) -> Evidence:
        return self._trial.test(lambda n: self._ask([rule], n)[0], most, largest=1 / self._floor)

    def _relax(self, rule: Rule, evidence: Evidence) -> tuple[Rule, Evidence]:
        """While there is precision to spare, try the rule without each condition, and the guide's new favourite."""
        while rule and evidence.certified and evidence.precision > self._goal:
            wider: list[Rule] = []
            if evidence.precision > (2 * self._goal + 1) / 3:
                shorter = [rule[:i] + rule[i + 1 :] for i in range(len(rule))]
                losses = self._ask(shorter, min(self._unit, 60 * len(rule)))
                wider = [r for r, lost in zip(shorter, losses, strict=True) if 1 - lost.mean() >= self._goal]
            if self._trial.rows_predicted < _BUDGET * self._unit:
                wider += [r for r in self._propose(self._goal, 1) if self._cost(r) < self._cost(rule) - _WORTHWHILE]
            for other in sorted(set(wider), key=self._cost)[:2]:
                if (found := self._attempt(other, _PATIENCE)).certified:
                    rule, evidence = other, found
                    break
            else:
                break
        return rule, evidence

    def _cost(self, rule: Rule) -> float:
        return self._beam.score(rule).cost

    def _ask(self, rules: list[Rule], n: int) -> list[np.ndarray]:
        """Each rule's losses on fresh perturbations, of which the model sees about `n` in all, in one call.

        A perturbation is passed to the model with a chance that grows with the guide's doubt. A miss then counts
        for 1 / chance, and a perturbation that was skipped for 0, so the mean loss is unbiased whatever the guide says.
        """
        batches = [self._pick(rule, max(n // len(rules), 1)) for rule in rules]
        sources, weights, places = map(np.hstack, zip(*batches, strict=True))
        hits = self._sampler.hits(self._trial, sources)
        self._guide.learn(sources, hits, weights)
        self._last = rules[0]
        losses = np.zeros(len(places))
        losses[places] = weights * ~hits
        return np.split(losses, np.cumsum([len(batch[2]) for batch in batches])[:-1])

    def _pick(self, rule: Rule, n: int) -> tuple[np.ndarray, ...]:
        """Draw until `n` perturbations are picked: their sources, their weights, and which of the draws they are."""
        if n > _MOST_DRAWS * self._floor:
            halves = self._pick(rule, n // 2), self._pick(rule, n - n // 2)
            return tuple(map(np.hstack, zip(*halves, strict=True)))
        sources = self._draw(rule, math.ceil((n + 50) / self._floor))
        chances = np.maximum(np.sqrt(self._guide.doubts(sources)), self._floor)
        picked = self._sampler.rng.random(len(chances)) < chances
        picked = picked[: picked.cumsum().searchsorted(n) + 1]
        places = np.flatnonzero(picked)
        return sources[:, places], 1 / chances[places], picked

    def _draw(self, rule: Rule, n: int) -> np.ndarray:
        return self._sampler.draw(self._conditions(rule), n)

    def _conditions(self, rule: Rule) -> tuple[Condition, ...]:
        return tuple(self._columns[j].condition(span) for j, span in rule)
