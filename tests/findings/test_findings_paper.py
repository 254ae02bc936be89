"""What notebooks 01 to 06 say is what their committed results hold."""

from findings import AS_CODED, printed, result, says

from exemplars.experiments.paper import paper_table2

PLAIN, RIF, TRACIN = ["if", "dm", "tracin_p"], "rif_loss", "tracin_p"
PICTURES, MESSAGES = "cats-dogs", "sms"


def by_n(name, metric, dataset):
    return result(name).query("metric == @metric and dataset == @dataset").pivot_table("value", "n", "explainer")


def test_01():
    carried = result("outliers_cats-dogs").set_index("dataset")["share_of_loss"]
    favourites = result("favourites_cats-dogs").set_index("explainer")
    shown, percentile = favourites["shown_for"], favourites["loss_percentile"]
    assert list(favourites.index) == [*AS_CODED, "random"] and percentile[PLAIN].min() > 90 and percentile[RIF] < 20
    says(
        "01",
        f"carries {carried[PICTURES]:.0%} of the loss on the pictures and {carried[MESSAGES]:.0%} on the messages",
        f"carry {carried[PICTURES]:.0%} of the loss",
        f"its favourite for {shown[TRACIN]:.0%} of all predictions",
        f"for {shown[TRACIN]:.0%} of the explananda, IF for {shown['if']:.0%} and DM for {shown['dm']:.0%}",
        f"reaches only {shown[RIF]:.0%}",
    )


def test_02():
    r = result("explainer_checks_cats-dogs").set_index("estimate")["correlation"]
    says(
        "02",
        f"with a correlation of {r['if']:.2f} here",
        f"A correlation of {r['first guess']:.2f} is a start",
        f"has risen to {r['if']:.2f}",
        f"With a correlation of {r['dm']:.2f}, a plain sum",
    )


def test_03():
    table = result("toy_metrics").set_index("explainer")
    table["overlap"] *= -1
    assert (table.loc["rif"] > table.loc["if"]).all() and table.loc["rif", "overlap"] == 0
    assert table.loc["if", "relevance"] < 0.6 and round(12 * table.loc["if", "active_domain"]) == 4
    says("03", f"is {table.loc['rif', 'relevance']:.2f} against under 0.6", "just four points")


def test_04():
    pictures, messages = (by_n("relevance_cats-dogs", "relevance", dataset) for dataset in (PICTURES, MESSAGES))
    at_5 = pictures.loc[5]
    says(
        "04",
        *(f"{row.floor:.2f} to {row.ceiling:.2f}" for row in result("relevance_range_cats-dogs").itertuples()),
        f"{at_5[RIF]:.2f} on the pictures, where IF gets {at_5['if']:.2f} and a random example {at_5['random']:.2f}",
    )
    for table in (pictures, messages):
        assert (table[[RIF, *PLAIN]].diff(axis=1).iloc[:, 1:] < 0).all(axis=None)
    assert (messages[TRACIN] < messages["random"] + 0.01).all() and at_5[TRACIN] < at_5["random"] + 0.05


def test_05():
    def at_5(metric, dataset=PICTURES):
        return by_n("distinguishability_cats-dogs", metric, dataset).loc[5]

    share, overlap, top, used = map(at_5, ("outlier_share", "overlap", "top_popularity", "active_domain"))
    says(
        "05",
        f"make up {share['if']:.0%} of what IF shows and {share[TRACIN]:.0%} of what TracIn shows",
        f"{share['if']:.0%} of the pictures that IF shows, {share['dm']:.0%} for DM and {share[TRACIN]:.0%} for",
        f"{share[RIF]:.0%} of the pictures and {at_5('outlier_share', MESSAGES)[RIF]:.0%} of the messages",
        f"over {1800 * used[RIF]:,.0f} of the 1,800 pictures",
        f"only ever shows {1800 * used[TRACIN]:.0f} pictures, and one of them for {top[TRACIN]:.0%}",
        f"IF shows only {at_5('active_domain', MESSAGES)['if']:.0%} of the messages",
        f"{at_5('easy_share')[RIF]:.0%} of its pictures and {at_5('easy_share', MESSAGES)[RIF]:.0%} of its messages",
        f"{overlap['dm']:.3f} against {overlap['if']:.3f} at N = 5",
    )
    assert top[["if", "dm"]].min() > 0.1 > 0.05 > top[RIF] > 2 * top["random"] and at_5("easy_share")["if"] == 0
    assert at_5("outlier_share", MESSAGES)[PLAIN].min() > 0.995 and at_5("top_popularity", MESSAGES)[TRACIN] > 0.995
    for dataset in (PICTURES, MESSAGES):
        overlaps, domain = (by_n("distinguishability_cats-dogs", m, dataset) for m in ("overlap", "active_domain"))
        assert (overlaps.idxmax(axis=1) == TRACIN).all() and (overlaps[RIF] < overlaps[PLAIN].min(axis=1)).all()
        assert (domain[RIF] > domain[PLAIN].max(axis=1)).all()
        assert ((overlaps["dm"] < 0.9 * overlaps["if"]) == (dataset == PICTURES)).all()


def test_06():
    def at_10(metric, dataset="sms-rules"):
        return by_n("correctness", metric, dataset).loc[10]

    cor, net, signs = map(at_10, ("correctness", "net_correctness", "sign_agreement"))
    paper, learning = printed("correctness"), result("table2")
    before = (", ".join(f"{v:.1f}" for v in table["ll_u_before"]) for table in (learning, paper_table2()))
    says(
        "06",
        *(" and ".join(text.replace("-", "−").rsplit(", ", 1)) for text in before),
        "IF scores {:.2f}, DM {:.2f}, TracIn {:.2f} and RIF {:.2f}".format(*cor[AS_CODED]),
        "where it prints {:.2f}, {:.2f}, {:.2f} and {:.2f}".format(*paper[AS_CODED]),
        f"TracIn (`tracin`) scores {cor['tracin']:.2f} and RIF (`rif`) {cor['rif']:.2f}",
        f"`hardest` scores {cor['hardest']:.2f}",
        f"So {at_10('correctness_control', 'sms-rule1')['if']:.0%} of what IF shows for an English message",
        f"it is {signs['if']:.2f} for IF and {signs['dm']:.2f} for DM",
    )
    assert learning["learned"].all() and (learning["acc_u_after"].round(2) == 0.99).all()
    assert (learning["ps_i"] - paper_table2()["ps_i"]).abs().max() <= 2.1
    assert (paper_table2()["ps_u"] * 2 < learning["ps_u"]).all() and (learning["ps_u"] < learning["ps_i"]).all()
    assert cor[RIF] < cor["hardest"] and abs(cor[TRACIN] - cor["hardest"]) < 0.03
    kept = net / cor
    assert kept["hardest"] == 0 and abs(kept[TRACIN]) < 0.05 and kept[["if", "dm"]].between(0.35, 0.65).all()
    assert kept[RIF] > 0.8
    coin = result("specificity_of_a_coin").iloc[0]
    assert coin["value"] > 0.95 and abs(coin["accuracy"] - 0.5) < 0.05
