"""A column that marks each row as train or test."""

import re

import pandas as pd

from exemplars.errors import InputError
from exemplars.readers.columns import Column
from exemplars.readers.grids import Grid
from exemplars.readers.names import TRUE, TRUE_OR_FALSE, fold, is_number_like, listing, quoted, written
from exemplars.readers.reading import Reading

_VAGUE_NAMES = ("split", "train", "holdout")  # a true/false column of such a name may also be a feature
_FLAG_NAME = re.compile("is.?(train(ing)?|test|val|holdout)|(i[sn].?)?(train|test).?set")  # `test` may be medical
_TRAIN = re.compile(r"train(ing)?( set)?\.?")
_TEST = re.compile(r"(test(ing)?|val|valid|validation|dev|eval|holdout)( set)?\.?")


def take_test_rows(grid: Grid, reading: Reading, has_test_file: bool) -> Grid | None:
    """If a column marks the split, take the test rows out of `grid` and return them. Sets `reading.split`."""
    if reading.split:
        found = [reading.split]
    else:
        taken = {reading.label, *reading.ignore, *reading.keep, *reading.use}
        found = sorted(name for name, cells in grid.cells.items() if name not in taken and _marks_split(cells))
    if not found:
        return None
    if has_test_file or len(found) > 1:
        raise InputError(
            f"The test rows are given twice, once by {quoted(found)}. Give them by `test` or by `split`, not by both, "
            "and name a column that is not meant in `ignore`."
        )
    name = found[0]
    if not reading.split and fold(name) in _VAGUE_NAMES and _is_flag(grid.column(name)):
        raise InputError(
            f"Column {name!r} is true or false. If true marks the {'training' if 'train' in fold(name) else 'test'} "
            f"rows, set `split` to {name!r}. If it is a feature, set `keep` to {name!r}."
        )
    reading.split = name

    is_unmarked = grid.column(name).map(written).eq("").to_numpy()
    grid.cells = reading.without(grid.cells, is_unmarked, "with no split")
    sides = _sides(grid.column(name))
    if set(sides) != {"train", "test"}:
        raise InputError(
            f"The split column {name!r} must mark some rows as train and the others as test, but it holds "
            f"{listing([f'{side!r} in {origin}' for origin, side in sides.drop_duplicates().items()])}. "
            "If it marks no split, name it in `keep` or `ignore`."
        )
    is_test = sides.eq("test").to_numpy()
    test = Grid(f"column {name!r}", grid.cells[is_test], grid.separator)
    grid.cells = grid.cells[~is_test]
    return test


def _marks_split(cells: pd.Series) -> bool:
    """Whether a column is named like a flag for the split, or says "train", and most of its cells give a side."""
    column = Column(cells)
    if fold(column.name) not in _VAGUE_NAMES and not _FLAG_NAME.fullmatch(fold(column.name)):
        if is_number_like(written(cells.iloc[0])) or column.numbers is not None:
            return False
        if not any(fold(value).startswith("train") for value in column.sample):
            return False
    sides = _sides(column.cells)
    return {"train", "test"} <= set(sides) and sides.isin(["train", "test", ""]).mean() > 0.5


def _is_flag(cells: pd.Series) -> bool:
    return set(map(fold, cells.unique())) <= TRUE_OR_FALSE


def _sides(cells: pd.Series) -> pd.Series:
    """Each cell as "train" or "test", where it says so in words or, as in `is_test`, by a flag."""
    if _is_flag(cells):
        true_means_train = "train" in fold(cells.name)
        return cells.map(lambda cell: "train" if (fold(cell) in TRUE) == true_means_train else "test")
    return cells.map(_side_in_words)


def _side_in_words(cell: object) -> str:
    text = fold(cell)
    if _TRAIN.fullmatch(text):
        return "train"
    return "test" if _TEST.fullmatch(text) else text
