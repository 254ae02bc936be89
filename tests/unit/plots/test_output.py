"""Saved tables: CSV files that a spreadsheet cannot run, and LaTeX that compiles."""

import csv
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from exemplars import plots
from exemplars.experiments.scoring import mean_of_rules
from exemplars.paths import bundled, figures_dir
from exemplars.plots.output import csv_text, latex_text

AWKWARD = ["<script>alert(1)</script>", "$5 or $6", r"$\nonsense$ \(x\)", "=1+1", "_hidden"]


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers():
    plots.save_table(pd.DataFrame({"=a": ["=1+1", "@x", "-2+3", "plain"], "b": [-1.5, 0, 1, 2]}), "saved")
    with (figures_dir() / "saved.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=a", "b"], ["'=1+1", "-1.5"], ["'@x", "0"], ["'-2+3", "1"], ["plain", "2"]]


def test_values_come_back_as_they_were_typed_and_computed_ones_are_rounded():
    typed = ["00417", "-5", "+4.5", "-1,5", "-1e-3", "-12%", "1.50"]
    table = pd.DataFrame({"typed": typed, "read": [29088989.0, 1234567.891, 0.1, -3.0, np.inf, None, 1 / 3]})
    assert list(csv.reader(csv_text(table).splitlines()))[1:] == [
        [*pair] for pair in zip(typed, ["29088989", "1234567.891", "0.1", "-3", "inf", "", "0.333333"], strict=True)
    ]
    runs = ["-A1", "+cmd|x", " =1", "-1+1", "-1\n=2", "-e5"]
    assert pd.read_csv(io.StringIO(csv_text(pd.DataFrame({"a": runs}))))["a"].tolist() == [f"'{text}" for text in runs]


def test_latex_has_no_bare_sign_that_would_print_as_another():
    text = latex_text(pd.DataFrame({"a|b": ["<=50K", ">50K", "x ≥ 1", "中"]}))
    body = text[text.index(r"\toprule") : text.index(r"\bottomrule")]
    assert body.isascii() and "|" not in body and r"\geq" in body and "U+4E2D" in body
    assert r"\ensuremath{<}=50K" in body and r"\ensuremath{>}50K" in body


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_tables_compile_and_table_1_fits_one_page(packages, tmp_path):
    sweep = pd.read_csv(bundled("figures/sweep.csv"))
    layout = plots.table1(pd.concat([sweep, mean_of_rules(sweep)]))
    awkward = pd.DataFrame({"#1 & 50%": ["<=50K", "[a] ≥ b|c", *AWKWARD, "Wałęsa Жук"]})
    body = f"{latex_text(layout, index=True)}\\newpage {latex_text(awkward)}"
    source = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "t.tex").write_text(source)
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, text=True)
    assert "Overfull" not in log and "(2 pages" in log
    printed = subprocess.check_output(["pdftotext", "-layout", "t.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert all(text in printed for text in ("Correctness", "±", "<=50K", "[a]", "≥", "b|c", "#1 & 50%"))
