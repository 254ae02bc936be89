"""The examples themselves: pictures in a figure, anything else in an HTML table."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from io import BytesIO
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from IPython.display import HTML, display
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from exemplars.datasets import Dataset, picture
from exemplars.metrics.explanations import is_outlier
from exemplars.plots.output import show
from exemplars.plots.style import TITLES, literal, panels
from exemplars.plots.tables import as_text, html_table

if TYPE_CHECKING:  # so that the anchors notebook can draw without importing torch
    from exemplars.experiments.study import Study

OUTLIER = "▲ class outlier"
Cards = Mapping[str, Sequence[tuple[int, str]]]  # a title for each list of (position in the data set, caption)


class _Headed(dict[str, Sequence[tuple[int, str]]]):
    """Cards that say what they show."""

    def __init__(self, heading: str) -> None:
        self.heading = heading


def training_cards(study: "Study", examples: Iterable[Any], notes: Sequence[str] = ()) -> list[tuple[Any, str]]:
    """Cards for these training examples, each with its label, its loss and its note."""
    return [
        (study.data.train[i], f"{study.data.classes[study.y_train[i]]}, loss {study.losses[i]:.2f}\n{note}".strip())
        for i, note in zip_longest(examples, notes, fillvalue="")
    ]


def most_popular(study: "Study", count: int = 2) -> Cards:
    """The paper's Figure 1: each explainer's most popular examples."""
    cards = _Headed(f"{study.data.name}: the most popular examples at N = {study.settings.middle_size}")
    for name in study.explainers:
        indices, scores = study.top(name)
        popularity = np.bincount(indices[scores != 0]) / len(indices)
        examples = [i for i in np.argsort(-popularity, kind="stable")[:count] if popularity[i]]
        notes = [f"shown for {popularity[i]:.0%}" for i in examples]
        cards[TITLES.get(name, name)] = training_cards(study, examples, notes)
    return cards


def explanations(study: "Study", explanandum: int, n: int = 3, names: Sequence[str] = ()) -> Cards:
    """One of a study's explananda, by its position in `study.rows`, and each explainer's N examples for it."""
    row = study.rows[explanandum]
    cards = _Headed(f"{study.data.name}: explanations at N = {n}")
    cards["Explanandum"] = [(row, verdict(study, row))]
    for name in names or study.explainers:
        cards[TITLES.get(name, name)] = example_cards(study, *(part[explanandum] for part in study.top(name, n)))
    return cards


def verdict(study: "Study", row: int) -> str:
    """The caption of the explanandum at this position of the data set."""
    classes, label = study.data.classes, study.data.labels[row]
    truth = f"labelled {classes[label]}" if label >= 0 else "no label"
    return f"predicted {classes[study.predictions[row]]}\n{truth}\nmargin {study.margins[row]:.1f}"


def example_cards(
    study: "Study", examples: np.ndarray, scores: np.ndarray, popularity: np.ndarray | None = None
) -> list[tuple[int, str]]:
    """Cards for one explanation: each example's side, and whether it is a class outlier. A zero score is no reason."""
    outliers, notes, reasons = is_outlier(study.losses), [], scores != 0
    for example, score in zip(examples[reasons], scores[reasons], strict=True):
        share = None if popularity is None else popularity[example]
        seen = "" if share is None else f"\nshown for {share:.{1 if share < 0.1 else 0}%}"
        notes.append(("supports" if score > 0 else "opposes") + seen + (f"\n{OUTLIER}" if outliers[example] else ""))
    return training_cards(study, examples[reasons], notes)


def gallery(data: Dataset, cards: Cards, name: str, alt: str) -> None:
    """Display the cards under the data set's name. Pictures are also saved as `figures/NAME.png`."""
    heading = getattr(cards, "heading", data.name)
    if data.kind == "image":
        figure = _picture_grid(data, cards)
        figure.suptitle(literal(heading, 18 * len(cards), 3), fontsize=10)
        show(figure, name, alt)
    else:
        display(HTML(f"<p>{as_text(heading)}</p>{gallery_html(data, cards)}"))


def gallery_html(data: Dataset, cards: Cards) -> str:
    """The cards as an HTML table with a row for each title."""
    rows = [
        [f"<b>{as_text(title)}</b>", *("<br>".join(card_html(data, *card)) for card in row)]
        for title, row in cards.items()
    ]
    return html_table([], rows)


def _picture_grid(data: Dataset, cards: Cards) -> Figure:
    figure, axes = panels(max(1, *map(len, cards.values())), len(cards), (1.5, 2.1))
    for ax in axes.flat:
        ax.set_axis_off()
    for column, (title, row) in zip(axes.T, cards.items(), strict=True):
        column[0].set_title(literal(title, 17, 2), fontsize=9, fontweight="bold")
        for ax, (position, caption) in zip(column, row, strict=False):
            ax.imshow(_thumbnail(data, position))
            lines = "\n".join(literal(line, 22, 2) for line in caption.split("\n"))
            ax.text(0.5, -0.04, lines, transform=ax.transAxes, ha="center", va="top", fontsize=8)
    return figure


def _thumbnail(data: Dataset, position: int) -> Image.Image:
    return ImageOps.pad(picture(data.items[position]), (128, 128), color="white")


def card_html(data: Dataset, position: int, caption: str, width: int = 80) -> tuple[str, str]:
    """An item and its caption, each as HTML."""
    if data.kind == "image":
        buffer = BytesIO()
        _thumbnail(data, position).save(buffer, "JPEG")
        source = f"data:image/jpeg;base64,{b64encode(buffer.getvalue()).decode()}"
        body = f'<img width="{width}" height="{width}" alt="{escape(str(data.origins[position]))}" src="{source}">'
    elif data.kind == "table":
        values = (f"{key}: {column.iloc[position]}".removesuffix(".0") for key, column in data.items.items())
        body = as_text(f"{data.origins[position]} · {', '.join(values)}", 200)
    else:
        body = as_text(data.items[position] if data.kind == "text" else data.origins[position], 200)
    return body, f"<small><i>{'<br>'.join(map(as_text, caption.splitlines()))}</i></small>"
