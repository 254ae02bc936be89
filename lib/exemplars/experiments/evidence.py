"""Measures that only the paper's claims need: what class outliers add to an explanation, and what RIF shows instead."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.experiments.study import Study
from exemplars.explainers.ranking import top_n
from exemplars.metrics.explanations import Row, is_outlier
from exemplars.support.cache import Arrays


def evidence(study: Study, select: str | None = None) -> pd.DataFrame:
    """The diagnostics that the paper's claims need, beside its metrics.

    - `easy_share` is the share of the examples shown that are in the tenth with the lowest loss.
    - `outlier_gain` is the correctness that IF loses on a rule's explananda when it may show no class outlier.
    - `ambiguous_gain` and `clear_gain` are the relevance that it then loses, on the fifth of the explananda with the
      lowest margins and on the fifth with the highest.

    Parameters
    ----------
    study : Study
        Its explainers decide which rows there are: the gains need `if`.
    select : str, optional
        How the N examples are chosen. The default is that of the study's settings.

    Returns
    -------
    DataFrame
        A tidy table with intervals.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.evidence import evidence
    >>> study = ex.Study("sms", ex.Settings(explainers=["if"], sizes=[5], small=True))
    >>> evidence(study)["metric"].tolist()
    ['ambiguous_gain', 'clear_gain', 'easy_share']
    """
    select = select or study.settings.select
    rows: list[Row] = []
    if "if" in study.explainers:
        rows += _correctness_gains(study, select) if study.on_rule else _relevance_gains(study, select)
    for explainer in ("if", "rif", "rif_loss"):
        if explainer in study.explainers:
            rows += _easy_shares(study, explainer, select)
    return study.tidy(rows)


def _easy_shares(study: Study, explainer: str, select: str) -> Iterator[Row]:
    is_easy = study.losses < np.quantile(study.losses, 0.1)
    for n in study.settings.sizes:
        shown = study.top(explainer, n, select).indices
        yield explainer, n, "easy_share", metrics.mean_estimate(is_easy[shown].mean(axis=1))


def _correctness_gains(study: Study, select: str) -> Iterator[Row]:
    meets_rule = np.asarray(study.data.meets_rule)[study.data.train]
    with_outliers = study.top("if", max(study.settings.sizes), select).indices
    gains = meets_rule[with_outliers].astype(int) - meets_rule[_without_outliers(study, select)]
    yield from _mean_gains(study, "outlier_gain", gains)


def _relevance_gains(study: Study, select: str) -> Iterator[Row]:
    vectors = study.features.x
    with_outliers = study.explained("if", max(study.settings.sizes), select).similarity
    without = metrics.cosine(vectors[study.rows], vectors[study.data.train], _without_outliers(study, select))
    gains = with_outliers - without

    least_sure_first = np.argsort(study.margins[study.rows])
    fifth = max(1, len(study.rows) // 5)
    yield from _mean_gains(study, "ambiguous_gain", gains[least_sure_first[:fifth]])
    yield from _mean_gains(study, "clear_gain", gains[least_sure_first[-fifth:]])


def _mean_gains(study: Study, metric: str, gains: np.ndarray) -> Iterator[Row]:
    """`gains` has a row for each explanandum, and a column for each of its examples."""
    for n in study.settings.sizes:
        yield "if", n, metric, metrics.mean_estimate(gains[:, :n].mean(axis=1))


def _without_outliers(study: Study, select: str) -> np.ndarray:
    """IF's examples when every class outlier has a score of zero."""

    def compute() -> Arrays:
        scores = np.where(is_outlier(study.losses), 0, study.explainer("if").scores(study.x))
        return {"indices": top_n(scores, max(study.settings.sizes), select).indices}

    return study.cache.get("struck", (select,), compute, explainer="if")["indices"]
