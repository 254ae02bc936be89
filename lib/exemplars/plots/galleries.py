"""The examples themselves: pictures in a figure, anything else in an HTML table."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from io import BytesIO
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
from IPython.display import HTML, display
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from exemplars.datasets import Dataset, picture
from exemplars.metrics.explanations import is_outlier
from exemplars.plots.output import show
from exemplars.plots.style import RED, TITLES, literal, panels
from exemplars.plots.tables import as_text, html_table

if TYPE_CHECKING:  # so that the anchors notebook can draw without importing torch
    from exemplars.experiments.study import Study

OUTLIER = "▲ class outlier"
Cards = Mapping[str, Sequence[tuple[int, str]]]  # a title for each list of (position in the data set, caption)


def training_cards(
    study: "Study", examples: Sequence[int] | np.ndarray, notes: Sequence[str] = ()
) -> list[tuple[int, str]]:
    """Cards for these training examples, each with its label, its loss and its note."""
    captions = [f"{study.data.classes[study.y_train[i]]}, loss {study.losses[i]:.2f}" for i in examples]
    captions = [f"{caption}\n{note}" for caption, note in zip(captions, notes, strict=True)] if notes else captions
    return list(zip(study.data.train[list(examples)], captions, strict=True))


def most_popular(study: "Study", count: int = 2) -> Cards:
    """The paper's Figure 1: each explainer's most popular examples."""
    cards = {}
    for name, popularity in study.popularity().items():
        examples = np.argsort(-popularity, kind="stable")[:count]
        cards[TITLES.get(name, name)] = training_cards(
            study, examples, [f"shown for {popularity[i]:.0%}" for i in examples]
        )
    return cards


def explanations(study: "Study", explanandum: int, n: int = 3, names: Sequence[str] = ()) -> Cards:
    """One of a study's explananda, by its position in `study.rows`, and each explainer's N examples for it."""
    row = study.rows[explanandum]
    cards = {
        "Explanandum": [(row, verdict(study.data, study.predictions[row], study.margins[row], study.data.labels[row]))]
    }
    for name in names or study.explainers:
        cards[TITLES.get(name, name)] = example_cards(study, *(part[explanandum] for part in study.top(name, n)))
    return cards


def verdict(data: Dataset, predicted: int, margin: float, label: int = -1) -> str:
    """An explanandum's caption. A label of -1 is not known."""
    truth = f"labelled {data.classes[label]}" if label >= 0 else "no label"
    return f"predicted {data.classes[predicted]}\n{truth}\nmargin {margin:.1f}"


def example_cards(
    study: "Study", examples: np.ndarray, scores: np.ndarray, popularity: np.ndarray | None = None
) -> list[tuple[int, str]]:
    """Cards for the examples of one explanation: which side each takes, and whether it is a class outlier."""
    outliers, notes = is_outlier(study.losses), []
    for example, score in zip(examples, scores, strict=True):
        seen = "" if popularity is None else f"\nshown for {popularity[example]:.1%}"
        notes.append(stance(score) + seen + (f"\n{OUTLIER}" if outliers[example] else ""))
    return training_cards(study, examples, notes)


def stance(score: float) -> str:
    """A score's sign in words."""
    return "supports" if score > 0 else "opposes" if score < 0 else "no effect"


def gallery(data: Dataset, cards: Cards, name: str, alt: str) -> None:
    """Display the cards. Pictures are also saved as `figures/NAME.png`."""
    if data.kind == "image":
        show(_picture_grid(data, cards), name, alt)
    else:
        display(HTML(gallery_html(data, cards)))


def gallery_html(data: Dataset, cards: Cards) -> str:
    """The cards as an HTML table with a column per title for pictures, and a row per title for the rest."""
    rows = [
        [f"<b>{as_text(title)}</b>", *("<br>".join(_card(data, *card)) for card in row)] for title, row in cards.items()
    ]
    return html_table([], list(map(list, zip_longest(*rows, fillvalue=""))) if data.kind == "image" else rows)


def columns_html(data: Dataset, cards: Cards) -> str:
    """The first title's cards on top, and under them a column for each other title. It fits any width."""
    blocks: list[str] = []
    flow, gap = ("row", "\n") if data.kind == "image" else ("column", " · ")
    look = f"display: flex; flex-flow: {flow}; gap: 0 8px; margin: 3px 0; padding-left: 6px; border-left: 3px solid"
    for title, row in cards.items():
        edges = [RED if caption.endswith(OUTLIER) else "#8884" for _, caption in row]
        halves = [_card(data, position, caption.replace("\n", gap), width=64) for position, caption in row]
        parts = [f"<div>{item}</div><div>{caption}</div>" for item, caption in halves]
        body = "".join(f'<div style="{look} {edge}">{part}</div>' for edge, part in zip(edges, parts, strict=True))
        blocks.append(f'<div style="flex: 1 1 {"13em" if blocks else "100%"}"><b>{as_text(title)}</b>{body}</div>')
    frame = "display: flex; flex-wrap: wrap; gap: 4px 12px; line-height: 1.25; overflow-wrap: anywhere"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{frame}">{"".join(blocks)}</div>'


def _picture_grid(data: Dataset, cards: Cards) -> Figure:
    figure, axes = panels(max(map(len, cards.values())), len(cards), (1.4, 1.8))
    for column, (title, row) in zip(axes.T, cards.items(), strict=True):
        for ax in column:
            ax.set_axis_off()
        column[0].set_title(literal(title, 16, 2), fontsize=10, fontweight="bold")
        for ax, (position, caption) in zip(column, row, strict=False):
            ax.imshow(_thumbnail(data, position))
            lines = "\n".join(literal(line, 22, 2) for line in caption.split("\n"))
            ax.text(0.5, -0.04, lines, transform=ax.transAxes, ha="center", va="top", fontsize=8)
    return figure


def _thumbnail(data: Dataset, position: int) -> Image.Image:
    return ImageOps.pad(picture(data.items[position]), (128, 128), color="white")


def _card(data: Dataset, position: int, caption: str, width: int = 80) -> tuple[str, str]:
    if data.kind == "image":
        buffer = BytesIO()
        _thumbnail(data, position).save(buffer, "JPEG")
        label = escape(data.classes[data.labels[position]]) if data.labels[position] >= 0 else "no label"
        source = f"data:image/jpeg;base64,{b64encode(buffer.getvalue()).decode()}"
        body = f'<img width="{width}" height="{width}" alt="{label}" src="{source}">'
    elif data.kind == "table":
        values = (
            f"{key}: {value:g}" if isinstance(value, float) else f"{key}: {value}"
            for key, value in data.items.iloc[position].items()
        )
        body = as_text(f"{data.origins[position]} · {', '.join(values)}", 200)
    else:
        body = as_text(data.items[position] if data.kind == "text" else data.origins[position], 200)
    return body, f"<small><i>{'<br>'.join(map(as_text, caption.splitlines()))}</i></small>"
