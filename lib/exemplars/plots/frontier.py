"""The trade between relevance and faithfulness."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from exemplars.plots.style import colour, label, literal, look, panels, with_legend

_LABELS = {"estimated_drop": "estimated drop (sum of effects)"}


def frontier(
    table: pd.DataFrame,
    dials: pd.DataFrame,
    bound: pd.DataFrame | None = None,
    drops: Sequence[str] = ("margin_drop",),
) -> Figure:
    """Relevance against each of `drops` for every explainer of a tidy table, at its largest N.

    `dials` and `bound` have a column for each metric: the path of `local` by its `dial`, and the bound's curve.
    """
    datasets = table[table["n"] == table["n"].max()].groupby("dataset", sort=False)
    figure, axes = panels(len(drops), len(datasets), (4.6, 3.6), sharex="col", sharey="col")
    for column, (dataset, part) in zip(axes.T, datasets, strict=True):
        path = dials[dials["dataset"] == dataset]
        for ax, drop in zip(column, drops, strict=True):
            if bound is not None:
                curve = bound[bound["dataset"] == dataset]
                style, name = ("k+", " the bound, retrained") if curve[drop].isna().any() else ("k-", " the bound")
                ax.plot(curve["relevance"], curve[drop], style, linewidth=1, markersize=9, label=name, zorder=3)
            ax.plot(path["relevance"], path[drop], ".-", color=colour("local"), alpha=0.5, label=" local's dial")
            for dial, *at in path[["dial", "relevance", drop]].itertuples(index=False):
                ax.annotate(f"{dial:g}", at, (7, 5), textcoords="offset points", color=colour("local"), fontsize=8)
            for name, point in part.pivot_table("value", "explainer", "metric", sort=False).iterrows():
                ax.plot(point["relevance"], point[drop], **look(name), linestyle="", markersize=8)
            ax.set(title=literal(dataset), xlabel=label("relevance"), ylabel=_LABELS.get(drop) or label(drop))
            ax.margins(0.08)
    return with_legend(figure)
