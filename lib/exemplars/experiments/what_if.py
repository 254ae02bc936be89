"""Retrain a model with some training rows removed or relabelled, and see what happens to its predictions."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtrit  # Student's t, without the second that scipy.stats takes to import

from exemplars.errors import InputError, check_choice
from exemplars.experiments.model import Model
from exemplars.experiments.study_cache import StudyCache
from exemplars.models import Inputs, Trained, objective, retrain
from exemplars.support.arrays import as_array
from exemplars.support.cache import Arrays

_CONTROLS = 8  # as many retrainings as `faithfulness` takes for its margin_spread
_TOLERANCE = 1e-7


def what_if(
    cache: StudyCache, remove: Hashable | Iterable[Hashable], relabel: Mapping[Hashable, Hashable] | None
) -> pd.DataFrame:
    """The table of `Study.what_if`, for the model and the explananda of a study's cache."""
    model = cache.model
    x = model.inputs(cache.rows)
    classes = np.array(model.data.classes, dtype=object)[model.class_positions]
    keep = _rows_to_keep(model, remove)
    labels = None if relabel is None else _new_labels(model, classes, relabel)

    predicted = as_array(model.trained.predicted(model.trained.inputs(x)))
    after = _retrained(model.trained, keep[None], x, labels)
    columns = {
        "explanandum": model.data.origins[cache.rows],
        "predicted": classes[predicted],
        "margin": model.outcome["margins"][cache.rows],
        "predicted_after": classes[after["predicted"][0]],
        "margin_after": after["margins"][0],
    }
    if not model.outcome["convex"]:
        control = cache.shared("control", (), lambda: _control(model.trained, x))
        columns |= control
        columns["beyond_noise"] = _beyond_noise(after["margins"][0], control)
    return pd.DataFrame(columns).infer_objects()


def _rows_to_keep(model: Model, remove: Hashable | Iterable[Hashable]) -> np.ndarray:
    names = remove if isinstance(remove, Iterable) and not isinstance(remove, str) else [remove]
    keep = np.ones(len(model.data.train), dtype=bool)
    keep[_positions(model, names)] = False
    if not keep.any():
        raise InputError("That would remove every training row.")
    return keep


def _new_labels(model: Model, classes: np.ndarray, relabel: Mapping[Hashable, Hashable]) -> np.ndarray:
    labels = as_array(model.trained.y).copy()
    for position, label in zip(_positions(model, relabel), relabel.values(), strict=True):
        labels[position] = list(classes).index(check_choice(str(label), classes, "label"))
    return labels


def _positions(model: Model, names: Iterable[Hashable]) -> list[int]:
    """The position among the training rows of the one row that has each name."""
    known = np.array([str(name) for name in model.data.origins[model.data.train]])
    positions = []
    for name in map(str, names):
        found = np.flatnonzero(known == name)
        if len(found) != 1:
            raise InputError(
                f"{len(found) or 'No'} training rows are named {name!r}. Give a name that one row has, "
                f"as in the column `example` of the explanations, such as {str(known[0])!r}."
            )
        positions.append(int(found[0]))
    return positions


def _retrained(trained: Trained, keep: np.ndarray, x: Inputs, labels: np.ndarray | None = None) -> Arrays:
    """For each row of `keep` and each explanandum: the class `predicted`, and the `margins` of the original class."""
    logits = retrain(trained, keep, labels=labels, tolerance=_TOLERANCE).logits(x)
    margins = objective.margin(logits, trained.predicted(trained.inputs(x)))
    return {"predicted": as_array(objective.per_class(logits).argmax(-1)), "margins": as_array(margins)}


def _control(trained: Trained, x: Inputs) -> Arrays:
    """What retraining alone does to each explanandum, with no row removed or relabelled."""
    everything = np.ones((_CONTROLS, len(trained.y)), dtype=bool)
    retrained = _retrained(trained, everything, x)
    centre = retrained["margins"].mean(0)
    spread = retrained["margins"].std(0, ddof=1)
    if np.allclose(spread, 0):
        # A function that fixes its own seed repeats itself on the same rows, yet any change of the rows reshuffles its
        # batches. Leaving out one arbitrary row shows that noise.
        all_but_one = everything.copy()
        all_but_one[np.arange(_CONTROLS), np.random.default_rng(0).integers(len(trained.y), size=_CONTROLS)] = False
        retrained = _retrained(trained, all_but_one, x)
        spread = np.sqrt(((retrained["margins"] - centre) ** 2).mean(0))
    predicted = as_array(trained.predicted(trained.inputs(x)))
    changed = (retrained["predicted"] != predicted).mean(0)
    return {"margin_control": centre, "margin_spread": spread, "changed_by_chance": changed}


def _beyond_noise(margins: np.ndarray, control: Arrays) -> np.ndarray:
    """Whether each margin lies outside the interval that would hold 95% of further control retrainings."""
    half_width = stdtrit(_CONTROLS - 1, 0.975) * control["margin_spread"] * np.sqrt(1 + 1 / _CONTROLS)
    return np.abs(margins - control["margin_control"]) > half_width + _TOLERANCE
