"""Figures with one mark for each example."""

from collections.abc import Iterable, Mapping
from string import ascii_uppercase

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from exemplars.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    Size,
    colour,
    diagonal,
    facets,
    label_axes,
    literal,
    title,
    with_legend,
)


def loss_curves(losses: Mapping[str, np.ndarray]) -> Figure:
    """Plot the share of the total training loss that the examples with the highest loss carry.

    Parameters
    ----------
    losses : dict of str to array
        The loss of each training example, for each data set.

    Returns
    -------
    Figure
        A panel for each data set. If all losses were equal, the curve would be the dotted diagonal.

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars import plots
    >>> figure = plots.loss_curves({"mine": np.array([0.1, 0.1, 3.0])})
    """
    figure = _panel_each(losses, (4.2, 3.2))
    for ax, values in zip(figure.axes, losses.values(), strict=True):
        carried = np.cumsum([0, *sorted(values, reverse=True)]) / values.sum()
        ax.plot(np.linspace(0, 100, len(carried)), 100 * carried, color="black")
        diagonal(ax)
    label_axes(figure, "training examples, highest loss first (%)", "total loss carried (%)")
    return figure


def popularity_density(popularity: Mapping[str, np.ndarray], heading: str = "") -> Figure:
    """Plot the paper's Figure 2: the density of popularity among the examples that are ever shown.

    Parameters
    ----------
    popularity : dict of str to array
        Each explainer's popularity of each training example, as `Study.popularity` gives it.
    heading : str
        A title above the panels.

    Returns
    -------
    Figure
        A histogram for each explainer, on log scales so that the tail can be seen.

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars import plots
    >>> figure = plots.popularity_density({"if": np.array([0, 0.1, 0.1, 0.8])})
    >>> figure.axes[0].get_title()
    'IF'
    """
    import seaborn as sns

    figure = _panel_each(popularity, (2.8, 2.2))
    edges = _popularity_bins(np.hstack(list(popularity.values())))
    for ax, (name, values) in zip(figure.axes, popularity.items(), strict=True):
        shown = values[values > 0]
        sns.histplot(x=shown, bins=edges, stat="density", color=colour(name), alpha=1, linewidth=0, ax=ax)
        count = f"{len(shown):,} of {len(values):,} ever shown"
        ax.text(1, 0.97, count, transform=ax.transAxes, ha="right", va="top", fontsize="small")
        ax.set_ylabel("")

    shared = figure.axes[0]  # What is set on one panel holds for all.
    shared.loglog()
    shared.set_ylim(top=5 * shared.get_ylim()[1])  # room for the count
    shared.xaxis.set_major_formatter("{x:g}")
    shared.minorticks_off()
    label_axes(figure, "popularity", "probability density")
    figure.suptitle(literal(heading))
    return figure


def popularity_against_loss(popularity: Mapping[str, np.ndarray], losses: np.ndarray, heading: str = "") -> Figure:
    """Plot the paper's Figure 3: each training example's popularity against its loss.

    Parameters
    ----------
    popularity : dict of str to array
        Each explainer's popularity of each training example, as `Study.popularity` gives it.
    losses : array
        The loss of each training example.
    heading : str
        A title above the panels.

    Returns
    -------
    Figure
        A scatter plot for each explainer, with popularity on a square-root scale.

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars import plots
    >>> figure = plots.popularity_against_loss({"if": np.array([0, 0.1, 0.9])}, np.array([0.01, 0.2, 2.5]))
    """
    import seaborn as sns

    figure = _panel_each(popularity, (2.8, 2.2))
    for ax, (name, values) in zip(figure.axes, popularity.items(), strict=True):
        sns.scatterplot(x=np.asarray(losses), y=values, s=9, alpha=0.6, color=colour(name), linewidth=0, ax=ax)

    shared = figure.axes[0]
    shared.set_yscale("function", functions=(_signed_root, _signed_square))
    shared.set_ylim(bottom=-0.002)
    shared.yaxis.set(major_locator=FixedLocator([0, 0.01, 0.1, 0.25, 0.5, 1]), major_formatter="{x:g}")
    label_axes(figure, "training loss (nats)", "popularity")
    figure.suptitle(literal(heading))
    return figure


def agreement(pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], xlabel: str, ylabel: str) -> Figure:
    """Plot each explainer's estimates against what retraining gave.

    Parameters
    ----------
    pairs : dict of str to (array, array)
        For each explainer, its estimates and the true values.
    xlabel, ylabel : str
        What the estimates are, and what the true values are.

    Returns
    -------
    Figure
        A panel for each explainer, with the correlation in its title and the line on which the two would be equal.

    Examples
    --------
    >>> from exemplars import plots
    >>> figure = plots.agreement({"if": ([1, 2, 3], [2, 4, 6])}, "influence", "rise in loss")
    >>> figure.axes[0].get_title()
    'IF: r = 1.000'
    """
    import seaborn as sns

    figure = _panel_each(pairs, (4.6, 3.8), share=False)
    for ax, (name, pair) in zip(figure.axes, pairs.items(), strict=True):
        estimates, truth = np.asarray(pair[0]), np.asarray(pair[1])
        sns.scatterplot(x=estimates, y=truth, s=14, alpha=0.7, color=colour(name), linewidth=0, ax=ax)
        ax.locator_params(nbins=5)
        ax.set_title(f"{title(name)}: r = {np.corrcoef(estimates, truth)[0, 1]:.3f}")
        diagonal(ax, truth.mean())
    label_axes(figure, xlabel, ylabel)
    return figure


def rule_shift(effects: Mapping[str, pd.DataFrame], label: str = "spam") -> Figure:
    """Plot each test row's log-odds after a rule was planted, against those before.

    Parameters
    ----------
    effects : dict of str to DataFrame
        For each rule, the result of `rule_effect`, with the columns `before`, `after` and `meets_rule`.
    label : str
        The class whose log-odds these are.

    Returns
    -------
    Figure
        A panel for each rule. The rows that the rule left alone lie on the diagonal.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> effect = pd.DataFrame({"before": [-5, -4], "after": [-5, 2], "meets_rule": [False, True]})
    >>> figure = plots.rule_shift({"sms-rule1": effect})
    """
    figure = _panel_each(effects, (3.5, 3.5))
    for ax, effect in zip(figure.axes, effects.values(), strict=True):
        meets = effect["meets_rule"].astype(bool)
        ax.scatter("before", "after", data=effect[~meets], s=10, color=f"{GREY}40", linewidths=0, label="untouched")
        ax.scatter("before", "after", data=effect[meets], s=10, color="black", linewidths=0, label="meets the rule")
        diagonal(ax)
        ax.axhline(0, color=GREY, linewidth=0.8)
    figure.axes[0].legend(frameon=False, loc="lower right")
    label_axes(figure, f"log-odds of {literal(label)}, before", f"log-odds of {literal(label)}, after")
    return figure


def toy(x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, explanations: Mapping[str, np.ndarray]) -> Figure:
    """Plot training points in a plane, with a line from each explanandum to each of its examples.

    Parameters
    ----------
    x_train : array of shape (training examples, 2)
        The training points, which are numbered from 0.
    y_train : array
        Their classes, 0 or 1.
    x : array of shape (explananda, 2)
        The explananda, which are lettered from A.
    explanations : dict of str to array of shape (explananda, N)
        The positions of each explainer's examples. If it is empty, only the points are drawn.

    Returns
    -------
    Figure
        A panel for each explainer.

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars import plots
    >>> points = np.array([[0, 0], [1, 1]])
    >>> figure = plots.toy(points, np.array([0, 1]), np.array([[0, 1]]), {"knn": np.array([[0]])})
    """
    figure = _panel_each(explanations or [""], (5.6, 4))
    for ax in figure.axes:
        _toy_points(ax, x_train, y_train, x)
    for ax, (name, indices) in zip(figure.axes, explanations.items(), strict=False):
        for point, examples in zip(x, indices, strict=False):
            for example in x_train[examples]:
                ax.plot([point[0], example[0]], [point[1], example[1]], color=colour(name), linewidth=1)
    label_axes(figure, "feature 1", "feature 2")
    return with_legend(figure)


def _toy_points(ax: Axes, x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray) -> None:
    for label, shade, marker in ((0, BLUE, "o"), (1, ORANGE, "s")):
        points = x_train[y_train == label]
        ax.scatter(points[:, 0], points[:, 1], color=shade, marker=marker, s=60, label=f"class {label}", zorder=3)
    ax.scatter(x[:, 0], x[:, 1], color="black", marker="*", s=110, label="explanandum", zorder=3)
    for number, point in enumerate(x_train):
        ax.annotate(str(number), point, (5, 6), textcoords="offset points")
    for letter, point in zip(ascii_uppercase, x, strict=False):
        ax.annotate(letter, point, (5, 6), textcoords="offset points")
    ax.set(aspect="equal", xmargin=0.1, ymargin=0.1)


def _panel_each(names: Iterable[str], size: Size, share: bool = True) -> Figure:
    return facets([title(name) for name in names], size, share=share)


def _popularity_bins(popularity: np.ndarray) -> np.ndarray:
    """Edges that widen on a log scale. Each lies between two whole numbers of showings, so every bin can be hit."""
    shown_once = popularity[popularity > 0].min()
    showings = np.geomspace(1, popularity.max() / shown_once + 2, 24).round()
    return shown_once * (np.unique(showings) - 0.5)


def _signed_root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))


def _signed_square(values: np.ndarray) -> np.ndarray:
    return values * np.abs(values)
