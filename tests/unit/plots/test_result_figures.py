"""Tables and figures of tidy results: what they average, what they keep apart, and the names that they show."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

from exemplars import InputError, plots
from exemplars.plots.style import colour


def seeds_of(metric, *values, dataset="d", explainer="if"):
    rows = {"dataset": dataset, "seed": range(len(values)), "explainer": explainer, "metric": metric, "value": values}
    return pd.concat(pd.DataFrame(rows).assign(n=n) for n in (10, 2))


@pytest.fixture
def two_options():
    return pd.concat([seeds_of("overlap", 0.1, 0.2).assign(l2=0.1), seeds_of("overlap", 0.7, 0.8).assign(l2=1.0)])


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


def test_runs_that_differ_in_an_option_get_rows_of_their_own(two_options):
    assert plots.wide(two_options, "overlap")["overlap", 10].droplevel([1, 2]).to_dict() == {"0.1": 0.15, "1": 0.75}
    assert list(plots.table1(two_options)["Overlap", "N=10"]) == ["0.150 ± 0.071", "0.750 ± 0.071"]


def test_runs_that_differ_in_an_option_get_panels_of_their_own(two_options):
    lines = {ax.get_title(): ax.lines[0].get_ydata()[0] for ax in plots.curves(two_options, "overlap").axes}
    assert lines == pytest.approx({"d, l2=0.1": 0.15, "d, l2=1": 0.75})
    bars = {ax.get_title(): ax.patches[0].get_width() for ax in plots.bars(two_options, "overlap").axes}
    assert len(bars) == 4 and bars["d, n=2, l2=1"] == pytest.approx(0.75)
    (along,) = plots.curves(two_options.query("n == 2"), "overlap", x="l2").axes
    assert along.lines[0].get_ydata() == pytest.approx([0.15, 0.75])


def test_runs_that_differ_in_an_option_get_points_of_their_own(two_options):
    paper = seeds_of("overlap", 0.3).query("n == 10").drop(columns="seed")
    assert list(plots.beside_paper(two_options, paper).axes[0].lines[0].get_ydata()) == pytest.approx([0.15, 0.75])
    table = pd.concat([two_options.assign(metric=metric) for metric in ("relevance", "margin_drop")])
    no_path = pd.DataFrame(columns=["dataset", "dial", "relevance", "margin_drop"])
    heights = [ax.lines[-1].get_ydata()[0] for ax in plots.frontier(table, no_path).axes]
    assert heights == pytest.approx([0.15, 0.75])


@pytest.mark.parametrize("options", [(0.5, 0.9), (None, 0.9), ([1, 2], [3]), ("a", True)])
def test_an_option_that_changes_with_the_seed_is_not_taken_for_the_seed(options):
    table = seeds_of("overlap", 0.2, 0.6).query("n == 2").assign(option=list(options))
    assert list(plots.wide(table, "overlap")["overlap", 2]) == [0.2, 0.6]


def test_what_was_measured_and_what_only_names_an_explainer_keep_nothing_apart():
    mine = seeds_of("overlap", 0.2, 0.4, explainer="mine(q=1)").assign(q=1)
    table = pd.concat([seeds_of("overlap", 0.2, 0.6), mine])
    table["rule_learned"] = table["seed"] == 0
    assert plots.wide(table, "overlap")["overlap", 2].to_dict() == {("d", "if"): 0.4, ("d", "mine(q=1)"): 0.3}
    assert len(plots.curves(table, "overlap").axes) == 1


@pytest.mark.parametrize("lay_out", [plots.wide, plots.curves, plots.bars, lambda table, _: plots.table1(table)])
@pytest.mark.parametrize("dropped", [["l2"], ["l2", "seed"]])
def test_runs_that_no_column_tells_apart_are_refused(two_options, lay_out, dropped):
    with pytest.raises(InputError, match="twice for one seed"):
        lay_out(two_options.drop(columns=dropped), "overlap")


def test_a_repeated_row_is_not_a_further_seed():
    table = seeds_of("overlap", 0.0, 0.6)
    assert plots.wide(pd.concat([table, table[table["seed"] == 0]]), "overlap").iloc[0, 0] == 0.3


def test_table_1_has_the_papers_order_the_spread_and_the_rules_beside_each_data_set():
    parts = [seeds_of("overlap", 0.1, 0.3), seeds_of("lds", 1), seeds_of("relevance", 1)]
    rules = [seeds_of("correctness", 0.5, dataset="sms-rules"), seeds_of("correctness", 0.9, dataset="sms-rule1")]
    table = plots.table1(pd.concat([*rules, pd.concat(parts).assign(dataset="cats-dogs")]))
    assert list(table) == [(name, f"N={n}") for name in ("Relevance", "Overlap", "Correctness") for n in (2, 10)]
    assert table.loc["cats-dogs", "IF"].tolist()[::2] == ["1.000", "0.200 ± 0.141", "0.500"] and len(table) == 1


def test_table_1_gives_a_users_data_only_what_was_measured_on_it():
    ruled = seeds_of("correctness", 0.2, dataset="ruled")
    table = pd.concat([seeds_of("correctness", 0.5, dataset="sms-rules"), ruled, seeds_of("overlap", 0.1)])
    correctness = plots.table1(table)["Correctness", "N=2"].droplevel("explainer")
    assert correctness.to_dict() == {"ruled": "0.200", "d": "", "sms-rules": "0.500"}
    assert plots.table1(ruled.assign(dataset="sms-rule3")).loc[("sms-rule3", "IF")].tolist() == ["0.200", "0.200"]


def test_a_reader_sees_the_texts_names_and_code_keeps_the_keys():
    table = seeds_of("active_domain_per_slot", 0.5, dataset="dm", explainer="rif_loss")
    laid_out = plots.wide(table, "active_domain_per_slot")
    assert laid_out.loc[("dm", "rif_loss"), ("active_domain_per_slot", 2)] == 0.5
    for page in (laid_out._repr_html_(), plots.folded(laid_out, "All").data, plots.named(table).to_html()):
        assert ">RIF as coded<" in page and ">active domain per slot<" in page and ">dm<" in page
        assert "rif_loss" not in page and "per_slot" not in page
    assert set(table["explainer"]) == {"rif_loss"}
    assert plots.named(pd.Series({"tracin_p": "if"}, name="lds")).to_frame().to_dict() == {
        "LDS": {"TracIn as coded": "if"}
    }
    assert "<td" in (page := plots.text_table(pd.DataFrame({"word": ["if"]})).data) and "IF" not in page


def test_each_explainer_keeps_its_colour_and_name_in_every_kind_of_figure():
    table = seeds_of("overlap", 0.5, explainer="tracin_p")
    popularity = {"tracin_p": np.array([0, 0.1, 0.5])}
    curve = plots.curves(table, "overlap").axes[0].lines[0]
    bars = plots.bars(table, "overlap").axes[0]
    density = plots.popularity_density(popularity).axes[0]
    dots = plots.popularity_against_loss(popularity, np.ones(3)).axes[0].collections[0]
    drawn = curve.get_color(), bars.patches[0].get_facecolor(), density.patches[0].get_facecolor()
    assert {to_hex(shade) for shade in (*drawn, dots.get_facecolor()[0])} == {colour("tracin_p").lower()}
    names = {curve.get_label().strip(), bars.get_yticklabels()[0].get_text(), density.get_title()}
    assert names == {"TracIn as coded"}
    assert sum(bar.get_width() * bar.get_height() for bar in density.patches) == pytest.approx(1)
    assert not pyplot.get_fignums()  # a notebook would show these a second time


def test_a_finding_shows_backticks_as_code_and_nothing_else_as_markup(monkeypatch):
    shown = []
    monkeypatch.setattr("exemplars.plots.tables.display", lambda page, raw: shown.append(page["text/html"]))
    plots.say("Use `rif`. Not `<i>`.")
    assert "<b>Use <code>rif</code>. </b>Not <code>&lt;i&gt;</code>." in shown[0]


def test_the_values_of_an_option_never_share_a_colour():
    assert len({colour(f"clipped(quantile={value})") for value in range(20)}) == 20
    assert plots.name_of("rif_loss(damping=0.1)") == "RIF as coded (damping=0.1)"
