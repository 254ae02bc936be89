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
    """The official training and test tables. `income` is the label, and "?" stays a category of its own."""
    train, test = (
        pd.read_csv(bundled(f"data/adult.{part}.gz"), names=_COLUMNS, skipinitialspace=True, comment="|")
        for part in ("data", "test")
    )
    return train, test.assign(income=test["income"].str.rstrip("."))
