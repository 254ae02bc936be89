"""Put a figure or a table in front of the reader, and in the run's `figures/` folder."""

from io import BytesIO

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from exemplars.paths import figures_dir

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def png(figure: Figure) -> bytes:
    """The figure as a PNG file's bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def show(figure: Figure, name: str, alt: str) -> None:
    """Display the figure with `alt` as its alternative text, and save it as `figures/NAME.png`."""
    data = png(figure)
    (figures_dir() / f"{name}.png").write_bytes(data)
    display(Image(data, alt=alt))


def save_table(table: pd.DataFrame, name: str) -> None:
    """Save `figures/NAME.csv`. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.map(_as_text).rename(columns=_as_text)
    safe.to_csv(figures_dir() / f"{name}.csv", index=False, float_format="%.6g")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
