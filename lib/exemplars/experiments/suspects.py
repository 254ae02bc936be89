"""Which labels may be wrong?"""

from typing import Any

import numpy as np
import pandas as pd

from exemplars.datasets import Dataset
from exemplars.errors import check_count
from exemplars.experiments.label_noise import doubts
from exemplars.experiments.study import Study
from exemplars.models import objective, retrain
from exemplars.support.arrays import as_array


def wrong_labels(study: Study, least: float = 0.5, top: int | None = None) -> pd.DataFrame:
    """The rows whose label has more than the chance `least` of being wrong, likeliest first, with their values.

    With `top`, that many of the most suspect rows, whatever their chance.
    """
    data, rows = study.data, np.flatnonzero(study.data.labels >= 0)
    copies = rows if data.copies is None else data.copies[rows]
    found = study.cache.get("doubts", (copies,), lambda: doubts(study.features.x[rows], data.labels[rows], copies))
    table = _ranked(data, rows, "chance_wrong", found["chance"], suggested=np.array(data.classes)[found["suggested"]])
    table = table[table["chance_wrong"] > least] if top is None else table.head(check_count(top, "top"))
    return with_values(table, data, table.index)


def suspects(study: Study, folds: int = 10) -> pd.DataFrame:
    """Every labelled row, ranked by its loss under a head that was not trained on it."""
    data, rows = study.data, np.flatnonzero(study.data.labels >= 0)
    fold = np.full(len(data.labels), folds)  # the last model keeps every training row
    fold[data.train] = (np.arange(len(data.train)) if data.copies is None else data.copies[data.train]) % folds

    def held_out() -> dict[str, np.ndarray]:
        models = retrain(study.trained, fold[data.train] != np.arange(folds + 1)[:, None])
        logits = models.logits(study.inputs(rows))[fold[rows], np.arange(len(rows))]
        losses = objective.loss(logits, logits.new_tensor(data.labels[rows]).long())
        return {"losses": as_array(losses), "predicted": as_array(objective.per_class(logits).argmax(1))}

    found = study.cache.get("suspects", (fold,), held_out)
    table = _ranked(data, rows, "held_out_loss", found["losses"], predicted=np.array(data.classes)[found["predicted"]])
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def with_values(table: pd.DataFrame, data: Dataset, rows: Any, prefix: str = "") -> pd.DataFrame:
    """The table, and beside it the user's own columns for the rows at these positions, as they were typed."""
    cells = data.items if data.cells is None and data.kind == "table" else data.cells
    if cells is None:
        return table
    values = cells.iloc[rows].astype(object).set_axis(table.index).add_prefix(prefix)
    return pd.concat([table, values.rename(columns={name: f"{name} (yours)" for name in table})], axis=1)


def cards(table: pd.DataFrame) -> dict[str, list]:
    """The first twenty rows of `wrong_labels`, in columns of four, for `plots.gallery`."""
    shown = [(row.Index, f"{row.origin}\n{row.suggested}? {row.chance_wrong:.0%}") for row in table[:20].itertuples()]
    return {f"From rank {first + 1}": shown[first : first + 4] for first in range(0, len(shown), 4)}


def _ranked(data: Dataset, rows: np.ndarray, by: str, values: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    named = {"origin": data.origins[rows], "label": np.array(data.classes)[data.labels[rows]], **columns, by: values}
    named["split"] = np.where(np.isin(rows, data.train), "train", "test")
    named |= {"text": data.items[rows]} if data.kind == "text" else {}
    return pd.DataFrame(named, rows).sort_values(by, ascending=False, kind="stable")
