"""Figures of tidy result tables."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from exemplars.comparison import over_seeds
from exemplars.errors import InputError
from exemplars.plots.style import colour, diagonal, grid, label, literal, look, panel_each, title, with_legend
from exemplars.plots.tables import variants

_SHARES = (
    "relevance",
    "overlap",
    "active_domain",
    "active_domain_per_slot",
    "correctness",
    "correctness_control",
    "sign_agreement",
    "outlier_share",
    "flipped_share",
    "top_popularity",
)
_SIGNED = ("net_correctness", "lds", "lds_ceiling")
_LOWEST = dict.fromkeys([*_SHARES, "margin_spread"], 0) | dict.fromkeys(_SIGNED, -1)
_HIGHEST = dict.fromkeys(_SHARES + _SIGNED, 1)


def curves(table: pd.DataFrame, *metrics: str, x: str = "n") -> Figure:
    """Each metric against the column `x`, one line per explainer with its interval, one panel per data set.

    Over several seeds the line is their mean, and the band is its 95% interval.
    """
    figure, parts = _panels(table, metrics, x, 3, (3.6, 3.2))
    for ax, metric, part in parts:
        part = (
            part.sort_values(x, kind="stable")
            if part[x].dtype.kind in "iuf"
            else part.assign(**{x: part[x].map(literal)})
        )
        for name, line in part.groupby("explainer", sort=False):
            ax.plot(line[x], line["value"], **look(name), markersize=5)
            ax.fill_between(line[x], line["low"], line["high"], color=colour(name), alpha=0.18, linewidth=0)
        ax.set(xlabel=label(x), ylabel=label(metric), xticks=part[x].unique())
    return with_legend(figure)


def bars(table: pd.DataFrame, *metrics: str) -> Figure:
    """Each metric per explainer, with its interval. The table holds one N per metric, and any number of seeds."""
    height = max(2.6, 0.9 + 0.24 * table["explainer"].nunique())
    figure, parts = _panels(table, metrics, "n", len(metrics), (4.4, height))
    for ax, metric, part in parts:
        names = part["explainer"].map(title)
        ax.barh(names, part["value"], color=part["explainer"].map(colour))
        for shade, width in (("white", 3), ("black", 1.4)):  # outlined, to show on a dark bar
            ax.hlines(names, part["low"], part["high"], color=shade, linewidth=width)
        ax.set_xlabel(label(metric))
        ax.invert_yaxis()
    return figure


def beside_paper(ours: pd.DataFrame, paper: pd.DataFrame) -> Figure:
    """Our value against the paper's, one point per explainer and N. `paper` may give one figure to two."""
    both = paper.merge(over_seeds(ours), on=["explainer", "n", "metric"], suffixes=("_paper", ""))
    figure = grid(4, 2, (3.9, 3.3))
    for ax, metric in zip(figure.axes, paper["metric"].unique(), strict=True):
        part = both[both["metric"] == metric]
        for name, points in part.groupby("explainer", sort=False):
            ax.plot(points["value_paper"], points["value"], **look(name), linestyle="")
        diagonal(ax)
        limits = 0, 1.05 * max([0.1, *part["value_paper"], *part["value"]])
        ours_on = f"ours ({literal(', '.join(part['dataset'].unique()))})"
        ax.set(title=label(metric).partition(" (")[0], xlabel="the paper", ylabel=ours_on, xlim=limits, ylim=limits)
    return with_legend(figure)


def by_choice(means: pd.DataFrame, paper: pd.Series) -> Figure:
    """A panel per explainer, with its correctness and specificity under each choice, and the paper's figure.

    `means` is indexed by metric and choice, and has a column per explainer.
    """
    figure, parts = panel_each(dict(means), "● correctness     ○ specificity     ⋮ the paper's figure", "", (2.6, 3))
    for ax, name, values in parts:
        gross, net, shade = values["correctness"], values["net_correctness"], colour(name)
        ax.hlines(gross.index, net, gross, color=shade, linewidth=1)
        ax.plot(gross, gross.index, "o", color=shade)
        ax.plot(net, net.index, "o", color=shade, markerfacecolor="white")
        if name in paper:
            ax.axvline(paper[name], color="black", linestyle=":")
    ax.set(xlim=(-0.08, 1.08), ylim=(len(gross) - 0.5, -0.5))
    return figure


def _panels(
    table: pd.DataFrame, metrics: Sequence[str], x: str, across: int, size: tuple[float, float]
) -> tuple[Figure, list]:
    """A figure with a titled panel for each data set and metric, and each panel with its metric and rows.

    The rows are means over the seeds. Protocols and variants are kept apart, as data sets are.
    """
    rows = table[table["metric"].isin(metrics)]
    if rows.empty:
        raise InputError(
            f"The table holds none of the metrics {list(metrics)}; it has {list(table['metric'].unique())}."
        )
    seeds = rows["seed"].nunique() if "seed" in rows and x != "seed" else 1
    if seeds > 1:
        rows = over_seeds(rows, [x])
        if rows["seeds"].max() > seeds:
            raise InputError("The table holds a result twice for one seed. Choose runs that differ only in seed and x.")
    parts = [
        (names, metric, part)
        for names, of_dataset in rows.groupby(["dataset", *(key for key in variants(rows) if key != x)], sort=False)
        for metric in metrics
        if len(part := of_dataset[of_dataset["metric"] == metric])
    ]
    figure, panels = grid(len(parts), across, size), []
    for ax, (names, metric, part) in zip(figure.axes, parts, strict=True):
        ax.set_title(literal(", ".join(map(str, names))))
        low, high = part["low"].clip(_LOWEST.get(metric)), part["high"].clip(upper=_HIGHEST.get(metric))
        panels.append((ax, metric, part.assign(low=low, high=high)))  # few seeds can give a band that no value reaches
    if seeds > 1:
        figure.supxlabel(f"The mean of {seeds} seeds, with its 95% interval", fontsize="small")
    return figure, panels
