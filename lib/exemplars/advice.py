"""Which explainer suits which job on a data set, in words, from its table of results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtrc  # the binomial's tail, without the second that scipy.stats takes to import

LEAST_CEILING = 0.2  # that its interval must clear: two retrainings on the same rows then correlate at 0.04
CANNOT_TELL = "The data cannot tell."
TOO_NOISY = (
    "The model's retraining is too noisy to judge any explainer. "
    "Train it for longer or with more weight decay, or explain a head on its frozen features."
)
_NAMES = {"if": "IF", "dm": "DM", "rif": "RIF", "tracin": "TracIn"}
_NAMES |= {"rif_loss": "RIF as coded", "tracin_p": "TracIn as coded"}
_NAMES |= {"local": "`local`", "shortlist": "`shortlist`", "hardest": "`hardest`"}  # not to be read as plain words
_BASELINES = ["random", "knn"]
_MEASURES = ["value", "low", "high"]
_ENOUGH_SEEDS = 3
_BUILT_ON_INFLUENCE = {"if", "rif", "rif_loss", "local", "shortlist"}  # a model that one of these serves, all serve


def recommend(table: pd.DataFrame, predicted: np.ndarray, labels: np.ndarray) -> str:
    """Say which explainer to use for each job. Where the data cannot tell, say why and what would help.

    An explainer is named as the best only if that holds in every seed of the table. Otherwise the advice says which
    ones tie.

    Parameters
    ----------
    table : DataFrame
        The rows of `study.table()` and `faithfulness(study)` for one data set, at one seed or, better, at several.
    predicted, labels : array of int
        The predicted class and the label of each test row, with -1 for no label. They show whether the model does
        better than guessing.

    Returns
    -------
    str
        One or two paragraphs.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from exemplars.advice import recommend
    >>> rows = [("mine", "margin_drop", 2.0), ("mine", "relevance", 0.7), ("random", "margin_drop", 0.0)]
    >>> table = pd.DataFrame(rows, columns=["explainer", "metric", "value"])
    >>> table = table.assign(n=5, low=table["value"] - 0.1, high=table["value"] + 0.1)
    >>> labels = np.arange(20) % 2
    >>> print(recommend(table, labels, labels))
    Use mine for examples that resemble a row and matter to its prediction. ...
    """
    guessing = _no_better_than_guessing(predicted[labels >= 0], labels[labels >= 0])
    if guessing:
        return f"{CANNOT_TELL} {guessing}"
    if (table.query("metric == 'lds_ceiling'")["low"] < LEAST_CEILING).any():
        return f"{CANNOT_TELL} {TOO_NOISY}"
    return f"{_similar_examples(table)}\n\n{_three_jobs(table)}"


def _no_better_than_guessing(predicted: np.ndarray, labels: np.ndarray) -> str:
    """The reason, if the same predictions in a random order could get as many right. Otherwise it is empty."""
    count = len(labels)
    if count == 0:
        return ""
    right = (predicted == labels).sum()
    chance = pd.Series(labels).value_counts(normalize=True).reindex(predicted, fill_value=0).mean()
    if bdtrc(right - 1, count, chance) <= 0.05:
        return ""
    return (
        f"The model gets {right:,} of {count:,} test rows right, which guessing could do too (it averages "
        f"{chance * count:,.0f}), so there is little to explain. More rows, or features that bear on the label, "
        "would help."
    )


def _similar_examples(table: pd.DataFrame) -> str:
    """The advice on examples that resemble a row and matter to its prediction.

    It names the most relevant of the explainers whose margin drop is clearly above those of the baselines. If the
    choice changes when we also count those that are above them in most seeds, both choices tie.
    """
    n = table.query("metric == 'margin_drop'")["n"].max()
    at_n = table[table["n"] == n]
    if "relevance" not in set(at_n["metric"]):
        return f"{CANNOT_TELL} Pass the rows of both `study.table()` and `faithfulness(study)`."
    drop = _by_seed(at_n, "margin_drop")
    relevance = _by_seed(at_n, "relevance")
    n_seeds = len(drop)

    rivals = [name for name in drop["value"] if name not in _BASELINES]
    that_matter = [name for name in rivals if _is_clearly_above(drop, name, _BASELINES)]
    that_may_matter = [name for name in rivals if _share_of_seeds_above(drop, name, _BASELINES) > 0.5 and n_seeds > 1]
    if that_matter:
        best = _most_relevant(relevance, that_matter)
    elif "knn" in drop["value"] and _is_clearly_above(drop, "knn", ["random"]):
        best = ["knn"]
    else:
        return (
            f"{CANNOT_TELL} Removing an explainer's examples moves predictions no more than the baselines do. "
            "Removing more of them (`sizes`), or measuring on more test rows (`retrained`), would help."
        )
    if that_may_matter:
        best += [name for name in _most_relevant(relevance, that_may_matter) if name not in best]

    def figures(name: str) -> str:
        similarity = relevance["value"][name].mean()
        return f"a relevance of {similarity:.2f} and a margin drop of {drop['value'][name].mean():.2f}"

    sentences = [_verdict(best)]
    if n_seeds == 1:
        sentences.append("That rests on one seed, and another may choose otherwise.")
    elif len(best) == 1:
        sentences.append(f"That holds in each of {n_seeds} seeds.")
    else:
        sentences.append(f"None of them is clearly the best in all {n_seeds} seeds.")
    sentences += [f"At N = {n}, {_name(name)} has {figures(name)}." for name in best]
    sentences.append("The margin drop is the confidence that the model loses if retrained without the examples.")

    strongest = drop["value"].mean().idxmax()
    always_strongest = (drop["value"].idxmax(axis=1) == strongest).all()
    if always_strongest and strongest not in best and _is_clearly_above(drop, strongest, best):
        sentences.append(f"To find the rows that move a prediction most, use {_name(strongest)}.")
        sentences.append(f"It has {figures(strongest)}.")
    return " ".join(sentences)


def _by_seed(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """One metric, with a row for each seed. Each of `value`, `low` and `high` has a column for each explainer."""
    rows = table[table["metric"] == metric].assign(seed=lambda rows: rows.get("seed", 0))
    return rows.drop_duplicates(["seed", "explainer"]).pivot(index="seed", columns="explainer", values=_MEASURES)


def _highest(drops: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """In each seed, the highest drop of those of the explainers that were run, and at least zero."""
    return drops.reindex(columns=names).fillna(0).max(axis=1).clip(lower=0)


def _share_of_seeds_above(drop: pd.DataFrame, name: str, others: Sequence[str]) -> float:
    return float((drop["value"][name] > _highest(drop["value"], others)).mean())


def _is_clearly_above(drop: pd.DataFrame, name: str, others: Sequence[str]) -> bool:
    """Whether an explainer's margin drop is clearly above those of some others.

    With one or two seeds, the intervals must lie apart. But a few huge drops can stretch an interval far upward, so
    more seeds are a better guide: the drop must be above in each, and its interval, on average, above the others' drop.
    """
    low = drop["low"][name]
    if len(drop) < _ENOUGH_SEEDS:
        return bool((low > _highest(drop["high"], others)).all())
    return _share_of_seeds_above(drop, name, others) == 1 and low.mean() > _highest(drop["value"], others).mean()


def _most_relevant(relevance: pd.DataFrame, names: list[str]) -> list[str]:
    """The most relevant of some explainers, and then any whose interval reaches its own in some seed."""
    ranked = relevance["value"][names].mean().sort_values(ascending=False).index
    to_reach = relevance["low"][ranked[0]]
    return [name for name in ranked if not (relevance["high"][name] < to_reach).all()]


def _verdict(best: list[str]) -> str:
    if best == ["knn"]:
        return "Use knn for examples that resemble a row. No other examples clearly matter more to its prediction."
    job = "for examples that resemble a row and matter to its prediction"
    if len(best) == 1:
        return f"Use {_name(best[0])} {job}. Of the explainers whose examples clearly matter, it is the most relevant."
    return f"No one explainer wins: {', '.join(map(_name, best[:-1]))} and {_name(best[-1])} tie {job}."


def _three_jobs(table: pd.DataFrame) -> str:
    """What notebook 08c found. It names `shortlist` only where the table shows that the model has what that needs."""
    spot = "To spot a wrong prediction, use the model's own margin."
    if _BUILT_ON_INFLUENCE.isdisjoint(table["explainer"]):
        return f"{spot} Notebook 08c measured that on our data sets, and not on this one."
    return (
        f"{spot} To find the wrong labels behind one and to fix it, use shortlist, the default of the command "
        "`explain`. Notebook 08c measured those three jobs on our data sets, and not on this one."
    )


def _name(explainer: str) -> str:
    return _NAMES.get(explainer, explainer)
