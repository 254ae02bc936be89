"""From a row to a certified rule: propose with the guide, ask the model, learn, and certify on fresh samples."""

import math
from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np

from exemplars.anchors.beam import Beam, Rule, without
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
_ATTEMPTS = 6
_MARGIN = 0.8  # How far above the threshold the search aims: 0.008 at a threshold of 0.95.
_PATIENCE = 12  # The most that one attempt takes.
_BUDGET = 13  # Once it has spent this and holds a certificate, the search proposes nothing new.
_WORTHWHILE = 0.1  # The least fall in cost for which a certified rule is given up.
_MOST_DRAWS = 70_000  # At one time, to bound the memory.
_CALIBRATION_DRAWS = 8000  # Perturbations on which the guide alone checks the beam's estimate.


class _Picked(NamedTuple):
    """The perturbations that the model will be asked about, among more that were drawn."""

    sources: np.ndarray
    weights: np.ndarray  # one over the chance with which each was picked
    among_draws: np.ndarray  # for every draw, whether it was picked


class Search:
    """The search for one row's anchor."""

    def __init__(self, trial: Trial, sampler: Sampler, ordered: Collection[Hashable]) -> None:
        self._trial = trial
        self._sampler = sampler
        self._columns = [Bins(column, name in ordered) for name, column in sampler.table.items()]
        self._guide = Guide(self._columns)
        self._beam = Beam(self._columns, min(trial.max_size, len(self._columns)), trial.unit, sampler.rng)
        self._goal = trial.goal(_MARGIN)
        self._least_chance = max(math.sqrt((1 - trial.threshold) / 5), 0.04)  # of asking the model about a draw
        self._last_asked: Rule | None = None

    def run(self) -> tuple[tuple[Condition, ...], Evidence]:
        """The first rule that is certified, made as wide as it can be; or else the one that came closest."""
        self._train_guide()
        rule, evidence = self._certify()
        while rule and evidence.certified and evidence.precision > self._goal:
            wider = self._first_certified(self._wider_rules(rule, evidence.precision))
            if wider is None:
                break
            rule, evidence = wider
        return self._conditions(rule), evidence

    def _train_guide(self) -> None:
        """Ask the model about rows near the explained one, and then about ever stricter rules."""
        nearby = self._sampler.draw_nearby(_FIRST_BATCH * self._trial.unit)
        hits = self._sampler.hits(self._trial, nearby)
        self._guide.learn(nearby, hits, np.ones(len(hits)))
        for laxness in _LAXNESS:
            rules = self._propose(1 - laxness * (1 - self._goal), _PROPOSALS)
            self._ask(rules, self._trial.unit)

    def _certify(self) -> tuple[Rule, Evidence]:
        """Test the guide's favourite rule until one passes, aiming higher as they fail."""
        goal = self._goal
        failed: list[tuple[Evidence, Rule]] = []
        for _ in range(_ATTEMPTS):
            [rule] = self._propose(goal, 1)
            evidence = self._attempt(rule, _PATIENCE)
            if evidence.certified:
                return rule, evidence
            goal += (1 - goal) * 0.1 * len(failed)
            failed.append((evidence, rule))
        evidence, rule = max(failed)
        if evidence.precision > self._trial.threshold:  # Perhaps all that it lacks is samples.
            evidence = self._attempt(rule, 3 * _PATIENCE)
        return rule, evidence

    def _wider_rules(self, rule: Rule, precision: float) -> list[Rule]:
        """At most two that may still be precise enough: the rule without a condition, or the guide's new favourite."""
        wider: list[Rule] = []
        much_to_spare = precision > (2 * self._goal + 1) / 3
        if much_to_spare:
            shorter = [without(rule, place) for place in range(len(rule))]
            losses = self._ask(shorter, min(self._trial.unit, 60 * len(rule)))
            wider += [each for each, loss in zip(shorter, losses, strict=True) if 1 - loss.mean() >= self._goal]
        if self._trial.rows_predicted < _BUDGET * self._trial.unit:
            [favourite] = self._propose(self._goal, 1)
            if self._cost(favourite) < self._cost(rule) - _WORTHWHILE:
                wider.append(favourite)
        return sorted(set(wider), key=self._cost)[:2]

    def _first_certified(self, rules: list[Rule]) -> tuple[Rule, Evidence] | None:
        for rule in rules:
            evidence = self._attempt(rule, _PATIENCE)
            if evidence.certified:
                return rule, evidence
        return None

    def _propose(self, goal: float, count: int) -> list[Rule]:
        """Refit the guide, and find at most `count` wide rules that it expects to reach the goal."""
        self._beam.steer(self._guide.refit())
        if self._last_asked is not None:
            goal = 1 - (1 - goal) * self._bias_of_pool(self._last_asked)
        return [scored.rule for scored in self._beam.search(goal, count)]

    def _bias_of_pool(self, rule: Rule) -> float:
        """A rule's error on the beam's small pool, over that on many draws. It is much the same for similar rules."""
        on_pool = 1 - self._beam.score(rule).precision
        on_many = self._guide.miss_probabilities(self._draw(rule, _CALIBRATION_DRAWS)).mean()
        return float(np.clip((on_pool + 0.005) / (on_many + 0.005), 0.6, 1.5))

    def _attempt(self, rule: Rule, most: int) -> Evidence:
        return self._trial.test(lambda n: self._ask([rule], n)[0], most, largest=1 / self._least_chance)

    def _cost(self, rule: Rule) -> float:
        return self._beam.score(rule).cost

    def _ask(self, rules: list[Rule], n: int) -> list[np.ndarray]:
        """Each rule's losses on fresh perturbations, of which the model sees about `n` in all, in one call.

        This is importance sampling. A perturbation is passed to the model with a chance that grows with the guide's
        probability of a miss. A miss then counts for 1 / chance, and a perturbation that was skipped for 0, so the
        mean loss is unbiased whatever the guide says.
        """
        batches = [self._pick(rule, max(n // len(rules), 1)) for rule in rules]
        picked = _joined(batches)
        hits = self._sampler.hits(self._trial, picked.sources)
        self._guide.learn(picked.sources, hits, picked.weights)
        self._last_asked = rules[0]
        losses = np.zeros(len(picked.among_draws))
        losses[picked.among_draws] = np.where(hits, 0, picked.weights)
        ends = np.cumsum([len(batch.among_draws) for batch in batches])
        return np.split(losses, ends[:-1])

    def _pick(self, rule: Rule, n: int) -> _Picked:
        """Draw perturbations under the rule until `n` are picked."""
        if n > _MOST_DRAWS * self._least_chance:
            return _joined([self._pick(rule, n // 2), self._pick(rule, n - n // 2)])
        sources = self._draw(rule, math.ceil((n + 50) / self._least_chance))
        chances = np.maximum(np.sqrt(self._guide.miss_probabilities(sources)), self._least_chance)
        is_picked = self._sampler.rng.random(len(chances)) < chances
        draws_needed = is_picked.cumsum().searchsorted(n) + 1
        is_picked = is_picked[:draws_needed]
        places = np.flatnonzero(is_picked)
        return _Picked(sources[:, places], 1 / chances[places], is_picked)

    def _draw(self, rule: Rule, n: int) -> np.ndarray:
        return self._sampler.draw(self._conditions(rule), n)

    def _conditions(self, rule: Rule) -> tuple[Condition, ...]:
        return tuple(self._columns[j].condition(span) for j, span in rule)


def _joined(batches: list[_Picked]) -> _Picked:
    return _Picked(*(np.hstack(field) for field in zip(*batches, strict=True)))
