"""Pictures of anchors: where a rule lies, what it is worth, and how rules differ between groups."""

import math
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exemplars.anchors import Anchor, Condition
from exemplars.plots.style import BLUE, GREEN, GREY, ORANGE, RED, colour, entry, literal, panels, title, with_legend

_PALE = "#CCCCCC"
_SERIES = (BLUE, ORANGE, GREEN, RED)
_OTHER_CATEGORIES = 4


def plane(model: Callable, points: pd.DataFrame, anchor: Anchor) -> Figure:
    """A model of two numeric features, with the anchor as a box around the explained point."""
    figure, [[axes]] = panels(size=(6.8, 4))
    x, y = points.columns
    xs, ys = np.meshgrid(*np.linspace(points.min(), points.max(), 300).T)
    grid = pd.DataFrame({x: xs.ravel(), y: ys.ravel()})
    same = np.reshape(np.asarray(model(grid)) == anchor.prediction, xs.shape)
    axes.contourf(xs, ys, same, [-0.5, 0.5, 1.5], colors=[ORANGE, BLUE], alpha=0.12)
    kept = np.asarray(model(points)) == anchor.prediction
    axes.scatter(*points[kept].to_numpy().T, s=6, color=BLUE, label="same prediction")
    axes.scatter(*points[~kept].to_numpy().T, s=9, color=ORANGE, marker="x", lw=0.8, label="other prediction")
    box = grid[anchor.covers(grid)].agg(["min", "max"])
    axes.fill_between(box[x], *box[y], facecolor="none", edgecolor="black", lw=2, clip_on=False, label="anchor")
    axes.scatter(anchor.row[x], anchor.row[y], s=260, marker="*", color="black", ec="white", label="explained point")
    axes.set(xlabel=literal(x), ylabel=literal(y), title=literal(anchor.rule, 60, 2))
    return with_legend(figure)


def conditions(anchor: Anchor, train: pd.DataFrame) -> Figure:
    """One panel for each condition: the training rows that meet it, and where the explained row stands."""
    figure = _three_across(len(anchor.conditions), 2.1)
    for axes, condition in zip(figure.axes, anchor.conditions, strict=True):
        values, own = train[condition.feature], anchor.row[condition.feature]
        if values.dtype.kind in "iuf" and pd.notna(own):
            _histogram(axes, values, condition.covers(train), own)
        else:
            _categories(axes, condition, train, own)
        axes.set_title(literal(condition, 30, 2), fontsize=10)
    figure.suptitle(f"{'These conditions' if anchor.conditions else 'No condition'} → {literal(anchor.class_name)}")
    return figure


def compare(rules: Mapping[str, Any], threshold: float) -> Figure:
    """The precision and the coverage of several named anchors, of rows or of texts. Certified ones are blue."""
    figure, [[left, right]] = panels(1, 2, size=(4.6, 1.1 + 0.32 * len(rules)), sharey=True)
    colours = [BLUE if anchor.certified else _PALE for anchor in rules.values()]
    for axes, name, digits in ((left, "precision", "{:.1%}"), (right, "coverage", "{:.2%}")):
        bars = axes.barh(range(len(rules)), [getattr(anchor, name) for anchor in rules.values()], color=colours)
        axes.bar_label(bars, fmt=digits, padding=6, fontsize=9, backgroundcolor="white")
        axes.xaxis.set_major_formatter(_percent)
    left.axvline(threshold, color="black", ls="--", lw=1)
    left.set_yticks(range(len(rules)), [literal(name, 48) for name in rules])
    left.invert_yaxis()
    left.set(xlabel="precision (dashed: threshold; blue: certified)", xlim=(0, 1.19))
    right.set(xlabel="coverage of the training data", xmargin=0.19)
    return figure


def shares(table: pd.DataFrame, label: str) -> Figure:
    """A group of bars for each row of `table`, with one bar for each column."""
    figure, [[axes]] = panels(size=(8.5, 1.2 + 0.28 * table.size))
    named = table.rename(index=lambda name: literal(name, 34, 2), columns=entry)
    named.plot.barh(ax=axes, color=_SERIES, width=0.8, legend=False)
    for bars in axes.containers:
        axes.bar_label(bars, fmt="{:.0%}", padding=3, fontsize=9)
    axes.set(xlabel=literal(label), ylabel="", xlim=(0, 1.1))
    axes.xaxis.set_major_formatter(_percent)
    axes.invert_yaxis()
    return with_legend(figure)


def tradeoff(table: pd.DataFrame) -> Figure:
    """Coverage and length against precision. One row an anchor, with the columns of `survey` and a `person`."""
    figure, [[left, right]] = panels(1, 2, sharex=True)
    for (person, rows), shade, marker in zip(table.groupby("person", sort=False), cycle(_SERIES), cycle("osD^v")):
        for axes, name in ((left, "coverage"), (right, "length")):
            axes.plot(rows["precision"], rows[name], marker=marker, color=shade, label=entry(person))
    left.set_yscale("symlog", linthresh=1e-4)
    left.set(xlabel="precision", ylabel="coverage (log scale)", ylim=(0, 1.5))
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
        axes.axhline(threshold, color="black", ls="--", lw=1)
        axes.set(title=literal(name), xmargin=0.3)
    row[0].set_ylabel("precision (dashed: threshold)")
    return figure


def intervals(means: pd.DataFrame) -> Figure:
    """One panel for each measure of `group_means`: every group's share and interval. Each panel has its own scale."""
    measures = means.groupby("measure", sort=False)
    figure = _three_across(len(measures), 1.0 + 0.25 * means["group"].nunique(), sharey=True)
    for axes, (measure, rows) in zip(figure.axes, measures, strict=True):
        groups = rows["group"].map(literal)
        axes.hlines(groups, rows["low"], rows["high"], color=GREY)
        axes.plot(rows["value"], groups, "o", color=BLUE, clip_on=False)
        axes.set_title(literal(measure, 32, 2), fontsize=10)
        axes.set(xlim=0, ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(_percent)
    return figure


def feature_use(means: pd.DataFrame) -> Figure:
    """A grid of features by groups, from `group_means`: the share of rules that use each, and its interval."""
    used = means.pivot_table("value", "measure", "group", sort=False)
    used = used.loc[used.mean(axis=1).nlargest(len(used)).index]
    figure, [[axes]] = panels(size=(2 + 1.3 * used.shape[1], 0.9 + 0.3 * len(used)))
    axes.imshow(used, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for cell in means.dropna().itertuples():
        place = used.columns.get_loc(cell.group), used.index.get_loc(cell.measure)
        text = f"{cell.value:.0%} ({100 * cell.low:.0f}–{100 * cell.high:.0f})"
        axes.text(*place, text, ha="center", va="center", fontsize=9, color="white" if cell.value > 0.6 else "black")
    axes.set_xticks(range(used.shape[1]), [literal(group, 16, 2) for group in used])
    axes.set_yticks(range(len(used)), [literal(name, 30) for name in used.index])
    axes.set_title("Share of the group's rules (95% interval)")
    return figure


def correctness(table: pd.DataFrame, explainers: list[str]) -> Figure:
    """For each anchor (a row with its `prediction`, `person` and `coverage`), the correctness of each explainer."""
    figure, [[axes]] = panels(size=(3 + 0.9 * len(table), 3.4))
    places, bars = np.arange(len(table)), table[explainers].rename(columns=lambda name: f" {title(name)}")
    bars.plot.bar(ax=axes, color=list(map(colour, explainers)), width=0.8, rot=0, legend=False)
    axes.hlines(table["coverage"], places - 0.45, places + 0.45, color="black", ls="--", label=" coverage")
    axes.set_xticklabels(f"{literal(row.prediction, 12)}\n{literal(row.person, 12)}" for row in table.itertuples())
    axes.set(xlabel="the anchor's prediction and person", ylabel="correctness", ylim=(0, 1))
    return with_legend(figure)


def _three_across(count: int, height: float, **share: bool) -> Figure:
    """A figure with `count` panels, three to a row."""
    figure, grid = panels(math.ceil(count / 3) or 1, min(count, 3) or 1, size=(3.3, height), **share)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure


def _histogram(axes: Axes, values: pd.Series, meets: np.ndarray, own: float) -> None:
    whole = values.dtype.kind in "iu" and values.max() - values.min() <= 100
    edges: Any = np.arange(values.min(), values.max() + 2) - 0.5 if whole else 50
    # Overlaid, not stacked, since the heights are logarithmic.
    _, edges, _ = axes.hist(values.dropna(), edges, color=_PALE, log=True, histtype="stepfilled")
    axes.locator_params("x", nbins=3)
    axes.hist(values[meets], edges, color=BLUE, histtype="stepfilled")
    axes.axvline(own, color="black", ls="--")
    axes.set(ylabel="training rows", xlabel=f"this row: {own:,.8g} (dashed)")


def _categories(axes: Axes, condition: Condition, train: pd.DataFrame, own: Any) -> None:
    meets = condition.covers(train)
    others = train[condition.feature][~meets].value_counts().head(_OTHER_CATEGORIES)
    names = [own if condition.low is condition.high is None else "within the bounds", *others.index]
    labels = [literal(name, 20) for name in names]
    axes.barh(range(len(names)), [meets.sum(), *others], color=[BLUE] + [_PALE] * len(others), tick_label=labels)
    axes.invert_yaxis()
    axes.set_xlabel("training rows")


def _percent(share: float, _: float) -> str:
    return f"{100 * share:g}%"
