"""Names and values as people type them: when two spellings are the same, and how to quote them back."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from exemplars.errors import InputError, as_list

# These hold values as `fold` gives them, in lower case.
_EXCEL_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING = {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "none", "\\n", "?", ".", "-", "--", "–", "—"} | _EXCEL_ERRORS
TRUE = {"true", "t", "yes", "y", "1"}
TRUE_OR_FALSE = TRUE | {"false", "f", "no", "n", "0", ""}

PADDING = " \t\n\r\0\u00a0\u200b\u3000\ufeff"
_NUMBER_LIKE = re.compile(r"\W*\d[\d.,'’ ]*(e[+-]?\d+)?\W*")


def written(cell: object) -> str:
    """A cell as text, without padding or no-break spaces. A missing number is empty, and 3.0 is "3"."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    text = str(cell).strip(PADDING).replace("\u00a0", " ")
    return unicodedata.normalize("NFC", text)


def fold(cell: object) -> str:
    """What remains of a name when letter case, spacing, character width and a trailing ".0" do not count."""
    text = unicodedata.normalize("NFKC", written(cell)).casefold()
    text = " ".join(text.split())
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)


def is_number_like(text: str) -> bool:
    """Whether a text is a number in any country's style, with any signs around it."""
    return _NUMBER_LIKE.fullmatch(text) is not None


def among(name: object, names: Iterable[object]) -> bool:
    """Whether `name` is one of `names`, however it is spelt."""
    return fold(name) in map(fold, names)


def find(name: str, names: Collection[str], what: str, advice: str = "") -> str:
    """The one of `names` that the user means. An empty name stays empty."""
    if not name or name in names:
        return name
    matches = [other for other in names if fold(other) == fold(name)]
    if len(matches) == 1:
        return matches[0]
    near = matches or get_close_matches(name, list(names), n=1)
    hint = f" Did you mean {quoted(near)}?" if near else ""
    raise InputError(f"There is no {what} {name!r}.{hint} The choices are: {quoted(names, 40)}. {advice}".strip())


def find_all(wanted: Iterable[str], names: Collection[str], what: str) -> list[str]:
    """Each of `wanted` is one of `names`, whatever it holds, or else a list of them, such as a,b or [a, b]."""
    found = []
    for text in wanted:
        if text in names or among(text, names):
            parts = [text]
        elif text.startswith("["):
            parts = as_list(text, what, kind=str, empty=True)
        else:
            parts = next(csv.reader([text]))
        found += [find(part, names, what) for part in parts if part]
    return found


def listing(parts: Collection[object], most: int = 10) -> str:
    """The first few parts, and how many more there are."""
    first = ", ".join(map(str, list(parts)[:most]))
    return f"{first} and {len(parts) - most:,} more" if len(parts) > most else first


def quoted(names: Iterable[str], most: int = 10) -> str:
    """A listing of names in quotes, with long ones cut short."""
    return listing([repr(name if len(name) <= 60 else name[:57] + "...") for name in names], most)
