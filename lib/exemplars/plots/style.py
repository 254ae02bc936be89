"""What every figure shares: colours, names and the frame."""

import textwrap
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure

from exemplars import plugins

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
_SPARE_COLOURS, _SPARE_MARKERS = ("#8866EE", "#EE0044", "#442244", "#BBBB00"), "ph8"
_outsiders: dict[str, int] = {}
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
    """Outside explainers take the spare looks in turn: those of plugins first, and then as they are met."""
    if name in _LOOKS:
        return _LOOKS[name]
    from exemplars.explainers import EXPLAINERS  # only here, as it imports torch

    for outsider in (*plugins.added(EXPLAINERS), name):
        _outsiders.setdefault(outsider, len(_outsiders))
    turn = _outsiders[name]
    return _SPARE_COLOURS[turn % len(_SPARE_COLOURS)], _SPARE_MARKERS[turn % len(_SPARE_MARKERS)]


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


def with_legend(figure: Figure, title: str | None = None) -> Figure:
    """The figure, with one legend at its right for all that its panels label."""
    entries = {text: line for ax in figure.axes for line, text in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(
        entries.values(), entries, loc="outside right center", frameon=False, title=title, title_fontsize="small"
    )
    return figure
