"""The numbers that notebooks 07c, 08 and 08b and docs/results.md state, against the committed results."""

from findings import result, states

PICTURES, MESSAGES = "cats-dogs", "sms"


def values(name, *by):
    return result(name).set_index(list(by))["value"].sort_index()


def test_faithfulness():
    table = values("faithfulness_cats-dogs", "metric", "explainer", "dataset")
    drop, lds, relevance, overlap = (table[m].unstack() for m in ("margin_drop", "lds", "relevance", "overlap"))
    pictures, messages = drop[PICTURES], drop[MESSAGES]
    states("07c", f"{pictures['knn']:.1f}", f"{pictures['if']:.1f}")
    states("07c", f"{pictures['if']:.1f}", f"{messages['if']:.1f}")
    states("07c", f"{pictures['rif']:.1f}", f"{messages['rif']:.2f}")
    states("07c", f"{pictures['local']:.1f}", f"{messages['local']:.1f}")
    assert (relevance.loc["knn"] > relevance.loc[["if", "rif"]].max()).all()
    assert (overlap.loc["knn"] < overlap.loc["if"]).all() and (lds.loc["if"] >= 0.7).all()
    assert all(set(scores[name].nlargest(2).index) == {"if", "dm"} for scores in (drop, lds) for name in drop)
    assert drop.loc[["tracin", "hardest"]].max(axis=None) < 0.5
    assert (drop.loc["rif"] < drop.loc["knn"]).all() and (drop.loc["if"] > 10 * drop.loc["rif"]).all()


def test_the_frontier():
    table = values("frontier_cats-dogs", "metric", "explainer", "dataset")
    drop, relevance = table["margin_drop"].unstack(), table["relevance"].unstack()
    ours, rif = drop.loc["local"], drop.loc["rif"]
    states("08", f"{(ours / rif)[PICTURES]:.0f}", f"{round((ours / rif)[MESSAGES], -1):.0f}", under="A robust")
    states("08", f"{ours[PICTURES]:.1f} {ours[MESSAGES]:.1f} {rif[PICTURES]:.1f} {rif[MESSAGES]:.2f}")
    assert (relevance.loc["local"] > relevance.loc[["rif", "if_knn"]].max()).all()
    assert (1.05 * ours > drop.loc["if_knn"]).all() and (drop.loc["if"] > ours).all()
    assert table["estimated_drop"].corr(table["margin_drop"]) > 0.98


def test_prices_keep_the_cap():
    tries = result("local_tries").drop(columns="dataset").set_index("merit")
    priced, five = tries.iloc[-1], tries.loc["closeness 5"]
    assert tries.loc["closeness 2", "overlap"] > 0.03 and round(priced["overlap"], 2) == 0.01
    assert priced["overlap"] < five["overlap"] / 2
    assert (priced / five)[["effect", "relevance"]].between(0.9, 1.1).all()


def test_ambiguous_explananda_and_wrong_labels():
    share = values("ambiguity_cats-dogs", "explainer", "ambiguity", "dataset")
    for clear, ambiguous in zip(share["local", 1], share["local", 5], strict=True):
        states("08", f"{round(clear, 1):.0%}", f"{round(ambiguous, 1):.0%}")
    assert share["rif"].max() < 0.15 and share["if"].min() > 0.7
    pictures, messages = (row for _, row in result("ambiguous_drops_cats-dogs").iterrows())
    flipped = values("local_flipped_cats-dogs", "explainer")
    on_pictures = (f"{pictures[name]:.1f}" for name in ("margin", "local", "if"))
    states("08", *on_pictures, *(f"{messages[name]:.1f}" for name in ("local", "if", "rif")))
    states("08", *(f"{flipped[name]:.0%}" for name in ("local", "if", "rif")))


def test_cause():
    made, cut = (
        values(f"{n}_cats-dogs", "metric", "percent", "explainer") for n in ("flipped_labels", "removed_outliers")
    )
    shown, found = made["flipped_share", 5], result("wrong_labels_cats-dogs").set_index("explainer")["opposers"]
    states("08b", f"{shown['if']:.0%}", f"{cut['outlier_share', 10, 'if']:.0%}", under="Do outliers cause")
    states("08b", *(f"{shown[name]:.0%}" for name in ("if", "tracin", "rif", "knn")))
    of_if = (f"{made['correctness', percent, 'if']:.2f}" for percent in (0, 10))
    states("08b", *of_if, f"{made['correctness'].xs('local', level=1).min():.2f}")
    states("08b", *(f"{cut['outlier_share', percent, 'if']:.0%}" for percent in (0, 10)), under="Remove outliers")
    states("08b", *(f"{found[name]:.0%}" for name in ("if", "tracin", "local", "loss", "rif")))
    assert round(made["overlap", 10, "if"] / made["overlap", 0, "if"]) == 2
    assert made["relevance", 10, "if"] < made["relevance", 0, "if"]
    assert cut["correctness", 10].between(0.45, 0.55).all()


def test_where_it_wins_and_loses():
    means = result("local").pivot_table("value", ["case", "dataset"], ["explainer", "metric"])
    ours, relevance = means["local"], means["local", "relevance_5"] / means["rif", "relevance_5"]
    sound = ours.loc[["exact", "two-layers", "tuned", "network"]]
    assert sound[["share", "share_q4"]].min(axis=None) > 0.85 and sound["overlap_5"].max() < 0.01
    assert relevance.min() > 0.995 and ours["share"].idxmin()[0] == "frozen"
    assert ours.loc["frozen-both", "overlap_5"].between(0.03, means.loc["frozen-both", ("rif", "overlap_5")]).all()
    assert 0.85 < ours.loc["exact", "share"][[PICTURES, MESSAGES]].mean() < 0.95
    states("08", "85%", under="Where it wins")

    shares = ours["held"] / means["if", "held"]
    for (case, dataset), row in ours.drop(["exact", "memory"]).iterrows():
        cells = f"{relevance[case, dataset]:.0%} | {row['overlap_5']:.3f} | {row['share']:.0%}"
        states("docs/results.md", cells, f"{shares[case, dataset]:.0%}")
    exact = means.loc["exact"]
    columns = [(exact["local", name], ".0%") for name in ("share", "share_capped", "share_q4")]
    columns += [(exact[name, "margin_drop"], ".2f") for name in ("local", "if_knn")]
    columns += [(relevance["exact"], ".0%"), (exact["local", "overlap_5"], ".4f")]
    for column, style in columns:
        states("docs/results.md", *(format(value, style) for value in column))
