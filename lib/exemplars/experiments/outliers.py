"""Experiments on the class outliers themselves: where they appear, and what planting or removing them does."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.datasets import Dataset
from exemplars.errors import check_number
from exemplars.experiments.faithfulness import at_largest_n
from exemplars.experiments.study import Study
from exemplars.metrics.explanations import is_outlier


def outliers_by_ambiguity(study: Study, groups: int = 5) -> pd.DataFrame:
    """The share of class outliers in the explanations of clear and of ambiguous explananda.

    Parameters
    ----------
    study : Study
    groups : int
        The explananda are sorted by their margin into this many equal groups.

    Returns
    -------
    DataFrame
        A `value` with its interval for each explainer and `ambiguity`, where 1 is the clearest group.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.outliers import outliers_by_ambiguity
    >>> study = ex.Study("sms", ex.Settings(explainers=["knn"], small=True))
    >>> outliers_by_ambiguity(study, groups=2)["ambiguity"].tolist()
    [1, 2]
    """
    clearest_first = np.argsort(-study.margins[study.rows])
    members = np.array_split(clearest_first, min(groups, len(study.rows)))
    rows = []
    for name in study.explainers:
        share = is_outlier(study.losses)[study.top(name).indices].mean(1)
        rows += [(name, group, *metrics.mean_estimate(share[part])) for group, part in enumerate(members, 1)]
    table = pd.DataFrame(rows, columns=["explainer", "ambiguity", "value", "low", "high"])
    return table.assign(dataset=study.data.name, metric="outlier_share")


def shifted_labels(data: Dataset, steps: int | np.ndarray) -> np.ndarray:
    """A wrong label for every row: the class that comes some steps after its own, going round in a circle.

    The classes stand in the order in which they first appear in the data, so their spelling changes nothing.

    Parameters
    ----------
    data : Dataset
    steps : int or array of int
        From 1 to the number of classes less one; the same for all rows, or one for each.

    Returns
    -------
    ndarray
        Positions in `data.classes`.

    Examples
    --------
    >>> from exemplars import datasets
    >>> from exemplars.experiments.outliers import shifted_labels
    >>> data = datasets.load("sms")
    >>> bool((shifted_labels(data, 1) == 1 - data.labels).all())
    True
    """
    count = len(data.classes)
    circle = pd.unique(np.concatenate([data.labels[data.labels >= 0], np.arange(count)]))
    place = np.argsort(circle)  # of each class in the circle
    return circle[(place[data.labels] + steps) % count]


def with_wrong_labels(study: Study, share: float) -> Study:
    """The study again, with some training labels flipped at random.

    Parameters
    ----------
    study : Study
    share : float
        Of the training labels, from 0 to 0.5. The seed chooses them, and a larger share includes a smaller one.

    Returns
    -------
    Study

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.outliers import with_wrong_labels
    >>> study = ex.Study("sms", ex.Settings(small=True))
    >>> noisy = with_wrong_labels(study, 0.1)
    >>> round(float((noisy.y_train != study.y_train).mean()), 2)
    0.1
    """
    data = study.data
    rng = np.random.default_rng([study.settings.seed, 5])
    wrong = rng.permutation(data.train)[: _count(study, share)]
    steps = rng.integers(1, len(data.classes), len(data.labels))
    labels = data.labels.copy()
    labels[wrong] = shifted_labels(data, steps)[wrong]
    return study.varied(replace(data, labels=labels))


def without_outliers(study: Study, share: float) -> Study:
    """The study again, retrained without the training examples that have the highest loss.

    Parameters
    ----------
    study : Study
    share : float
        Of the training examples, from 0 to 0.5.

    Returns
    -------
    Study

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.outliers import without_outliers
    >>> study = ex.Study("sms", ex.Settings(small=True))
    >>> len(study.y_train) - len(without_outliers(study, 0.1).y_train)
    50
    """
    removed = np.argsort(-study.losses, kind="stable")[: _count(study, share)]
    return study.varied(replace(study.data, train=np.delete(study.data.train, removed)))


def dose_response(study: Study, change: Callable[[Study, float], Study], shares: Sequence[float]) -> pd.DataFrame:
    """The metrics at the largest N, after changing the training set by each of several shares.

    Parameters
    ----------
    study : Study
    change : callable
        Such as `with_wrong_labels` or `without_outliers`.
    shares : list of float

    Returns
    -------
    DataFrame
        A tidy table, with each share in the column `percent`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.outliers import dose_response, with_wrong_labels
    >>> study = ex.Study("sms", ex.Settings(explainers=["knn"], small=True))
    >>> dose_response(study, with_wrong_labels, [0, 0.1])["percent"].unique().tolist()
    [0.0, 10.0]
    """
    tables = []
    for share in shares:
        table = at_largest_n(change(study, share), margin_drop=not study.on_rule)
        tables.append(table.assign(percent=100 * share))
    return pd.concat(tables, ignore_index=True)


def flipped_shown(study: Study, shares: Sequence[float]) -> pd.DataFrame:
    """The share of the examples shown, at the largest N, that have a flipped label.

    Parameters
    ----------
    study : Study
    shares : list of float
        Of the training labels, to flip.

    Returns
    -------
    DataFrame
        A tidy table of the metric `flipped_share`, with each share in the column `percent`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.outliers import flipped_shown
    >>> study = ex.Study("sms", ex.Settings(explainers=["knn"], small=True))
    >>> flipped_shown(study, [0])["value"].tolist()
    [0.0]
    """
    n = max(study.settings.sizes)
    tables = []
    for share in shares:
        noisy = with_wrong_labels(study, share)
        flipped = noisy.y_train != study.y_train
        for name in noisy.explainers:
            shown = metrics.mean_estimate(flipped[noisy.top(name, n).indices].mean(1))
            tables.append(study.tidy([(name, n, "flipped_share", shown)]).assign(percent=100 * share))
    return pd.concat(tables, ignore_index=True)


def wrong_labels_found(study: Study, share: float) -> pd.DataFrame:
    """Flip k labels, inspect each explainer's k most popular examples, and report the share of the k that it finds.

    Parameters
    ----------
    study : Study
    share : float
        Of the training labels, to flip.

    Returns
    -------
    DataFrame
        A row for each explainer, and one for the yardstick of ranking by `loss`. Popularity is counted among the
        largest scores of either sign in the column `absolute`, and among the `opposers` in the other.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.outliers import wrong_labels_found
    >>> study = ex.Study("sms", ex.Settings(explainers=["knn"], small=True))
    >>> wrong_labels_found(study, 0.1).index.tolist()
    ['loss', 'knn']
    """
    noisy = with_wrong_labels(study, share)
    wrong = noisy.y_train != study.y_train
    n = max(study.settings.sizes)

    def found(name: str, select: str) -> float:
        ranking = noisy.losses if name == "loss" else metrics.popularity(noisy.top(name, n, select).indices, len(wrong))
        inspected = np.argsort(-ranking, kind="stable")[: wrong.sum()]
        return wrong[inspected].mean()

    names = pd.Index(["loss", *noisy.explainers], name="explainer")
    return pd.DataFrame({side: [found(name, side) for name in names] for side in ("absolute", "opposers")}, names)


def _count(study: Study, share: float) -> int:
    return round(check_number(share, "A share of the training examples", 0, 0.5) * len(study.data.train))
