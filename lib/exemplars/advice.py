"""Which explainer suits a data set, in words, from its table of results."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc  # the binomial's tail, without the second that scipy.stats takes to import

LEAST_CEILING = 0.2  # that its interval must clear: two retrainings on the same rows then correlate at 0.04
TOO_NOISY = (
    "The model's retraining is too noisy to judge any explainer. "
    "Train it for longer or with more weight decay, or explain a head on its frozen features."
)
_NAMES = {"if": "IF", "dm": "DM", "rif": "RIF", "tracin": "TracIn"}


def recommend(table: pd.DataFrame, predicted: np.ndarray, labels: np.ndarray) -> str:
    """The most relevant of the explainers whose examples matter, or why the data cannot tell and what would help.

    Examples matter if their margin drop is above those of `random` and `knn`, with the 95% intervals apart. `table` is
    one run's metrics and faithfulness; `predicted` and `labels` are those of its test rows, with -1 for no label.
    """
    predicted, labels = predicted[labels >= 0], labels[labels >= 0]
    if len(labels):
        right, luck = int((predicted == labels).sum()), np.mean([np.mean(labels == c) for c in predicted])
        if bdtrc(right - 1, len(labels), luck) > 0.05:
            return (
                f"The data cannot tell. The model gets {right:,} of {len(labels):,} test rows right, which guessing "
                f"could do too (it averages {luck * len(labels):,.0f}), so there is little to explain. "
                "More rows, or features that bear on the label, would help."
            )
    if (table.loc[table["metric"] == "lds_ceiling", "low"] < LEAST_CEILING).any():
        return f"The data cannot tell. {TOO_NOISY}"
    n = table.loc[table["metric"] == "margin_drop", "n"].max()
    at_n = table[table["n"] == n].drop_duplicates(["explainer", "metric"]).set_index("explainer").rename(_NAMES)
    drop, relevance = (at_n[at_n["metric"] == metric] for metric in ("margin_drop", "relevance"))
    if drop.empty or relevance.empty:
        return "The data cannot tell. Pass the rows of both `study.table()` and `faithfulness(study)`."
    baselines = drop["high"].reindex(["random", "knn"]).clip(lower=0).fillna(0)
    matter = drop.index[drop["low"] > baselines.max()]
    if matter.empty and drop["low"].get("knn", 0) > baselines["random"]:
        return "Use knn. No explainer's examples clearly matter more to a prediction than its nearest neighbours do."
    if matter.empty:
        return (
            "The data cannot tell. Removing an explainer's examples moves predictions no more than the baselines do. "
            "Removing more of them (`sizes`), or measuring on more test rows (`retrained`), would help."
        )
    ranked = relevance.loc[matter].sort_values("value", ascending=False)
    tied, strongest = list(ranked.index[ranked["high"] >= ranked["low"].iloc[0]]), drop["value"].idxmax()

    def facts(name: str) -> str:
        return f"a relevance of {relevance.at[name, 'value']:.2f} and a margin drop of {drop.at[name, 'value']:.2f}"

    said = f"Use either {' or '.join(tied)}." if tied[1:] else f"Use {tied[0]}."
    said += f" Of the explainers whose examples clearly matter to a prediction ({', '.join(ranked.index)}), no other"
    said += f" shows such similar ones. At N = {n}, {tied[0]} has {facts(tied[0])}."
    if drop.at[strongest, "low"] > drop.at[tied[0], "high"]:
        said += f" To find the rows that move a prediction most, use {strongest}, with {facts(strongest)}."
    return said
