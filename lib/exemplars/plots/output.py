"""Put a figure or a table in front of the reader, and in the run's `figures/` folder."""

import os
import re
from io import BytesIO
from unicodedata import normalize

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure
from pylatexenc.latexencode import unicode_to_latex

from exemplars.paths import FORMATS_VARIABLE, run
from exemplars.support.run_folder import save

# What a spreadsheet would run. A plain number, such as -5, -1,5 or +3%, is not among it.
_FORMULA = re.compile(r" *([=@\t\r]|[-+](?![$€£]?[\d., ]*(\d[eE][-+]?\d+)?%?\Z))")
# A table that is wider than the text is scaled down where graphicx is loaded, and is otherwise centred on it.
# The widths are compared by division, so that the file holds no bare < or >.
_FITTED = r"""\begingroup\setlength{\tabcolsep}{3pt}%%
\sbox0{%s%%
%s}%%
\ifcase\numexpr(2*\wd0-\linewidth)/(2*\linewidth)\relax\else
\sbox0{\ifdefined\resizebox\resizebox{\linewidth}{!}{\usebox0}\else\makebox[\linewidth]{\usebox0}\fi}\fi
\noindent\usebox0\endgroup
"""
_MOST_COLUMNS_AT_FULL_SIZE = 6
_MEAN_AND_SPREAD = re.compile(r"(?<=& )([-\d.]+) (\\ensuremath\{\\pm\}) ([\d.]+)")
_SPREAD_UNDER_MEAN = r"\\vtop{\\hbox{\1}\\hbox{\\tiny\2\3\\strut}\\kern2pt}"


def png(figure: Figure) -> bytes:
    """The figure as a PNG file's bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi="figure")
    return buffer.getvalue()


def show(figure: Figure, name: str, alt: str, pdf: bool = False) -> None:
    """Display a figure in the notebook, and save it as ``figures/NAME.png`` in the run's folder.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure.
    name : str
        The file's name, without a suffix.
    alt : str
        What the figure shows, for a reader who cannot see it.
    pdf : bool, default False
        Whether to save ``NAME.pdf`` too, as ``--pdf`` does for every figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from exemplars import plots
    >>> figure = Figure()
    >>> _ = figure.subplots().plot([1, 2, 4])
    >>> plots.show(figure, "growth", alt="A line that rises.")
    <IPython.core.display.Image object>
    """
    width = round(100 * figure.get_figwidth())  # a figure with more dots per inch is sharper, and no larger
    display(Image(save_figure(figure, name, pdf), alt=alt, width=width))


def save_figure(figure: Figure, name: str, pdf: bool = False) -> bytes:
    """Save a figure as ``figures/NAME.png`` in the run's folder, without displaying it.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure.
    name : str
        The file's name, without a suffix.
    pdf : bool, default False
        Whether to save ``NAME.pdf`` too, as ``--pdf`` does for every figure.

    Returns
    -------
    bytes
        The content of the PNG file.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from exemplars import plots
    >>> plots.save_figure(Figure(), "empty")[1:4]
    b'PNG'
    """
    picture = png(figure)
    save(f"{name}.png", picture)
    if pdf or _asked_for("pdf"):
        buffer = BytesIO()
        figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
        save(f"{name}.pdf", buffer.getvalue())
    return picture


def save_table(table: pd.DataFrame, name: str, latex: bool = False, layout: pd.DataFrame | None = None) -> None:
    """Save a table as ``figures/NAME.csv`` in the run's folder.

    The file gains a column for each parameter that the run set, unless the table has a column of that name.

    Parameters
    ----------
    table : pandas.DataFrame
        The table. Its index is not saved.
    name : str
        The file's name, without a suffix.
    latex : bool, default False
        Whether to save ``NAME.tex`` too, as ``--latex`` does for every table.
    layout : pandas.DataFrame, optional
        The table as the ``.tex`` file should show it, with its index.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars import plots
    >>> plots.save_table(pd.DataFrame({"explainer": ["if"], "value": [0.5]}), "mine")
    """
    parameters = {key: str(value) for key, value in run.given.items() if key not in table}
    save(f"{name}.csv", csv_text(table.assign(**parameters)))
    if latex or _asked_for("latex"):
        save(f"{name}.tex", latex_text(table) if layout is None else latex_text(layout, index=True))


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV. Text stays as it is, but for a leading apostrophe where a spreadsheet would run it."""
    safe = table.apply(_column_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, float_format=_number)


def latex_text(table: pd.DataFrame, index: bool = False) -> str:
    """The table as a `tabular` for LaTeX's booktabs package, with all text escaped."""
    unnamed = table.rename_axis(index=lambda _: None, columns=lambda _: None)
    style = unnamed.style.format(_as_latex, na_rep="").format_index(_as_latex).format_index(_as_latex, axis=1)
    if not index:
        style = style.hide()
    text = style.to_latex(hrules=True, multicol_align="c", multirow_align="naive").strip()
    if table.shape[1] <= _MOST_COLUMNS_AT_FULL_SIZE:
        return _FITTED % ("", text)
    return _FITTED % (r"\scriptsize", _MEAN_AND_SPREAD.sub(_SPREAD_UNDER_MEAN, text))


def _asked_for(extra_format: str) -> bool:
    return extra_format in os.environ.get(FORMATS_VARIABLE, "")


def _column_as_text(column: pd.Series) -> pd.Series:
    return column.map(_as_text, na_action="ignore") if column.dtype.kind == "O" else column


def _as_text(value: object) -> str:
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _number(value: float) -> str:
    """Six digits of a computed number, and every digit of one that is short enough to have been typed."""
    could_be_typed = value.is_integer() or float(f"{value:.12g}") == float(value)
    return f"{value:.15g}" if could_be_typed else f"{value:.6g}"


def _as_latex(value: object) -> str:
    text = normalize("NFC", f"{value:.4g}" if isinstance(value, float) else str(value))
    text = "".join(_latex_sign(sign) for sign in text)
    # In braces, a sign is no option of the line break before it, and joins no ligature.
    text = re.sub(r"^[\[*(]|(?<=-)-|(?<=[!?])`", r"{\g<0>}", text)
    return text.replace("|", r"\textbar{}")


def _latex_sign(sign: str) -> str:
    """A sign for which the paper loads no font or package is printed as its Unicode number."""
    code = unicode_to_latex(sign, unknown_char_policy="unihex", unknown_char_warning=False)
    if sign in "\x7fŉɛΐϒ\u2060⊏⊐♭♮♯⟿":  # pylatexenc's code for these stops pdflatex
        return f"U+{ord(sign):04X}"
    if sign in "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲų˛":  # not in LaTeX's default font encoding
        return rf"{{\fontencoding{{T1}}\selectfont {code}}}"
    if sign <= "ſ":  # the Latin letters end here, and LaTeX has them all
        return code
    for macro in re.findall(r"\\(?!ensuremath|texttt|langle|rangle)[a-zA-Z]+", code):
        code = rf"\ifdefined{macro}{code}\else U+{ord(sign):04X}\fi{{}}"
    return code
