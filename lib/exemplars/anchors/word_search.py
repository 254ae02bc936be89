"""The search for the fewest words that hold a text's prediction."""

from collections.abc import Callable

import numpy as np

from exemplars.anchors.bounds import Evidence
from exemplars.anchors.trial import Trial
from exemplars.anchors.words import Held, Perturber

_WIDTH = 3  # The rules of each length that the search follows.
_MARGIN = 0.3  # How far above the threshold a rule must look, to be worth an attempt.
_PATIENCE = 60  # The most units of samples that one attempt takes.
_BUDGET = 200  # The units after which a certified rule is pruned no further.
_SLOW_STEPS = 12  # After this many words, each step adds half as many again.
_MOST_HELD = 200
_CALL = 20_000_000  # The most characters that one model call gets.


class WordSearch:
    """A beam search that adds one word at a time. One batch under a rule scores all of its extensions at once."""

    def __init__(self, trial: Trial, perturber: Perturber) -> None:
        self._trial, self._perturber, self._unit = trial, perturber, trial.unit
        self._goal = trial.goal(_MARGIN)
        self._hits: dict[int, bool] = {}  # By each text's hash, so that the model is never asked about one twice.
        self._batches: list[tuple] = []  # A rule, draws under it, and their hits.
        self._tried: dict[Held, Evidence] = {}

    def run(self, coverage: Callable[[Held], float]) -> tuple[Held, Evidence]:
        """The first rule that is certified, pruned; or else the one that came closest. `coverage` breaks ties."""
        beam: list[Held] = [frozenset()]
        max_size = min(self._trial.max_size, len(self._perturber.distinct), _MOST_HELD)
        while True:
            self._explore(beam, self._unit)
            beam.sort(key=self._estimate, reverse=True)
            sure = sorted((held for held in beam if self._estimate(held) == 1), key=coverage, reverse=True)
            if (found := self._first_certified(sure + beam)) is not None:
                return self._prune(found)
            if len(beam[0]) == max_size:
                return beam[0], self._tried.get(beam[0]) or self.attempt(beam[0])
            beam = self._extend(beam, max_size)

    def attempt(self, held: Held, least: int = 1) -> Evidence:
        """Try to certify a rule, on fresh samples."""
        self._tried[held] = self._trial.test(lambda n: ~self._explore([held], n), _PATIENCE, least)
        return self._tried[held]

    def _first_certified(self, rules: list[Held]) -> Held | None:
        for held in rules:
            hopeful = held not in self._tried and self._estimate(held) >= self._goal
            if hopeful and self.attempt(held).certified:
                return held
        return None

    def _extend(self, beam: list[Held], max_size: int) -> list[Held]:
        """The most promising longer rules."""
        hopeless = self._estimate(beam[0]) < 0.1
        scores: dict[Held, float] = {}
        for held in beam[:1] if hopeless else beam:
            gains = self._needs(held) if hopeless else self._gains(held)
            best = [j for j in np.argsort(-gains, kind="stable").tolist() if j not in held]
            if len(held) >= _SLOW_STEPS:
                return [held | frozenset(best[: min(len(held) // 2, max_size - len(held))])]
            scores |= {held | {j}: gains[j] for j in best[: 1 if hopeless else _WIDTH]}
        return sorted(scores, key=lambda held: -scores[held])[:_WIDTH]

    def _gains(self, held: Held) -> np.ndarray:
        """For each word, the share of hits among the draws that keep it."""
        kept, hits = self._under(held)
        return (kept[hits].sum(axis=0) + hits.mean()) / (kept.sum(axis=0) + 1)

    def _needs(self, held: Held) -> np.ndarray:
        """For each word, how much changing it hurts in draws that change little. For when ordinary draws all miss."""
        rates = np.geomspace(0.5 / len(self._perturber.distinct), 0.5, 4 * self._unit)
        kept = self._perturber.draw(held, len(rates), 1 - rates[:, None])
        hits = self._keeps(kept)
        usual = np.repeat([part.mean() for part in np.split(hits, 4)], len(hits) // 4)
        return (usual - hits) @ ~kept / np.sqrt((usual * (1 - usual)) @ ~kept + 1)

    def _prune(self, held: Held) -> tuple[Held, Evidence]:
        """Give up words for as long as the rest is certified."""
        while len(held) > 1 and self._trial.rows_predicted < _BUDGET * self._unit:
            shorter = [held - {j} for j in sorted(held)]
            if doubtful := [rule for rule in shorter if self._in_doubt(rule)]:
                self._explore(doubtful, max(self._unit // len(doubtful), 30))
            if (found := self._first_certified(sorted(shorter, key=self._estimate, reverse=True)[:2])) is None:
                break
            held = found
        return held, self._tried[held]

    def _under(self, held: Held) -> tuple[np.ndarray, np.ndarray]:
        """The draws so far that are fair samples for this rule, and their hits."""
        _, draws, hits = zip(*(batch for batch in self._batches if batch[0] <= held), strict=True)
        kept = np.vstack(draws)
        fair = kept[:, list(held)].all(axis=1)
        return kept[fair], np.hstack(hits)[fair]

    def _estimate(self, held: Held) -> float:
        hits = self._under(held)[1]
        return hits.sum() / max(len(hits), 1)

    def _in_doubt(self, held: Held) -> bool:
        hits = self._under(held)[1]
        return len(hits) < 30 or hits.mean() + 2 * hits.std() / len(hits) ** 0.5 >= self._goal

    def _explore(self, rules: list[Held], n: int) -> np.ndarray:
        """The hits of `n` new draws under each rule."""
        draws = [self._perturber.draw(held, n) for held in rules]
        hits = self._keeps(np.vstack(draws))
        self._batches += zip(rules, draws, np.split(hits, len(rules)), strict=True)
        return hits

    def _keeps(self, kept: np.ndarray) -> np.ndarray:
        """For each draw, whether the model keeps its prediction. One model call, unless the text is very long."""
        text, hits = self._perturber.text, []
        for part in np.array_split(kept, len(kept) * len(text) // _CALL + 1):
            texts = self._perturber.texts(part)
            if new := [each for each in dict.fromkeys([text, *texts]) if hash(each) not in self._hits]:
                new.reverse()  # The explained text comes last.
                self._hits.update(zip(map(hash, new), self._trial.hits(new), strict=True))
            hits += [self._hits[hash(each)] for each in texts]
        return np.array(hits)
