"""Figures with one mark per example."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from exemplars.plots.style import BLUE, GREY, ORANGE, colour, literal, panels, title


def loss_curves(losses: Mapping[str, np.ndarray]) -> Figure:
    """The share of the total training loss that the highest-loss examples carry."""
    figure, axes = panels(1, len(losses))
    for ax, (name, values) in zip(axes.flat, losses.items(), strict=True):
        carried = np.concatenate([[0], np.sort(values)[::-1].cumsum() / values.sum()])
        ax.plot(np.linspace(0, 100, len(carried)), 100 * carried, color="black")
        ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
        ax.set(title=literal(name), xlabel="training examples, highest loss first (%)", ylabel="total loss carried (%)")
    return figure


def popularity_density(popularity: Mapping[str, np.ndarray], heading: str = "") -> Figure:
    """The paper's Figure 2: the density of popularity among the examples ever shown, on log scales for the tail."""
    figure, axes = _panel_each(popularity, heading, "popularity", "probability density")
    shown = {name: values[values > 0] for name, values in popularity.items()}
    once = min(values.min() for values in shown.values())  # every popularity is a multiple of this, or nearly
    most = max(values.max() for values in shown.values())
    edges = once * (np.unique(np.geomspace(1, most / once + 2, 24).round()) - 0.5)
    for ax, (name, values) in zip(axes, shown.items(), strict=True):
        ax.hist(values, edges, density=True, color=colour(name))
        used = f"{len(values):,} of {len(popularity[name]):,} ever shown"
        ax.text(1, 0.97, used, transform=ax.transAxes, ha="right", va="top", fontsize="small")
    axes[0].set(xscale="log", yscale="log")  # which the panels share
    axes[0].set_ylim(top=5 * axes[0].get_ylim()[1])  # room for the count
    axes[0].xaxis.set_major_formatter("{x:g}")
    axes[0].minorticks_off()
    return figure


def popularity_against_loss(popularity: Mapping[str, np.ndarray], losses: np.ndarray, heading: str = "") -> Figure:
    """The paper's Figure 3: each training example's popularity, on a square-root scale, against its loss."""
    figure, axes = _panel_each(popularity, heading, "training loss (nats)", "popularity")
    for ax, (name, values) in zip(axes, popularity.items(), strict=True):
        ax.scatter(losses, values, s=9, alpha=0.6, color=colour(name), linewidths=0)
    axes[0].set_yscale("function", functions=(lambda y: np.sign(y) * np.abs(y) ** 0.5, lambda y: y * np.abs(y)))
    axes[0].set_yticks([tick for tick in (0, 0.01, 0.1, 0.25, 0.5, 1) if tick <= axes[0].get_ylim()[1]])
    axes[0].set_ylim(bottom=-0.002)
    axes[0].yaxis.set_major_formatter("{x:g}")
    return figure


def agreement(pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], xlabel: str, ylabel: str) -> Figure:
    """An explainer's estimates against what retraining gave, with the line on which they would be equal."""
    figure, axes = panels(1, len(pairs), (4.6, 3.8))
    for ax, (name, (estimated, actual)) in zip(axes.flat, pairs.items(), strict=True):
        ax.scatter(estimated, actual, s=14, alpha=0.7, color=colour(name), linewidths=0)
        ax.locator_params(nbins=5)
        ax.axline((np.mean(actual), np.mean(actual)), slope=1, color=GREY, linestyle=":")
        ax.set(title=f"{title(name)}: r = {np.corrcoef(estimated, actual)[0, 1]:.3f}", xlabel=xlabel, ylabel=ylabel)
    return figure


def rule_shift(effects: Mapping[str, pd.DataFrame]) -> Figure:
    """Each test message's log-odds of spam after a rule was planted, against before."""
    figure, axes = panels(1, len(effects), (3.5, 3.5), sharex=True, sharey=True)
    for ax, (name, effect) in zip(axes.flat, effects.items(), strict=True):
        for meets, shade, label in ((False, GREY, "untouched"), (True, "black", "meets the rule")):
            part = effect[effect["meets_rule"] == meets]
            ax.scatter(
                part["before"],
                part["after"],
                s=10,
                color=shade,
                alpha=0.9 if meets else 0.25,
                linewidths=0,
                label=label,
            )
        ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
        ax.axhline(0, color=GREY, linewidth=0.8)
        ax.set(title=literal(name), xlabel="log-odds of spam, before")
    axes[0, 0].set_ylabel("log-odds of spam, after")
    axes[0, 0].legend(frameon=False, loc="lower right")
    return figure


def toy(x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, explanations: Mapping[str, np.ndarray]) -> Figure:
    """Numbered 2-D training points, with a line from each lettered explanandum to each of its examples."""
    figure, axes = panels(1, max(1, len(explanations)), (4.6, 4.0), sharey=True)
    for ax in axes.flat:
        for label, (shade, marker) in enumerate(((BLUE, "o"), (ORANGE, "s"))):
            ax.scatter(*x_train[y_train == label].T, color=shade, marker=marker, s=60, label=f"class {label}", zorder=2)
        ax.scatter(*x.T, color="black", marker="*", s=110, label="explanandum", zorder=2)
        names = [*map(str, range(len(x_train))), *(chr(ord("A") + row) for row in range(len(x)))]
        for name, point in zip(names, np.vstack([x_train, x]), strict=True):
            ax.annotate(name, point, (5, 6), textcoords="offset points")
        ax.set(xlabel="feature 1", aspect="equal")
        ax.margins(0.1)
    for ax, (name, indices) in zip(axes.flat, explanations.items(), strict=False):
        ax.set_title(title(name))
        for point, examples in zip(x, indices, strict=True):
            for example in examples:
                ax.plot(*np.stack([point, x_train[example]]).T, color=colour(name), linewidth=1, zorder=1)
    axes[0, 0].set_ylabel("feature 2")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _panel_each(
    explainers: Mapping[str, np.ndarray], heading: str, xlabel: str, ylabel: str
) -> tuple[Figure, np.ndarray]:
    columns = 3 if len(explainers) in (5, 6, 9) else min(4, len(explainers))
    figure, axes = panels(-(-len(explainers) // columns), columns, (2.8, 2.2), sharex=True, sharey=True)
    for ax, name in zip(axes.flat, explainers, strict=False):
        ax.set_title(title(name))
        ax.tick_params(labelbottom=True)
    for ax in axes.flat[len(explainers) :]:
        ax.set_visible(False)
    figure.suptitle(literal(heading))
    figure.supxlabel(xlabel, fontsize="medium")
    figure.supylabel(ylabel, fontsize="medium")
    return figure, axes.ravel()[: len(explainers)]
