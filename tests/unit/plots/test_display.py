import csv
import io
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import exemplars as ex
from exemplars import plots
from exemplars.experiments.scoring import mean_of_rules
from exemplars.paths import bundled, figures_dir
from exemplars.plots.galleries import _picture_grid, gallery_html
from exemplars.plots.output import csv_text, latex_text, png

AWKWARD = ["<script>alert(1)</script>", "$5 or $6", r"$\nonsense$ \(x\)", "=1+1", "_hidden"]
SMALL = ex.Settings(small=True, backend="closed_form")


@pytest.mark.parametrize("text", AWKWARD)
def test_users_text_stays_text_in_html_and_labels(text):
    study = ex.Study("cats-dogs", replace(SMALL, explainers=["knn"]))
    data, cards = replace(study.data, classes=(text, text)), {text: [(0, text)]}
    for page in (gallery_html(data, cards), plots.text_table(pd.DataFrame({text: [text]})).data):
        assert "<script" not in page and "$5 or $6<" not in page
        assert text in unescape(page.replace("<span>", "").replace("</span>", ""))
    study.add(text, np.ones((len(study.x), len(study.x_train))))
    curves = plots.curves(study.table().assign(dataset=text), "overlap")
    for figure in (_picture_grid(data, cards), curves, plots.popularity_density(study.popularity())):
        png(figure)  # unescaped maths would raise here
    assert [label.get_text().strip().replace(r"\$", "$") for label in curves.legends[0].get_texts()] == ["knn", text]


def seeds_of(metric, *values, dataset="d"):
    rows = {"dataset": dataset, "seed": range(len(values)), "explainer": "if", "metric": metric, "value": values}
    return pd.concat(pd.DataFrame(rows).assign(n=n) for n in (10, 2))


@pytest.mark.parametrize(
    ("metric", "band"),
    [
        ("overlap", (0, 1)),
        ("flipped_share", (0, 1)),
        ("lds", (-1, 1)),
        ("margin_spread", (0, 5.58)),
        ("mine", (-4.58, 5.58)),
    ],
)
def test_a_band_stays_within_its_metrics_range(metric, band):
    heights = plots.curves(seeds_of(metric, 0.1, 0.9), metric).axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == pytest.approx(band, abs=0.01)  # 0.5 ± 12.706 × 0.4 where it is free


def test_runs_that_differ_in_more_than_the_seed_are_not_averaged_as_seeds():
    table = pd.concat([seeds_of("overlap", 0.1, 0.2).assign(l2=0.1), seeds_of("overlap", 0.7, 0.8).assign(l2=1.0)])
    with pytest.raises(ex.InputError, match="twice for one seed"):
        plots.curves(table, "overlap")
    assert plots.curves(table.query("n == 2"), "overlap", x="l2").axes[0].lines[0].get_ydata() == pytest.approx(
        [0.15, 0.75]
    )


def test_table_1_has_the_papers_order_the_spread_and_the_rules_beside_each_data_set():
    parts = [seeds_of("correctness", 0.5, dataset="sms-rules"), seeds_of("overlap", 0.1, 0.3), seeds_of("lds", 1)]
    table = plots.table1(pd.concat([*parts, seeds_of("relevance", 1)]))
    assert list(table) == [(name, f"N={n}") for name in ("Relevance", "Overlap", "Correctness") for n in (2, 10)]
    assert table.loc["d", "IF"].tolist()[::2] == ["1.000", "0.200 ± 0.141", "0.500"] and len(table) == 1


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
