"""Pictures of anchors: where a rule lies, what it is worth, and how rules differ between groups."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from exemplars.anchors import Anchor
from exemplars.anchors.trial import Verdict
from exemplars.plots.names import name_of
from exemplars.plots.style import BLUE, GREEN, ORANGE, RED, colour, entry, literal, panels, with_legend

_PALE = "#CCCCCC"
_SERIES = (BLUE, ORANGE, GREEN, RED)
_DASHED: dict = {"color": "black", "linestyle": "--", "linewidth": 1}


def plane(model: Callable[[pd.DataFrame], ArrayLike], points: pd.DataFrame, anchor: Anchor) -> Figure:
    """Plot a model of two numeric features, with an anchor as a box around the explained point.

    Parameters
    ----------
    model : function
        It gets rows like `points`, and returns their labels.
    points : DataFrame
        The training rows, with two columns.
    anchor : Anchor
        The anchor to draw.

    Returns
    -------
    Figure
        The plane, which is blue where the model gives the anchor's prediction.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.anchors import AnchorExplainer
    >>> from exemplars.plots.anchors import plane
    >>> points = pd.DataFrame({"debt": range(40), "savings": [1, 5, 9, 3] * 10})
    >>> def lender(rows):
    ...     return rows["debt"] < 20
    >>> figure = plane(lender, points, AnchorExplainer(lender, points).explain(points.iloc[5]))
    """
    figure, [[ax]] = panels(size=(6.8, 4))
    x, y = points.columns
    xs, ys = np.meshgrid(*(np.linspace(points[name].min(), points[name].max(), 300) for name in (x, y)))
    grid = pd.DataFrame({x: xs.ravel(), y: ys.ravel()})
    region = np.asarray(model(grid)) == anchor.prediction
    ax.contourf(xs, ys, region.reshape(xs.shape), [-1, 0.5, 1], colors=[ORANGE, BLUE], alpha=0.12)

    same = np.asarray(model(points)) == anchor.prediction
    ax.plot(points[x][same], points[y][same], ".", markersize=3, color=BLUE, label="same prediction")
    ax.plot(points[x][~same], points[y][~same], "x", markersize=3, color=ORANGE, label="other prediction")

    box = grid[anchor.covers(grid)].agg(["min", "max"])
    ax.fill_between(box[x], *box[y], facecolor="none", edgecolor="black", linewidth=2, zorder=3, label="anchor")
    ax.plot(anchor.row[x], anchor.row[y], "k*", markersize=14, label="explained point")
    ax.set(xlabel=literal(x), ylabel=literal(y), title=literal(anchor.rule, 60, 2))
    return with_legend(figure)


def conditions(anchor: Anchor, train: pd.DataFrame) -> Figure:
    """Plot each of an anchor's conditions against the training rows.

    Parameters
    ----------
    anchor : Anchor
        The anchor to draw.
    train : DataFrame
        The training rows.

    Returns
    -------
    Figure
        A panel for each condition, in which the rows that meet it are blue.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.anchors import AnchorExplainer
    >>> from exemplars.plots.anchors import conditions
    >>> train = pd.DataFrame({"job": ["cook", "vet"] * 20})
    >>> anchor = AnchorExplainer(lambda rows: rows["job"] == "vet", train).explain({"job": "vet"})
    >>> conditions(anchor, train).axes[0].get_title()
    "job = 'vet'"
    """
    figure = _three_across([str(condition) for condition in anchor.conditions], height=2.1)
    for ax, condition in zip(figure.axes, anchor.conditions, strict=True):
        values = train[condition.feature]
        explained = anchor.row[condition.feature]
        meets = condition.covers(train)
        if values.dtype.kind in "iuf" and pd.notna(explained):
            parts = [values[meets], values[~meets].dropna()]  # Overlaid and not stacked, as the scale is logarithmic.
            ax.hist(parts, min(values.nunique(), 100), color=[BLUE, _PALE], log=True, histtype="stepfilled")
            ax.axvline(pd.to_numeric(explained), **_DASHED)
            ax.locator_params("x", nbins=4)
            ax.set(ylabel="training rows", xlabel=f"this row: {explained:,.8g} (dashed)")
        else:
            commonest_others = values[~meets].value_counts().head(4)
            counts = pd.concat([pd.Series({"meets it": meets.sum()}), commonest_others])
            _bars(ax, counts / len(train), [BLUE] + [_PALE] * 4, "share of the training rows", name_width=20)
    premise = "These conditions" if anchor.conditions else "No condition"
    figure.suptitle(f"{premise} → {literal(anchor.class_name)}")
    return figure


def compare(rules: Mapping[str, Verdict], threshold: float) -> Figure:
    """Plot the precision and the coverage of several anchors.

    Parameters
    ----------
    rules : dict of str to Anchor or TextAnchor
        The anchors, each under a name.
    threshold : float
        The precision at which to draw a line.

    Returns
    -------
    Figure
        Two panels of bars. Those of certified anchors are blue.

    Examples
    --------
    >>> from exemplars.anchors import TextAnchorExplainer
    >>> from exemplars.plots.anchors import compare
    >>> explainer = TextAnchorExplainer(lambda texts: ["win" in text for text in texts], ["win cash", "hello"])
    >>> rules = {"no word": explainer.check("you win", []), "the anchor": explainer.explain("you win")}
    >>> figure = compare(rules, threshold=0.95)
    """
    figure, [[left, right]] = panels(1, 2, size=(4.6, 1.1 + 0.32 * len(rules)), sharey=True)
    colours = [BLUE if rule.certified else _PALE for rule in rules.values()]
    precision = pd.Series({name: rule.precision for name, rule in rules.items()})
    coverage = pd.Series({name: rule.coverage for name, rule in rules.items()})
    _bars(left, precision, colours, "precision (dashed: threshold; blue: certified)", digits=1)
    _bars(right, coverage, colours, "coverage of the training data", digits=2)
    left.axvline(threshold, **_DASHED)
    return figure


def shares(table: pd.DataFrame, label: str) -> Figure:
    """Plot a table of shares as groups of bars.

    Parameters
    ----------
    table : DataFrame
        Numbers from 0 to 1. Each row becomes a group, with a bar for each column.
    label : str
        What the numbers are.

    Returns
    -------
    Figure
        The bars, each with its percentage.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.plots.anchors import shares
    >>> figure = shares(pd.DataFrame({"taught": [0.9], "control": [0.1]}, index=["names the word"]), "share")
    """
    figure, [[ax]] = panels(size=(8.5, 1.2 + 0.28 * table.size))
    _bars(ax, table.rename(columns=entry), _SERIES, label)
    return with_legend(figure)


def correctness(table: pd.DataFrame, explainers: Sequence[str]) -> Figure:
    """Plot the share of each explainer's examples that meet an anchor.

    Parameters
    ----------
    table : DataFrame
        A row for each anchor, with its `prediction`, `person` and `coverage`, and a column for each explainer.
    explainers : list of str
        The columns to draw.

    Returns
    -------
    Figure
        A group of bars for each anchor. A dashed line marks its coverage, which is what chance would give.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.plots.anchors import correctness
    >>> table = pd.DataFrame([{"prediction": "lend", "person": 0, "coverage": 0.2, "if": 0.3, "knn": 0.8}])
    >>> figure = correctness(table, ["if", "knn"])
    """
    anchors = [f"person {row.person}: {row.prediction}" for row in table.itertuples()]
    bars = table[list(explainers)].set_axis(anchors).rename(columns=lambda name: entry(name_of(name)))
    figure, [[ax]] = panels(size=(8.5, 1.2 + 0.22 * bars.size))
    _bars(ax, bars, [colour(name) for name in explainers], "correctness")
    places = ax.get_yticks()
    ax.vlines(table["coverage"], places - 0.45, places + 0.45, label=entry("coverage"), **_DASHED)
    return with_legend(figure)


def tradeoff(table: pd.DataFrame) -> Figure:
    """Plot what precision costs in coverage and in conditions.

    Parameters
    ----------
    table : DataFrame
        A row for each anchor, with `precision`, `coverage` and `length` as `survey` gives them, and a `person`.

    Returns
    -------
    Figure
        Two panels, with a line for each person.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import paths
    >>> from exemplars.plots.anchors import tradeoff
    >>> figure = tradeoff(pd.read_csv(paths.bundled("figures/anchors_tradeoff.csv")))
    """
    figure, [[left, right]] = panels(1, 2, sharex=True)
    for ax, column in ((left, "coverage"), (right, "length")):
        ax.set_prop_cycle(color=_SERIES, marker=["o", "s", "D", "^"])
        for person, rows in table.groupby("person", sort=False):
            ax.plot(rows["precision"], rows[column], label=entry(person))
    left.set(xlabel="precision", ylabel="coverage (log scale)", yscale="log")
    left.yaxis.set_major_formatter(_percent)
    right.set(xlabel="precision", ylabel="conditions in the rule", ylim=0)
    right.locator_params("y", integer=True)
    return with_legend(figure)


def claims(surveys: Mapping[str, pd.DataFrame], threshold: float) -> Figure:
    """Plot each rule's precision on its own perturbations beside its precision on real rows.

    Parameters
    ----------
    surveys : dict of str to DataFrame
        Results of `survey`, each under a name.
    threshold : float
        The precision that the rules claim.

    Returns
    -------
    Figure
        A panel for each survey, with a line for each rule. It is orange if the rule falls short on real rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.plots.anchors import claims
    >>> rules = pd.DataFrame({"precision": [0.97, 0.96], "real_precision": [0.98, 0.4]})
    >>> figure = claims({"uniform perturbations": rules}, threshold=0.95)
    """
    figure, [axes] = panels(1, len(surveys), size=(3.8, 3.4), sharey=True)
    places = ["on its own\nperturbations", "on real\nheld-out people"]
    for ax, (name, table) in zip(axes, surveys.items(), strict=True):
        for claimed, real in table[["precision", "real_precision"]].dropna().to_numpy():
            ax.plot(places, [claimed, real], "o-", markersize=4, color=RED if real < threshold else BLUE, alpha=0.7)
        ax.axhline(threshold, **_DASHED)
        ax.set(title=literal(name), xmargin=0.3)
    axes[0].set_ylabel("precision (dashed: threshold)")
    return figure


def intervals(means: pd.DataFrame) -> Figure:
    """Plot each group's share with its interval.

    Parameters
    ----------
    means : DataFrame
        The result of `group_means`.

    Returns
    -------
    Figure
        A panel for each measure, on a scale of its own.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.plots.anchors import intervals
    >>> from exemplars.surveys import group_means
    >>> table = pd.DataFrame({"refused": [True, False, False, False]})
    >>> figure = intervals(group_means(table, {"young": table.index[:2], "old": table.index[2:]}))
    """
    height = 1.0 + 0.25 * means["group"].nunique()
    figure = _three_across(list(means["measure"].unique()), height, sharey=True)
    for ax, (_, rows) in zip(figure.axes, means.groupby("measure", sort=False), strict=True):
        groups = rows["group"].map(literal)
        ax.hlines(groups, rows["low"], rows["high"], color=BLUE)
        ax.plot(rows["value"], groups, "o", color=BLUE, clip_on=False)
        ax.set(xlim=0, ylim=(len(rows) - 0.5, -0.5))
        ax.xaxis.set_major_formatter(_percent)
    return figure


def feature_use(means: pd.DataFrame) -> Figure:
    """Plot the share of each group's rules that use each feature.

    Parameters
    ----------
    means : DataFrame
        The result of `group_means`, with a measure for each feature.

    Returns
    -------
    Figure
        A grid with the most used feature on top. Each cell holds the share and its interval.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.plots.anchors import feature_use
    >>> from exemplars.surveys import group_means
    >>> uses = pd.DataFrame({"age": [True, False], "debt": [True, True]})
    >>> figure = feature_use(group_means(uses, {"everyone": uses.index}))
    """
    means = means.dropna(subset="value")
    used = means.pivot(index="measure", columns="group", values="value")
    used = used.loc[means["measure"].unique(), means["group"].unique()]
    used = used.loc[used.mean(axis=1).sort_values(ascending=False, kind="stable").index]
    features, groups = used.shape
    figure, [[ax]] = panels(size=(2 + 1.3 * groups, 0.9 + 0.3 * features))
    ax.imshow(used, cmap="Blues", vmin=0, vmax=1.8, aspect="auto")  # Pale enough for black text.
    for cell in means.itertuples():
        text = f"{cell.value:.0%} ({100 * cell.low:.0f}–{100 * cell.high:.0f})"
        ax.text(
            used.columns.get_loc(cell.group), used.index.get_loc(cell.measure), text, ha="center", va="center", size=9
        )
    ax.set_xticks(range(groups), [literal(group, 16, 2) for group in used.columns])
    ax.set_yticks(range(features), [literal(feature, 30) for feature in used.index])
    ax.set_title("Share of the group's rules (95% interval)")
    return figure


def _bars(
    ax: Axes, table: pd.Series | pd.DataFrame, colours: Sequence[str], label: str, digits: int = 0, name_width: int = 34
) -> None:
    """Shares as bars, from the top down, each with its percentage to so many `digits`."""
    table = table.rename(lambda name: literal(name, name_width, 2))
    table.plot.barh(ax=ax, color=colours, width=0.8, legend=False)
    for bars in ax.containers:
        if isinstance(bars, BarContainer):
            ax.bar_label(bars, fmt=lambda share: f"{share:.{digits}%}", padding=3, fontsize=9)
    ax.set(xlabel=literal(label), ylabel="", xmargin=0.2, ylim=(len(table) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(_percent)


def _three_across(titles: Sequence[str], height: float, sharey: bool = False) -> Figure:
    """A figure with a panel for each title, three to a row. There may be no title, as for an empty rule."""
    count = max(len(titles), 1)
    figure, axes = panels(math.ceil(count / 3), min(count, 3), size=(3.3, height), sharey=sharey)
    for ax, text in zip(axes.flat, titles, strict=False):
        ax.set_title(literal(text, 30, 2), fontsize=10)
    for ax in axes.flat[len(titles) :]:
        ax.remove()
    return figure


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"
