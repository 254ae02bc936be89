"""Which labels may be wrong?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from exemplars.datasets import Dataset
from exemplars.errors import check_count
from exemplars.experiments.label_noise import judge_labels
from exemplars.experiments.study import Study
from exemplars.models import objective, retrain
from exemplars.support.arrays import as_array

_MOST_CARDS = 20
_CARDS_IN_A_GROUP = 4


def wrong_labels(study: Study, least: float = 0.5, top: int | None = None) -> pd.DataFrame:
    """List the rows whose label is unlike those of rows like them, and so may be wrong (mislabeled).

    The data show only that a label is unusual. The chance that it is wrong assumes that the features decide the true
    class. Where the outcome is partly chance, such as who buys, right labels are listed too.

    Parameters
    ----------
    study : Study
        Its labelled rows are judged by their features, training and test rows alike. Its model is not used.
    least : float
        A row is listed if its `chance_wrong` is above this.
    top : int, optional
        List this many of the most suspect rows, whatever their chance.

    Returns
    -------
    DataFrame
        The most suspect row comes first, and the index holds positions in the data set. `origin` names the row, `label`
        is its label, and `suggested` is the likeliest other class. `chance_wrong` is the chance under the assumption
        above. `share_with_label` needs no such assumption: it is the estimated share of rows like this one that have
        its label. The row's `split` and its own values follow.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> import exemplars as ex
    >>> from exemplars.experiments.suspects import wrong_labels
    >>> pets = pd.DataFrame({"mass": np.r_[3:6:0.1, 20:35:0.5], "pet": ["cat"] * 30 + ["dog"] * 30})
    >>> pets.loc[7, "pet"] = "dog"
    >>> wrong_labels(ex.Study(ex.Dataset.from_frame(pets, "pet")))[["origin", "label", "suggested"]]
      origin label suggested
    7      7   dog       cat
    """
    data = study.data
    rows = np.flatnonzero(data.labels >= 0)
    copies = rows if data.copies is None else data.copies[rows]
    found = study.cache.get(
        "labels", (copies,), lambda: judge_labels(study.features.x[rows], data.labels[rows], copies)
    )
    columns = {
        "suggested": np.array(data.classes)[found["suggested"]],
        "chance_wrong": found["chance"],
        "share_with_label": found["share"],
    }
    table = _ranked(data, rows, columns, by="chance_wrong")
    table = table[table["chance_wrong"] > least] if top is None else table.head(check_count(top, "top"))
    return with_values(table, data, table.index)


def finding(listed: int, judged: int) -> str:
    """Say in words what a list from `wrong_labels` shows, and what it cannot show.

    Parameters
    ----------
    listed : int
        The length of the list.
    judged : int
        The number of labelled rows.

    Returns
    -------
    str

    Examples
    --------
    >>> from exemplars.experiments.suspects import finding
    >>> finding(12, 569)
    '12 of 569 labels are unlike those of rows like them. If the features decide the class, ...'
    """
    if listed == 0:
        return (
            f"None of the {judged:,} labels stands out from those of rows like them. "
            "Some may still be wrong, since a wrong label can look like a hard case."
        )
    stand_out = "is unlike those of rows like it" if listed == 1 else "are unlike those of rows like them"
    return (
        f"{listed:,} of {judged:,} labels {stand_out}. "
        f"If the features decide the class, {'it' if listed == 1 else 'each'} is more likely wrong than right. "
        "Where the outcome is partly chance, such as who buys, a right label looks the same, "
        "and no method can tell the two apart."
    )


def suspects(study: Study, folds: int = 10) -> pd.DataFrame:
    """Rank every labelled row by its loss under the study's model, retrained without it.

    Parameters
    ----------
    study : Study
        Its model is retrained once for each fold. The test rows are judged by a model of all the training rows.
    folds : int
        The number of parts into which the training rows are divided. Copies of a row share a part.

    Returns
    -------
    DataFrame
        The highest loss comes first, and the index holds positions in the data set. The columns are `rank`, `origin`,
        `label`, `predicted`, `held_out_loss` and `split`, and for texts `text`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> import exemplars as ex
    >>> from exemplars.experiments.suspects import suspects
    >>> pets = pd.DataFrame({"mass": np.r_[3:6:0.1, 20:35:0.5], "pet": ["cat"] * 30 + ["dog"] * 30})
    >>> pets.loc[7, "pet"] = "dog"
    >>> suspects(ex.Study(ex.Dataset.from_frame(pets, "pet")))[["rank", "label", "predicted"]].head(1)
       rank label predicted
    7     1   dog       cat
    """
    data = study.data
    rows = np.flatnonzero(data.labels >= 0)
    fold = np.full(len(data.labels), folds)  # the test rows get one more fold, which leaves no training row out
    groups = np.arange(len(data.train)) if data.copies is None else data.copies[data.train]
    fold[data.train] = groups % folds

    def held_out() -> dict[str, np.ndarray]:
        keep = fold[data.train] != np.arange(folds + 1)[:, None]
        every_models_logits = retrain(study.trained, keep).logits(study.inputs(rows))
        logits = every_models_logits[fold[rows], np.arange(len(rows))]
        losses = objective.loss(logits, logits.new_tensor(data.labels[rows]).long())
        return {"losses": as_array(losses), "predicted": as_array(objective.per_class(logits).argmax(1))}

    found = study.cache.get("suspects", (fold,), held_out)
    columns = {"predicted": np.array(data.classes)[found["predicted"]], "held_out_loss": found["losses"]}
    table = _ranked(data, rows, columns, by="held_out_loss")
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def cards(table: pd.DataFrame) -> dict[str, list[tuple[int, str]]]:
    """Lay out the first twenty rows of `wrong_labels` for `plots.gallery`, in groups of four.

    Parameters
    ----------
    table : DataFrame
        A result of `wrong_labels`.

    Returns
    -------
    dict
        For each group's title, the rows' positions in the data set with their captions.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.experiments.suspects import cards
    >>> table = pd.DataFrame({"origin": ["dog/tom.jpg"], "suggested": ["cat"], "chance_wrong": [0.93]}, index=[41])
    >>> ((position, caption),) = cards(table)["From rank 1"]
    >>> position, caption.splitlines()
    (41, ['dog/tom.jpg', 'cat? 93%'])
    """
    groups: dict[str, list[tuple[int, str]]] = {}
    for place, row in enumerate(table.head(_MOST_CARDS).itertuples()):
        first_rank = place - place % _CARDS_IN_A_GROUP + 1
        caption = f"{row.origin}\n{row.suggested}? {row.chance_wrong:.0%}"
        groups.setdefault(f"From rank {first_rank}", []).append((row.Index, caption))
    return groups


def with_values(table: pd.DataFrame, data: Dataset, rows: Sequence[int] | np.ndarray, prefix: str = "") -> pd.DataFrame:
    """The table, and beside it the user's own columns for the rows at these positions, as they were typed."""
    cells = data.cells
    if cells is None and data.kind == "table":
        cells = data.items
    if cells is None:
        return table
    values = cells.iloc[rows].astype(object).set_axis(table.index).add_prefix(prefix)
    values = values.rename(columns={name: f"{name} (yours)" for name in table})
    return pd.concat([table, values], axis=1)


def _ranked(data: Dataset, rows: np.ndarray, columns: dict[str, np.ndarray], by: str) -> pd.DataFrame:
    """The rows at these positions with their names, their labels and some more columns, sorted downward by one."""
    table = pd.DataFrame({"origin": data.origins[rows], "label": np.array(data.classes)[data.labels[rows]]}, index=rows)
    table = table.assign(**columns)
    table["split"] = np.where(np.isin(rows, data.train), "train", "test")
    if data.kind == "text":
        table["text"] = data.items[rows]
    return table.sort_values(by, ascending=False, kind="stable")
