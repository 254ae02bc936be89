"""What an explainer said about some explananda, and the one path from that to the metrics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from exemplars import metrics
from exemplars.errors import InputError
from exemplars.metrics import Estimate, mean_estimate
from exemplars.support.arrays import as_array

OUTLIER_SHARE = 0.1
Row = tuple[str, int, str, Estimate]  # explainer, N (0 where N plays no part), metric, estimate


@dataclass(frozen=True, eq=False)
class Explanations:
    """Row t of `indices`, `scores` and `similarity` holds the examples that explain explanandum t, strongest first."""

    indices: np.ndarray
    scores: np.ndarray
    similarity: np.ndarray
    predicted: np.ndarray  # the position of each explanandum's predicted class
    labels: np.ndarray  # of every training example, as positions
    losses: np.ndarray  # of every training example

    @property
    def outliers(self) -> np.ndarray:
        """Which training examples are class outliers."""
        return is_outlier(self.losses)

    @property
    def popularity(self) -> np.ndarray:
        """The share of the explanations that each training example appears in."""
        return metrics.popularity(self.indices, len(self.labels))

    def part(self, rows: Any, n: int | None = None) -> Self:
        """The first N examples of some of the explananda, which a slice or a true/false value for each gives."""
        shown = {name: getattr(self, name)[rows, :n] for name in ("indices", "scores", "similarity")}
        return replace(self, predicted=self.predicted[rows], **shown)


def _relevance(said: Explanations) -> Estimate:
    places = np.indices(said.similarity.shape)[1]  # its similarity is to the examples shown, and to no others
    return mean_estimate(said.similarity.mean(1))._replace(value=metrics.relevance(places, said.similarity))


def _correctness(indices: np.ndarray, meets: np.ndarray) -> Estimate:
    return mean_estimate(meets[indices].mean(1))._replace(value=metrics.correctness(indices, meets))


Metric = Callable[[Explanations], Any]  # gives a value for each explanandum, one number, or an Estimate
OURS: dict[str, Metric] = {
    "relevance": _relevance,
    "active_domain": lambda e: metrics.active_domain_estimate(e.indices, len(e.labels)),
    "active_domain_per_slot": lambda e: metrics.active_domain_estimate(e.indices, len(e.labels), "slot"),
    "overlap": lambda e: metrics.overlap_estimate(e.indices),
    "outlier_share": lambda e: e.outliers[e.indices].mean(1),
    "top_popularity": lambda e: (e.indices == e.popularity.argmax()).any(1),
}
METRICS = dict(OURS)  # users add theirs


def is_outlier(losses: np.ndarray) -> np.ndarray:
    """The class outliers: the tenth of the training examples with the highest loss."""
    return losses > np.quantile(losses, 1 - OUTLIER_SHARE)


def measure(name: str, said: Explanations, sizes: Sequence[int], chosen: dict[str, Metric]) -> Iterator[Row]:
    """Each chosen metric of one explainer at each size."""
    for metric, function in chosen.items():
        for n in sizes:
            yield name, n, metric, _as_estimate(function(said.part(slice(None), n)), len(said.indices), metric)


def measure_rule(
    name: str, said: Explanations, control: Explanations | None, sizes: Sequence[int], meets: np.ndarray
) -> Iterator[Row]:
    """Correctness and its control. The explananda of `said` meet the rule, and those of `control` do not.

    `meets` says which training examples do.
    """
    for n in sizes:
        indices = said.indices[:, :n]
        shown = meets[indices]
        yield name, n, "correctness", _correctness(indices, meets)
        if control is not None:
            anyway = control.indices[:, :n]
            yield name, n, "correctness_control", _correctness(anyway, meets)
            yield name, n, "net_correctness", metrics.difference_estimate(shown.mean(1), meets[anyway].mean(1))
        if shown.any():
            expected = np.where(said.labels[indices] == said.predicted[:, None], 1, -1)
            right = (shown & (np.sign(said.scores[:, :n]) == expected)).sum(1)
            yield name, n, "sign_agreement", mean_estimate(right[shown.any(1)] / shown.sum(1)[shown.any(1)])


def _as_estimate(result: Any, explananda: int, metric: str) -> Estimate:
    if isinstance(result, Estimate):
        return result
    values = as_array(result)
    if values.shape not in ((), (explananda,)) or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError(
            f"The metric {metric!r} must give one finite number, or one for each of the {explananda} explananda; "
            f"it gave {values.dtype} shaped {values.shape}."
        )
    return mean_estimate(values) if values.ndim else Estimate(float(values), np.nan, np.nan)
