"""Which explainer suits which job on a data set, in words, from its table of results."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc  # the binomial's tail, without the second that scipy.stats takes to import

LEAST_CEILING = 0.2  # that its interval must clear: two retrainings on the same rows then correlate at 0.04
TOO_NOISY = (
    "The model's retraining is too noisy to judge any explainer. "
    "Train it for longer or with more weight decay, or explain a head on its frozen features."
)
JOBS = (
    "To spot a wrong prediction, use the model's own margin. To find the wrong labels behind one and to fix it, "
    "use shortlist, the default of `exemplars explain`. Notebook 08c measured those three jobs on our data sets, "
    "and not on this one."
)
_NAMES = {"if": "IF", "dm": "DM", "rif": "RIF", "tracin": "TracIn"}


def recommend(table: pd.DataFrame, predicted: np.ndarray, labels: np.ndarray) -> str:
    """What to use for each job. Where the data cannot tell, it says why and what would help.

    `table` is one run's metrics and faithfulness. `predicted` and `labels` are its test rows', with -1 for no label.
    """
    predicted, labels = predicted[labels >= 0], labels[labels >= 0]
    right, luck = (predicted == labels).sum(), pd.Series(labels).value_counts().reindex(predicted).sum()
    if len(labels) and bdtrc(right - 1, len(labels), luck / len(labels) ** 2) > 0.05:
        return (
            f"The data cannot tell. The model gets {right:,} of {len(labels):,} test rows right, which guessing "
            f"could do too (it averages {luck / len(labels):,.0f}), so there is little to explain. "
            "More rows, or features that bear on the label, would help."
        )
    if (table.query("metric == 'lds_ceiling'")["low"] < LEAST_CEILING).any():
        return f"The data cannot tell. {TOO_NOISY}"
    return f"{_similar_examples(table)}\n\n{JOBS}"


def _similar_examples(table: pd.DataFrame) -> str:
    """The most relevant of the explainers whose margin drop is above those of `random` and `knn`, intervals apart."""
    n = table.query("metric == 'margin_drop'")["n"].max()
    at_n = table[table["n"] == n].drop_duplicates(["explainer", "metric"]).set_index("explainer").rename(_NAMES)
    drop, relevance = (at_n[at_n["metric"] == metric] for metric in ("margin_drop", "relevance"))
    if relevance.empty:
        return "The data cannot tell. Pass the rows of both `study.table()` and `faithfulness(study)`."
    baselines = drop["high"].reindex(["random", "knn"]).clip(lower=0).fillna(0)
    ranked = relevance.loc[drop.index[drop["low"] > baselines.max()]].sort_values("value", ascending=False)
    if ranked.empty and drop["low"].get("knn", 0) > baselines["random"]:
        return "Use knn for examples that resemble a row. No other examples clearly matter more to its prediction."
    if ranked.empty:
        return (
            "The data cannot tell. Removing an explainer's examples moves predictions no more than the baselines do. "
            "Removing more of them (`sizes`), or measuring on more test rows (`retrained`), would help."
        )
    tied, strongest = ranked.index[ranked["high"] >= ranked["low"].iloc[0]], drop["value"].idxmax()

    def facts(name: str) -> str:
        return f"a relevance of {relevance.at[name, 'value']:.2f} and a margin drop of {drop.at[name, 'value']:.2f}"

    said = (
        f"Use {' or '.join(tied)} for examples that resemble a row and matter to its prediction. "
        f"Of the explainers whose examples clearly matter here ({', '.join(ranked.index)}), no other shows such "
        f"similar ones. At N = {n}, {tied[0]} has {facts(tied[0])}."
    )
    if drop.at[strongest, "low"] > drop.at[tied[0], "high"]:
        said += f" To find the rows that move a prediction most, use {strongest}, with {facts(strongest)}."
    return said
