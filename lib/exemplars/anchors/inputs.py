"""Check what the user hands over: the table, the row and the model's answers."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from exemplars.errors import InputError


def is_numeric(column: pd.Series) -> bool:
    """Whether the column holds quantities. Booleans are categories."""
    return column.dtype.kind in "iuf"


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that prints without its type."""
    return value.item() if isinstance(value, np.generic) else value


def check_table(data: Any) -> pd.DataFrame:
    """A private copy of `data`, if it is a DataFrame with rows and with distinct column names."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The training data must be a pandas DataFrame, not a {type(data).__name__}.")
    if data.empty:
        raise InputError("The training data has no rows or no columns.")
    if data.columns.has_duplicates:
        raise InputError(f"The training data repeats the columns {list(data.columns[data.columns.duplicated()])}.")
    return data.reset_index(drop=True).copy()


def check_names(names: Any, known: Iterable[Hashable] | None, what: str) -> list[Hashable]:
    """`names` as a list, if each is among `known`."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"{what} must be a list of column names, not {names!r}.")
    names = list(names)
    if known is not None and (unknown := [name for name in names if name not in known]):
        raise InputError(f"{what} names {unknown}, but the columns are {list(known)}.")
    return names


def check_row(row: Any, needed: Iterable[Hashable]) -> dict[Hashable, Any]:
    """A dict, a Series or a one-row DataFrame as a dict, if it has one value for each of the `needed` columns."""
    if isinstance(row, pd.DataFrame):
        if len(row) != 1:
            raise InputError(f"Explain one row at a time; this DataFrame has {len(row)}.")
        row = {name: column.iloc[0] for name, column in row.items()}
    if not isinstance(row, Mapping | pd.Series):
        raise InputError(f"The row must be a dict, a Series or a one-row DataFrame, not a {type(row).__name__}.")
    values = {name: plain(value) for name, value in row.items()}
    if missing := [name for name in needed if name not in values]:
        raise InputError(f"The row is missing the columns {missing}.")
    if nested := [name for name in needed if not pd.api.types.is_scalar(values[name])]:
        raise InputError(f"The row must have a single value in each column, and has several in {nested}.")
    return values


def append_row(table: pd.DataFrame, row: Mapping[Hashable, Any]) -> pd.DataFrame:
    """`table` with `row` at the end. A column keeps its dtype unless the row's value does not fit it."""
    return pd.DataFrame({name: _append(column, row[name]) for name, column in table.items()}, copy=False)


def _append(column: pd.Series, value: Any) -> pd.Series:
    missing = pd.isna(value)
    if isinstance(column.dtype, pd.CategoricalDtype) and not missing and value not in column.cat.categories:
        column = column.cat.add_categories([value])
    if is_numeric(column) and not missing and not isinstance(value, Real):
        raise InputError(f"The column {column.name!r} holds numbers, but the row has {value!r} there.")
    if missing:
        return column.reindex(range(len(column) + 1))
    last = pd.Series([value])
    try:
        cast = last.astype(column.dtype)
        if column.dtype.kind == "f" or cast.iloc[0] == value:
            last = cast
    except OverflowError:
        last = last.astype(float)
    except (TypeError, ValueError):
        pass
    return pd.concat([column, last], ignore_index=True)


def labeller(model: Any) -> Callable[[pd.DataFrame], np.ndarray]:
    """A function from a frame to one class label a row, which refuses any other answer from the model."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise InputError(f"The model must be a function or have a .predict method; a {type(model).__name__} has not.")

    def labels(frame: pd.DataFrame) -> np.ndarray:
        answer = np.asarray(predict(frame))
        if answer.shape == (len(frame), 1):
            answer = answer[:, 0]
        if answer.shape[:1] != (len(frame),):
            raise InputError(f"The model must return one label a row: {len(frame)} rows gave shape {answer.shape}.")
        if pd.isna(answer).any():
            raise InputError("The model returned a missing value in place of a label.")
        if answer.ndim > 1 or (answer.dtype.kind == "f" and (answer != answer.round()).any()):
            raise InputError(
                "The model returned probabilities or scores, but anchors need class labels. "
                "Pass its .predict, or a function that applies a cut-off or an argmax."
            )
        return answer

    return labels
