"""Tidy result tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from exemplars import metrics
from exemplars.errors import InputError
from exemplars.experiments.settings import Settings
from exemplars.explainers import Explainer
from exemplars.explainers.ranking import top_n
from exemplars.metrics.explanations import METRICS, Explanations, Row, measure, measure_rule
from exemplars.models import Trained
from exemplars.support.arrays import as_array

COLUMNS = ["dataset", "seed", "explainer", "n", "metric", "value", "low", "high"]
_DIAGNOSTICS = (
    "outlier_share top_popularity sign_agreement outlier_gain rule_accuracy untouched_unchanged "
    "easy_share ambiguous_gain clear_gain ll_contrast ps_contrast"
)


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
    """The metrics for each entry of `explainers`: an Explainer, or a score matrix from anywhere.

    `rule` adds correctness and its control: which training examples meet the condition, and which rows of `x` do.
    """
    if not isinstance(explainers, Mapping):
        raise InputError("explainers must map each name to an Explainer or to a score matrix.")
    sizes, x = Settings(sizes=sizes).sizes, trained.inputs(x)
    vectors, train_vectors = trained.embed(x), trained.embed(trained.x)
    model = as_array(trained.predicted(x)), as_array(trained.y), trained.losses()
    if rule is not None:
        train_meets, meets = (as_array(part).astype(bool) for part in rule)
        if (train_meets.shape, meets.shape) != ((len(trained.y),), (len(x),)) or not meets.any():
            raise InputError("rule must be true/false for the training rows and for x, and some of x must meet it.")
    rows: list[Row] = []
    for name, source in explainers.items():
        if isinstance(source, Explainer):
            top = source.top(x, max(sizes), select)
        else:
            top = top_n(checked_scores(source, len(x), len(trained.y)), max(sizes), select)
        said = Explanations(*top, metrics.cosine(vectors, train_vectors, top.indices), *model)
        rows += measure(name, said, sizes, METRICS)
        if rule is not None:
            rows += measure_rule(name, said.part(meets), None if meets.all() else said.part(~meets), sizes, train_meets)
    return headline(tidy(rows, dataset, seed))


def checked_scores(scores: Any, explananda: int, n_train: int) -> Any:
    """Someone else's score matrix, if it has the right shape."""
    values = as_array(scores)
    if values.shape != (explananda, n_train):
        hint = " Transpose them." if values.shape == (n_train, explananda) else ""
        raise InputError(
            f"The scores are shaped {values.shape}, not (explananda, training examples) = {explananda, n_train}.{hint}"
        )
    return values


def tidy(rows: Iterable[Row], dataset: str, seed: int) -> pd.DataFrame:
    """Rows as a table with the columns of every result file."""
    return pd.DataFrame([(dataset, seed, *row[:3], *row[3]) for row in rows], columns=COLUMNS)


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that belong in a result file, without the diagnostics that only the claims use."""
    return table[~table["metric"].isin(_DIAGNOSTICS.split())].reset_index(drop=True)


def mean_of_rules(table: pd.DataFrame) -> pd.DataFrame:
    """The mean over the planted rules, as the data set "sms-rules". Their intervals add in quadrature."""
    rules, runs = table[table["dataset"].str.startswith("sms-rule")], [c for c in ("protocol", "variant") if c in table]
    spread = rules.assign(low=(rules["value"] - rules["low"]) ** 2, high=(rules["high"] - rules["value"]) ** 2)
    groups = spread.groupby([*runs, "seed", "explainer", "n", "metric"], sort=False, dropna=False)
    value, width = groups["value"].mean(), (groups[["low", "high"]].sum() ** 0.5).div(groups.size(), axis=0)
    mean = pd.DataFrame({"value": value, "low": value - width["low"], "high": value + width["high"]})
    return mean.reset_index().assign(dataset="sms-rules")[COLUMNS + runs]
