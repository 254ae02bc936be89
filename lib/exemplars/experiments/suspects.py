"""Which labels may be wrong?"""

import numpy as np
import pandas as pd

from exemplars.experiments.label_noise import doubts
from exemplars.experiments.study import Study
from exemplars.models import objective, retrain
from exemplars.support.arrays import as_array


def wrong_labels(study: Study, least: float = 0.5) -> pd.DataFrame:
    """The rows whose label has more than the chance `least` of being wrong, likeliest first, with their values."""
    data, rows = study.data, np.flatnonzero(study.data.labels >= 0)
    x, y = study.features.x[rows], data.labels[rows]
    found = study.arrays("doubts", (rows,), lambda: doubts(x, y)._asdict())
    table = _listed(study, rows, suggested=np.array(data.classes)[found["suggested"]], chance_wrong=found["chance"])
    table = table[table["chance_wrong"] > least].sort_values("chance_wrong", ascending=False, kind="stable")
    values = data.take(table.index).set_axis(table.index) if data.kind == "table" else table[[]]
    return table.join(values.rename(columns={name: f"{name} (yours)" for name in table}))


def suspects(study: Study, folds: int = 10) -> pd.DataFrame:
    """Every labelled row, ranked by its loss under a head that was not trained on it."""
    data, fold = study.data, np.arange(len(study.y_train)) % folds
    rows = np.concatenate([data.train, data.test[data.labels[data.test] >= 0]])

    def held_out() -> dict[str, np.ndarray]:
        models = retrain(study.trained, fold != np.arange(folds + 1)[:, None])  # the last keeps every row
        own = np.concatenate([fold, np.full(len(rows) - len(fold), folds)]), np.arange(len(rows))
        logits = models.logits(study.inputs(rows))[own]
        losses = objective.loss(logits, logits.new_tensor(data.labels[rows]).long())
        return {"losses": as_array(losses), "predicted": as_array(objective.per_class(logits).argmax(1))}

    found = study.arrays("suspects", (folds, rows), held_out)
    table = _listed(study, rows, predicted=np.array(data.classes)[found["predicted"]], held_out_loss=found["losses"])
    table = table.sort_values("held_out_loss", ascending=False, kind="stable")
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def _listed(study: Study, rows: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    data = study.data
    named = {"origin": data.origins[rows], "label": np.array(data.classes)[data.labels[rows]], **columns}
    named["split"] = np.where(np.isin(rows, data.train), "train", "test")
    return pd.DataFrame(named | ({"text": data.items[rows]} if data.kind == "text" else {}), index=rows)
