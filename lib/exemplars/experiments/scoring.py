"""Tidy result tables."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exemplars import metrics
from exemplars.comparison import option_columns, run_columns
from exemplars.datasets import RULES
from exemplars.errors import InputError
from exemplars.experiments.setting_checks import list_of_sizes
from exemplars.explainers import Explainer
from exemplars.explainers.ranking import top_n
from exemplars.metrics.explanations import METRICS, Explanations, Row, measure, measure_rule
from exemplars.models.trained import Data, Trained
from exemplars.support.arrays import as_array

COLUMNS = ["dataset", "seed", "explainer", "n", "metric", "value", "low", "high"]
_DIAGNOSTICS = [
    "outlier_share",
    "top_popularity",
    "sign_agreement",
    "outlier_gain",
    "rule_accuracy",
    "untouched_unchanged",
    "easy_share",
    "ambiguous_gain",
    "clear_gain",
    "ll_contrast",
    "ps_contrast",
]


def evaluate(
    trained: Trained,
    x: Data,
    explainers: Mapping[str, Explainer | ArrayLike],
    sizes: Sequence[int] = (2, 5, 10),
    *,
    select: str = "absolute",
    rule: tuple[ArrayLike, ArrayLike] | None = None,
    dataset: str = "own",
    seed: int = 0,
) -> pd.DataFrame:
    """Measure explainers, or score matrices from anywhere, on one model. Nothing is cached.

    Parameters
    ----------
    trained : Trained
        The result of `fit` or `wrap`.
    x : array-like
        The explananda, in the form of the training rows.
    explainers : dict
        For each name, an Explainer or a matrix of scores shaped (explananda, training examples).
    sizes : list of int
        The values of N.
    select : {"absolute", "supporters", "opposers", "both"}
        Which N examples are shown.
    rule : pair of true/false arrays, optional
        Which training examples meet a rule, and which rows of `x` do. It adds correctness and its control.
    dataset : str
        What the table calls the data set.
    seed : int
        What the table gives as the seed.

    Returns
    -------
    DataFrame
        A tidy table, with 95% intervals.

    Examples
    --------
    >>> import numpy as np
    >>> import exemplars as ex
    >>> x = np.random.default_rng(0).normal(size=(60, 3))
    >>> trained = ex.fit(x[:50], x[:50, 0] > 0, l2=0.1)
    >>> table = ex.evaluate(trained, x[50:], {"dot": x[50:] @ x[:50].T}, sizes=[5])
    >>> table["metric"].tolist()
    ['relevance', 'active_domain', 'active_domain_per_slot', 'overlap']
    """
    if not isinstance(explainers, Mapping):
        raise InputError("explainers must map each name to an Explainer or to a score matrix.")
    sizes = list_of_sizes(sizes, "sizes")
    x = trained.inputs(x)
    if rule is not None:
        train_meets, meets = (as_array(part).astype(bool) for part in rule)
        if train_meets.shape != (len(trained.y),) or meets.shape != (len(x),) or not meets.any():
            raise InputError("rule must be true/false for the training rows and for x, and some of x must meet it.")
    vectors = trained.embed(x)
    train_vectors = trained.embed(trained.x)
    predicted = as_array(trained.predicted(x))
    losses = trained.losses()

    rows: list[Row] = []
    for name, source in explainers.items():
        if isinstance(source, Explainer):
            top = source.top(x, max(sizes), select)
        else:
            top = top_n(checked_scores(source, len(x), len(trained.y)), max(sizes), select)
        similarity = metrics.cosine(vectors, train_vectors, top.indices)
        explanations = Explanations(top.indices, top.scores, similarity, predicted, as_array(trained.y), losses)
        rows += measure(name, explanations, sizes, METRICS)
        if rule is not None:
            control = None if meets.all() else explanations.part(~meets)
            rows += measure_rule(name, explanations.part(meets), control, sizes, train_meets)
    return headline(tidy(rows, dataset, seed))


def checked_scores(scores: ArrayLike, explananda: int, n_train: int) -> np.ndarray:
    """Someone else's score matrix, if it has the right shape."""
    values = as_array(scores)
    if values.shape != (explananda, n_train):
        hint = " Transpose them." if values.shape == (n_train, explananda) else ""
        raise InputError(
            f"The scores are shaped {values.shape}, not (explananda, training examples) = {explananda, n_train}.{hint}"
        )
    return values


def tidy(rows: Iterable[Row], dataset: str, seed: int) -> pd.DataFrame:
    """Rows as a table with the columns of every result file.

    Parameters
    ----------
    rows : iterable
        Each is (explainer, N, metric, Estimate).
    dataset : str
        The name of the data set.
    seed : int
        The seed of the run.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from exemplars.experiments.scoring import tidy
    >>> from exemplars.metrics import Estimate
    >>> tidy([("if", 5, "relevance", Estimate(0.5, 0.4, 0.6))], "sms", seed=0)
      dataset  seed explainer  n     metric  value  low  high
    0     sms     0        if  5  relevance    0.5  0.4   0.6
    """
    cells = [(dataset, seed, explainer, n, metric, *estimate) for explainer, n, metric, estimate in rows]
    table = pd.DataFrame(cells, columns=COLUMNS)
    if table.empty:  # its columns would hold objects, and so would those of any table that it joins
        return table.astype({"seed": int, "n": int, "value": float, "low": float, "high": float})
    return table


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that belong in a result file, without the diagnostics that only the claims use.

    Parameters
    ----------
    table : DataFrame
        A tidy table.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.experiments.scoring import headline
    >>> headline(pd.DataFrame({"metric": ["relevance", "outlier_share"]}))["metric"].tolist()
    ['relevance']
    """
    return table[~table["metric"].isin(_DIAGNOSTICS)].reset_index(drop=True)


def mean_of_rules(table: pd.DataFrame) -> pd.DataFrame:
    """The mean over the three rules that we plant in the messages. Runs that differ in an option stay apart.

    Parameters
    ----------
    table : DataFrame
        A tidy table. Its rows of other data sets are ignored.

    Returns
    -------
    DataFrame
        Tidy rows of the data set "sms-rules". The rules' intervals add in quadrature.

    Examples
    --------
    >>> from exemplars.experiments.scoring import mean_of_rules, tidy
    >>> import pandas as pd
    >>> first = tidy([("if", 5, "correctness", (0.5, 0.2, 0.8))], "sms-rule1", seed=0)
    >>> second = tidy([("if", 5, "correctness", (0.7, 0.3, 1.1))], "sms-rule2", seed=0)
    >>> mean_of_rules(pd.concat([first, second])).round(2)
         dataset  seed explainer  n       metric  value   low  high
    0  sms-rules     0        if  5  correctness    0.6  0.35  0.85
    """
    rules = table[table["dataset"].isin(RULES)]
    keys = [*run_columns(rules), "seed", "explainer", "n", "metric"]
    squares = rules.assign(low=(rules["value"] - rules["low"]) ** 2, high=(rules["high"] - rules["value"]) ** 2)
    groups = squares.groupby(keys, sort=False, dropna=False)
    mean = groups[["value"]].mean()
    mean["low"] = mean["value"] - groups["low"].sum() ** 0.5 / groups.size()
    mean["high"] = mean["value"] + groups["high"].sum() ** 0.5 / groups.size()
    for column in option_columns(rules):
        if column not in keys and groups[column].nunique().le(1).all():
            mean[column] = groups[column].first()
    mean = mean.reset_index().assign(dataset="sms-rules")
    return mean[COLUMNS + option_columns(mean)]
