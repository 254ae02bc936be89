"""Put a figure or a table in front of the reader, and in the run's `figures/` folder."""

import os
import re
from contextlib import suppress
from io import BytesIO
from itertools import count
from unicodedata import normalize

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure
from pylatexenc.latexencode import unicode_to_latex

from exemplars.paths import FORMATS_VARIABLE, figures_dir, run
from exemplars.support import files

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


def png(figure: Figure) -> bytes:
    """The figure as a PNG file's bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi="figure")
    return buffer.getvalue()


def show(figure: Figure, name: str, alt: str, pdf: bool = False) -> None:
    """Display the figure with `alt` as its alternative text, and save `figures/NAME.png`, and `NAME.pdf` if asked."""
    width = round(100 * figure.get_figwidth())  # a figure with more dots per inch is sharper, and no larger
    display(Image(save_figure(figure, name, pdf), alt=alt, width=width))


def save_figure(figure: Figure, name: str, pdf: bool = False) -> bytes:
    """Save `figures/NAME.png`, and `NAME.pdf` if asked. Returns the PNG file's bytes."""
    _save(name, "png", data := png(figure))
    if pdf or "pdf" in os.environ.get(FORMATS_VARIABLE, ""):
        figure.savefig(buffer := BytesIO(), format="pdf", metadata={"CreationDate": None})
        _save(name, "pdf", buffer.getvalue())
    return data


def save_table(table: pd.DataFrame, name: str, latex: bool = False, layout: pd.DataFrame | None = None) -> None:
    """Save `figures/NAME.csv`, with a column for each parameter that the run set, and `NAME.tex` if asked.

    `layout` is the table as the `.tex` file shows it, with its index.
    """
    _save(name, "csv", csv_text(table.assign(**{key: str(run.given[key]) for key in run.given if key not in table})))
    if latex or "latex" in os.environ.get(FORMATS_VARIABLE, ""):
        _save(name, "tex", latex_text(table) if layout is None else latex_text(layout, index=True))


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV. Text stays as it is, but for a leading apostrophe where a spreadsheet would run it."""
    texts = table.apply(lambda column: column.map(_as_text, na_action="ignore") if column.dtype.kind == "O" else column)
    return texts.rename(columns=_as_text).to_csv(index=False, float_format=_number)


def latex_text(table: pd.DataFrame, index: bool = False) -> str:
    """The table as a `tabular` for LaTeX's booktabs package, with all text escaped."""
    style = table.style.format(_as_latex, na_rep="").format_index(_as_latex).format_index(_as_latex, axis=1)
    style.data = table.rename_axis(index=lambda _: None, columns=lambda _: None)
    text = (style if index else style.hide()).to_latex(hrules=True, multicol_align="c", multirow_align="naive")
    if wide := table.shape[1] > 6:  # in a smaller type, with each spread under its mean
        text = re.sub(
            r"(?<=& )([-\d.]+) (\\ensuremath\{\\pm\}) ([\d.]+)",
            r"\\vtop{\\hbox{\1}\\hbox{\\tiny\2\3\\strut}\\kern2pt}",
            text,
        )
    return _FITTED % (r"\scriptsize" * wide, text.strip())


def _save(name: str, suffix: str, content: bytes | str) -> None:
    """An edited file does not stop the work in JupyterLab: ours goes beside it."""
    for copy in count(1):
        with suppress(files.NotOursError):
            path = files.write(figures_dir() / f"{name}{f'-{copy}' * (copy > 1)}.{suffix}", content)
            if copy > 1:
                print(f"Saved as {path.name}, since {name}.{suffix} in {figures_dir()} may hold your work.")
            return


def _as_text(value: object) -> str:
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return "'" * bool(_FORMULA.match(text)) + text


def _number(value: float) -> str:
    """Six digits of a computed number, and every digit of one that is short enough to have been typed."""
    return f"{value:.15g}" if value.is_integer() or float(f"{value:.12g}") == float(value) else f"{value:.6g}"


def _as_latex(value: object) -> str:
    text = normalize("NFC", f"{value:.4g}" if isinstance(value, float) else str(value))
    # In braces, a sign is no option of the line break before it, and joins no ligature.
    text = re.sub(r"^[\[*(]|(?<=-)-|(?<=[!?])`", r"{\g<0>}", "".join(map(_latex_sign, text)))
    return text.replace("|", r"\textbar{}")


def _latex_sign(sign: str) -> str:
    """A sign for which the paper loads no font or package is printed as its Unicode number."""
    code = unicode_to_latex(sign, unknown_char_policy="unihex", unknown_char_warning=False)
    if sign in "\x7fŉɛΐϒ\u2060⊏⊐♭♮♯⟿":  # pylatexenc's code for these stops pdflatex
        return f"U+{ord(sign):04X}"
    if sign in "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲų˛":  # not in LaTeX's default font encoding
        return rf"{{\fontencoding{{T1}}\selectfont {code}}}"
    for macro in re.findall(r"\\(?!ensuremath|texttt|langle|rangle)[a-zA-Z]+", code) if sign > "ſ" else ():
        code = rf"\ifdefined{macro}{code}\else U+{ord(sign):04X}\fi{{}}"
    return code
