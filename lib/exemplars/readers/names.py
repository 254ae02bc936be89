"""Names and values as people type them: when two spellings are the same, and how to quote them back."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from exemplars.errors import InputError, as_list

MISSING = re.compile(r"|n/?a|n\.a\.|nan|<na>|null|none|\\n|--|[-?–—.]|#(n/a|div/0!|value!|ref!|name\?|num!|null!)")
NUMBER_LIKE = re.compile(r"\W*\d[\d.,'’ ]*(e[+-]?\d+)?\W*")
TRUE, FLAG = re.compile("true|t|yes|y|1"), re.compile("true|t|yes|y|1|false|f|no|n|0|")


def written(cell: object) -> str:
    """A cell as text, without padding or no-break spaces. A missing number is empty, and 3.0 is "3"."""
    if isinstance(cell, float):
        return "" if cell != cell else str(cell).removesuffix(".0")
    return unicodedata.normalize("NFC", str(cell).replace("\u00a0", " ").strip(" \t\n\r\0\u200b\u3000\ufeff"))


def fold(cell: object) -> str:
    """What remains of a name when letter case, spacing, character width and a trailing ".0" do not count."""
    key = " ".join(unicodedata.normalize("NFKC", written(cell)).casefold().split())
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", key)


def among(name: object, names: Iterable[str]) -> bool:
    """Whether `name` is one of `names`, however it is spelt."""
    return fold(name) in map(fold, names)


def find(name: str, names: Collection[str], what: str, advice: str = "") -> str:
    """The one of `names` that the user means. No name gives none."""
    matches = [name] if not name or name in names else [other for other in names if fold(other) == fold(name)]
    if len(matches) == 1:
        return matches[0]
    near = matches or get_close_matches(name, list(names), n=1)
    hint = f" Did you mean {quoted(near)}?" if near else ""
    raise InputError(f"There is no {what} {name!r}.{hint} The choices are: {quoted(names, 40)}. {advice}".strip())


def find_all(wanted: Iterable[str], names: Collection[str], what: str) -> list[str]:
    """Each of `wanted` is one of `names`, whatever it holds, or else a list of them, such as a,b or [a, b]."""
    found = []
    for text in wanted:
        parts = as_list(text, what, str, True) if text[0] == "[" else next(csv.reader([text]))
        found += [find(part, names, what) for part in ([text] if among(text, names) else parts) if part]
    return found


def listing(parts: Collection[object], most: int = 10) -> str:
    """The first few parts, and how many more there are."""
    return ", ".join(map(str, list(parts)[:most])) + (f" and {len(parts) - most:,} more" if len(parts) > most else "")


def quoted(names: Iterable[str], most: int = 10) -> str:
    """A listing of names in quotes, with long ones cut short."""
    return listing([repr(name if len(name) <= 60 else name[:57] + "...") for name in names], most)
