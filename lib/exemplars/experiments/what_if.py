"""Retraining with some training rows removed or relabelled."""

from typing import Any

import numpy as np

from exemplars.datasets import Dataset
from exemplars.errors import InputError, check_choice
from exemplars.models import Trained, objective, retrain
from exemplars.support.arrays import as_array


def what_if(trained: Trained, x: Any, data: Dataset, remove: Any, relabel: dict) -> dict[str, np.ndarray]:
    """The columns of `Study.what_if`. `data` names the training rows and the classes."""
    names, classes = np.array(list(map(str, data.origins[data.train]))), np.array(data.classes, dtype=object)
    if len(trained.classes) < len(classes):  # a head knows only the classes that it was trained on
        classes = classes[trained.classes]
    keep, labels = np.ones(len(names), dtype=bool), as_array(trained.y).copy()
    for name in [remove] if np.isscalar(remove) else remove:
        keep[_position(name, names)] = False
    for name, label in relabel.items():
        labels[_position(name, names)] = list(classes).index(check_choice(str(label), classes, "label"))
    if not keep.any():
        raise InputError("That would remove every training row.")
    rows = trained.inputs(x)
    predicted = trained.predicted(rows)
    after = retrain(trained, keep[None], tolerance=1e-7, **({"labels": labels} if relabel else {})).logits(rows)[0]
    return {
        "predicted": classes[as_array(predicted)],
        "margin": trained.margins(rows),
        "predicted_after": classes[as_array(objective.per_class(after).argmax(1))],
        "margin_after": as_array(objective.margin(after, predicted)),
    }


def _position(name: Any, names: np.ndarray) -> int:
    found = np.flatnonzero(names == str(name))
    if len(found) != 1:
        raise InputError(
            f"{len(found) or 'No'} training rows are named {str(name)!r}. Each needs a name of its own, "
            f"as in the column `example` of the explanations, such as {str(names[0])!r}."
        )
    return found[0]
