"""From explanations to the rows of a tidy result table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.arrays import as_array
from exemplars.errors import InputError
from exemplars.experiments.settings import Settings
from exemplars.explainers import Explainer
from exemplars.metrics import Estimate, mean_estimate
from exemplars.models import Trained
from exemplars.ranking import top_n

COLUMNS = ["dataset", "seed", "explainer", "n", "metric", "value", "low", "high"]
METRICS = ("relevance", "active_domain", "active_domain_per_slot", "overlap", "correctness", "margin_drop", "lds")
OUTLIER_SHARE = 0.1
Row = tuple[str, int, str, Estimate]  # explainer, N (0 where N plays no part), metric, estimate


def evaluate(
    trained: Trained,
    x: Any,
    explainers: Mapping[str, Any],
    sizes: Sequence[int] = (2, 5, 10),
    *,
    select: str = "absolute",
    rule: tuple[Any, Any] | None = None,
    dataset: str = "own",
    seed: int = 0,
) -> pd.DataFrame:
    """The paper's metrics for each entry of `explainers`: an Explainer, or a score matrix from anywhere.

    `rule` adds correctness: which training examples meet the condition, and which rows of `x` do.
    """
    if not isinstance(explainers, Mapping):
        raise InputError("explainers must map each name to an Explainer or to a score matrix.")
    sizes = Settings(sizes=sizes).sizes
    vectors, train_vectors = trained.embed(trained.inputs(x)), trained.embed(trained.x)
    rows: list[Row] = []
    if rule is not None:
        train_meets, meets = (as_array(part).astype(bool) for part in rule)
        if (train_meets.shape, meets.shape) != ((len(trained.x),), (len(vectors),)) or not meets.any():
            raise InputError(
                "rule must be true/false values for the training rows and for x, and some of x must meet it."
            )
    for name, source in explainers.items():
        if isinstance(source, Explainer):
            top = source.top(x, max(sizes), select)
        else:
            top = top_n(checked_scores(source, len(vectors), len(trained.x)), max(sizes), select)
        rows += paper_rows(name, top.indices, sizes, vectors, train_vectors)
        if rule is not None:
            rows += share_rows(name, "correctness", train_meets[top.indices[meets]], sizes)
    return tidy(rows, dataset, seed)


def checked_scores(scores: Any, explananda: int, n_train: int) -> np.ndarray:
    """Someone else's score matrix, if it has the right shape."""
    values = as_array(scores)
    if values.shape != (explananda, n_train):
        hint = " Transpose them." if values.shape == (n_train, explananda) else ""
        raise InputError(
            f"The scores are shaped {values.shape}, not (explananda, training examples) = {explananda, n_train}.{hint}"
        )
    return values


def paper_rows(name: str, indices: np.ndarray, sizes: Sequence[int], x: Any, x_train: Any) -> Iterator[Row]:
    """Relevance and distinguishability at each size."""
    yield from share_rows(name, "relevance", metrics.cosine(x, x_train, indices), sizes)
    for n in sizes:
        yield name, n, "active_domain", metrics.active_domain_estimate(indices[:, :n], len(x_train))
        yield name, n, "active_domain_per_slot", metrics.active_domain_estimate(indices[:, :n], len(x_train), "slot")
        yield name, n, "overlap", metrics.overlap_estimate(indices[:, :n])


def share_rows(name: str, metric: str, per_slot: np.ndarray, sizes: Sequence[int]) -> Iterator[Row]:
    """A metric that is a mean over the examples of each explanation, at each size."""
    for n in sizes:
        yield name, n, metric, mean_estimate(per_slot[:, :n].mean(1))


def is_outlier(losses: np.ndarray) -> np.ndarray:
    """The class outliers: the tenth of the training examples with the highest loss."""
    return losses > np.quantile(losses, 1 - OUTLIER_SHARE)


def tidy(rows: Sequence[Row], dataset: str, seed: int) -> pd.DataFrame:
    """Rows as a table with the columns of every result file."""
    return pd.DataFrame([(dataset, seed, *row[:3], *row[3]) for row in rows], columns=COLUMNS)


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that belong in a result file, without the diagnostics that only the claims use."""
    return table[table["metric"].isin(METRICS)].reset_index(drop=True)


def mean_of_rules(table: pd.DataFrame) -> pd.DataFrame:
    """The mean over the planted rules, as the data set "sms-rules". Their intervals add in quadrature."""
    rules = table[table["dataset"].str.startswith("sms-rule")]
    spread = rules.assign(low=(rules["value"] - rules["low"]) ** 2, high=(rules["high"] - rules["value"]) ** 2)
    groups = spread.groupby(["seed", "explainer", "n", "metric"], sort=False)
    value, width = groups["value"].mean(), (groups[["low", "high"]].sum() ** 0.5).div(groups.size(), axis=0)
    mean = pd.DataFrame({"value": value, "low": value - width["low"], "high": value + width["high"]})
    return mean.reset_index().assign(dataset="sms-rules")[COLUMNS]
