"""Experiments on the class outliers themselves: where they appear, and what planting or removing them does."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.errors import check_number
from exemplars.experiments.faithfulness import at_largest_n
from exemplars.experiments.study import Study
from exemplars.metrics.explanations import is_outlier


def outliers_by_ambiguity(study: Study, groups: int = 5) -> pd.DataFrame:
    """The share of class outliers in explanations, for equal groups of explananda from clear (1) to ambiguous."""
    members = np.array_split(np.argsort(-study.margins[study.rows]), min(groups, len(study.rows)))
    rows = []
    for name in study.explainers:
        share = is_outlier(study.losses)[study.top(name).indices].mean(1)
        rows += [(name, group, *metrics.mean_estimate(share[part])) for group, part in enumerate(members, 1)]
    table = pd.DataFrame(rows, columns=["explainer", "ambiguity", "value", "low", "high"])
    return table.assign(dataset=study.data.name, metric="outlier_share")


def with_wrong_labels(study: Study, share: float) -> Study:
    """The study again, with a seeded share of the training labels changed. Larger shares include smaller."""
    data, rng = study.data, np.random.default_rng([study.settings.seed, 5])
    wrong = rng.permutation(data.train)[: _count(study, share)]
    labels = data.labels.copy()
    labels[wrong] = (labels[wrong] + rng.integers(1, len(data.classes), len(labels))[wrong]) % len(data.classes)
    return study.varied(replace(data, labels=labels))


def without_outliers(study: Study, share: float) -> Study:
    """The study again, retrained without a share of the training examples: those with the highest loss."""
    removed = np.argsort(-study.losses, kind="stable")[: _count(study, share)]
    return study.varied(replace(study.data, train=np.delete(study.data.train, removed)))


def dose_response(study: Study, change: Callable[[Study, float], Study], shares: Sequence[float]) -> pd.DataFrame:
    """The metrics at the largest N after `change` by each share, which the column `percent` gives."""
    tables = [at_largest_n(change(study, share), not study.on_rule).assign(percent=100 * share) for share in shares]
    return pd.concat(tables, ignore_index=True)


def flipped_shown(study: Study, shares: Sequence[float]) -> pd.DataFrame:
    """The share of the slots that flipped labels take at the largest N, after flipping each share of the labels."""
    tables, n = [], max(study.settings.sizes)
    for share in shares:
        noisy = with_wrong_labels(study, share)
        flipped = noisy.y_train != study.y_train
        for name in noisy.explainers:
            shown = metrics.mean_estimate(flipped[noisy.top(name, n).indices].mean(1))
            tables.append(study.tidy([(name, n, "flipped_share", shown)]).assign(percent=100 * share))
    return pd.concat(tables, ignore_index=True)


def wrong_labels_found(study: Study, share: float) -> pd.DataFrame:
    """Plant k wrong labels, check the k most popular examples, and report the share of the k that were planted.

    Popularity is counted in the usual explanations, and among opposers. Ranking by loss is the yardstick.
    """
    noisy = with_wrong_labels(study, share)
    wrong, n = noisy.y_train != study.y_train, max(study.settings.sizes)

    def found(name: str, select: str) -> float:
        ranking = noisy.losses if name == "loss" else metrics.popularity(noisy.top(name, n, select).indices, len(wrong))
        return wrong[np.argsort(-ranking, kind="stable")[: wrong.sum()]].mean()

    names = pd.Index(["loss", *study.explainers], name="explainer")
    return pd.DataFrame({side: [found(name, side) for name in names] for side in ("absolute", "opposers")}, names)


def _count(study: Study, share: float) -> int:
    return round(check_number(share, "A share of the training examples", 0, 0.5) * len(study.data.train))
