"""What the tests of stated findings share: the committed results, and the committed prose."""

import re
from functools import cache
from pathlib import Path

import nbformat
import pandas as pd

from exemplars.experiments.paper import paper_table1

ROOT = Path(__file__).parents[2]
AS_CODED = ["if", "dm", "tracin_p", "rif_loss"]
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?%?")


def result(name):
    """A committed table of `figures/`."""
    return pd.read_csv(ROOT / "figures" / f"{name}.csv")


def benchmark(name):
    """A committed table of `benchmarks/results/`."""
    return pd.read_csv(ROOT / "benchmarks" / "results" / f"{name}.csv")


def printed(metric, n=10):
    """A column of the paper's Table 1, under the names of the explainers as its authors code them."""
    column = paper_table1().query("metric == @metric and n == @n").set_index("explainer")["value"]
    return column.rename({"tracin": "tracin_p", "rif": "rif_loss"})


@cache
def markdown(where):
    """The Markdown of a notebook, given by its number, or of a page, given by its path."""
    if where.endswith(".md"):
        return (ROOT / where).read_text("utf-8")
    (path,) = (ROOT / "notebooks").glob(f"{where}_*.ipynb")
    return "\n\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")


def prose(where):
    """Its words, with the spacing evened out."""
    return " ".join(markdown(where).replace("**", "").split())


def numbers(text):
    """The numbers in a text, as they are written, but for those in the targets of its links."""
    return NUMBER.findall(re.sub(r"\]\([^)]*\)", "]", text).replace("−", "-"))


def states(where, *figures, under=""):
    """These numbers stand in this order in one paragraph, list item or table row. The words between them are free.

    Format each figure from `result`, as the text rounds it, so that a stale one fails. `under` is a part of the
    heading of the section to look in: give it where a lone or a common number could stand elsewhere by chance.
    """
    wanted = numbers(" ".join(map(str, figures)))
    assert wanted, "there is no number to look for"
    sections = re.split(r"^(?=#+ )", markdown(where), flags=re.M)
    text = "\n\n".join(section for section in sections if under in section.partition("\n")[0])
    for paragraph in re.split(r"\n\n|\n(?=[|-] )", text):
        remaining = iter(numbers(paragraph))
        if all(number in remaining for number in wanted):
            return
    raise AssertionError(f"no paragraph of {where} {under} states {wanted}")
