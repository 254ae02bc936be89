"""Figures of tidy result tables."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exemplars.errors import InputError
from exemplars.plots.style import GREY, colour, literal, panels, title

_LABELS = {
    "n": "N (examples per explanation)",
    "relevance": "relevance (mean cosine)",
    "active_domain": "active domain (share of training set)",
    "active_domain_per_slot": "active domain (share of slots)",
    "overlap": "overlap (mean Jaccard)",
    "correctness": "correctness (share meeting the rule)",
    "margin_drop": "margin drop (log-odds)",
    "lds": "LDS (rank correlation)",
    "outlier_share": "class outliers (share of slots)",
    "percent": "training examples changed (%)",
    "flipped_share": "flipped labels (share of slots)",
    "ambiguity": "explananda, from clear to ambiguous",
}
_MARKERS = {"if": "o", "dm": "s", "tracin": "^", "rif": "D", "knn": "v", "random": "x", "local": "P"}


def curves(table: pd.DataFrame, *metrics: str, x: str = "n") -> Figure:
    """Each metric against the column `x`, one line per explainer with its interval, one panel per data set."""
    parts = [
        (metric, dataset, part)
        for dataset, of_dataset in table.groupby("dataset", sort=False)
        for metric in metrics
        if len(part := of_dataset[of_dataset["metric"] == metric])
    ]
    if not parts:
        raise InputError(
            f"The table holds none of the metrics {list(metrics)}; it has {list(table['metric'].unique())}."
        )
    columns = len(parts) if len(parts) <= 3 else 2 if len(parts) == 4 else 3
    figure, axes = panels(-(-len(parts) // columns), columns, (3.6, 3.2))
    for ax, (metric, dataset, part) in zip(axes.flat, parts, strict=False):
        for name, line in part.groupby("explainer", sort=False):
            ax.plot(line[x], line["value"], **_look(name), markersize=5)
            ax.fill_between(line[x], line["low"], line["high"], color=colour(name), alpha=0.18, linewidth=0)
        ax.set(title=literal(dataset), xlabel=_label(x), ylabel=_label(metric), xticks=part[x].unique())
    for ax in axes.flat[len(parts) :]:
        ax.set_visible(False)
    return _with_legend(figure, axes[0, 0])


def bars(table: pd.DataFrame, *metrics: str) -> Figure:
    """Each metric per explainer, with its interval. The table holds one N per metric."""
    datasets = table["dataset"].unique()
    figure, axes = panels(len(datasets), len(metrics), (4.4, 2.6))
    for row, dataset in zip(axes, datasets, strict=True):
        for ax, metric in zip(row, metrics, strict=True):
            part = table[(table["dataset"] == dataset) & (table["metric"] == metric)]
            ax.barh([title(e) for e in part["explainer"]], part["value"], color=[colour(e) for e in part["explainer"]])
            ax.hlines(range(len(part)), part["low"], part["high"], color="black")
            ax.set(title=literal(dataset), xlabel=_label(metric))
            ax.invert_yaxis()
    return figure


def frontier(table: pd.DataFrame, dials: pd.DataFrame) -> Figure:
    """Relevance against margin drop for every explainer, and the path of `local` as the column `dial` changes."""
    datasets = table["dataset"].unique()
    figure, axes = panels(1, len(datasets), (4.6, 3.8))
    for ax, dataset in zip(axes.flat, datasets, strict=True):
        path = dials[dials["dataset"] == dataset]
        ax.plot(path["relevance"], path["margin_drop"], ".-", color=colour("local"), alpha=0.5)
        for point in path.itertuples():
            at = (point.relevance, point.margin_drop)
            ax.annotate(f"{point.dial:g}", at, (6, 4), textcoords="offset points", color=colour("local"), fontsize=8)
        part = table[(table["dataset"] == dataset) & (table["n"] == table["n"].max())]
        for name, point in part.pivot_table("value", "explainer", "metric", sort=False).iterrows():
            ax.plot(point["relevance"], point["margin_drop"], **_look(name), linestyle="", markersize=9)
        ax.set(title=literal(dataset), xlabel=_label("relevance"), ylabel=_label("margin_drop"))
        ax.margins(0.08)
    return _with_legend(figure, axes[0, 0])


def beside_paper(ours: pd.DataFrame, paper: pd.DataFrame) -> Figure:
    """Our value against the paper's, one point per explainer and N."""
    both = paper.merge(ours, on=["explainer", "n", "metric"], suffixes=("_paper", ""))
    figure, axes = panels(2, 2, (3.9, 3.3))
    for ax, metric in zip(axes.flat, paper["metric"].unique(), strict=True):
        part = both[both["metric"] == metric]
        for name, points in part.groupby("explainer", sort=False):
            ax.plot(points["value_paper"], points["value"], **_look(name), linestyle="")
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle=":")
        top = 1.05 * np.max(part[["value_paper", "value"]].to_numpy(), initial=0.1)
        ours_on = ", ".join(part["dataset"].unique())
        ax.set(
            title=_label(metric).partition(" (")[0],
            xlabel="the paper",
            ylabel=f"ours ({ours_on})",
            xlim=(0, top),
            ylim=(0, top),
        )
    return _with_legend(figure, axes[0, 0])


def _label(name: str) -> str:
    return _LABELS.get(name, literal(name))


def _look(name: str) -> dict:
    return {
        "color": colour(name),
        "marker": _MARKERS.get(name, "*"),
        "label": f" {title(name)}",
    }  # a legend hides a leading "_"


def _with_legend(figure: Figure, ax: Axes) -> Figure:
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", frameon=False)
    return figure
