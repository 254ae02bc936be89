"""What every figure shares: colours, names and the frame."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's colour-blind-safe palette.
BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#777777"
_COLOURS = {"if": BLUE, "dm": ORANGE, "tracin": PINK, "rif": GREEN, "knn": SKY, "random": GREY, "local": RED}
TITLES = {"if": "IF", "dm": "DM", "tracin": "TracIn", "rif": "RIF"}


def colour(explainer: str) -> str:
    """An explainer's colour in every figure. Explainers from outside the project are black."""
    return _COLOURS.get(explainer, "#000000")


def title(explainer: str) -> str:
    """An explainer's name as the paper prints it."""
    return TITLES.get(explainer, literal(explainer))


def literal(text: object, width: int = 200, lines: int = 1) -> str:
    """Users' text, wrapped and cut to fit, and safe as a label: dollar signs do not start maths."""
    printable = "".join(c if c.isprintable() else " " for c in str(text))
    return textwrap.fill(printable, width, max_lines=lines, placeholder="…").replace("$", r"\$")


def panels(rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.2, 3.2), **share: Any) -> tuple[Figure, Any]:
    """A figure and its 2-D array of axes, each `size` inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **share)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes
