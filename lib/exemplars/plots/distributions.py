"""Figures with one mark per example."""

from collections.abc import Mapping
from string import ascii_uppercase

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from exemplars.plots.style import BLUE, GREY, ORANGE, colour, diagonal, literal, panel_each, title, with_legend


def loss_curves(losses: Mapping[str, np.ndarray]) -> Figure:
    """The share of the total training loss that the highest-loss examples carry."""
    figure, parts = panel_each(
        losses, "training examples, highest loss first (%)", "total loss carried (%)", (4.2, 3.2)
    )
    for ax, _, values in parts:
        carried = np.cumsum([0, *sorted(values, reverse=True)]) / values.sum()
        ax.plot(np.linspace(0, 100, len(carried)), 100 * carried, color="black")
        diagonal(ax)
    return figure


def popularity_density(popularity: Mapping[str, np.ndarray], heading: str = "") -> Figure:
    """The paper's Figure 2: the density of popularity among the examples ever shown, on log scales for the tail."""
    figure, parts = panel_each(popularity, "popularity", "probability density", (2.8, 2.2))
    pooled = np.hstack(list(popularity.values()))
    once = pooled[pooled > 0].min()  # every popularity is a multiple of this, or nearly
    edges = once * (np.unique(np.geomspace(1, pooled.max() / once + 2, 24).round()) - 0.5)
    for ax, name, values in parts:
        ax.hist(values[values > 0], edges, density=True, color=colour(name))
        used = f"{np.count_nonzero(values):,} of {len(values):,} ever shown"
        ax.text(1, 0.97, used, transform=ax.transAxes, ha="right", va="top", fontsize="small")
    ax.loglog()  # the panels share their axes
    ax.set_ylim(top=5 * ax.get_ylim()[1])  # room for the count
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    figure.suptitle(literal(heading))
    return figure


def popularity_against_loss(popularity: Mapping[str, np.ndarray], losses: np.ndarray, heading: str = "") -> Figure:
    """The paper's Figure 3: each training example's popularity, on a square-root scale, against its loss."""
    figure, parts = panel_each(popularity, "training loss (nats)", "popularity", (2.8, 2.2))
    for ax, name, values in parts:
        ax.scatter(losses, values, s=9, alpha=0.6, color=colour(name), linewidths=0)
    ax.set_yscale("function", functions=(lambda y: np.sign(y) * abs(y) ** 0.5, lambda y: y * abs(y)))
    ax.set_ylim(bottom=-0.002)
    ax.yaxis.set(major_locator=FixedLocator([0, 0.01, 0.1, 0.25, 0.5, 1]), major_formatter="{x:g}")
    figure.suptitle(literal(heading))
    return figure


def agreement(pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], xlabel: str, ylabel: str) -> Figure:
    """An explainer's estimates against what retraining gave, with the line on which they would be equal."""
    figure, parts = panel_each(pairs, xlabel, ylabel, (4.6, 3.8), share=False)
    for ax, name, pair in parts:
        ax.scatter(*pair, s=14, alpha=0.7, color=colour(name), linewidths=0)
        ax.locator_params(nbins=5)
        ax.set_title(f"{title(name)}: r = {np.corrcoef(pair)[0, 1]:.3f}")
        diagonal(ax, np.mean(pair[1]))
    return figure


def rule_shift(effects: Mapping[str, pd.DataFrame]) -> Figure:
    """Each test message's log-odds of spam after a rule was planted, against before."""
    figure, parts = panel_each(effects, "log-odds of spam, before", "log-odds of spam, after", (3.5, 3.5))
    for ax, _, effect in parts:
        for meets, shade, label in ((False, f"{GREY}40", "untouched"), (True, "black", "meets the rule")):
            part = effect[effect["meets_rule"] == meets]
            ax.scatter(part["before"], part["after"], s=10, color=shade, linewidths=0, label=label)
        diagonal(ax)
        ax.axhline(0, color=GREY, linewidth=0.8)
    figure.axes[0].legend(frameon=False, loc="lower right")
    return figure


def toy(x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, explanations: Mapping) -> Figure:
    """Numbered 2-D training points, with a line from each lettered explanandum to each of its examples."""
    figure, parts = panel_each(explanations or {"": []}, "feature 1", "feature 2", (5.6, 4))
    for ax, name, indices in parts:
        for label, (shade, marker) in enumerate(((BLUE, "o"), (ORANGE, "s"))):
            ax.scatter(*x_train[y_train == label].T, color=shade, marker=marker, s=60, label=f"class {label}", zorder=3)
        ax.scatter(*x.T, color="black", marker="*", s=110, label="explanandum", zorder=3)
        for mark, point in (*enumerate(x_train), *zip(ascii_uppercase, x, strict=False)):
            ax.annotate(mark, point, (5, 6), textcoords="offset points")
        for point, examples in zip(x, indices, strict=False):
            for example in x_train[examples]:
                ax.plot(*np.c_[point, example], color=colour(name), linewidth=1)
        ax.set(aspect="equal", xmargin=0.1, ymargin=0.1)
    return with_legend(figure)
