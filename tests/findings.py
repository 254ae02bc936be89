"""What the tests of stated findings share: the committed results, and the committed prose."""

from functools import cache
from pathlib import Path

import nbformat
import pandas as pd

from exemplars.experiments.paper import paper_table1

ROOT = Path(__file__).parents[1]
AS_CODED = ["if", "dm", "tracin_p", "rif_loss"]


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
def prose(where):
    """The words of a notebook, given by its number, or of a page, given by its path. Spacing is evened out."""
    if where.endswith(".md"):
        text = (ROOT / where).read_text("utf-8")
    else:
        (path,) = (ROOT / "notebooks").glob(f"{where}_*.ipynb")
        text = " ".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    return " ".join(text.replace("**", "").split())


def says(where, *phrases):
    """Each phrase stands in the prose. Build the phrases from `result`, so that a stale figure fails."""
    assert [phrase for phrase in phrases if phrase not in prose(where)] == [], f"{where} does not say these"
