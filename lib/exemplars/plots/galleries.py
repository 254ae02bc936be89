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
from exemplars.plots.output import show
from exemplars.plots.style import TITLES, literal, panels
from exemplars.plots.tables import as_text, html_table

if TYPE_CHECKING:  # so that the anchors notebook can draw without importing torch
    from exemplars.experiments.study import Study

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
    caption = f"predicted {study.data.classes[study.predictions[row]]}\nmargin {study.margins[row]:.1f}"
    cards = {"Explanandum": [(row, caption)]}
    for name in names or study.explainers:
        indices, scores = (part[explanandum] for part in study.top(name, n))
        cards[TITLES.get(name, name)] = training_cards(study, indices, [stance(score) for score in scores])
    return cards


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
    rows = [[f"<b>{as_text(title)}</b>", *(_card(data, *card) for card in row)] for title, row in cards.items()]
    return html_table([], list(map(list, zip_longest(*rows, fillvalue=""))) if data.kind == "image" else rows)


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


def _card(data: Dataset, position: int, caption: str) -> str:
    if data.kind == "image":
        buffer = BytesIO()
        _thumbnail(data, position).save(buffer, "JPEG")
        label = escape(data.classes[data.labels[position]])
        body = f'<img width="80" alt="{label}" src="data:image/jpeg;base64,{b64encode(buffer.getvalue()).decode()}">'
    elif data.kind == "table":
        values = (
            f"{key}: {value:g}" if isinstance(value, float) else f"{key}: {value}"
            for key, value in data.items.iloc[position].items()
        )
        body = as_text(f"{data.origins[position]} · {', '.join(values)}", 200)
    else:
        body = as_text(data.items[position] if data.kind == "text" else data.origins[position], 200)
    return f"{body}<br><small><i>{'<br>'.join(map(as_text, caption.splitlines()))}</i></small>"
