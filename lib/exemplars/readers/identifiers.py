"""Columns that only name the rows. As a feature, one would leak the label of a file that is sorted by class."""

import re

import numpy as np

from exemplars.readers.columns import Column

# Names that say "identifier": id, patient_id, customerId, and the index that pandas writes.
_ID_NAME = re.compile(
    r"(?i:unnamed: .*|__index_level_\d+__|rownames|(.*[ _.-])?(uu|gu)?id|id[ _.-].*)|.*[a-z]I[dD]",
)
# Names that say so if nearly every value differs. NO may also be a gas, and an index a measurement.
_COUNTER_NAME = re.compile(r"(?i)#|index|idx|row|no\.?|nr\.?")
# Names that only suggest it, by their last word: account_no, zipCode, Case #.
_KEY_NAME = re.compile(
    r"(\b|_|(?<=[a-z])(?=[A-Z]))(?i:no|nr|nbr|num|number|code|key|ref|serial|s/?n|sno|zip|zipcode|postcode|phone"
    r"|account|acct|customer|member|user|patient|subject|participant|ticket|invoice|order|case|obs|record)\.?$|#$"
)
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")


def is_identifier(column: Column) -> bool:
    """Whether both the name and the values say that a column names the rows."""
    name = column.name
    if not (_ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name) or _KEY_NAME.search(name)):
        return False
    if any(map(_FRACTION.fullmatch, column.sample)):  # those are measured
        return False
    share_distinct = column.distinct / len(column)
    if name.lower() == "id" and column.distinct > 20:  # it may name a person who has several rows
        return True
    if _ID_NAME.fullmatch(name):
        return share_distinct > 0.5
    if _COUNTER_NAME.fullmatch(name) and share_distinct > 0.95:
        return True
    return share_distinct > 0.5 and column.numbers is not None and _are_serial(column.numbers)


def may_identify(column: Column, numbers: np.ndarray | None) -> bool:
    """Whether either the name or the values suggest identifiers. `numbers` are the values, if they are numbers."""
    is_named = bool(
        _ID_NAME.fullmatch(column.name)
        or _COUNTER_NAME.fullmatch(column.name)
        or (_KEY_NAME.search(column.name) and column.distinct > 20)
    )
    if numbers is None:
        return column.distinct > (20 if is_named else 1000)
    if is_named:
        return len(np.unique(_whole_numbers(numbers))) > 2
    return _are_serial(numbers)


def _whole_numbers(numbers: np.ndarray) -> np.ndarray:
    """The numbers without the missing ones, or none at all unless each is one of 0, 1, 2 and so on."""
    values = numbers[np.isfinite(numbers)]
    are_whole = (values >= 0).all() and (values == np.floor(values)).all()
    return values if are_whole else values[:0]


def _are_serial(numbers: np.ndarray) -> bool:
    """Whether numbers seem to have been handed out in turn, and not measured. Some may repeat or be out of order."""
    values = _whole_numbers(numbers)
    distinct = np.unique(values)
    if len(distinct) <= max(10, len(values) / 5):
        return False
    share_distinct = len(distinct) / len(values)
    lowest = distinct[0]
    highest = distinct[-1]
    usual_gap = np.median(np.diff(distinct))
    fill_their_range = len(distinct) > 0.9 * (highest - lowest + 1)
    steps = np.diff(values)
    share_rising = np.mean(steps[steps != 0] > 0)
    share_in_order = max(share_rising, 1 - share_rising)

    # The more they repeat, the more else must speak for it, since a file may also be sorted by a measurement.
    if share_distinct > 0.8:
        are_crowded = usual_gap <= max(1, lowest / len(distinct) / 10)
        are_long = lowest > max(1e7, highest / 10)  # as phone and account numbers are
        if are_crowded or are_long or share_in_order > 0.97:
            return True
    if share_distinct > 0.5:
        return fill_their_range or (share_in_order > 0.9 and usual_gap <= 2)
    return fill_their_range and share_in_order > 0.9 and lowest <= 1
