"""Substitutes for words, from a masked language model. The only part of `exemplars.anchors` that needs transformers."""

from exemplars.errors import InputError, check_count

_CONTEXT = 30  # The words on each side that the language model sees.


class MaskedWords:
    """A `replacement` for `TextAnchorExplainer`: for each word, others that a language model would put there.

    Parameters
    ----------
    model : str
        A masked language model: its name on the Hugging Face Hub, from which it is downloaded, or its folder.
    count : int
        The most substitutes for each word.

    Examples
    --------
    >>> from exemplars.anchors import MaskedWords
    >>> substitutes = MaskedWords(count=3)  # doctest: +SKIP
    >>> [len(choices) for choices in substitutes(["win", "a", "prize"])]  # doctest: +SKIP
    [3, 3, 3]
    """

    def __init__(self, model: str = "distilbert/distilbert-base-uncased", count: int = 20) -> None:
        from transformers import pipeline

        self._count = check_count(count, "count")
        try:
            self._fill_mask = pipeline("fill-mask", model=model)
        except (OSError, ValueError) as error:
            raise InputError(f"Could not load the masked language model {model!r}: {error}") from error

    def __call__(self, words: list[str]) -> list[list[str]]:
        return [self._substitutes(words, place) for place in range(len(words))]

    def _substitutes(self, words: list[str], place: int) -> list[str]:
        """Other whole words for this place. If the model offers none, the word is dropped."""
        tokenizer = self._fill_mask.tokenizer
        assert tokenizer is not None
        before = words[max(place - _CONTEXT, 0) : place]
        after = words[place + 1 : place + 1 + _CONTEXT]
        masked = " ".join([*before, tokenizer.mask_token, *after])
        guesses = [guess["token_str"].strip() for guess in self._fill_mask(masked, top_k=2 * self._count)]
        whole = [guess for guess in guesses if not guess.startswith("##") and guess not in tokenizer.all_special_tokens]
        others = [guess for guess in whole if guess.casefold() != words[place].casefold()]
        return others[: self._count] or [""]
