"""An explainer's examples as a table for people to read, with rows named as the data set names them."""

import numpy as np
import pandas as pd

from exemplars.datasets import Dataset
from exemplars.metrics.explanations import Explanations


def listing(explainer: str, explanations: Explanations, data: Dataset, rows: np.ndarray) -> pd.DataFrame:
    """A row for each example that is shown for the explananda at the positions `rows` of the data set."""
    n = explanations.indices.shape[1]
    shown = explanations.indices.ravel()  # positions among the training rows
    classes = np.array(data.classes, dtype=object)
    columns = {
        "explainer": explainer,
        "explanandum": data.origins[rows].repeat(n),
        "predicted": classes[explanations.predicted].repeat(n),
        "rank": np.tile(np.arange(1, n + 1), len(rows)),
        "example": data.origins[data.train[shown]],
        "label": classes[explanations.labels[shown]],
        "score": explanations.scores.ravel(),
        "similarity": explanations.similarity.ravel(),
        "loss": explanations.losses[shown],
        "outlier": explanations.outliers[shown],
    }
    if data.kind == "text":
        columns["text"] = data.items[data.train[shown]]
        columns["explanandum_text"] = data.items[rows].repeat(n)
    table = pd.DataFrame(columns).infer_objects()
    return table[table["score"] != 0]  # a score of zero is no reason
