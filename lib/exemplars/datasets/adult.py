"""The UCI Adult census table."""

import pandas as pd

from exemplars.paths import bundled

_COLUMNS = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education-num",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
    "native-country",
    "income",
]


def load_adult() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load the Adult census table, in its official split.

    Returns
    -------
    train, test : DataFrame
        The column `income` is the label. A "?" stays a category of its own.

    Examples
    --------
    >>> from exemplars.datasets import load_adult
    >>> train, test = load_adult()
    >>> train.shape, test.shape
    ((32561, 15), (16281, 15))
    """
    train = _read("data/adult.data.gz")
    test = _read("data/adult.test.gz")
    test["income"] = test["income"].str.rstrip(".")  # only this file ends its lines with a full stop
    return train, test


def _read(file: str) -> pd.DataFrame:
    return pd.read_csv(bundled(file), names=_COLUMNS, skipinitialspace=True, comment="|")
