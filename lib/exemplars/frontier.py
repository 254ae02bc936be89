"""The most influence that any supporters can hold at each relevance, and where the explainers stand beside it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.experiments.faithfulness import faithfulness, margin_drops
from exemplars.experiments.study import Study
from exemplars.explainers.ranking import top_n

_CLOSENESS = np.geomspace(0.01, 1000, 33)  # along the bound, in units of a typical largest effect
_RETRAINED_STEPS = (15, 17, 20)  # where it bends; its two ends are the ends of the dial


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
    rows, vectors = study.rows[study.sample(study.settings.retrained)], study.features.x

    def compute() -> dict[str, Any]:
        local: Any = study.explainer("local")
        effect = local.effects(study.inputs(rows))
        return {"effect": effect, "closeness": np.array(local.terms.closeness), "price": local.terms.price.numpy()}

    found = study.cache.get("ingredients", (), compute, "local")
    return Ingredients(cosine=metrics.cosine(vectors[rows], vectors[study.data.train]), **found)


def best_supporters(effect: np.ndarray, cosine: np.ndarray, closeness: float, n: int) -> np.ndarray:
    """No `n` supporters for each explanandum hold more effect than these, at the same mean relevance or more."""
    return top_n(np.where(effect > 0, effect + closeness * cosine, effect), n, "supporters").indices


def frontier(study: Study, dials: Sequence[float] = ()) -> Frontier:
    """The explainers, `local` at each dial, and the bound, for the top supporters of the retrained explananda."""
    n, some = max(study.settings.sizes), study.sample(study.settings.retrained)
    effect, cosine, *_ = ingredients(study)

    def point(indices: np.ndarray, drop: float) -> dict[str, object]:
        held = np.take_along_axis(effect, indices, 1).sum(1).mean()
        relevance = metrics.relevance(indices, cosine)
        return {"dataset": study.data.name, "relevance": relevance, "estimated_drop": held, "margin_drop": drop}

    def points(of: Study) -> list[dict[str, object]]:
        drops = zip(of.explainers, faithfulness(of, lds=False)["value"], strict=False)
        return [point(of.top(name, n, "supporters").indices[some], drop) for name, drop in drops]

    def best(step: int) -> tuple[np.ndarray, float]:
        indices = best_supporters(effect, cosine, np.abs(effect).max(1).mean() * _CLOSENESS[step], n)
        if step not in _RETRAINED_STEPS:
            return indices, np.nan
        real = study.cache.get(
            "bound", (indices,), lambda: {"drops": margin_drops(study.trained, study.x[some], indices)}
        )
        return indices, real["drops"].mean()

    table = pd.DataFrame(points(study)).assign(explainer=study.explainers)
    bound = pd.DataFrame(point(*best(step)) for step in range(len(_CLOSENESS)))
    turned = [points(study.varied(dial=dial, explainers=["local"]))[0] for dial in dials]
    path = pd.DataFrame(turned, columns=bound.columns).assign(dial=dials)
    return Frontier(table.melt(["dataset", "explainer"], var_name="metric").assign(n=n), path, bound)
