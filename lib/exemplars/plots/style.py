"""What every figure shares: colours, names and the frame."""

import textwrap
from collections.abc import Iterator, Mapping
from itertools import cycle
from math import ceil
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure

rcParams["pdf.fonttype"] = 42  # TrueType, also where a user calls savefig: many venues refuse the default, Type 3

# Okabe and Ito's colour-blind-safe palette.
BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#777777"
# The further colours keep their distance from these and each other under three simulated kinds of colour blindness.
_LOOKS = {
    "if": (BLUE, "o"),
    "dm": (ORANGE, "s"),
    "tracin": (PINK, "^"),
    "rif": (GREEN, "D"),
    "knn": (SKY, "v"),
    "random": (GREY, "x"),
    "local": (RED, "P"),
    "hardest": ("#662200", "X"),
    "if_knn": ("#002288", "<"),
    "rif_loss": ("#88CC66", "d"),
    "tracin_p": ("#AA0088", ">"),
    "shortlist": ("#000000", "*"),
}
_spare_looks = zip(cycle(["#8866EE", "#EE0044", "#442244", "#BBBB00"]), cycle("ph8"))
TITLES = {
    "if": "IF",
    "dm": "DM",
    "tracin": "TracIn",
    "rif": "RIF",
    "tracin_p": "TracIn (as coded)",
    "rif_loss": "RIF (as coded)",
    "if_knn": "IF + knn",
}
_LABELS = {
    "n": "N (examples per explanation)",
    "relevance": "relevance (mean cosine)",
    "active_domain": "active domain (share of training set)",
    "active_domain_per_slot": "active domain (share of slots)",
    "overlap": "overlap (mean Jaccard)",
    "correctness": "correctness (share meeting the rule)",
    "correctness_control": "control (where the rule is not met)",
    "net_correctness": "specificity (correctness less its control)",
    "margin_drop": "margin drop (log-odds)",
    "margin_spread": "margin spread (log-odds)",
    "lds": "LDS (rank correlation)",
    "outlier_share": "class outliers (share of slots)",
    "percent": "training examples changed (%)",
    "flipped_share": "flipped labels (share of slots)",
    "ambiguity": "explananda, from clear to ambiguous",
}


def colour(explainer: str) -> str:
    """An explainer's colour in every figure."""
    return _look(explainer)[0]


def look(explainer: str) -> dict[str, Any]:
    """An explainer's colour, marker and legend entry, as arguments for `plot`."""
    shade, marker = _look(explainer)
    return {"color": shade, "marker": marker, "label": entry(TITLES.get(explainer, explainer))}


def _look(name: str) -> tuple[str, str]:
    """Outside explainers take the spare looks in turn: the registered ones first, and then as they are met."""
    if name not in _LOOKS:
        from exemplars.explainers import EXPLAINERS  # only here, as it imports torch

        for outsider in (*EXPLAINERS, name):
            _LOOKS[outsider] = _LOOKS.get(outsider) or next(_spare_looks)
    return _LOOKS[name]


def label(column: str) -> str:
    """A metric or a column, as the label of an axis."""
    return _LABELS.get(column, literal(column))


def title(explainer: str) -> str:
    """An explainer's name as the paper prints it."""
    return TITLES.get(explainer, literal(explainer))


def literal(text: object, width: int = 200, lines: int = 1) -> str:
    """Users' text, wrapped and cut to fit, and safe as a label: dollar signs do not start maths."""
    printable = "".join(c if c.isprintable() else " " for c in str(text))
    return textwrap.fill(printable, width, max_lines=lines, placeholder="…").replace("$", r"\$")


def entry(text: object) -> str:
    """Users' text as a label in a legend, which would leave out one that begins with an underscore."""
    return f" {literal(text)}"


def panels(rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.2, 3.2), **share: Any) -> tuple[Figure, Any]:
    """A figure and its 2-D array of axes, each `size` inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **share)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def grid(count: int, across: int, size: tuple[float, float], share: bool = False) -> Figure:
    """A figure of `count` panels, in even rows of at most `across`."""
    rows = ceil(count / across)
    figure, axes = panels(rows, ceil(count / rows), size, sharex=share, sharey=share)
    for ax in axes.flat[count:]:
        ax.remove()
    return figure


def panel_each(
    parts: Mapping, xlabel: str, ylabel: str, size: tuple[float, float], share: bool = True
) -> tuple[Figure, Iterator]:
    """A figure with a titled panel for each entry, and each panel with its entry's name and value."""
    figure = grid(len(parts), 4, size, share)
    for ax, name in zip(figure.axes, parts, strict=True):
        ax.set_title(title(name))
        ax.tick_params(labelbottom=True)
    figure.supxlabel(xlabel, fontsize="medium")
    figure.supylabel(ylabel, fontsize="medium")
    return figure, zip(figure.axes, parts, parts.values(), strict=True)


def diagonal(ax: Any, through: float = 0) -> None:
    """The line on which x and y are equal. The point that it goes `through` is kept in view."""
    ax.axline((through, through), slope=1, color=GREY, linestyle=":")


def with_legend(figure: Figure) -> Figure:
    """The figure, with one legend at its right for all that its panels label."""
    entries = {text: line for ax in figure.axes for line, text in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(entries.values(), entries, loc="outside right center", frameon=False)
    return figure
