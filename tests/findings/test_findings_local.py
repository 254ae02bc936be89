"""What notebooks 07c, 08 and 08b and docs/results.md say, against the committed results."""

from findings import result, says

PICTURES, MESSAGES = "cats-dogs", "sms"


def values(name, *by):
    return result(name).set_index(list(by))["value"].sort_index()


def test_faithfulness():
    table = values("faithfulness_cats-dogs", "metric", "explainer", "dataset")
    drop, lds, relevance, overlap = (table[m].unstack() for m in ("margin_drop", "lds", "relevance", "overlap"))
    pictures, messages = drop[PICTURES], drop[MESSAGES]
    says(
        "07c",
        f"by only {pictures['knn']:.1f}, against {pictures['if']:.1f} for IF",
        f"manages {pictures['rif']:.1f}",
        f"by {pictures['if']:.1f} on pictures and {messages['if']:.1f} on messages",
        f"Its drop is {pictures['rif']:.1f} on pictures and {messages['rif']:.2f} on messages",
        f"drops of {pictures['local']:.1f} and {messages['local']:.1f}",
    )
    assert (relevance.loc["knn"] > relevance.loc[["if", "rif"]].max()).all()
    assert (overlap.loc["knn"] < overlap.loc["if"]).all() and (lds.loc["if"] >= 0.7).all()
    assert all(set(scores[name].nlargest(2).index) == {"if", "dm"} for scores in (drop, lds) for name in drop)
    assert drop.loc[["tracin", "hardest"]].max(axis=None) < 0.5
    assert (drop.loc["rif"] < drop.loc["knn"]).all() and (drop.loc["if"] > 10 * drop.loc["rif"]).all()


def test_the_frontier():
    table = values("frontier_cats-dogs", "metric", "explainer", "dataset")
    drop, relevance = table["margin_drop"].unstack(), table["relevance"].unstack()
    ours, rif = drop.loc["local"], drop.loc["rif"]
    says(
        "08",
        f"{(ours / rif)[PICTURES]:.0f} times as much on pictures and {round((ours / rif)[MESSAGES], -1):.0f} times",
        f"by {ours[PICTURES]:.1f} on pictures and {ours[MESSAGES]:.1f} on messages",
        f"against RIF's {rif[PICTURES]:.1f} and {rif[MESSAGES]:.2f}",
    )
    assert (relevance.loc["local"] > relevance.loc[["rif", "if_knn"]].max()).all()
    assert (1.05 * ours > drop.loc["if_knn"]).all() and (drop.loc["if"] > ours).all()
    assert table["estimated_drop"].corr(table["margin_drop"]) > 0.98


def test_prices_keep_the_cap():
    tries = result("local_tries").set_index("merit")
    priced, five = tries.iloc[-1], tries.loc["closeness 5"]
    assert tries.loc["closeness 2", "overlap"] > 0.03 and round(priced["overlap"], 2) == 0.01
    assert priced["overlap"] < five["overlap"] / 2
    assert (priced / five)[["effect", "relevance"]].between(0.9, 1.1).all()


def test_ambiguous_explananda_and_wrong_labels():
    share = values("ambiguity_cats-dogs", "explainer", "ambiguity", "dataset")
    for clear, ambiguous in zip(share["local", 1], share["local", 5], strict=True):
        says("08", f"from about {round(clear, 1):.0%} for the clearest explananda to about {round(ambiguous, 1):.0%}")
    assert share["rif"].max() < 0.15 and share["if"].min() > 0.7
    pictures, messages = (row for _, row in result("ambiguous_drops_cats-dogs").iterrows())
    flipped = values("local_flipped_cats-dogs", "explainer")
    says(
        "08",
        f"mean margin is {pictures['margin']:.1f}",
        f"worth {pictures['local']:.1f}, nearly as much as IF's {pictures['if']:.1f}",
        f"worth {messages['local']:.1f}, against IF's {messages['if']:.1f} and RIF's {messages['rif']:.1f}",
        f"{flipped['local']:.0%} of `local`'s examples, {flipped['if']:.0%} of IF's and {flipped['rif']:.0%} of RIF's",
    )


def test_cause():
    made, cut = (
        values(f"{n}_cats-dogs", "metric", "percent", "explainer") for n in ("flipped_labels", "removed_outliers")
    )
    shown, found = made["flipped_share", 5], result("wrong_labels_cats-dogs").set_index("explainer")["opposers"]
    says(
        "08b",
        f"flipped examples take {shown['if']:.0%} of IF's *slots*",
        f"{shown['tracin']:.0%} of TracIn's, but {shown['rif']:.0%} of RIF's",
        f"`knn` gives them {shown['knn']:.0%}",
        f"falls from {made['correctness', 0, 'if']:.2f} to {made['correctness', 10, 'if']:.2f}",
        f"`local` stays at {made['correctness'].xs('local', level=1).min():.2f}",
        f"take {cut['outlier_share', 0, 'if']:.0%} of IF's slots before it, and {cut['outlier_share', 10, 'if']:.0%}",
        f"still take {cut['outlier_share', 10, 'if']:.0%}",
        f"IF finds {found['if']:.0%} of the wrong labels",
        f"TracIn {found['tracin']:.0%} and `local` {found['local']:.0%}",
        f"loss alone, at {found['loss']:.0%}. RIF finds {found['rif']:.0%}",
    )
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
    says("08", "at least 85% of the bound", "about nine tenths")

    shares = ours["held"] / means["if", "held"]
    for (case, dataset), row in ours.drop(["exact", "memory"]).iterrows():
        cells = f"{relevance[case, dataset]:.0%} | {row['overlap_5']:.3f} | {row['share']:.0%}"
        says("docs/results.md", f"`{dataset}` | {cells} | {shares[case, dataset]:.0%} |")
    exact = means.loc["exact"]
    columns = [(exact["local", name], ".0%") for name in ("share", "share_capped", "share_q4")]
    columns += [(exact[name, "margin_drop"], ".2f") for name in ("local", "if_knn")]
    columns += [(relevance["exact"], ".0%"), (exact["local", "overlap_5"], ".4f")]
    says("docs/results.md", *(" | ".join(format(value, style) for value in column) for column, style in columns))
