"""What every figure shares: colours, labels and the frame.

seaborn is imported inside the functions that draw with it. It takes most of a second to load, and a notebook that only
shows tables, pictures or anchors has no use for it.
"""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import count, cycle
from math import ceil
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from exemplars.plots.names import name_of

rcParams["pdf.fonttype"] = 42  # TrueType, also where a user calls savefig: many venues refuse the default, Type 3

Size = tuple[float, float]  # width and height, in inches
Sharing = bool | Literal["row", "col"]

_DPI = 100

# Okabe and Ito's colour-blind-safe palette.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
PINK = "#CC79A7"
SKY = "#56B4E9"
RED = "#D55E00"
GREY = "#777777"


class Look(NamedTuple):
    """How an explainer is drawn in every figure."""

    colour: str
    marker: str


# The further colours keep their distance from these and each other under three simulated kinds of colour blindness.
_LOOKS = {
    "if": Look(BLUE, "o"),
    "dm": Look(ORANGE, "s"),
    "tracin": Look(PINK, "^"),
    "rif": Look(GREEN, "D"),
    "knn": Look(SKY, "v"),
    "random": Look(GREY, "x"),
    "local": Look(RED, "P"),
    "hardest": Look("#662200", "X"),
    "if_knn": Look("#002288", "<"),
    "rif_loss": Look("#88CC66", "d"),
    "tracin_p": Look("#AA0088", ">"),
    "shortlist": Look("#000000", "*"),
}


def _further_colours() -> Iterator[str]:
    """Four that stand out from ours, and then ever new ones from viridis, which also differ in lightness."""
    yield from ("#8866EE", "#EE0044", "#442244", "#BBBB00")
    for step in count(1):
        yield to_hex(colormaps["viridis"](step * 0.618 % 1))  # Steps of the golden ratio leave the widest gaps.


_spare_colours = _further_colours()
_spare_markers = cycle(["p", "h", "8"])

_AXIS_LABELS = {
    "n": "N (examples per explanation)",
    "relevance": "relevance (mean cosine)",
    "active_domain": "active domain (share of training set)",
    "overlap": "overlap (mean Jaccard)",
    "correctness": "correctness (share meeting the rule)",
    "correctness_control": "control (where the rule is not met)",
    "net_correctness": "specificity (correctness less its control)",
    "margin_drop": "margin drop (log-odds)",
    "margin_spread": "margin spread (log-odds)",
    "estimated_drop": "estimated drop (sum of effects)",
    "lds": "LDS (rank correlation)",
    "outlier_share": "class outliers (share of slots)",
    "percent": "training examples changed (%)",
    "flipped_share": "flipped labels (share of slots)",
    "ambiguity": "explananda, from clear to ambiguous",
}


def look(explainer: str) -> Look:
    """An explainer's colour and marker. Plug-ins take the spare ones: first those registered, then as they are met."""
    if explainer not in _LOOKS:
        from exemplars.explainers import EXPLAINERS  # only here, as it imports torch

        for name in (*EXPLAINERS, explainer):
            if name not in _LOOKS:
                _LOOKS[name] = Look(next(_spare_colours), next(_spare_markers))
    return _LOOKS[explainer]


def colour(explainer: str) -> str:
    """An explainer's colour in every figure."""
    return look(explainer).colour


def line_style(explainer: str) -> dict:
    """An explainer's colour, marker and legend entry, as arguments for `plot` or seaborn's `lineplot`."""
    shade, marker = look(explainer)
    return {"color": shade, "marker": marker, "markeredgecolor": shade, "label": entry(name_of(explainer))}


def label(column: str) -> str:
    """A metric or a column, as the label of an axis."""
    return _AXIS_LABELS.get(column) or title(column)


def title(key: str) -> str:
    """The name of an explainer or a metric, safe to draw."""
    return literal(name_of(str(key)))


def literal(text: object, width: int = 200, lines: int = 1) -> str:
    """Users' text, wrapped and cut to fit, and safe as a label: dollar signs do not start maths."""
    printable = "".join(sign if sign.isprintable() else " " for sign in str(text))
    return textwrap.fill(printable, width, max_lines=lines, placeholder="…").replace("$", r"\$")


def entry(text: object) -> str:
    """Users' text as a label in a legend, which would leave out one that begins with an underscore."""
    return f" {literal(text)}"


def panels(
    rows: int = 1,
    columns: int = 1,
    size: Size = (4.2, 3.2),
    *,
    sharex: Sharing = False,
    sharey: Sharing = False,
    dpi: int = _DPI,
) -> tuple[Figure, np.ndarray]:
    """An empty figure in the project's style, for a plot of your own.

    Parameters
    ----------
    rows, columns : int
        The shape of the grid of panels.
    size : (float, float)
        The width and the height of each panel, in inches.
    sharex, sharey : bool, "row" or "col"
        Which panels share that axis, as in matplotlib's `subplots`.
    dpi : int
        The pixels to an inch with which it is saved.

    Returns
    -------
    figure : Figure
        The figure, for `plots.show`.
    axes : ndarray of Axes
        The panels, always shaped (rows, columns).

    Examples
    --------
    >>> from exemplars.plots.style import panels
    >>> figure, axes = panels(1, 3, sharey=True)
    >>> axes.shape
    (1, 3)
    """
    width, height = size
    figure = Figure(figsize=(width * columns, height * rows), dpi=dpi, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def facets(titles: Sequence[str], size: Size, across: int = 4, share: bool = False) -> Figure:
    """A seaborn grid with an empty panel for each title, in even rows of at most `across`."""
    import seaborn as sns
    from matplotlib import pyplot

    width, height = size
    rows = ceil(len(titles) / across)
    with pyplot.ioff(), pyplot.rc_context({"figure.dpi": _DPI}):
        grid = sns.FacetGrid(
            pd.DataFrame({"panel": range(len(titles))}),  # by position, since two panels may have one title
            col="panel",
            col_wrap=ceil(len(titles) / rows),
            height=height,
            aspect=width / height,
            sharex=share,
            sharey=share,
        )
    pyplot.close(grid.figure)  # Otherwise pyplot would keep it, and a notebook would show it a second time.
    grid.figure.set_layout_engine("constrained")
    for ax, text in zip(grid.axes, titles, strict=True):
        ax.set_title(text)
        ax.tick_params(labelbottom=True)
    return grid.figure


def label_axes(figure: Figure, xlabel: str, ylabel: str) -> None:
    """Give all the panels one label for each axis."""
    figure.supxlabel(xlabel, fontsize="medium")
    figure.supylabel(ylabel, fontsize="medium")


def diagonal(ax: Axes, through: float = 0) -> None:
    """Draw the line on which x and y are equal. The point that it goes `through` is kept in view."""
    ax.axline((through, through), slope=1, color=GREY, linestyle=":")


def with_legend(figure: Figure) -> Figure:
    """The figure, with one legend at its right for all that its panels label."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries.keys(), loc="outside right center", frameon=False)
    return figure
