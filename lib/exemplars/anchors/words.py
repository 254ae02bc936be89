"""Cut a text into words in any script, and put it together again without some of them."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from exemplars.anchors.inputs import check_texts
from exemplars.errors import InputError

Held = frozenset[int]  # Some of a text's distinct words, by number.
Substitutes = str | Iterable[str]  # What may stand in for a word. The empty string drops it.
SubstitutesForEach = Callable[[list[str]], Iterable[Substitutes]]

_MOST_WORDS = 20_000
_MOST_CHARACTERS = 200_000
# Scripts that put no space between words are left out, so each of their characters counts as a word.
_LETTER = r"[[\p{L}\p{N}_]--[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_RUN = rf"{_LETTER}[{_LETTER}\p{{M}}\u200c\u200d\xad]*"
# Letters with inner apostrophes, or else one character with all that is joined to it, such as an emoji.
WORD = regex.compile(rf"({_RUN}(?:['’]{_RUN})*|(?![\s\u200b\ufeff])\X)", regex.VERSION1)


class _Token(NamedTuple):
    """One occurrence of a word."""

    gap: str  # the white space before it
    word: str
    number: int  # among the text's distinct words
    substitutes: list[str]


class Perturber:
    """Draws perturbations of one text. A draw is a row of flags: which of its `distinct` words are kept.

    `replacement` is the list of substitutes for every word, or a function from the words to a list for each.
    """

    def __init__(self, text: str, replacement: list[str] | SubstitutesForEach, rng: np.random.Generator) -> None:
        gaps, words, self._last_gap = _split(text)
        if callable(replacement):
            choices = [check_substitutes(each) for each in replacement(words.copy())]
        else:
            choices = [replacement] * len(words)
        if len(choices) != len(words):
            raise InputError(f"replacement gave {len(choices)} lists for {len(words)} words.")

        self.text = text
        self.distinct: list[str] = []
        self._rng = rng
        self._numbers: dict[str, int] = {}
        self._tokens = []
        for gap, word, substitutes in zip(gaps, words, choices, strict=True):
            if _normal(word) not in self._numbers:
                self._numbers[_normal(word)] = len(self.distinct)
                self.distinct.append(word)
            self._tokens.append(_Token(gap, word, self._numbers[_normal(word)], substitutes))

    def find(self, words: Sequence[str]) -> Held:
        """The numbers of these words."""
        absent = [word for word in words if _normal(word) not in self._numbers]
        if absent:
            raise InputError(f"{absent} are not among the text's words, which begin {self.distinct[:20]}.")
        return frozenset(self._numbers[_normal(word)] for word in words)

    def words(self, held: Held) -> tuple[str, ...]:
        """The words with these numbers, in the text's order."""
        return tuple(self.distinct[number] for number in sorted(held))

    def draw(self, held: Held, n: int, keep: float | np.ndarray = 0.5) -> np.ndarray:
        """`n` draws that keep the `held` words, and each other word with probability `keep`."""
        kept = self._rng.random((n, len(self.distinct)), dtype=np.float32) < keep
        kept[:, list(held)] = True
        return kept

    def texts(self, kept: np.ndarray) -> list[str]:
        """The perturbations themselves."""
        return [self._rebuild(flags.tolist()) for flags in kept]

    def _rebuild(self, kept: list[bool]) -> str:
        """The text with a substitute, or nothing, for each word that is not kept. No change glues words together."""
        uniforms = self._rng.random(len(self._tokens)).tolist()
        text = ""
        previous_is_kept = True
        for (gap, word, number, substitutes), uniform in zip(self._tokens, uniforms, strict=True):
            shown = word if kept[number] else substitutes[int(uniform * len(substitutes))]
            if kept[number] and previous_is_kept:
                text += gap + shown
            elif shown:
                text += (gap or " ") + shown
            previous_is_kept = kept[number]
        text += self._last_gap
        first_is_changed = bool(kept) and not kept[0]
        return text.lstrip() if first_is_changed else text


def check_substitutes(replacement: Substitutes) -> list[str]:
    """One string or several, as a list."""
    choices = check_texts([replacement] if isinstance(replacement, str) else replacement, "The replacements")
    if not choices:
        raise InputError('A list of replacements is empty. To drop words, use "".')
    return choices


def holding(words: Iterable[str], texts: list[str]) -> np.ndarray:
    """For each text, whether it holds all the words."""
    wanted = {_normal(word) for word in words}
    # Looking for substrings first spares most texts the cutting.
    holds = [all(word in text and word in WORD.findall(text) for word in wanted) for text in map(_normal, texts)]
    return np.array(holds, dtype=bool)


def _split(text: str) -> tuple[list[str], list[str], str]:
    """The gap before each word, the words, and the gap after the last."""
    if not isinstance(text, str):
        raise InputError(f"Explain one text at a time, as a string; not a {type(text).__name__}.")
    too_long = InputError(f"A text may have {_MOST_WORDS:,} words and {_MOST_CHARACTERS:,} characters. Cut it up.")
    if len(text) > _MOST_CHARACTERS:
        raise too_long
    *pieces, last_gap = WORD.split(text)
    words = pieces[1::2]
    if len(words) > _MOST_WORDS:
        raise too_long
    return pieces[::2], words, last_gap


def _normal(text: str) -> str:
    """Unicode's composed form, in which two encodings of "é" are equal."""
    return unicodedata.normalize("NFC", text)
