"""The most influence that any supporters can hold at each relevance, and where the explainers stand beside it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.experiments.faithfulness import faithfulness, margin_drops
from exemplars.experiments.study import Study
from exemplars.explainers.local import Local
from exemplars.explainers.ranking import top_n

_STEPS, _RETRAINED_STEPS = 33, (0, 15, 17, 20, 32)


class Ingredients(NamedTuple):
    """The parts of `local`'s merit. The first two are shaped (the study's retrained explananda, training examples)."""

    effect: np.ndarray
    cosine: np.ndarray
    closeness: np.ndarray
    price: np.ndarray


class Frontier(NamedTuple):
    """Each has `relevance`, `estimated_drop` and `margin_drop`: as tidy rows in the first, as columns in the others."""

    explainers: pd.DataFrame
    dials: pd.DataFrame
    bound: pd.DataFrame


def ingredients(study: Study) -> Ingredients:
    """What `local` ranks by, cached."""
    count, vectors = study.settings.retrained, study.features.x

    def compute() -> dict[str, np.ndarray]:
        local = Local(study.trained, **study.settings.options("local"))
        solved = {"closeness": np.array(local.terms.closeness), "price": local.terms.price.numpy()}
        return solved | {"effect": local.effects(study.x[:count])}

    found = study.arrays("ingredients", (count, study.settings.options("local")), compute)
    return Ingredients(cosine=metrics.cosine(vectors[study.rows[:count]], vectors[study.data.train]), **found)


def best_supporters(effect: np.ndarray, cosine: np.ndarray, closeness: float, n: int) -> np.ndarray:
    """No `n` supporters for each explanandum hold more effect than these, at the same mean relevance or more."""
    return top_n(np.where(effect > 0, effect + closeness * cosine, effect), n, "supporters").indices


def frontier(study: Study, dials: Sequence[float] = ()) -> Frontier:
    """The explainers, `local` at each dial, and the bound, for the top supporters of the retrained explananda."""
    n, (effect, cosine, *_) = max(study.settings.sizes), ingredients(study)

    def point(indices: np.ndarray, **more: float) -> dict[str, object]:
        relevance, held = (np.take_along_axis(values, indices, 1) for values in (cosine, effect))
        return {"dataset": study.data.name, "relevance": relevance.mean(), "estimated_drop": held.sum(1).mean(), **more}

    def points(of: Study) -> dict[str, dict[str, object]]:
        drops = faithfulness(of, lds=False).set_index("explainer")["value"]
        shown = {name: of.top(name, n, "supporters").indices[: len(effect)] for name in of.explainers}
        return {name: point(indices, margin_drop=drops[name]) for name, indices in shown.items()}

    def retrained(indices: np.ndarray) -> dict[str, np.ndarray]:
        return {"drops": margin_drops(study.trained, study.x[: len(effect)], indices)}

    table = pd.DataFrame.from_dict(points(study), "index").reset_index(names="explainer")
    path = [points(study.varied(dial=dial, explainers=["local"]))["local"] | {"dial": dial} for dial in dials]
    bound = []
    for step, closeness in enumerate(np.abs(effect).max(1).mean() * np.geomspace(0.01, 1000, _STEPS)):
        indices = best_supporters(effect, cosine, closeness, n)
        real = study.arrays("bound", (indices,), partial(retrained, indices)) if step in _RETRAINED_STEPS else None
        bound.append(point(indices, margin_drop=real["drops"].mean() if real else np.nan))
    columns = [*bound[0], "dial"]
    tidy = table.melt(["dataset", "explainer"], var_name="metric").assign(n=n)
    return Frontier(tidy, pd.DataFrame(path, columns=columns), pd.DataFrame(bound))
