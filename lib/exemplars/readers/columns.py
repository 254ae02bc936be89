"""What a column's name and cells say about its role."""

import re

import numpy as np
import pandas as pd

from exemplars.readers.names import FLAG, MISSING, NUMBER_LIKE, TRUE, among, fold, written

UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
_IDENTIFIER = re.compile(
    r"(?i:unnamed: .*|__index_level_\d+__|#|index|idx|row|no\.?|nr\.?|(.*[ _.-])?(uu|gu)?id|id[ _.-].*)|.*[a-z]I[dD]"
)
_KEY = re.compile(
    r"(\b|_|(?<=[a-z])(?=[A-Z]))(?i:no|nr|nbr|num|number|code|key|ref|serial|zip|zipcode|postcode|phone|account|acct"
    r"|customer|member|user|patient|subject|participant|ticket|invoice|order|case)\.?$|#$"
)
VAGUE_FLAGS = ("split", "train", "holdout")  # a true/false column of this name may also be a feature
_SPLIT_FLAG = re.compile("|".join(["is.?(train(ing)?|test|val|holdout)", "(i[sn].?)?(train|test).?set", *VAGUE_FLAGS]))
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"(?i)(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[ -]{_MONTH}[ -]\d+|{_MONTH} \d\d?, \d+|\d\d?:\d\d)"
    r"([ t:][\d:.+ apmzutc-]*)?"
)
_WORD = r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+"  # some scripts use no spaces


def _sample(column: pd.Series) -> pd.Series:
    """The column's first 300 different values, without the missing ones."""
    values = map(written, column.unique()[:300])
    return pd.Series([value for value in values if not MISSING.fullmatch(value.lower())], dtype=object)


def useless(column: pd.Series) -> str:
    """Why a column is plainly neither the text nor a feature."""
    sample = _sample(column)
    if sample.empty or column.nunique(dropna=False) == 1:
        return "empty, or the same in every row"
    named = _IDENTIFIER.fullmatch(column.name) and not sample.str.fullmatch(r"-?\d+[.,]\d*[1-9]\d*").any()
    if named and column.nunique() > 0.95 * len(column):
        return "an identifier"
    return "dates or times" if sample.str.fullmatch(_DATE).mean() > 0.5 else ""


def is_free_text(column: pd.Series, alone: bool = False) -> bool:
    """Whether a column holds varied sentences. Less will do if it stands `alone`, or is named like a text."""
    sample, filled = _sample(column), column.ne("").sum()
    if not sample.str.contains(r"[^\W\d_eE]").mean() > 0.5:
        return False
    words, distinct = sample.str.count(_WORD).mean(), column.nunique()
    if alone or re.fullmatch("text|message|sentence|review|tweet", fold(column.name)):
        return distinct > filled / 2 or words >= 3
    return words >= 6 and distinct > min(filled / 2, 50) and filled > len(column) / 2  # not an occasional remark


def may_identify(column: pd.Series, numbers: np.ndarray | None) -> bool:
    """Whether a column could as well hold identifiers.

    It could if it is named like them, has a great many codes, or has different whole numbers, ordered or crowded.
    """
    named = bool(_IDENTIFIER.fullmatch(column.name) or (_KEY.search(column.name) and column.nunique() > 20))
    if numbers is None:
        return column.nunique() > (20 if named else 1000)
    values = numbers[np.isfinite(numbers)]
    distinct, steps = np.unique(values), np.diff(values)
    if len(distinct) < 3 or (distinct % 1).any() or distinct[0] < 0:
        return False
    ordered, long = (steps >= 0).all() or (steps <= 0).all(), distinct[0] > max(1e7, distinct[-1] / 10)
    crowded = np.median(np.diff(distinct)) <= max(1, distinct[0] / len(distinct) / 10)
    return named or (len(distinct) > max(10, 0.95 * len(values)) and (ordered or crowded or long))


def sides(column: pd.Series) -> pd.Series:
    """Each cell of a split column as "train" or "test", where it says so in words or, as in `is_test`, by a flag."""
    keys = column.map(fold)
    if keys.str.fullmatch(FLAG).all():
        return keys.str.fullmatch(TRUE).eq("train" in fold(column.name)).map({True: "train", False: "test"})
    keys = keys.str.replace(r"^train(ing)?( set)?\.?$", "train", regex=True)
    return keys.str.replace(r"^(test(ing)?|val|valid|validation|dev|eval|holdout)( set)?\.?$", "test", regex=True)


def marks_split(column: pd.Series) -> bool:
    """Whether a column seems to mark the rows as train or test. A flag named just `test` may be a medical one."""
    if not _SPLIT_FLAG.fullmatch(fold(column.name)) and not among("train", _sample(column).str[:5]):
        return False
    side = sides(column)
    return {"train", "test"} <= set(side) and side.isin(["train", "test", ""]).mean() > 0.5


def header_is_data(cells: pd.DataFrame, label: str) -> bool:
    """Whether the label column's name is a label, and half of the names look like their cells."""
    alike = [NUMBER_LIKE.fullmatch(name) or name in set(cells.iloc[:300, i]) for i, name in enumerate(cells)]
    numbered = list(cells) == list(map(str, range(len(alike))))  # as pandas names them
    return not numbered and 2 * sum(map(bool, alike)) >= len(alike) and among(label, cells[label].to_numpy().flat)


def fingerprints(features: pd.DataFrame) -> np.ndarray:
    """Equal for copies, and 0 for rows that chance would repeat anyway, as in a table of sex and class alone."""
    expected = len(features)
    for _, column in features.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= np.bincount(codes)[codes] / len(codes)
    return pd.util.hash_pandas_object(features, index=False).to_numpy() * (expected <= 1)
