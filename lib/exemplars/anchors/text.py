"""Anchors for text: the words that hold a prediction."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from exemplars.anchors.bounds import Evidence
from exemplars.anchors.inputs import Labeller, check_texts
from exemplars.anchors.trial import Trial, Verdict, stream
from exemplars.anchors.word_search import WordSearch
from exemplars.anchors.words import Perturber, holding, substitutes
from exemplars.errors import InputError, check_count

_SEARCH, _CHECK, _SAMPLE = range(3)  # Independent random streams.
_SCALE = 1 / 3  # Text models are costly, so they are asked in smaller batches than those of tables.


@dataclass(frozen=True)
class TextAnchor(Verdict):
    """The `words` that hold the prediction for `text`, in its order."""

    words: tuple[str, ...]
    text: str = field(repr=False)

    def covers(self, texts: Iterable[str]) -> np.ndarray:
        """For each text, whether it holds all the words: whole, in the same case, in any order."""
        return holding(self.words, check_texts(texts, "The texts"))


class TextAnchorExplainer:
    """Explains a classifier's prediction on a text by the few words that hold it in place.

    In a perturbation, each word outside the anchor is changed with probability one half, wherever it occurs.

    Args:
        model: Has `.predict`, or is a function. It gets a list of strings and returns one label for each.
        texts: Coverage is the share of these that hold an anchor's words.
        replacement: What stands in for a changed word. By default nothing. A string such as "UNK"; a list to draw
            from; or a function from the text's words to one such list for each, such as `MaskedWords()`.
        seed: The same seed and text give the same anchor, whatever was explained before.
        class_names: What a rule calls the classes, as for `AnchorExplainer`.
    """

    def __init__(
        self, model: Any, texts: Iterable[str], *, replacement: Any = "", seed: int = 0, class_names: Any = None
    ) -> None:
        self._labels, self._seed = Labeller(model, class_names), check_count(seed, "seed", least=0)
        self._texts = check_texts(texts, "The texts")
        if not self._texts:
            raise InputError("Give at least one text: coverage is a share of them.")
        self._replacement = replacement if callable(replacement) else substitutes(replacement)
        self._sampling = stream(seed, _SAMPLE)

    def explain(self, text: str, precision_threshold: float = 0.95, max_anchor_size: int | None = None) -> TextAnchor:
        """Find few words of `text`, at most `max_anchor_size`, with which the model keeps its prediction.

        The chance of returning a certified anchor whose true precision is below the threshold is at most 1%.
        """
        trial = Trial(self._labels, precision_threshold, _SCALE, max_anchor_size)
        perturber = Perturber(text, self._replacement, stream(self._seed, _SEARCH, text))
        held, evidence = WordSearch(trial, perturber).run(
            lambda held: holding(perturber.words(held), self._texts).mean()
        )
        return self._anchor(trial, text, perturber.words(held), evidence)

    def check(self, text: str, words: Iterable[str], precision_threshold: float = 0.95) -> TextAnchor:
        """Measure words of your own for `text`. Each call is one attempt, with no correction for earlier calls."""
        trial = Trial(self._labels, precision_threshold, _SCALE)
        perturber = Perturber(text, self._replacement, stream(self._seed, _CHECK, text))
        held = perturber.find(check_texts(words, "The words"))
        return self._anchor(trial, text, perturber.words(held), WordSearch(trial, perturber).attempt(held, least=6))

    def sample(self, anchor: TextAnchor, n: int) -> list[str]:
        """`n` perturbations that keep the anchor's words. Every call draws new ones, none of them from the search."""
        if not isinstance(anchor, TextAnchor):
            raise InputError(f"sample needs the TextAnchor that explain returned, not a {type(anchor).__name__}.")
        perturber = Perturber(anchor.text, self._replacement, self._sampling)
        return perturber.texts(perturber.draw(perturber.find(anchor.words), check_count(n, "n")))

    def _anchor(self, trial: Trial, text: str, words: tuple, evidence: Evidence) -> TextAnchor:
        parts = [repr(word) if place else f"the text holds {word!r}" for place, word in enumerate(words)]
        verdict = trial.verdict(parts, evidence, holding(words, self._texts), "texts")
        return TextAnchor(words=words, text=text, **verdict)
