"""The figures of anchors."""

import numpy as np
import pandas as pd

from exemplars.anchors import AnchorExplainer, Condition
from exemplars.plots import anchors as draw
from exemplars.surveys import group_means

HOSTILE = r"<b>$\nope$</b>"


def test_text_stays_text_in_every_figure():
    """Bad maths would raise, and a legend would drop a name that begins with an underscore."""
    names, rng = [f"_{HOSTILE}", "_b", "c", "d", "e"], np.random.default_rng(0)
    points = pd.DataFrame(rng.random((40, 2)), columns=names[:2])
    table = points.assign(**{HOSTILE: [HOSTILE, "cook"] * 20})

    def model(rows):
        return [HOSTILE] * len(rows)

    anchor = AnchorExplainer(model, table).check(
        table.iloc[0], [Condition(names[0], low=0), Condition(HOSTILE, HOSTILE)]
    )
    rules = pd.DataFrame({"person": names, "prediction": HOSTILE})
    rules[["precision", "real_precision", "coverage", "length", "if"]] = 0.5
    means = group_means(table[names[:1]], {HOSTILE: table.index})
    figures = [draw.shares(pd.DataFrame(0.5, [HOSTILE], names), HOSTILE), draw.tradeoff(rules)]
    assert [len(figure.legends[0].texts) for figure in figures] == [5, 5]
    figures += [
        draw.conditions(anchor, table),
        draw.compare({HOSTILE: anchor}, 0.95),
        draw.claims({HOSTILE: rules}, 0.9),
    ]
    figures += [draw.intervals(means), draw.feature_use(means), draw.correctness(rules, ["if"])]
    figures += [draw.plane(model, points, AnchorExplainer(model, points).check(points.iloc[0], []))]
    for figure in figures:
        figure.set_layout_engine("none")
        figure.draw_without_rendering()
