"""Cut a text into words in any script, and put it together again without some of them."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import regex

from exemplars.anchors.inputs import check_texts
from exemplars.errors import InputError

Held = frozenset[int]  # Some of a text's distinct words, by number.

_MOST_WORDS, _MOST_CHARACTERS = 20_000, 200_000
# Scripts that put no space between words are left out, so each of their characters counts as a word.
_LETTER = r"[[\p{L}\p{N}_]--[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_RUN = rf"{_LETTER}[{_LETTER}\p{{M}}\u200c\u200d\xad]*"
# Letters with inner apostrophes, or else one character with all that is joined to it, such as an emoji.
WORD = regex.compile(rf"({_RUN}(?:['’]{_RUN})*|(?![\s\u200b\ufeff])\X)", regex.VERSION1)


class Perturber:
    """Draws perturbations of one text. A draw is a row of flags: which of its `distinct` words are kept.

    `replacement` is the list of substitutes for every word, or a function from the words to a list for each.
    """

    def __init__(self, text: str, replacement: Any, rng: np.random.Generator) -> None:
        if not isinstance(text, str):
            raise InputError(f"Explain one text at a time, as a string; not a {type(text).__name__}.")
        if len(text) > _MOST_CHARACTERS or len(pieces := WORD.split(text)) // 2 > _MOST_WORDS:
            raise InputError(f"A text may have {_MOST_WORDS:,} words and {_MOST_CHARACTERS:,} characters. Cut it up.")
        self.text, self._rng, self._tail = text, rng, pieces.pop()
        gaps, words = pieces[::2], pieces[1::2]
        choices = (
            list(map(substitutes, replacement(words.copy()))) if callable(replacement) else [replacement] * len(words)
        )
        if len(choices) != len(words):
            raise InputError(f"replacement gave {len(choices)} lists for {len(words)} words.")
        self._numbers = {word: j for j, word in enumerate(dict.fromkeys(map(_normal, words)))}
        owners = [self._numbers[_normal(word)] for word in words]
        self.distinct = [words[place] for place in np.unique(owners, return_index=True)[1]]
        self._places = list(zip(gaps, words, owners, choices, strict=True))

    def find(self, words: list[str] | tuple) -> Held:
        """The numbers of these words."""
        if absent := [word for word in words if _normal(word) not in self._numbers]:
            raise InputError(f"{absent} are not among the text's words, which begin {self.distinct[:20]}.")
        return frozenset(self._numbers[_normal(word)] for word in words)

    def words(self, held: Held) -> tuple[str, ...]:
        """The words with these numbers, in the text's order."""
        return tuple(self.distinct[j] for j in sorted(held))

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
        text, intact, chances = "", True, self._rng.random(len(self._places)).tolist()
        for (gap, word, owner, choices), chance in zip(self._places, chances, strict=True):
            if kept[owner]:
                text += (gap if intact else gap or " ") + word
            elif substitute := choices[int(chance * len(choices))]:
                text += (gap or " ") + substitute
            intact = kept[owner]
        return text + self._tail if all(kept[:1]) else (text + self._tail).lstrip()


def substitutes(replacement: Any) -> list[str]:
    """One string or several, as a list."""
    choices = check_texts([replacement] if isinstance(replacement, str) else replacement, "The replacements")
    if not choices:
        raise InputError('A list of replacements is empty. To drop words, use "".')
    return choices


def holding(words: Iterable[str], texts: list[str]) -> np.ndarray:
    """For each text, whether it holds all the words."""
    wanted = set(map(_normal, words))
    # Looking for substrings first spares most texts the cutting.
    holds = [all(word in text and word in WORD.findall(text) for word in wanted) for text in map(_normal, texts)]
    return np.array(holds, dtype=bool)


def _normal(text: str) -> str:
    """Unicode's composed form, in which two encodings of "é" are equal."""
    return unicodedata.normalize("NFC", text)
