"""The numbers that notebooks 01 and 03 to 06 state are those of their committed results."""

from findings import AS_CODED, printed, result, states

from exemplars.experiments.paper import paper_table2

PLAIN = ["if", "dm", "tracin_p"]
CODED, PUBLISHED, TRACIN = "rif_loss", "rif", "tracin_p"
PICTURES, MESSAGES = "cats-dogs", "sms"


def by_n(name, metric, dataset):
    return result(name).query("metric == @metric and dataset == @dataset").pivot_table("value", "n", "explainer")


def two_places(values):
    return [f"{value:.2f}" for value in values]


def percent(values):
    return [f"{value:.0%}" for value in values]


def test_01():
    carried = result("outliers_cats-dogs").set_index("dataset")["share_of_loss"]
    favourites = result("favourites_cats-dogs").set_index("explainer")
    shown, percentile = favourites["shown_for"], favourites["loss_percentile"]
    assert list(favourites.index) == [*AS_CODED, "random"]
    assert percentile[PLAIN].min() > 90 and percentile[CODED] < 10
    states("01", *percent(carried[[PICTURES, MESSAGES]]))
    states("01", f"{carried[PICTURES]:.0%}", under="Recap")
    states("01", f"{shown[TRACIN]:.0%}", under="01 ·")
    states("01", *percent(shown[[TRACIN, "if", "dm", CODED]]))


def test_03():
    table = result("toy_metrics").set_index("explainer")
    table["overlap"] *= -1
    assert (table.loc["rif"] > table.loc["if"]).all() and table.loc["rif", "overlap"] == 0
    assert table.loc["if", "relevance"] < 0.6 and round(12 * table.loc["if", "active_domain"]) == 4
    states("03", f"{table.loc['rif', 'relevance']:.2f}", 0.6)


def test_04():
    pictures, messages = (by_n("relevance_cats-dogs", "relevance", dataset) for dataset in (PICTURES, MESSAGES))
    at_5 = pictures.loc[5]
    states("04", *two_places(result("relevance_range_cats-dogs")[["floor", "ceiling"]].to_numpy().ravel()))
    states("04", *two_places(at_5[[PUBLISHED, "if", "random", CODED]]))
    for table in (pictures, messages):
        assert (table[[PUBLISHED, *PLAIN]].diff(axis=1).iloc[:, 1:] < 0).all(axis=None)
    assert (pictures[CODED] < pictures["dm"]).all() and (messages[CODED] - messages["if"]).abs().max() < 0.02
    assert (messages[TRACIN] < messages["random"] + 0.01).all() and at_5[TRACIN] < at_5["random"] + 0.05


def test_05():
    def at_5(metric, dataset=PICTURES):
        return by_n("distinguishability_cats-dogs", metric, dataset).loc[5]

    share, overlap, top, used, easy = map(
        at_5, ("outlier_share", "overlap", "top_popularity", "active_domain", "easy_share")
    )
    in_messages = at_5("outlier_share", MESSAGES)
    states("05", *percent(share[["if", TRACIN]]), under="05 ·")
    states("05", *percent([*share[PLAIN], share[CODED], in_messages[CODED], share[PUBLISHED], in_messages[PUBLISHED]]))
    states("05", f"{1800 * used[PUBLISHED]:,.0f}", 0.07, f"{1800 * used[TRACIN]:.0f}", f"{top[TRACIN]:.0%}")
    states("05", f"{at_5('active_domain', MESSAGES)['if']:.0%}", under="Who the popular")
    states("05", *percent([easy[CODED], at_5("easy_share", MESSAGES)[CODED]]), under="own favourites")
    states("05", f"{overlap['dm']:.3f}", f"{overlap['if']:.3f}")
    assert top[["if", "dm", CODED]].min() > 0.1 > 0.07 > top[PUBLISHED] > 2 * top["random"]
    assert easy["if"] == 0 and easy[PUBLISHED] <= 0.1 and at_5("easy_share", MESSAGES)[PUBLISHED] <= 0.1
    assert in_messages[PLAIN].min() > 0.995 and at_5("top_popularity", MESSAGES)[[TRACIN, CODED]].min() > 0.995
    for dataset in (PICTURES, MESSAGES):
        overlaps, domain = (by_n("distinguishability_cats-dogs", m, dataset) for m in ("overlap", "active_domain"))
        assert (overlaps.idxmax(axis=1) == TRACIN).all()
        assert (overlaps.drop(columns="random").idxmin(axis=1) == PUBLISHED).all()
        assert (domain[[CODED, PUBLISHED]].min(axis=1) > domain[PLAIN].max(axis=1)).all()
        assert ((overlaps["dm"] < 0.9 * overlaps["if"]) == (dataset == PICTURES)).all()
        assert ((overlaps[CODED] > 2 * overlaps["if"]) == (dataset == MESSAGES)).all()


def test_06():
    def at_10(metric, dataset="sms-rules"):
        return by_n("correctness", metric, dataset).loc[10]

    correct, net, signs = map(at_10, ("correctness", "net_correctness", "sign_agreement"))
    paper, learning = printed("correctness"), result("table2")
    states("06", *(f"{value:.1f}" for table in (paper_table2(), learning) for value in table["ll_u_before"]))
    states("06", *two_places([*correct[AS_CODED], *paper[AS_CODED], correct["hardest"]]))
    states("06", *two_places(correct[["if", "dm", TRACIN, CODED]]), under="The paper's metric")
    states("06", *two_places(correct[["tracin", PUBLISHED]]), under="The paper's metric")
    states("06", f"{correct['hardest']:.2f}", under="A cheat")
    states("06", f"{at_10('correctness_control', 'sms-rule1')['if']:.0%}", under="A control")
    states("06", *two_places(signs[["if", "dm"]]), under="Do followers")
    assert learning["learned"].all() and (learning["acc_u_after"].round(2) == 0.99).all()
    assert (learning["ps_i"] - paper_table2()["ps_i"]).abs().max() <= 2.1
    assert (paper_table2()["ps_u"] * 2 < learning["ps_u"]).all() and (learning["ps_u"] < learning["ps_i"]).all()
    assert correct[CODED] < correct["hardest"] and abs(correct[TRACIN] - correct["hardest"]) < 0.03
    kept = net / correct
    assert kept["hardest"] == 0 and abs(kept[TRACIN]) < 0.05 and kept[["if", "dm"]].between(0.35, 0.65).all()
    assert kept[[CODED, PUBLISHED]].min() > 0.8
    coin = result("specificity_of_a_coin").iloc[0]
    assert coin["value"] > 0.95 and abs(coin["accuracy"] - 0.5) < 0.05
