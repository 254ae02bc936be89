"""Anchors for text: the words that hold a prediction."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from exemplars.anchors.bounds import Evidence
from exemplars.anchors.inputs import ClassNames, Labeller, Model, check_texts
from exemplars.anchors.trial import Trial, Verdict, random_stream
from exemplars.anchors.word_search import WordSearch
from exemplars.anchors.words import Held, Perturber, Substitutes, SubstitutesForEach, check_substitutes, holding
from exemplars.errors import InputError, check_count

_SEARCH, _CHECK, _SAMPLE = range(3)  # Independent random streams.
_SCALE = 1 / 3  # Text models are costly, so they are asked in smaller batches than those of tables.
_LEAST_CHECKED = 6  # Units of samples for a rule of the user's.


@dataclass(frozen=True)
class TextAnchor(Verdict):
    """The words that hold a text's prediction, and the evidence for them. `TextAnchorExplainer.explain` makes one.

    Parameters
    ----------
    rule, prediction, class_name, precision, lower_bound, certified, reason
        As for `Anchor`.
    coverage : float
        The share of the explainer's texts that hold all the words.
    rows_predicted : int
        How many texts the model was asked about.
    words : tuple of str
        The anchor's words, in the text's order.
    text : str
        The explained text.

    Examples
    --------
    >>> from exemplars.anchors import TextAnchorExplainer
    >>> explainer = TextAnchorExplainer(lambda texts: ["win" in text for text in texts], ["win cash", "hello"])
    >>> anchor = explainer.explain("you win a prize")
    >>> anchor.words, anchor.covers(["win now", "winter"])
    (('win',), array([ True, False]))
    """

    words: tuple[str, ...]
    text: str = field(repr=False)

    def covers(self, texts: Iterable[str]) -> np.ndarray:
        """Find the texts that the rule applies to.

        Parameters
        ----------
        texts : list of str
            The texts to test.

        Returns
        -------
        ndarray of bool
            Whether each holds all the words: whole, in the same case, and in any order.
        """
        return holding(self.words, check_texts(texts, "The texts"))


class TextAnchorExplainer:
    """Explain a classifier's prediction on a text by the few words that hold it in place.

    In a perturbation, each word outside the anchor is changed with probability one half, wherever it occurs.

    Parameters
    ----------
    model : function, or object with `predict`
        It gets a list of strings, and returns one label for each.
    texts : list of str
        Coverage is the share of these that hold an anchor's words.
    replacement : str, list of str or function
        What stands in for a changed word. By default it is dropped. Give a string such as "UNK"; a list to draw
        from; or a function from the text's words to one such list for each, such as `MaskedWords()`.
    seed : int
        The same seed and text give the same anchor, whatever was explained before.
    class_names : dict or list, optional
        What a rule calls the classes, as for `AnchorExplainer`.

    Examples
    --------
    >>> from exemplars.anchors import TextAnchorExplainer
    >>> def spam_filter(texts):
    ...     return ["spam" if "free" in text else "ham" for text in texts]
    >>> TextAnchorExplainer(spam_filter, ["free entry", "see you"]).explain("a free holiday").rule
    "IF the text holds 'free' THEN spam"
    """

    def __init__(
        self,
        model: Model,
        texts: Iterable[str],
        *,
        replacement: Substitutes | SubstitutesForEach = "",
        seed: int = 0,
        class_names: ClassNames | None = None,
    ) -> None:
        self._labeller = Labeller(model, class_names)
        self._seed = check_count(seed, "seed", least=0)
        self._texts = check_texts(texts, "The texts")
        if not self._texts:
            raise InputError("Give at least one text: coverage is a share of them.")
        self._replacement = replacement if callable(replacement) else check_substitutes(replacement)
        self._sample_rng = random_stream(seed, _SAMPLE)

    def explain(self, text: str, precision_threshold: float = 0.95, max_anchor_size: int | None = None) -> TextAnchor:
        """Find few words of a text with which the model keeps its prediction.

        The chance of returning a certified anchor whose true precision is below the threshold is at most 1%.

        Parameters
        ----------
        text : str
            The text to explain.
        precision_threshold : float
            The share of perturbations that must keep the prediction.
        max_anchor_size : int, optional
            The most words that the anchor may have.

        Returns
        -------
        TextAnchor
            The words. If none could be certified they are the closest, and `reason` says so.
        """
        trial = Trial(self._labeller, precision_threshold, _SCALE, max_anchor_size)
        perturber = Perturber(text, self._replacement, random_stream(self._seed, _SEARCH, text))

        def coverage(held: Held) -> float:
            return holding(perturber.words(held), self._texts).mean()

        held, evidence = WordSearch(trial, perturber).run(coverage)
        return self._anchor(trial, text, perturber.words(held), evidence)

    def check(self, text: str, words: Iterable[str], precision_threshold: float = 0.95) -> TextAnchor:
        """Measure words of your own. Each call is one attempt, with no correction for earlier calls.

        Parameters
        ----------
        text : str
            The text whose prediction they should hold.
        words : list of str
            Some of its words. The list may be empty.
        precision_threshold : float
            The precision that they must reach to be certified.

        Returns
        -------
        TextAnchor
            Your words, with their precision and coverage.
        """
        trial = Trial(self._labeller, precision_threshold, _SCALE)
        perturber = Perturber(text, self._replacement, random_stream(self._seed, _CHECK, text))
        held = perturber.find(check_texts(words, "The words"))
        evidence = WordSearch(trial, perturber).attempt(held, _LEAST_CHECKED)
        return self._anchor(trial, text, perturber.words(held), evidence)

    def sample(self, anchor: TextAnchor, n: int) -> list[str]:
        """Draw perturbations that keep an anchor's words. Every call draws new ones, none of them from the search.

        Parameters
        ----------
        anchor : TextAnchor
            The result of `explain` or `check`.
        n : int
            How many to draw.

        Returns
        -------
        list of str
            The perturbations.
        """
        if not isinstance(anchor, TextAnchor):
            raise InputError(f"sample needs the TextAnchor that explain returned, not a {type(anchor).__name__}.")
        perturber = Perturber(anchor.text, self._replacement, self._sample_rng)
        kept = perturber.draw(perturber.find(anchor.words), check_count(n, "n"))
        return perturber.texts(kept)

    def _anchor(self, trial: Trial, text: str, words: tuple[str, ...], evidence: Evidence) -> TextAnchor:
        parts = [repr(word) for word in words]
        if parts:
            parts[0] = f"the text holds {parts[0]}"
        verdict = trial.verdict(parts, evidence, holding(words, self._texts), "texts")
        return TextAnchor(**vars(verdict), words=words, text=text)
