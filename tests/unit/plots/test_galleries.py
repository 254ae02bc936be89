"""Galleries of pictures, texts and rows."""

from dataclasses import replace
from html import unescape
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import exemplars as ex
from exemplars import plots
from exemplars.paths import figures_dir
from exemplars.plots.galleries import gallery_figure, gallery_html
from exemplars.plots.output import png

AWKWARD = ["<script>alert(1)</script>", "$5 or $6", r"$\nonsense$ \(x\)", "=1+1", "_hidden"]


@pytest.fixture(scope="module")
def pictures():
    return ex.DATASETS["cats-dogs"](0)


@pytest.mark.parametrize("text", AWKWARD)
def test_users_text_stays_text_in_html(pictures, text):
    for page in (gallery_html(pictures, {text: [(0, text)]}), plots.text_table(pd.DataFrame({text: [text]})).data):
        assert "<script" not in page and "$5 or $6<" not in page
        assert text in unescape(page.replace("<span>", "").replace("</span>", ""))


def test_users_text_stays_text_in_labels(pictures):
    cards = {text: [(0, text)] for text in AWKWARD}
    texts = replace(pictures, kind="text", items=np.array([" ".join(AWKWARD)]), name=AWKWARD[2])
    rows = {"dataset": AWKWARD[2], "explainer": AWKWARD, "n": 2, "metric": "overlap", "value": 0.5}
    curves = plots.curves(pd.DataFrame(rows), "overlap")
    density = plots.popularity_density({AWKWARD[2]: np.array([0.1, 0.5])})
    for figure in (gallery_figure(pictures, cards), gallery_figure(texts, cards), curves, density):
        figure.draw_without_rendering()  # unescaped maths would raise here
    assert [label.get_text().strip().replace(r"\$", "$") for label in curves.legends[0].get_texts()] == AWKWARD


def test_figure_1_fills_a_slide_and_stays_small(pictures):
    cards = {title: [(2 * i, "a caption"), (2 * i + 1, "another")] for i, title in enumerate("ABCD")}
    saved = png(gallery_figure(pictures, cards))
    assert Image.open(BytesIO(saved)).width >= 1920 and len(saved) < 600_000


@pytest.mark.parametrize(("columns", "rows", "lines"), [(4, 2, 2), (1, 1, 4), (3, 3, 3)])
def test_no_caption_is_cut_off(pictures, columns, rows, lines):
    caption = "\n".join(["labelled dog, loss 0.37"] * lines)
    figure = gallery_figure(pictures, {f"Title {k}": [(k, caption)] * rows for k in range(columns)})
    figure.draw_without_rendering()
    for ax in figure.axes:
        box = ax.texts[0].get_window_extent()
        assert figure.bbox.contains(box.x0, box.y0) and figure.bbox.contains(box.x1, box.y1)


@pytest.mark.filterwarnings("error:Glyph")
def test_figure_1_shows_the_rows_of_a_table_with_three_classes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=60).round(2), "weight": rng.normal(size=60).round(2)})
    frame["kind"] = pd.qcut(frame["size"], 3, ["small", "中", "large"]).astype(str)
    study = ex.Study(ex.Dataset.from_frame(frame, "kind"), ex.Settings(explainers=["knn"], sizes=[3]))
    cards = plots.most_popular(study)
    favourite = study.data.train[np.bincount(study.top("knn").indices.ravel()).argmax()]
    assert cards["knn"][0][0] == favourite and f"labelled {frame['kind'][favourite]}," in cards["knn"][0][1]

    row = f"size: {frame['size'][favourite]:g}"
    assert row in gallery_html(study.data, cards)
    assert row in gallery_figure(study.data, cards).axes[0].texts[0].get_text()
    plots.gallery(study.data, cards | {"Other": [(0, "中")]}, "rows", "Rows.", save=True)
    assert Image.open(figures_dir() / "rows.png").width > 1900
