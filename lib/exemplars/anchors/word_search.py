"""The search for the fewest words that hold a text's prediction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exemplars.anchors.bounds import Evidence
from exemplars.anchors.trial import Trial
from exemplars.anchors.words import Held, Perturber

_WIDTH = 3  # The rules of each length that the search follows.
_MARGIN = 0.3  # How far above the threshold a rule must look, to be worth an attempt.
_PATIENCE = 60  # The most units of samples that one attempt takes.
_BUDGET = 200  # The units after which a certified rule is pruned no further.
_ENOUGH_DRAWS = 30  # to give up on a rule
_TOO_FEW_HITS = 0.1  # Under this precision, ordinary draws cannot tell which word to add.
_SLOW_STEPS = 12  # After this many words, each step adds half as many again.
_MOST_HELD = 200
_MOST_CHARACTERS = 20_000_000  # in one call of the model


class _Batch(NamedTuple):
    """Draws under one rule, and whether the model kept its prediction on each."""

    held: Held
    kept: np.ndarray
    hits: np.ndarray


class WordSearch:
    """A beam search that adds one word at a time. One batch under a rule scores all of its extensions at once."""

    def __init__(self, trial: Trial, perturber: Perturber) -> None:
        self._trial = trial
        self._perturber = perturber
        self._goal = trial.goal(_MARGIN)
        self._answers: dict[int, bool] = {}  # By each text's hash, so that the model is never asked about one twice.
        self._batches: list[_Batch] = []
        self._attempted: dict[Held, Evidence] = {}

    def run(self, coverage: Callable[[Held], float]) -> tuple[Held, Evidence]:
        """The first rule that is certified, pruned; or else the one that came closest. `coverage` breaks ties."""
        beam: list[Held] = [frozenset()]
        max_size = min(self._trial.max_size, len(self._perturber.distinct), _MOST_HELD)
        while True:
            self._sample(beam, self._trial.unit)
            beam.sort(key=self._precision, reverse=True)
            flawless = [held for held in beam if self._precision(held) == 1]
            certified = self._first_certified(sorted(flawless, key=coverage, reverse=True) + beam)
            if certified is not None:
                pruned = self._prune(certified)
                return pruned, self._attempted[pruned]
            best = beam[0]
            if len(best) == max_size:
                return best, self._attempted[best] if best in self._attempted else self.attempt(best)
            beam = self._extend(beam, max_size)

    def attempt(self, held: Held, least: int = 1) -> Evidence:
        """Try to certify a rule, on at least `least` units of fresh samples."""
        self._attempted[held] = self._trial.test(lambda n: ~self._sample([held], n), _PATIENCE, least)
        return self._attempted[held]

    def _first_certified(self, rules: list[Held]) -> Held | None:
        for held in rules:
            hopeful = held not in self._attempted and self._precision(held) >= self._goal
            if hopeful and self.attempt(held).certified:
                return held
        return None

    def _extend(self, beam: list[Held], max_size: int) -> list[Held]:
        """The most promising longer rules."""
        if self._precision(beam[0]) < _TOO_FEW_HITS:
            width, score_words = 1, self._harm_of_changing
        else:
            width, score_words = _WIDTH, self._precision_if_held
        longer: dict[Held, float] = {}
        for held in beam[:width]:
            scores = score_words(held)
            best_first = [word for word in np.argsort(-scores, kind="stable").tolist() if word not in held]
            if len(held) >= _SLOW_STEPS:
                added = min(len(held) // 2, max_size - len(held))
                return [held | frozenset(best_first[:added])]
            for word in best_first[:width]:
                longer[held | {word}] = scores[word]
        return sorted(longer, key=lambda held: -longer[held])[:_WIDTH]

    def _precision_if_held(self, held: Held) -> np.ndarray:
        """For each word, the share of hits among the draws that keep it, drawn a little toward that of all draws."""
        _, kept, hits = self._draws_under(held)
        return (kept[hits].sum(axis=0) + hits.mean()) / (kept.sum(axis=0) + 1)

    def _harm_of_changing(self, held: Held) -> np.ndarray:
        """For each word, a z-score of the misses that come with changing it, in new draws that change few words."""
        groups = 4
        change_rates = np.geomspace(0.5 / len(self._perturber.distinct), 0.5, groups * self._trial.unit)
        kept = self._perturber.draw(held, len(change_rates), keep=1 - change_rates[:, None])
        hits = self._hits(kept)
        expected = np.repeat([group.mean() for group in np.split(hits, groups)], self._trial.unit)
        extra_misses = (expected - hits) @ ~kept
        variance = (expected * (1 - expected)) @ ~kept
        return extra_misses / np.sqrt(variance + 1)

    def _prune(self, held: Held) -> Held:
        """Give up words for as long as the rest is certified."""
        while len(held) > 1 and self._trial.rows_predicted < _BUDGET * self._trial.unit:
            shorter = [held - {word} for word in sorted(held)]
            undecided = [rule for rule in shorter if self._may_reach_goal(rule)]
            if undecided:
                self._sample(undecided, max(self._trial.unit // len(undecided), _ENOUGH_DRAWS))
            certified = self._first_certified(sorted(shorter, key=self._precision, reverse=True)[:2])
            if certified is None:
                break
            held = certified
        return held

    def _draws_under(self, held: Held) -> _Batch:
        """The draws so far that are fair samples for this rule: those under a part of it that kept the rest too."""
        batches = [batch for batch in self._batches if batch.held <= held]
        kept = np.vstack([batch.kept for batch in batches])
        hits = np.hstack([batch.hits for batch in batches])
        fair = kept[:, list(held)].all(axis=1)
        return _Batch(held, kept[fair], hits[fair])

    def _precision(self, held: Held) -> float:
        hits = self._draws_under(held).hits
        return hits.sum() / max(len(hits), 1)

    def _may_reach_goal(self, held: Held) -> bool:
        hits = self._draws_under(held).hits
        return len(hits) < _ENOUGH_DRAWS or hits.mean() + 2 * hits.std() / len(hits) ** 0.5 >= self._goal

    def _sample(self, rules: list[Held], n: int) -> np.ndarray:
        """The hits of `n` new draws under each rule."""
        draws = [self._perturber.draw(held, n) for held in rules]
        hits = self._hits(np.vstack(draws))
        self._batches += map(_Batch, rules, draws, np.split(hits, len(rules)))
        return hits

    def _hits(self, kept: np.ndarray) -> np.ndarray:
        """For each draw, whether the model keeps its prediction. One model call, unless the text is very long."""
        explained = self._perturber.text
        calls = len(kept) * len(explained) // _MOST_CHARACTERS + 1
        hits = []
        for part in np.array_split(kept, calls):
            texts = self._perturber.texts(part)
            new = [text for text in dict.fromkeys([explained, *texts]) if hash(text) not in self._answers]
            if new:
                new.reverse()  # The trial expects the explained text last.
                self._answers.update(zip(map(hash, new), self._trial.hits(new), strict=True))
            hits += [self._answers[hash(text)] for text in texts]
        return np.array(hits)
