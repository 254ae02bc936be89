"""Show cards: pictures in a figure, and rows or texts in an HTML table or a figure."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from io import BytesIO
from math import ceil

import numpy as np
from IPython.display import HTML, display
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from exemplars.datasets import Dataset, picture
from exemplars.plots.cards import Cards, HeadedCards
from exemplars.plots.markup import as_text, html_table
from exemplars.plots.output import save_figure, show
from exemplars.plots.style import GREY, Size, literal, panels

_SLIDE = 1920  # pixels: along its longer side, a gallery fills a slide without being enlarged
_LEAST_DPI = 200  # for a dense screen
_THUMBNAIL = 128  # pixels
_PICTURE = 1.6  # inches


def gallery(data: Dataset, cards: Cards, name: str, alt: str, save: bool = False) -> None:
    """Display cards: pictures as a figure, and a table's rows or texts as a table.

    Parameters
    ----------
    data : Dataset
        The data set that the cards point into.
    cards : dict of str to list of (int, str)
        For each title, positions in the data set with their captions, as from `most_popular` or `explanations`.
    name : str
        The figure is saved as `figures/NAME.png`.
    alt : str
        The figure's alternative text.
    save : bool
        Whether to save a figure of rows or texts too. One of pictures is always saved.

    Examples
    --------
    >>> import exemplars as ex
    >>> data = ex.DATASETS["sms"](0)
    >>> ex.plots.gallery(data, {"First": [(0, "the first message")]}, "first", "One message.")
    <IPython.core.display.HTML object>
    """
    if data.kind == "image":
        show(gallery_figure(data, cards), name, alt)
        return
    display(HTML(f"<p>{as_text(_heading(data, cards))}</p>{gallery_html(data, cards)}"))
    if save:
        save_figure(gallery_figure(data, cards), name)


def gallery_figure(data: Dataset, cards: Cards) -> Figure:
    """The cards as a figure that is sharp enough for a slide."""
    figure = _picture_grid(data, cards) if data.kind == "image" else _text_grid(data, cards)
    letters_across = round(11 * figure.get_figwidth())
    figure.suptitle(literal(_drawable(_heading(data, cards)), letters_across, 3), fontsize=11)
    return figure


def gallery_html(data: Dataset, cards: Cards) -> str:
    """The cards as an HTML table with a row for each title."""
    rows = []
    for title, row in cards.items():
        cells = [f"{item_html(data, position)}<br>{caption_html(caption)}" for position, caption in row]
        rows.append([as_text(title), *cells])
    return html_table([], rows, labelled=True)


def item_html(data: Dataset, position: int, width: int = 80) -> str:
    """An item of the data set as HTML. A picture is `width` pixels wide."""
    if data.kind != "image":
        return as_text(_item_text(data, position), limit=200)
    buffer = BytesIO()
    _thumbnail(picture(data.items[position]), _THUMBNAIL).save(buffer, "JPEG")
    source = f"data:image/jpeg;base64,{b64encode(buffer.getvalue()).decode()}"
    return f'<img width="{width}" height="{width}" alt="{escape(str(data.origins[position]))}" src="{source}">'


def caption_html(caption: str) -> str:
    """A card's caption as HTML."""
    return f"<small><i>{'<br>'.join(as_text(line) for line in caption.splitlines())}</i></small>"


def _heading(data: Dataset, cards: Cards) -> str:
    return cards.heading if isinstance(cards, HeadedCards) else data.name


def _longest(cards: Cards) -> int:
    return max(1, *map(len, cards.values()))


def _sharp_panels(rows: int, columns: int, size: Size) -> tuple[Figure, np.ndarray]:
    width, height = size
    longer_side = max(columns * width, rows * height)
    return panels(rows, columns, size, dpi=max(_LEAST_DPI, ceil(_SLIDE / longer_side)))


def _picture_grid(data: Dataset, cards: Cards) -> Figure:
    """A column of pictures under each title."""
    captions = [_wrapped(caption.split("\n"), 24) for column in cards.values() for _, caption in column]
    lines = max((caption.count("\n") + 1 for caption in captions), default=0)
    rows = _longest(cards)
    caption_height = 0.17 * lines  # in inches, like all sizes here
    titles_height = 0.7
    figure, axes = _sharp_panels(rows, len(cards), (1.75, _PICTURE + caption_height + 0.1 + titles_height / rows))
    for ax in axes.flat:
        ax.set_axis_off()
    for column_axes, (title, column) in zip(axes.T, cards.items(), strict=True):
        column_axes[0].set_title(literal(title, 17, 2), fontsize=10, fontweight="bold")
        for ax, (position, caption) in zip(column_axes, column, strict=False):
            image = picture(data.items[position])
            detailed = len(captions) <= 8 and max(image.size) > _THUMBNAIL  # Many would make the notebook large.
            # Smoothing a thumbnail again at the figure's resolution would add no detail, and treble the file.
            thumbnail = _thumbnail(image, 2 * _THUMBNAIL if detailed else _THUMBNAIL)
            ax.imshow(thumbnail, interpolation="nearest", extent=(0, _PICTURE, 0, _PICTURE))
            ax.set_ylim(-caption_height, _PICTURE)  # The caption is inside the panel, so no edge can cut it off.
            text = _wrapped(caption.split("\n"), 24)
            ax.text(_PICTURE / 2, -0.04, text, ha="center", va="top", fontsize=9, in_layout=False)
    return figure


def _text_grid(data: Dataset, cards: Cards) -> Figure:
    """A row of boxes beside each title, each with a text or a table's row and its caption."""
    figure, axes = _sharp_panels(len(cards), _longest(cards), (4.2, 1.5))
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
    for row_axes, (title, row) in zip(axes, cards.items(), strict=True):
        row_axes[0].set_ylabel(literal(title, 14, 3), fontsize=10, fontweight="bold")
        for ax, (position, caption) in zip(row_axes, row, strict=False):
            ax.spines[:].set(visible=True, color=GREY)
            text = literal(_drawable(_item_text(data, position)), 56, 5)
            note = literal(_drawable(caption.replace("\n", " · ")), 60, 2)
            ax.text(0.02, 0.94, text, va="top", fontsize=9, clip_on=True)
            ax.text(0.02, 0.04, note, va="bottom", fontsize=9, fontstyle="italic", clip_on=True)
    return figure


def _item_text(data: Dataset, position: int) -> str:
    if data.kind == "text":
        return str(data.items[position])
    if data.kind == "table":
        cells = [f"{name}: {_cell_text(column.iloc[position])}" for name, column in data.items.items()]
        return f"{data.origins[position]} · {', '.join(cells)}"
    return str(data.origins[position])


def _cell_text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _wrapped(lines: Sequence[str], width: int) -> str:
    return "\n".join(literal(_drawable(line), width, 2) for line in lines)


def _drawable(text: str) -> str:
    """The text with a box for each sign that the figure's font lacks, of which matplotlib would warn one by one."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return "".join(sign if sign.isspace() or font.get_char_index(ord(sign)) else "□" for sign in text)


def _thumbnail(image: Image.Image, side: int) -> Image.Image:
    return ImageOps.pad(image, (side, side), color="white")
