"""Whether a table is one of texts, and which column holds them. A model takes the text or the other columns."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.association import any_bearing, has_bearing
from exemplars.readers.columns import Column
from exemplars.readers.names import fold, quoted, written
from exemplars.readers.reading import Reading

_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")  # some scripts use no spaces
_HAS_LETTER = re.compile(r"(?s).*[^\W\d_eE].*")  # e may be an exponent

# A column of exactly such a name is the text even if its texts are short.
_PLAINEST_NAMES = ("text", "message", "sentence", "review", "tweet")
# By the last word of its name, a column is what the file is about, or is an aside.
_MAIN_WORDS = re.compile(
    "(text|message|sentence|review|tweet|content|headline|article|abstract|post|question|utterance)s?"
    "|sms|body|comment|narrative|transcript"
)
_ASIDE_WORDS = re.compile("(name|note|remark|link|url|path|location|author|bio)s?|address|comments")

_FEW_COLUMNS = 7  # so many beside a text are taken for facts about it, such as its source and its rating
_SOME_COLUMNS = 15  # so many still are, if both the name and the words speak for the text
_FEW_RIVALS = 2  # so many of them may predict the label, if only the name or the words speak for it


def is_free_text(column: Column, alone: bool = False) -> bool:
    """Whether a column holds varied sentences. Less will do if it stands `alone`, or is named like a text."""
    if column.numbers is not None or not column.mostly(_HAS_LETTER):
        return False
    filled = column.cells.ne("").sum()
    words = _mean_words(column)
    if alone or fold(column.name) in _PLAINEST_NAMES:
        return column.distinct > filled / 2 or words >= 3
    is_varied = column.distinct > min(filled / 2, 50)
    is_occasional = filled <= len(column) / 2  # as a column of remarks is
    return words >= (3 if _is_main(column) else 6) and is_varied and not is_occasional


def choose_text(texts: list[Column], others: list[Column], labels: np.ndarray, reading: Reading) -> Column | None:
    """The column of `texts` to read, or None to read the `others`. Where a person would hesitate, it asks."""
    others = [column for column in others if column.numbers is not None or not column.is_too_varied()]
    if len(others) > _FEW_COLUMNS and all(_is_aside(column) for column in texts):
        return None
    rivals = others  # many columns may predict together what none does alone
    if len(others) <= _FEW_COLUMNS:
        rivals = [column for column in others if has_bearing(column.cells, labels, tests=len(others))]
    if rivals and not any(_may_matter(column, len(others), labels) for column in texts):
        return None

    text = _main_text(texts)
    all_texts = ",".join(column.name for column in texts)
    if not rivals:
        return text
    if not _outranks(text, len(others), len(rivals), labels):
        raise InputError(
            f"Column {text.name!r} holds free text, and other columns, such as {rivals[0].name!r}, may predict the "
            f"label. A model takes one or the other. For the text, set `text` to {text.name!r}. For the other "
            f"columns, set `ignore` to {all_texts!r}."
        )
    reading.note(
        f"Chose the text over {quoted(column.name for column in rivals)}, which may also predict the label. "
        f"To use the other columns, set `ignore` to {all_texts!r}."
    )
    return text


def _may_matter(text: Column, others: int, labels: np.ndarray) -> bool:
    """Whether a text could be what the label is about. A remark or an address whose words say nothing is not."""
    is_marginal = _is_aside(text) or (others > _FEW_COLUMNS and not _is_main(text))
    return not is_marginal or _words_have_bearing(text, labels)


def _main_text(texts: list[Column]) -> Column:
    """Of several texts, the one that is named just "text", or is far longer than the rest, as a title's article is."""
    candidates = [column for column in texts if not _is_aside(column)] or texts
    candidates = [column for column in candidates if fold(column.name) == "text"] or candidates
    longest, *rest = sorted(candidates, key=_mean_words, reverse=True)
    if rest and _mean_words(longest) < 2 * _mean_words(rest[0]):
        names = quoted(column.name for column in texts)
        raise InputError(f"Columns {names} all hold free text. Set `text` to one, or name them in `ignore`.")
    return longest


def _outranks(text: Column, others: int, rivals: int, labels: np.ndarray) -> bool:
    """Whether the file is plainly about the text, though so many `rivals` of its `others` may predict the label."""
    if not _words_have_bearing(text, labels):  # a small file may not show it, so the name has to speak for the text
        may_be_a_remark = _last_word(text.name) == "comment"
        return _is_main(text) and not may_be_a_remark and rivals <= _FEW_RIVALS
    if _is_main(text):
        return others <= _SOME_COLUMNS
    return not _is_aside(text) and rivals <= _FEW_RIVALS


def _words_have_bearing(text: Column, labels: np.ndarray) -> bool:
    """Whether one of the hundred commonest words has a bearing on the label."""
    documents = [set(_WORD.findall(written(cell).lower())) for cell in text.cells]
    counts = Counter(word for document in documents for word in sorted(document))
    has_word = {word: [word in document for document in documents] for word, _ in counts.most_common(100)}
    return any_bearing(pd.DataFrame(has_word), labels)


def _mean_words(column: Column) -> float:
    return float(np.mean([len(_WORD.findall(value)) for value in column.sample]))


def _is_main(column: Column) -> bool:
    return _MAIN_WORDS.fullmatch(_last_word(column.name)) is not None


def _is_aside(column: Column) -> bool:
    return _ASIDE_WORDS.fullmatch(_last_word(column.name)) is not None


def _last_word(name: str) -> str:
    """The "text" of review_text, ReviewText and REVIEW TEXT."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return words[-1].lower() if words else ""
