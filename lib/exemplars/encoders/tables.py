"""From a table's rows to vectors."""

from typing import Any

import pandas as pd


def table_encoder(train: pd.DataFrame) -> Any:
    """A scikit-learn transformer fitted on `train`: numbers are imputed and scaled, and each category is a feature."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = make_pipeline(imputer, StandardScaler()), list(train.select_dtypes("number"))
    return make_column_transformer(numbers, (one_hot, list(train.select_dtypes(exclude="number")))).fit(train)
