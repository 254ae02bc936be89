"""Pictures of anchors: where a rule lies, what it is worth, and how rules differ between groups."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from exemplars.anchors import Anchor
from exemplars.plots.style import BLUE, GREEN, ORANGE, RED, colour, entry, literal, panels, title, with_legend

_PALE = "#CCCCCC"
_SERIES = (BLUE, ORANGE, GREEN, RED)
_DASHED: dict = {"color": "black", "linestyle": "--", "linewidth": 1}


def plane(model: Callable, points: pd.DataFrame, anchor: Anchor) -> Figure:
    """A model of two numeric features, with the anchor as a box around the explained point."""
    figure, [[axes]] = panels(size=(6.8, 4))
    x, y = points.columns
    xs, ys = np.meshgrid(*np.linspace(points.min(), points.max(), 300).T)
    grid = pd.DataFrame({x: xs.ravel(), y: ys.ravel()})
    same, kept = (np.asarray(model(rows)) == anchor.prediction for rows in (grid, points))
    axes.contourf(xs, ys, same.reshape(xs.shape), [-1, 0.5, 1], colors=[ORANGE, BLUE], alpha=0.12)
    axes.plot(points[x][kept], points[y][kept], ".", ms=3, color=BLUE, label="same prediction")
    axes.plot(points[x][~kept], points[y][~kept], "x", ms=3, color=ORANGE, label="other prediction")
    box = grid[anchor.covers(grid)].agg(["min", "max"])
    axes.fill_between(box[x], *box[y], facecolor="none", edgecolor="black", lw=2, zorder=3, label="anchor")
    axes.plot(anchor.row[x], anchor.row[y], "k*", ms=14, label="explained point")
    axes.set(xlabel=literal(x), ylabel=literal(y), title=literal(anchor.rule, 60, 2))
    return with_legend(figure)


def conditions(anchor: Anchor, train: pd.DataFrame) -> Figure:
    """One panel for each condition: the training rows that meet it, and where the explained row stands."""
    figure = _three_across(anchor.conditions, 2.1)
    for axes, condition in zip(figure.axes, anchor.conditions, strict=True):
        values, own, meets = train[condition.feature], anchor.row[condition.feature], condition.covers(train)
        if values.dtype.kind in "iuf" and pd.notna(own):
            parts = values[meets], values[~meets].dropna()  # Overlaid, not stacked, since the heights are logarithmic.
            axes.hist(parts, min(values.nunique(), 100), color=[BLUE, _PALE], log=True, histtype="stepfilled")
            axes.axvline(own, **_DASHED)
            axes.locator_params("x", nbins=4)
            axes.set(ylabel="training rows", xlabel=f"this row: {own:,.8g} (dashed)")
        else:  # The rows that meet it, and then the commonest values that do not.
            counts = pd.concat([pd.Series({"meets it": meets.sum()}), values[~meets].value_counts().head(4)])
            _bars(axes, counts / len(train), [BLUE, *[_PALE] * 4], "share of the training rows", width=20)
    figure.suptitle(f"{'These conditions' if anchor.conditions else 'No condition'} → {literal(anchor.class_name)}")
    return figure


def compare(rules: Mapping[str, Any], threshold: float) -> Figure:
    """The precision and the coverage of several named anchors, of rows or of texts. Certified ones are blue."""
    figure, [[left, right]] = panels(1, 2, size=(4.6, 1.1 + 0.32 * len(rules)), sharey=True)
    table = pd.DataFrame(map(vars, rules.values()), list(rules))
    colours = np.where(table["certified"], BLUE, _PALE)
    _bars(left, table["precision"], colours, "precision (dashed: threshold; blue: certified)", digits=1)
    _bars(right, table["coverage"], colours, "coverage of the training data", digits=2)
    left.axvline(threshold, **_DASHED)
    return figure


def shares(table: pd.DataFrame, label: str) -> Figure:
    """A group of bars for each row of `table`, with one bar for each column."""
    figure, [[axes]] = panels(size=(8.5, 1.2 + 0.28 * table.size))
    _bars(axes, table.rename(columns=entry), _SERIES, label)
    return with_legend(figure)


def correctness(table: pd.DataFrame, explainers: list[str]) -> Figure:
    """For each anchor (a row with its `prediction`, `person` and `coverage`), the correctness of each explainer."""
    bars = table.set_axis([f"person {row.person}: {row.prediction}" for row in table.itertuples()])[explainers]
    figure, [[axes]] = panels(size=(8.5, 1.2 + 0.22 * bars.size))
    _bars(axes, bars.rename(columns=lambda name: f" {title(name)}"), list(map(colour, explainers)), "correctness")
    places = axes.get_yticks()
    axes.vlines(table["coverage"], places - 0.45, places + 0.45, label=" coverage", **_DASHED)
    return with_legend(figure)


def tradeoff(table: pd.DataFrame) -> Figure:
    """Coverage and length against precision. One row an anchor, with the columns of `survey` and a `person`."""
    figure, [[left, right]] = panels(1, 2, sharex=True)
    for axes, name in ((left, "coverage"), (right, "length")):
        axes.set_prop_cycle(color=_SERIES, marker=list("osD^"))
        for person, rows in table.groupby("person", sort=False):
            axes.plot(rows["precision"], rows[name], label=entry(person))
    left.set(xlabel="precision", ylabel="coverage (log scale)", yscale="log")
    right.set(xlabel="precision", ylabel="conditions in the rule", ylim=0)
    left.yaxis.set_major_formatter(_percent)
    right.locator_params("y", integer=True)
    return with_legend(figure)


def claims(surveys: Mapping[str, pd.DataFrame], threshold: float) -> Figure:
    """For each named result of `survey`, a line from each rule's claimed precision to its precision on real rows."""
    figure, [row] = panels(1, len(surveys), size=(3.8, 3.4), sharey=True)
    places = ["on its own\nperturbations", "on real\nheld-out people"]
    for axes, (name, table) in zip(row, surveys.items(), strict=True):
        for claimed, real in table[["precision", "real_precision"]].dropna().to_numpy():
            axes.plot(places, [claimed, real], "o-", ms=4, color=RED if real < threshold else BLUE, alpha=0.7)
        axes.axhline(threshold, **_DASHED)
        axes.set(title=literal(name), xmargin=0.3)
    row[0].set_ylabel("precision (dashed: threshold)")
    return figure


def intervals(means: pd.DataFrame) -> Figure:
    """One panel for each measure of `group_means`: every group's share and interval. Each panel has its own scale."""
    figure = _three_across(means["measure"].unique(), 1.0 + 0.25 * means["group"].nunique(), sharey=True)
    for axes, (_, rows) in zip(figure.axes, means.groupby("measure", sort=False), strict=True):
        groups = rows["group"].map(literal)
        axes.hlines(groups, rows["low"], rows["high"], color=BLUE)
        axes.plot(rows["value"], groups, "o", color=BLUE, clip_on=False)
        axes.set(xlim=0, ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(_percent)
    return figure


def feature_use(means: pd.DataFrame) -> Figure:
    """A grid of features by groups, from `group_means`: the share of rules that use each, and its interval."""
    used = means.pivot_table("value", "measure", "group", sort=False)
    used = used.loc[used.mean(axis=1).nlargest(len(used)).index]
    figure, [[axes]] = panels(size=(2 + 1.3 * used.shape[1], 0.9 + 0.3 * len(used)))
    axes.imshow(used, cmap="Blues", vmin=0, vmax=1.8, aspect="auto")  # Pale enough for black text.
    for cell in means.dropna().itertuples():
        text = f"{cell.value:.0%} ({100 * cell.low:.0f}–{100 * cell.high:.0f})"
        place = used.columns.get_loc(cell.group), used.index.get_loc(cell.measure)
        axes.text(*place, text, ha="center", va="center", fontsize=9)
    axes.set_xticks(range(used.shape[1]), [literal(group, 16, 2) for group in used])
    axes.set_yticks(range(len(used)), [literal(name, 30) for name in used.index])
    axes.set_title("Share of the group's rules (95% interval)")
    return figure


def _bars(axes: Any, table: Any, colours: Any, label: str, digits: int = 0, width: int = 34) -> None:
    """Shares as bars, from the top down, each with its figure. `width` is that of their names."""
    table.rename(lambda name: literal(name, width, 2)).plot.barh(ax=axes, color=colours, width=0.8, legend=False)
    for bars in axes.containers:
        axes.bar_label(bars, fmt=f"{{:.{digits}%}}", padding=3, fontsize=9)
    axes.set(xlabel=literal(label), ylabel="", xmargin=0.2, ylim=(len(table) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(_percent)


def _three_across(titles: Any, height: float, **share: bool) -> Figure:
    """A figure with a panel for each title, three to a row."""
    figure, grid = panels(math.ceil(len(titles) / 3) or 1, min(len(titles), 3) or 1, size=(3.3, height), **share)
    for axes, text in zip(grid.flat, titles, strict=False):
        axes.set_title(literal(text, 30, 2), fontsize=10)
    for axes in grid.flat[len(titles) :]:
        axes.remove()
    return figure


def _percent(share: float, _: float) -> str:
    return f"{100 * share:g}%"
