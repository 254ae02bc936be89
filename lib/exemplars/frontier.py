"""The most influence that any supporters can hold at each relevance, and where the explainers stand beside it."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.experiments.faithfulness import faithfulness, margin_drops
from exemplars.experiments.study import Study
from exemplars.explainers.beyond.local import Local
from exemplars.explainers.ranking import top_n
from exemplars.support.arrays import as_array
from exemplars.support.cache import Arrays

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
    """What `local` ranks by: ``merit = |effect| + closeness * cosine - price``.

    Parameters
    ----------
    study : Study

    Returns
    -------
    Ingredients
        The `effect` and the `cosine` of each training example for each of the study's retrained explananda, the one
        number `closeness`, and each training example's `price`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.frontier import ingredients
    >>> ingredients(ex.Study("sms", ex.Settings(small=True, backend="closed_form"))).effect.shape
    (10, 500)
    """
    rows = study.rows[study.sample(study.settings.retrained)]

    def compute() -> Arrays:
        local = cast(Local, study.explainer("local"))
        return {
            "effect": local.effects(study.inputs(rows)),
            "closeness": np.array(local.terms.closeness),
            "price": as_array(local.terms.price),
        }

    vectors = study.features.x
    cosine = metrics.cosine(vectors[rows], vectors[study.data.train])
    return Ingredients(cosine=cosine, **study.cache.get("ingredients", (), compute, "local"))


def best_supporters(effect: np.ndarray, cosine: np.ndarray, closeness: float, n: int) -> np.ndarray:
    """No `n` supporters for each explanandum hold more effect than these, at the same mean relevance or more."""
    return top_n(np.where(effect > 0, effect + closeness * cosine, effect), n, "supporters").indices


def frontier(study: Study, dials: Sequence[float] = ()) -> Frontier:
    """Relevance against the drop in margin, for the top supporters of the study's retrained explananda.

    Parameters
    ----------
    study : Study
    dials : list of float
        The settings of `local`'s dial to measure.

    Returns
    -------
    Frontier
        Three tables for `plots.frontier`: the `explainers`, `local` at each of the `dials`, and the `bound`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.frontier import frontier
    >>> study = ex.Study("sms", ex.Settings(explainers=["knn"], small=True, backend="closed_form"))
    >>> frontier(study).explainers["metric"].tolist()
    ['relevance', 'estimated_drop', 'margin_drop']
    """
    n = max(study.settings.sizes)
    sample = study.sample(study.settings.retrained)
    parts = ingredients(study)

    def point(supporters: np.ndarray, margin_drop: float) -> dict[str, object]:
        return {
            "dataset": study.data.name,
            "relevance": metrics.relevance(supporters, parts.cosine),
            "estimated_drop": np.take_along_axis(parts.effect, supporters, 1).sum(1).mean(),
            "margin_drop": margin_drop,
        }

    def points_of_explainers(of: Study) -> list[dict[str, object]]:
        drops = faithfulness(of, lds=False).query("metric == 'margin_drop'").set_index("explainer")["value"]
        return [point(of.top(name, n, "supporters").indices[sample], drops[name]) for name in of.explainers]

    def point_of_bound(step: int) -> dict[str, object]:
        closeness = np.abs(parts.effect).max(1).mean() * _CLOSENESS[step]
        supporters = best_supporters(parts.effect, parts.cosine, closeness, n)
        if step not in _RETRAINED_STEPS:
            return point(supporters, np.nan)

        def retrain_without_them() -> Arrays:
            return {"drops": margin_drops(study.trained, study.x[sample], supporters)}

        return point(supporters, study.cache.get("bound", (supporters,), retrain_without_them)["drops"].mean())

    explainers = pd.DataFrame(points_of_explainers(study)).assign(explainer=study.explainers)
    bound = pd.DataFrame(point_of_bound(step) for step in range(len(_CLOSENESS)))
    turned = [points_of_explainers(study.varied(dial=dial, explainers=["local"]))[0] for dial in dials]
    return Frontier(
        explainers=explainers.melt(["dataset", "explainer"], var_name="metric").assign(n=n),
        dials=pd.DataFrame(turned, columns=bound.columns).assign(dial=dials),
        bound=bound,
    )
