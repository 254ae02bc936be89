"""Results over several seeds: their statistics, curves and tables."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from exemplars import InputError, plots
from exemplars.comparison import against, over_seeds, summary
from exemplars.experiments.scoring import mean_of_rules
from exemplars.plots.style import colour


@pytest.fixture
def table():
    rows = product(["d"], range(5), ["if", "mine"], [2, 5, 10], ["relevance", "overlap"])
    table = pd.DataFrame(rows, columns=["dataset", "seed", "explainer", "n", "metric"])
    value = np.random.default_rng(0).normal(size=len(table)) + table["seed"]
    return table.assign(value=value, low=value - 1, high=value + 1).sample(frac=1, random_state=0)


def values(table, explainer, n=5):
    return table.query("explainer == @explainer and n == @n and metric == 'overlap'").sort_values("seed")["value"]


def test_the_paired_comparison_is_scipys(table):
    mine, theirs = values(table, "mine").to_numpy(), values(table, "if").to_numpy()
    truth = stats.ttest_rel(mine, theirs)
    row = against(table, "if").query("explainer == 'mine' and n == 5 and metric == 'overlap'").iloc[0]
    assert [row.low, row.high, row.p] == pytest.approx([*truth.confidence_interval(), truth.pvalue])
    assert [row.value, row.sd, row.higher] == pytest.approx([mine.mean(), mine.std(ddof=1), (mine > theirs).sum()])


def test_one_seed_keeps_its_own_interval_and_gets_no_p(table):
    one = table[table["seed"] == 0]
    assert np.allclose(over_seeds(one).eval("high - low"), 2)
    assert against(one)["p"].isna().all()


def test_rows_that_cannot_be_paired_are_refused(table):
    with pytest.raises(InputError, match="twice"):
        against(pd.concat([table, table]))
    with pytest.raises(InputError, match="rif"):
        against(table, "rif")


def test_a_curve_is_the_mean_of_the_seeds(table):
    lines = {line.get_label().strip(): line for line in plots.curves(table, "overlap").axes[0].lines}
    assert list(lines["mine"].get_xdata()) == [2, 5, 10]
    assert lines["mine"].get_ydata() == pytest.approx([values(table, "mine", n).mean() for n in (2, 5, 10)])
    assert len(plots.bars(table[table["n"] == 5], "overlap").axes[0].patches) == 2


def test_every_explainer_has_a_colour_of_its_own():
    ours = ["if", "dm", "tracin", "rif", "knn", "random", "local", "rif_loss", "hardest", "if_knn"]
    assert len({colour(name) for name in [*ours, "a first outsider", "a second outsider"]} - {"#000000"}) == 12


def test_a_groups_header_spans_its_columns(table):
    page = plots.wide(table, "relevance", "overlap")._repr_html_()
    assert re.findall(r'<th colspan="3" align="center"[^>]*>(\w+)', page) == ["relevance", "overlap"]


def test_the_summary_marks_only_clear_differences(table):
    shifted = table.assign(value=table["value"] + 9 * table.eval("explainer == 'mine' and metric == 'overlap'"))
    cells, mine = summary(against(shifted)).set_index("explainer"), values(shifted, "mine", 10)
    assert cells.at["mine", "overlap"] == f"{mine.mean():.3f} ± {mine.std():.3f} (+)"
    assert "(" not in cells.at["mine", "relevance"] + cells.at["if", "overlap"]
    alone = table.query("explainer == 'if' and seed == 0")
    assert summary(against(alone)).at[0, "overlap"] == f"{values(alone, 'if', 10).item():.3f}"


def test_runs_that_differ_in_an_option_are_never_pooled(table):
    runs = pd.concat([table.assign(quantile=0.5), table.assign(quantile=0.9, value=table["value"] * 3)])
    for function, column in ((over_seeds, "value"), (against, "difference")):
        low, high = (part[column].to_numpy() for _, part in function(runs).groupby("quantile"))
        np.testing.assert_allclose(low, function(table)[column])
        np.testing.assert_allclose(high, 3 * low)
    assert len(summary(against(runs))) == 4
    rules = pd.concat([runs.assign(dataset=rule, small=True) for rule in ("sms-rule1", "sms-rule2")])
    means = mean_of_rules(rules)
    assert sorted(means["value"]) == pytest.approx(sorted(runs["value"]))
    assert list(means)[-2:] == ["quantile", "small"]
