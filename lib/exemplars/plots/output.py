"""Put a figure or a table in front of the reader, and in the run's `figures/` folder."""

import os
import re
from io import BytesIO
from itertools import count

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from exemplars.paths import FORMATS_VARIABLE, OUT_VARIABLE, figures_dir
from exemplars.support import files

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def png(figure: Figure) -> bytes:
    """The figure as a PNG file's bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def show(figure: Figure, name: str, alt: str, pdf: bool = False) -> None:
    """Display the figure with `alt` as its alternative text, and save `figures/NAME.png`, and `NAME.pdf` if asked."""
    display(Image(save_figure(figure, name, pdf), alt=alt))


def save_figure(figure: Figure, name: str, pdf: bool = False) -> bytes:
    """Save `figures/NAME.png`, and `NAME.pdf` if asked. Returns the PNG file's bytes."""
    _save(name, "png", data := png(figure))
    if pdf or _asked_for("pdf"):
        buffer = BytesIO()
        figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
        _save(name, "pdf", buffer.getvalue())
    return data


def save_table(table: pd.DataFrame, name: str, latex: bool = False) -> None:
    """Save `figures/NAME.csv`, and `NAME.tex` if asked."""
    _save(name, "csv", csv_text(table))
    if latex or _asked_for("latex"):
        _save(name, "tex", latex_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.map(_as_text).rename(columns=_as_text).to_csv(index=False, float_format="%.6g")


def latex_text(table: pd.DataFrame) -> str:
    """The table as a `tabular` for LaTeX's booktabs package, with all text escaped."""
    plain = table.map(lambda value: f"{value:.4g}" if isinstance(value, float) else str(value), na_action="ignore")
    columns = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    text = plain.to_latex(index=False, escape=True, na_rep="", column_format=columns)
    return re.sub(r"^( *[\[*(])", r"{\1}", text, flags=re.M)  # else read as an option of the line break or rule before


def _save(name: str, suffix: str, content: bytes | str) -> None:
    """Where nobody chose the folder, as in JupyterLab, an edited file does not stop the work: ours goes beside it."""
    for copy in count(1):
        try:
            path = files.write(figures_dir() / f"{name}{f'-{copy}' if copy > 1 else ''}.{suffix}", content)
        except files.NotOursError:
            if os.environ.get(OUT_VARIABLE):
                raise
        else:
            if copy > 1:
                print(f"Saved as {path.name}, since {name}.{suffix} in {figures_dir()} may hold your work.")
            return


def _asked_for(kind: str) -> bool:
    return kind in os.environ.get(FORMATS_VARIABLE, "").split(",")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
