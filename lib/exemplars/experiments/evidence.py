"""Measures that only the paper's claims need: what class outliers add to an explanation, and what RIF shows instead."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.experiments.study import Study
from exemplars.explainers.ranking import top_n
from exemplars.metrics import mean_estimate
from exemplars.metrics.explanations import Row


def evidence(study: Study, select: str | None = None) -> pd.DataFrame:
    """A tidy table of these measures. The gains are what IF loses when it may show no class outlier.

    outlier_gain: in correctness, for a rule's explananda.
    ambiguous_gain, clear_gain: in relevance, for the fifth of the explananda with the lowest and the highest margins.
    easy_share: the share of the examples shown that are in the tenth with the lowest loss.
    """
    select, sizes = select or study.settings.select, study.settings.sizes
    easy = study.losses < np.quantile(study.losses, 0.1)
    rows = list(_gains(study, select)) if "if" in study.explainers else []
    for name in (name for name in ("if", "rif", "rif_loss") if name in study.explainers):
        shown = easy[study.top(name, max(sizes), select).indices]
        rows += [(name, n, "easy_share", mean_estimate(shown[:, :n].mean(1))) for n in sizes]
    return study.tidy(rows)


def _gains(study: Study, select: str) -> Iterator[Row]:
    sizes = study.settings.sizes
    said = study.explained("if", max(sizes), select)

    def struck() -> dict[str, np.ndarray]:
        scores = np.where(said.outliers, 0, study.explainer("if").scores(study.x))
        return {"indices": top_n(scores, max(sizes), select).indices}

    others = study.arrays("struck", (select,), struck, explainer="if")["indices"]
    if study.on_rule:
        meets = np.asarray(study.data.meets_rule)[study.data.train]
        gains = {"outlier_gain": meets[said.indices].astype(int) - meets[others]}
    else:
        vectors = study.features.x
        lost = said.similarity - metrics.cosine(vectors[study.rows], vectors[study.data.train], others)
        by_margin, fifth = np.argsort(study.margins[study.rows]), max(1, len(study.rows) // 5)
        gains = {"ambiguous_gain": lost[by_margin[:fifth]], "clear_gain": lost[by_margin[-fifth:]]}
    for metric, gain in gains.items():
        yield from (("if", n, metric, mean_estimate(gain[:, :n].mean(1))) for n in sizes)
