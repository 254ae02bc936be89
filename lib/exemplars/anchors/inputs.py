"""Check what the user hands over: the table, the row, the texts and the model's answers."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exemplars.errors import InputError

Batch: TypeAlias = pd.DataFrame | list[str]  # what a model is asked about: rows or texts
Row: TypeAlias = Mapping[Hashable, object] | pd.Series | pd.DataFrame
ClassNames = Mapping[Hashable, str] | Sequence[str]


class Classifier(Protocol):
    """Anything with scikit-learn's `predict`."""

    def predict(self, batch: Batch, /) -> ArrayLike:
        """One label for each row or text."""


Model = Classifier | Callable[..., ArrayLike]


def plain(value: object) -> object:
    """A NumPy scalar as the Python value that prints without its type."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # Their .item() can be a bare count of nanoseconds.
        return pd.Index([value])[0]
    return value.item() if isinstance(value, np.generic) else value


def check_table(data: object) -> pd.DataFrame:
    """A private copy of `data`, if it is a DataFrame with rows and with distinct column names."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The training data must be a pandas DataFrame, not a {type(data).__name__}.")
    if data.empty:
        raise InputError("The training data has no rows or no columns.")
    if data.columns.has_duplicates:
        raise InputError(f"The training data repeats the columns {list(data.columns[data.columns.duplicated()])}.")
    return data.reset_index(drop=True)


def check_row(row: Row, needed: Iterable[Hashable] = ()) -> dict[Hashable, object]:
    """A dict, a Series or a one-row DataFrame as a dict, if it has one value for each of the `needed` columns."""
    if isinstance(row, pd.DataFrame):
        if len(row) != 1:
            raise InputError(f"Explain one row at a time; this DataFrame has {len(row)}.")
        row = row.to_dict("records")[0]
    if not isinstance(row, Mapping | pd.Series):
        raise InputError(f"The row must be a dict, a Series or a one-row DataFrame, not a {type(row).__name__}.")
    values = {name: plain(value) for name, value in row.items()}
    missing = [name for name in needed if name not in values]
    if missing:
        raise InputError(f"The row is missing the columns {missing}.")
    nested = [name for name in needed if pd.api.types.is_list_like(values[name])]
    if nested:
        raise InputError(f"The row must have a single value in each column, and has several in {nested}.")
    return values


def check_texts(texts: object, what: str) -> list[str]:
    """A list, an array or a Series of strings, as a list."""
    if isinstance(texts, str | dict | pd.DataFrame) or not isinstance(texts, Iterable):
        raise InputError(
            f"{what} must be a list of strings, such as one column of a table; not a {type(texts).__name__}."
        )
    listed = list(texts)
    for place, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"{what} must all be strings, but the one at position {place} is {text!r:.40}.")
    return listed


class Labeller:
    """A model as a function from rows or texts to one class label each, which refuses any other answer."""

    def __init__(self, model: Model, class_names: ClassNames | None = None) -> None:
        predict = getattr(model, "predict", model)
        if not callable(predict):
            kind = type(model).__name__
            raise InputError(f"The model must be a function or have a .predict method; a {kind} has not.")
        self._predict = predict
        self._names = _names_by_label(model, class_names)

    def name(self, label: Hashable) -> str:
        """What a rule calls this class."""
        if not self._names:
            return str(label)
        if label not in self._names:
            raise InputError(f"class_names has no name for the label {label!r}. Give a dict from labels to names.")
        return str(self._names[label])

    def __call__(self, batch: Batch) -> np.ndarray:
        answer = np.asarray(self._predict(batch))
        if answer.shape == (len(batch), 1):
            answer = answer[:, 0]
        if answer.shape[:1] != (len(batch),):
            raise InputError(f"The model must return one label a row: {len(batch)} rows gave shape {answer.shape}.")
        if pd.isna(answer).any():
            raise InputError("The model returned a missing value in place of a label.")
        nested = answer.ndim > 1 or isinstance(answer[0], Mapping | list | np.ndarray)
        fractional = answer.dtype.kind == "f" and (answer != answer.round()).any()
        if nested or fractional:
            raise InputError(
                "The model returned probabilities or scores, but anchors need class labels. "
                "Pass its .predict, or a function that applies a cut-off or an argmax."
            )
        return answer


def _names_by_label(model: Model, class_names: ClassNames | None) -> Mapping[Hashable, str]:
    """A list of names follows the model's `classes_`, or else the labels 0, 1, 2 and so on."""
    if class_names is None:
        return {}
    if isinstance(class_names, Mapping):
        return class_names
    names = check_texts(class_names, "class_names")
    labels = getattr(model, "classes_", range(len(names)))
    if len(labels) != len(names):
        raise InputError(f"class_names needs one name for each of the model's classes: {labels}.")
    return dict(zip(labels, names, strict=True))
