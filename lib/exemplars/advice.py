"""Which explainer suits which job on a data set, in words, from its table of results."""

from collections import Counter
from collections.abc import Iterable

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
_BUILT_ON_INFLUENCE = {"if", "rif", "rif_loss", "local", "shortlist"}  # a model that one of these serves, all serve


def recommend(table: pd.DataFrame, predicted: np.ndarray, labels: np.ndarray) -> str:
    """Say which explainer to use for each job. Where the data cannot tell, say why and what would help.

    An explainer is named as the best only if it is the best in every seed of the table. Otherwise the advice says
    which ones tie.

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
    """The advice on examples that resemble a row and matter to its prediction."""
    n = table.query("metric == 'margin_drop'")["n"].max()
    at_n = table[table["n"] == n]
    if "relevance" not in set(at_n["metric"]):
        return f"{CANNOT_TELL} Pass the rows of both study.table() and faithfulness(study)."
    runs = [run for _, run in at_n.groupby("seed")] if "seed" in at_n else [at_n]
    choices = [_choices(run) for run in runs]
    if not all(choices):
        where = f" in {choices.count([])} of the {len(runs)} seeds" if len(runs) > 1 else ""
        return (
            f"{CANNOT_TELL} Removing an explainer's examples moves predictions no more than the baselines do{where}. "
            'Removing more of them (the setting "sizes"), or measuring on more test rows ("retrained"), would help.'
        )

    seeds_chosen = Counter(name for names in choices for name in names)
    best = [name for name, _ in seeds_chosen.most_common()]
    sentences = [_verdict(best)]
    if len(runs) == 1:
        sentences.append("That rests on one seed, and another may choose otherwise.")
    elif len(best) == 1:
        sentences.append(f"That holds in each of {len(runs)} seeds.")
    else:
        counts = _listed(f"{_name(name)} in {seeds_chosen[name]}" for name in best)
        sentences.append(f"Of {len(runs)} seeds, these were the best or level with it: {counts}.")
    sentences += [f"At N = {n}, {_name(name)} has {_figures(at_n, name)}." for name in best]

    strongest = _estimates(at_n, "margin_drop")["value"].groupby("explainer").mean().idxmax()
    if all(_is_clearly_strongest(run, strongest) for run in runs) and best != [strongest]:
        sentences.append(f"To find the rows that move a prediction most, use {_name(strongest)}.")
        if strongest not in best:
            sentences.append(f"It has {_figures(at_n, strongest)}.")
    return " ".join(sentences)


def _choices(run: pd.DataFrame) -> list[str]:
    """In one seed, the most relevant of the explainers whose examples matter, and any that are level with it.

    Examples matter if their margin drop is above those of `random` and `knn`, with the intervals apart. If none do,
    `knn` is the choice, provided that its own are above those of `random`.
    """
    drop = _estimates(run, "margin_drop")
    bars = drop["high"].reindex(["random", "knn"]).fillna(0).clip(lower=0)
    that_matter = drop.index[drop["low"] > bars.max()]
    if that_matter.empty:
        return ["knn"] if drop["low"].get("knn", 0) > bars["random"] else []
    relevance = _estimates(run, "relevance").loc[that_matter].sort_values("value", ascending=False)
    return list(relevance.index[relevance["high"] >= relevance["low"].iloc[0]])


def _is_clearly_strongest(run: pd.DataFrame, name: str) -> bool:
    """Whether, in one seed, its margin drop is the largest, and clearly above those of the other choices."""
    drop = _estimates(run, "margin_drop")
    others = [other for other in _choices(run) if other != name]
    return drop["value"].idxmax() == name and bool((drop.at[name, "low"] > drop.loc[others, "high"]).all())


def _verdict(best: list[str]) -> str:
    if best == ["knn"]:
        return "Use knn for examples that resemble a row. No other examples clearly matter more to its prediction."
    job = "for examples that resemble a row and matter to its prediction"
    if len(best) == 1:
        return f"Use {_name(best[0])} {job}. Of the explainers whose examples clearly matter, it is the most relevant."
    return f"No one explainer wins: {_listed(map(_name, best))} tie {job}."


def _three_jobs(table: pd.DataFrame) -> str:
    """What notebook 08c found. It names `shortlist` only where the table shows that the model has what that needs."""
    spot = "To spot a wrong prediction, use the model's own margin."
    if _BUILT_ON_INFLUENCE.isdisjoint(table["explainer"]):
        return f"{spot} Notebook 08c measured that on our data sets, and not on this one."
    return (
        f"{spot} To find the wrong labels behind one and to fix it, use shortlist, which the explain command shows by "
        "default. Notebook 08c measured those three jobs on our data sets, and not on this one."
    )


def _estimates(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """One metric's rows, by explainer, without repeats."""
    rows = table[table["metric"] == metric]
    return rows.drop_duplicates(rows.columns.intersection(["seed", "explainer"])).set_index("explainer")


def _figures(table: pd.DataFrame, name: str) -> str:
    """An explainer's two figures, as means over the seeds."""
    means = table[table["explainer"] == name].groupby("metric")["value"].mean()
    return f"a relevance of {means['relevance']:.2f} and a margin drop of {means['margin_drop']:.2f}"


def _name(explainer: str) -> str:
    return _NAMES.get(explainer, explainer)


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}"
