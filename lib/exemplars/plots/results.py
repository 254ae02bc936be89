"""Figures of tidy result tables. They average over seeds, and give runs that differ otherwise a panel each."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exemplars.comparison import over_seeds
from exemplars.errors import check_choice
from exemplars.plots.style import (
    Size,
    colour,
    diagonal,
    facets,
    label,
    label_axes,
    line_style,
    literal,
    title,
    with_legend,
)
from exemplars.plots.tidy import rows_of, run_title, separate_runs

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


class _Panel(NamedTuple):
    ax: Axes
    metric: str
    rows: pd.DataFrame


def curves(table: pd.DataFrame, *metrics: str, x: str = "n") -> Figure:
    """Plot each metric against N or another column, with a line and a band for each explainer.

    Parameters
    ----------
    table : DataFrame
        A tidy table, such as that of `Study.table`. Over several seeds the line is their mean, and the band is its
        95% interval. With one seed the band is the table's own interval.
    *metrics : str
        The metrics to draw.
    x : str
        The column on the horizontal axis.

    Returns
    -------
    Figure
        A panel for each data set and metric. Runs that differ in anything but the seed and `x` get a panel each.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import paths, plots
    >>> table = pd.read_csv(paths.bundled("figures/sweep.csv")).query("dataset == 'sms'")
    >>> figure = plots.curves(table, "relevance", "overlap")
    >>> [ax.get_ylabel() for ax in figure.axes]
    ['relevance (mean cosine)', 'overlap (mean Jaccard)']
    """
    import seaborn as sns

    check_choice(x, table.columns, "column")
    figure, panels = _panel_each_run(table, metrics, [x], size=(3.6, 3.2), across=3)
    for ax, metric, rows in panels:
        if pd.api.types.is_numeric_dtype(rows[x]):
            rows = rows.sort_values(x, kind="stable")
        else:
            rows = rows.assign(**{x: rows[x].map(literal)})
        for name, line in rows.groupby("explainer", sort=False, observed=True):
            sns.lineplot(line, x=x, y="value", estimator=None, legend=False, markersize=5, ax=ax, **line_style(name))
            # The band is the interval that our tables report. seaborn's own would be a second, different one.
            ax.fill_between(line[x], line["low"], line["high"], color=colour(name), alpha=0.18, linewidth=0)
        ax.set(xlabel=label(x), ylabel=label(metric), xticks=list(rows[x].dropna().unique()))
    return with_legend(figure)


def bars(table: pd.DataFrame, *metrics: str) -> Figure:
    """Plot each metric as a bar for each explainer, with its interval.

    Parameters
    ----------
    table : DataFrame
        A tidy table. Several seeds give their mean and its 95% interval.
    *metrics : str
        The metrics to draw.

    Returns
    -------
    Figure
        A panel for each data set and metric. Runs that differ in N, or in anything but the seed, get a panel each.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import paths, plots
    >>> table = pd.read_csv(paths.bundled("figures/sweep.csv")).query("dataset == 'sms' and n == 10")
    >>> plots.bars(table, "relevance").axes[0].get_title()
    'sms'
    """
    import seaborn as sns

    height = max(2.6, 0.9 + 0.24 * table["explainer"].nunique())
    across = 3 if len(metrics) > 2 else 2
    figure, panels = _panel_each_run(table, metrics, [], size=(4.4, height), across=across)
    for ax, metric, rows in panels:
        names = [title(name) for name in rows["explainer"]]
        palette = [colour(name) for name in rows["explainer"]]
        values = rows["value"].to_numpy()
        sns.barplot(x=values, y=names, hue=names, palette=palette, saturation=1, errorbar=None, legend=False, ax=ax)
        ax.hlines(names, rows["low"], rows["high"], color="white", linewidth=3)  # an outline, to show on a dark bar
        ax.hlines(names, rows["low"], rows["high"], color="black", linewidth=1.4)
        ax.set(xlabel=label(metric), ylim=(len(names) - 0.4, -0.6))
    return figure


def beside_paper(ours: pd.DataFrame, paper: pd.DataFrame) -> Figure:
    """Plot our value against the paper's, with a point for each explainer, N and run.

    Parameters
    ----------
    ours : DataFrame
        A tidy table. Several seeds give their mean.
    paper : DataFrame
        The paper's values under the names of our explainers, as `paper_table1` gives them.

    Returns
    -------
    Figure
        A panel for each metric that both hold. A point on the diagonal agrees with the paper.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> row = {"dataset": "mine", "explainer": "if", "n": 10, "metric": "relevance"}
    >>> figure = plots.beside_paper(pd.DataFrame([row | {"value": 0.55}]), pd.DataFrame([row | {"value": 0.52}]))
    """
    rows, apart = separate_runs(rows_of(ours, paper["metric"].unique()))
    metrics = [metric for metric in paper["metric"].unique() if metric in set(rows["metric"])]
    both = paper.merge(over_seeds(rows, apart), on=["explainer", "n", "metric"], suffixes=("_paper", ""))
    figure = facets([title(metric) for metric in metrics], (3.9, 3.3), across=2)
    for ax, metric in zip(figure.axes, metrics, strict=True):
        of_metric = both[both["metric"] == metric]
        for name, points in of_metric.groupby("explainer", sort=False):
            ax.plot(points["value_paper"], points["value"], linestyle="", **line_style(name))
        diagonal(ax)
        limits = (0, 1.05 * max([0.1, *of_metric["value_paper"], *of_metric["value"]]))
        datasets = literal(", ".join(of_metric["dataset"].unique()))
        ax.set(xlabel="the paper", ylabel=f"ours ({datasets})", xlim=limits, ylim=limits)
    return with_legend(figure)


def by_choice(means: pd.DataFrame, paper: pd.Series) -> Figure:
    """Plot each explainer's correctness and specificity under each choice of a protocol, beside the paper's figure.

    Parameters
    ----------
    means : DataFrame
        Indexed by metric (`correctness` and `net_correctness`) and choice, with a column for each explainer.
    paper : Series
        The correctness that the paper prints for each explainer.

    Returns
    -------
    Figure
        A panel for each explainer, with a row for each choice.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> means = pd.DataFrame({"if": {("correctness", "damped"): 0.8, ("net_correctness", "damped"): 0.3}})
    >>> figure = plots.by_choice(means, pd.Series({"if": 0.82}))
    """
    figure = facets([title(name) for name in means], (2.6, 3), share=True)
    choices = means.loc["correctness"].index
    for ax, name in zip(figure.axes, means, strict=True):
        correctness = means.loc["correctness", name]
        specificity = means.loc["net_correctness", name].reindex(choices)
        ax.hlines(choices, specificity, correctness, color=colour(name), linewidth=1)
        ax.plot(correctness, choices, "o", color=colour(name))
        ax.plot(specificity, choices, "o", color=colour(name), markerfacecolor="white")
        if name in paper:
            ax.axvline(paper[name], color="black", linestyle=":")
        ax.set(xlim=(-0.08, 1.08), ylim=(len(choices) - 0.5, -0.5))
    label_axes(figure, "● correctness     ○ specificity     ⋮ the paper's figure", "")
    return figure


def _panel_each_run(
    table: pd.DataFrame, metrics: Sequence[str], along: Sequence[str], size: Size, across: int
) -> tuple[Figure, list[_Panel]]:
    """A figure with a titled panel for each run and metric, and the rows to draw in each: means over the seeds."""
    rows, apart = separate_runs(rows_of(table, metrics), along)
    means = over_seeds(rows, [*along, *apart])

    parts = []
    for _, run in means.groupby(["dataset", *apart], sort=False, observed=True):
        for metric in metrics:
            if metric in set(run["metric"]):
                parts.append((metric, _within_range(run[run["metric"] == metric], metric)))

    figure = facets([literal(run_title(part, apart), 36, 3) for _, part in parts], size, across)
    fewest, most = means["seeds"].clip(lower=1).min(), means["seeds"].max()
    if most > 1:
        seeds = most if fewest == most else f"up to {most}"
        figure.supxlabel(f"The mean of {seeds} seeds, with its 95% interval", fontsize="small")
    return figure, [_Panel(ax, metric, part) for ax, (metric, part) in zip(figure.axes, parts, strict=True)]


def _within_range(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Few seeds can give an interval that reaches past what the metric can be."""
    return rows.assign(low=rows["low"].clip(_LOWEST.get(metric)), high=rows["high"].clip(upper=_HIGHEST.get(metric)))
