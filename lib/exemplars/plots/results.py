"""Figures of tidy result tables."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from exemplars.comparison import over_seeds
from exemplars.errors import InputError
from exemplars.plots.style import GREY, TITLES, colour, label, literal, look, panels, title, with_legend

_TABLE_1 = {
    "relevance": "Relevance",
    "active_domain_per_slot": "Active Domain",
    "overlap": "Overlap",
    "correctness": "Correctness",
}
_SHARES = (*_TABLE_1, "active_domain", "correctness_control", "sign_agreement", "outlier_share", "top_popularity")
_LOWEST = dict.fromkeys(_SHARES, 0) | {"net_correctness": -1, "lds": -1}  # of the metrics that cannot pass 1


def table1(table: pd.DataFrame) -> pd.DataFrame:
    """A tidy table as text in the layout of the paper's Table 1. Several seeds give their mean ± standard deviation.

    As in the paper, the correctness of "sms-rules" stands beside the other metrics of each data set.
    """
    means = over_seeds(table[table["metric"].isin(_TABLE_1)])
    spread = means["sd"].map(" ± {:.3f}".format).where(means["seeds"] > 1, "")
    means = means.assign(
        cell=means["value"].map("{:.3f}".format) + spread, explainer=means["explainer"].replace(TITLES)
    )
    rules = means[means["dataset"] == "sms-rules"]
    others = means[~means["dataset"].str.startswith("sms-rule")]
    cells = (
        pd.concat([others, *(rules.assign(dataset=name) for name in others["dataset"].unique())])
        if len(others)
        else rules
    )
    laid_out = cells.pivot_table(
        "cell", ["dataset", "explainer"], ["metric", "n"], aggfunc="first", sort=False, fill_value=""
    )
    laid_out = laid_out[sorted(laid_out, key=lambda column: (list(_TABLE_1).index(column[0]), column[1]))]
    laid_out.columns = pd.MultiIndex.from_tuples((_TABLE_1[metric], f"N={n}") for metric, n in laid_out.columns)
    return laid_out.rename_axis([None, None])


def curves(table: pd.DataFrame, *metrics: str, x: str = "n") -> Figure:
    """Each metric against the column `x`, one line per explainer with its interval, one panel per data set.

    Over several seeds the line is their mean, and the band is its 95% interval.
    """
    table, note = _one_row_each(table, x)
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
        for name, points in part.groupby("explainer", sort=False):
            line = points.sort_values(x) if pd.api.types.is_numeric_dtype(points[x]) else points
            ax.plot(line[x], line["value"], **look(name), markersize=5)
            ax.fill_between(line[x], line["low"], line["high"], color=colour(name), alpha=0.18, linewidth=0)
        ax.set(title=literal(dataset), xlabel=label(x), ylabel=label(metric), xticks=part[x].unique())
    for ax in axes.flat[len(parts) :]:
        ax.set_visible(False)
    return with_legend(figure, note)


def bars(table: pd.DataFrame, *metrics: str) -> Figure:
    """Each metric per explainer, with its interval. The table holds one N per metric, and any number of seeds."""
    table, note = _one_row_each(table)
    datasets = table["dataset"].unique()
    figure, axes = panels(len(datasets), len(metrics), (4.4, max(2.6, 0.9 + 0.24 * table["explainer"].nunique())))
    for row, dataset in zip(axes, datasets, strict=True):
        for ax, metric in zip(row, metrics, strict=True):
            part = table[(table["dataset"] == dataset) & (table["metric"] == metric)]
            ax.barh([title(e) for e in part["explainer"]], part["value"], color=[colour(e) for e in part["explainer"]])
            for shade, width in (("white", 3), ("black", 1.4)):  # outlined, to show on a dark bar
                ax.hlines(range(len(part)), part["low"], part["high"], color=shade, linewidth=width)
            ax.set(title=literal(dataset), xlabel=label(metric))
            ax.invert_yaxis()
    if note:
        figure.supxlabel(note.replace("\n", " "), fontsize="small")
    return figure


def beside_paper(ours: pd.DataFrame, paper: pd.DataFrame) -> Figure:
    """Our value against the paper's, one point per explainer and N. `paper` may give one figure to two."""
    both = paper.merge(_one_row_each(ours)[0], on=["explainer", "n", "metric"], suffixes=("_paper", ""))
    figure, axes = panels(2, 2, (3.9, 3.3))
    for ax, metric in zip(axes.flat, paper["metric"].unique(), strict=True):
        part = both[both["metric"] == metric]
        for name, points in part.groupby("explainer", sort=False):
            ax.plot(points["value_paper"], points["value"], **look(name), linestyle="")
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle=":")
        top = 1.05 * np.max(part[["value_paper", "value"]].to_numpy(), initial=0.1)
        ours_on = ", ".join(part["dataset"].unique())
        ax.set(
            title=label(metric).partition(" (")[0],
            xlabel="the paper",
            ylabel=f"ours ({literal(ours_on)})",
            xlim=(0, top),
            ylim=(0, top),
        )
    return with_legend(figure)


def by_choice(means: pd.DataFrame, paper: pd.Series) -> Figure:
    """A panel per explainer, with its correctness and specificity under each choice, and the paper's figure.

    `means` is indexed by metric and choice, and has a column per explainer.
    """
    figure, axes = panels(-(-means.shape[1] // 4), 4, (2.6, 3), sharex=True, sharey=True)
    for ax, name in zip(axes.flat, means, strict=False):
        gross, net = (means.loc[metric, name] for metric in ("correctness", "net_correctness"))
        ax.hlines(list(gross.index), net, gross, color=colour(name), linewidth=1)
        ax.plot(gross, gross.index, "o", color=colour(name))
        ax.plot(net, net.index, "o", color=colour(name), markerfacecolor="white")
        if name in paper:
            ax.axvline(paper[name], color="black", linestyle=":")
        ax.set(title=title(name), xlim=(-0.08, 1.08), ylim=(len(gross) - 0.5, -0.5))
    for ax in axes.flat[means.shape[1] :]:
        ax.set_visible(False)
    figure.supxlabel("● correctness     ○ specificity     ⋮ the paper's figure", fontsize="medium")
    return figure


def _one_row_each(table: pd.DataFrame, *also: str) -> tuple[pd.DataFrame, str | None]:
    """The means over seeds, with a line that says so. Protocols and variants are kept apart, as data sets."""
    for column in ("protocol", "variant"):
        if column in table and column not in also and table[column].nunique() > 1:
            table = table.assign(dataset=table["dataset"] + ", " + table[column].astype(str))
    if "seed" not in table or "seed" in also or table["seed"].nunique() < 2:
        return table, None
    means = over_seeds(table, also)
    lowest = means["metric"].map(_LOWEST)  # a few seeds can give an interval that no value could reach
    means = means.assign(low=means["low"].clip(lowest), high=means["high"].clip(upper=lowest.mask(lowest.notna(), 1)))
    return means, f"mean of {means['seeds'].max()} seeds,\nwith its 95% interval" if means["seeds"].max() > 1 else None
