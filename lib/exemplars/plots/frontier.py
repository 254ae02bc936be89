"""The trade between relevance and faithfulness."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exemplars.plots.style import colour, entry, label, line_style, literal, panels, with_legend
from exemplars.plots.tidy import rows_of, run_title, separate_runs


def frontier(
    table: pd.DataFrame,
    dials: pd.DataFrame,
    bound: pd.DataFrame | None = None,
    drops: Sequence[str] = ("margin_drop",),
) -> Figure:
    """Plot each explainer's relevance against how far the margin drops without its examples.

    Parameters
    ----------
    table : DataFrame
        A tidy table with `relevance` and each of `drops`. Its largest N is drawn, and several seeds give their mean.
    dials : DataFrame
        The path of `local`, with the columns `dataset`, `dial`, `relevance` and each of `drops`.
    bound : DataFrame, optional
        The curve that no explainer can pass, with the same columns but `dial`.
    drops : sequence of str
        The metrics on the vertical axes.

    Returns
    -------
    Figure
        A row of panels for each of `drops`, and a column for each data set or other kind of run.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import paths, plots
    >>> table = pd.read_csv(paths.bundled("figures/frontier_cats-dogs.csv"))
    >>> dials = pd.read_csv(paths.bundled("figures/dial_cats-dogs.csv"))
    >>> figure = plots.frontier(table, dials)
    """
    rows, apart = separate_runs(rows_of(table[table["n"] == table["n"].max()], ["relevance", *drops]))
    runs = [run for _, run in rows.groupby(["dataset", *apart], sort=False, observed=True)]
    figure, axes = panels(len(drops), len(runs), (4.6, 3.6), sharex="col", sharey="col")
    for column, run in zip(axes.T, runs, strict=True):
        dataset = run["dataset"].iloc[0]
        means = run.pivot_table("value", "explainer", "metric", sort=False)
        for ax, drop in zip(column, drops, strict=True):
            if bound is not None:
                _draw_bound(ax, bound[bound["dataset"] == dataset], drop)
            _draw_dial(ax, dials[dials["dataset"] == dataset], drop)
            for name, point in means.iterrows():
                ax.plot(point["relevance"], point[drop], linestyle="", markersize=8, **line_style(name))
            ax.set(title=literal(run_title(run, apart), 44, 3), xlabel=label("relevance"), ylabel=label(drop))
            ax.margins(0.08)
    return with_legend(figure)


def _draw_bound(ax: Axes, bound: pd.DataFrame, drop: str) -> None:
    """A line where the drop is known all along the bound, and crosses where only some points were retrained."""
    if bound[drop].isna().any():
        ax.plot(bound["relevance"], bound[drop], "k+", markersize=9, label=entry("the bound, retrained"), zorder=3)
    else:
        ax.plot(bound["relevance"], bound[drop], "k-", linewidth=1, label=entry("the bound"), zorder=3)


def _draw_dial(ax: Axes, path: pd.DataFrame, drop: str) -> None:
    ax.plot(path["relevance"], path[drop], ".-", color=colour("local"), alpha=0.5, label=entry("local's dial"))
    for dial, relevance, height in path[["dial", "relevance", drop]].itertuples(index=False):
        place = (relevance, height)
        ax.annotate(f"{dial:g}", place, (7, 5), textcoords="offset points", color=colour("local"), fontsize=8)
