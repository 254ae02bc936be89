"""What an explainer gave for some explananda, and the one path from that to a table's rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from exemplars.errors import InputError
from exemplars.metrics import formulas
from exemplars.metrics.distinguishability import active_domain_estimate, overlap_estimate
from exemplars.metrics.intervals import Estimate, difference_estimate, mean_estimate
from exemplars.support.arrays import as_array

OUTLIER_SHARE = 0.1
Row = tuple[str, int, str, Estimate]  # explainer, N (0 where N plays no part), metric, estimate


@dataclass(frozen=True, eq=False)
class Explanations:
    """The N examples of each explanandum, strongest first, with all that a metric needs beside them.

    Parameters
    ----------
    indices : array of int, shaped (explananda, N)
        The examples' positions among the training examples.
    scores : array, shaped (explananda, N)
        Their scores. A positive one supports the prediction.
    similarity : array, shaped (explananda, N)
        Their similarity to the explanandum.
    predicted : array of int, shaped (explananda,)
        The position of each explanandum's predicted class.
    labels : array of int, shaped (training examples,)
        The position of every training example's class.
    losses : array, shaped (training examples,)
        Every training example's loss.

    Examples
    --------
    >>> import exemplars as ex
    >>> study = ex.Study("sms", ex.Settings(explainers=["knn"], small=True))
    >>> explanations = study.explained("knn", n=3)
    >>> explanations.indices.shape
    (40, 3)
    """

    indices: np.ndarray
    scores: np.ndarray
    similarity: np.ndarray
    predicted: np.ndarray
    labels: np.ndarray
    losses: np.ndarray

    @property
    def outliers(self) -> np.ndarray:
        """Which training examples are class outliers."""
        return is_outlier(self.losses)

    @property
    def popularity(self) -> np.ndarray:
        """The share of the explanations that each training example appears in."""
        return formulas.popularity(self.indices, len(self.labels))

    def part(self, rows: slice | np.ndarray, n: int | None = None) -> Self:
        """The explanations of some of the explananda.

        Parameters
        ----------
        rows : slice or array of bool
            Which explananda to keep.
        n : int, optional
            Keep only the first N examples of each.

        Returns
        -------
        Explanations
        """
        return replace(
            self,
            indices=self.indices[rows, :n],
            scores=self.scores[rows, :n],
            similarity=self.similarity[rows, :n],
            predicted=self.predicted[rows],
        )


def is_outlier(losses: np.ndarray) -> np.ndarray:
    """The class outliers: the tenth of the training examples with the highest loss."""
    return losses > np.quantile(losses, 1 - OUTLIER_SHARE)


def relevance(explanations: Explanations) -> np.ndarray:
    """Each explanandum's mean similarity to its examples."""
    _, ranks = np.indices(explanations.similarity.shape)  # `similarity` has a column for each rank, not each example
    return formulas.relevance_of_each(ranks, explanations.similarity)


def active_domain(explanations: Explanations) -> Estimate:
    """The share of the training examples that are ever shown."""
    return active_domain_estimate(explanations.indices, len(explanations.labels))


def active_domain_per_slot(explanations: Explanations) -> Estimate:
    """The number of examples that are ever shown, over N times the number of explananda."""
    return active_domain_estimate(explanations.indices, len(explanations.labels), per="slot")


def overlap(explanations: Explanations) -> Estimate:
    """The mean Jaccard similarity of two explanations."""
    return overlap_estimate(explanations.indices)


def outlier_share(explanations: Explanations) -> np.ndarray:
    """The share of each explanandum's examples that are class outliers."""
    return explanations.outliers[explanations.indices].mean(axis=1)


def top_popularity(explanations: Explanations) -> np.ndarray:
    """Whether each explanation holds the most popular example. The mean is that example's popularity."""
    favourite = explanations.popularity.argmax()
    return (explanations.indices == favourite).any(axis=1)


Metric = Callable[[Explanations], Estimate | ArrayLike]  # an Estimate, a value for each explanandum, or one number
OURS: dict[str, Metric] = {
    "relevance": relevance,
    "active_domain": active_domain,
    "active_domain_per_slot": active_domain_per_slot,
    "overlap": overlap,
    "outlier_share": outlier_share,
    "top_popularity": top_popularity,
}
METRICS = dict(OURS)  # users add theirs


def measure(
    explainer: str, explanations: Explanations, sizes: Sequence[int], metrics: dict[str, Metric]
) -> Iterator[Row]:
    """Each of the metrics of one explainer, at each size."""
    for name, metric in metrics.items():
        for n in sizes:
            result = metric(explanations.part(slice(None), n))
            yield explainer, n, name, _as_estimate(result, len(explanations.indices), name)


def measure_rule(
    explainer: str,
    explanations: Explanations,
    control: Explanations | None,
    sizes: Sequence[int],
    train_meets_rule: np.ndarray,
) -> Iterator[Row]:
    """Correctness, for explananda that meet a rule, and the same for those of `control`, which do not."""
    for n in sizes:
        correctness = formulas.correctness_of_each(explanations.indices[:, :n], train_meets_rule)
        yield explainer, n, "correctness", mean_estimate(correctness)
        if control is not None:
            of_control = formulas.correctness_of_each(control.indices[:, :n], train_meets_rule)
            yield explainer, n, "correctness_control", mean_estimate(of_control)
            yield explainer, n, "net_correctness", difference_estimate(correctness, of_control)
        if correctness.any():
            agreement = _sign_agreement(explanations.part(correctness > 0, n), train_meets_rule)
            yield explainer, n, "sign_agreement", mean_estimate(agreement)


def _sign_agreement(explanations: Explanations, train_meets_rule: np.ndarray) -> np.ndarray:
    """Of the rule's examples in each explanation, the share that support if they have the predicted label, and
    otherwise oppose."""
    meets_rule = train_meets_rule[explanations.indices]
    has_predicted_label = explanations.labels[explanations.indices] == explanations.predicted[:, None]
    expected_sign = np.where(has_predicted_label, 1, -1)
    as_expected = meets_rule & (np.sign(explanations.scores) == expected_sign)
    return as_expected.sum(axis=1) / meets_rule.sum(axis=1)


def _as_estimate(result: Estimate | ArrayLike, n_explananda: int, metric: str) -> Estimate:
    if isinstance(result, Estimate):
        return result
    values = as_array(result)
    right_shape = values.shape in ((), (n_explananda,))
    if not right_shape or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError(
            f"The metric {metric!r} must give one finite number, or one for each of the {n_explananda} explananda; "
            f"it gave {values.dtype} shaped {values.shape}."
        )
    if values.ndim == 0:
        return Estimate(float(values), np.nan, np.nan)
    return mean_estimate(values)
