"""What notebooks 09, 10 and 10b say they found is what their committed results hold.

Small counts stand in the prose as words, so they are compared with the results directly.
"""

from findings import benchmark, result, states


def length(rule):
    return rule.count(" AND ") + 1


def test_the_simple_method_and_the_naive_test_fail():
    simple = result("anchors_simple").set_index("person")
    worst = (simple["claimed"] - simple["real"]).idxmax()
    claimed, real = simple.loc[worst, ["claimed", "real"]]
    states("09", f"{claimed:.0%}", f"{real:.0%}", under="09")
    states("09", worst, f"{claimed:.0%}", f"{real:.0%}", simple.index[simple["claimed"] < 0.95].item())
    assert (simple[["claimed", "real"]].min(axis=1) >= 0.95).sum() == 2
    gain = result("anchors_invented").set_index("feature").loc["capital-gain"]
    assert 20 < gain["mean perturbation"] / gain["mean person"] < 30
    once, often, gambler = result("anchors_stopping").iloc[0, :3]
    assert max(once, gambler) <= 0.01
    states("09", f"{often:.0%}", under="A certificate")
    states("09", f"{often:.0%}", under="Recap")


def test_the_two_case_studies():
    cases = result("anchors_cases").set_index("name")
    high, low, parts = cases.loc["the whole rule"], cases.loc["low income"], cases.filter(like="without", axis=0)
    assert high["certified"] and low["certified"] and parts["precision"].max() < 0.9
    assert (length(high["rule"]), length(low["rule"])) == (6, 3)
    states("09", f"{high['coverage']:.0%}", under="The library's explainer")
    states("09", f"{low['coverage']:.0%}", under="A rule for a low income")
    states("09", f"{high['coverage']:.0%}", f"{low['coverage']:.0%}", under="Recap")
    assert (parts["precision"].idxmin(), parts["coverage"].idxmax()) == ("without education-num", "without occupation")
    states("09", f"{parts['precision'].min():.0%}", under="What is each condition for")
    assert round(parts["coverage"].max() / high["coverage"]) == 3
    assert parts.loc["without age", "coverage"] < 1.05 * high["coverage"]
    assert all(name in low["rule"] for name in ("education-num", "capital-gain", "capital-loss"))


def test_the_samplers_and_the_thresholds():
    rules = result("anchors_samplers")
    assert rules["certified"].all()
    uniform, data = (real for _, real in rules.groupby("sampler", sort=False)["real_precision"])
    short = [f"{(real < 0.95).sum()} of {len(real)}" for real in (uniform, data)]
    states("09", len(rules), short[0], f"{uniform.min():.0%}", short[1], f"{data.min():.0%}")
    states("09", *short, under="Recap")
    ladder = result("anchors_tradeoff").set_index(["person", "threshold"])
    wide, narrow = ladder.loc["high income", "coverage"][[0.7, 0.95]]
    states("09", f"{wide:.0%}", f"{narrow:.0%}", under="What does precision cost")
    assert ladder.loc[("low income", 0.7), "length"] == 0
    assert ladder.loc[("low income", 0.95), "length"] == 3


def test_the_explorer_and_the_groups():
    none, _, whole = result("anchors_explorer").itertuples()
    states("10", f"{none.precision:.0%}", f"{whole.precision:.0%}", under="Recap")
    assert 0.4 < whole.coverage < 0.6
    table = result("anchors_fairness")
    value = table.pivot(index="measure", columns="group", values="value")
    sexes = ["sex: Male", "sex: Female"]
    earn, told = (value.loc[name, sexes].tolist() for name in ("labelled >50K", "predicted >50K"))
    changes = value.loc["prediction changes with sex alone", sexes]
    states("10", *(f"{share:.0%}" for share in told), under="10")
    for change in changes:
        states("10", *(f"{share:.0%}" for share in (*earn, *told, change)), under="Recap")
    uses = table[table["measure"].str.startswith("uses ")]
    assert (uses.groupby("measure")["low"].max() < uses.groupby("measure")["high"].min()).all()
    assert value.loc[["uses education-num", "uses capital-gain"]].min(axis=None) > 0.5
    named, proxy, coverage = (value.loc[name] for name in ("names sex or race", "names a proxy", "mean coverage"))
    states("10", f"{named.max():.0%}", f"{proxy.max():.0%}", under="Recap")
    assert (proxy > named).sum() == 4
    states("10", uses["people"].max(), f"{coverage.min():.0%}", f"{coverage.max():.0%}", under="Recap")
    assert value.loc["mean precision, real people"].min() >= 0.98
    assert coverage.idxmax() == value.loc["is a rule for >50K"].idxmin()


def test_examples_scored_by_an_anchor():
    meets = result("anchors_examples").groupby("source")["meets the rule"].sum()
    assert meets["if"] == 0
    assert meets["knn"] == 2
    mean = result("anchors_correctness").mean(numeric_only=True)
    states("10", *(f"{mean[name]:.1f}" for name in ("coverage", "if", "rif")), under="Recap")
    as_coded = result("anchors_correctness")["rif_loss"]
    states("10", f"{mean['rif']:.1f}", f"{as_coded.min():.1f}", f"{as_coded.max():.1f}", under="Recap")
    assert abs(mean["rif"] - mean["knn"]) < 0.06 and mean["if"] < mean["local"] < mean["rif"]


def test_one_message():
    parts = result("text_anchors_parts")
    none, whole = parts.iloc[0], parts.iloc[1]
    assert whole["certified"] and not parts["flips"].any() and parts["precision"][2:].max() < 0.95
    states("10b", f"{none['precision']:.0%}", f"{whole['precision']:.0%}")
    assert length(whole["rule"]) == 3
    examples = result("text_anchors_examples")
    assert examples.groupby("explainer")["holds the anchor"].sum().to_dict() == {"if": 0, "rif": 1}
    assert examples.loc[examples["label"] == "ham", "explainer"].tolist() == ["if", "rif"]


def test_planted_rules():
    planted = result("text_anchors_planted")
    taught, control = planted["taught the rule"], planted["control: not taught"]
    assert taught[:2].eq(1).all() and control[:2].eq(0).all()
    states("10b", planted["messages"][0], *(f"{share:.0%}" for share in (*taught[2:], *control[2:])))
    (_, claimed_2, real_2, _), (_, claimed_3, _, covered_3) = result("text_anchors_blind").to_numpy()
    assert min(claimed_2, claimed_3) > 0.99
    states("10b", f"{real_2:.0%}", under="10b")
    states("10b", f"{real_2:.0%}", f"{covered_3:.0%}")


def test_the_manuals_benchmarks():
    tables, rare, texts = (benchmark(name) for name in ("anchors", "anchors_rare", "text_anchors"))
    mean = tables.groupby("explainer").mean().loc[["exemplars", "anchor-exp", "anchor-exp, deciles", "alibi"]]
    ratio, words = mean.iloc[0] / mean.iloc[1], texts.groupby("explainer")["words"].mean()
    page = "docs/results.md"
    states(page, *(f"{value:.1%}" for value in mean["coverage"]))
    states(page, f"{ratio['coverage']:.2f}", f"{ratio['rows_predicted']:.2f}")
    rare = rare.mean(numeric_only=True)
    states(page, f"{rare['default'] / rare['longest']:.0%}", f"{rare['longest_rows'] / rare['default_rows']:.0f}")
    states(page, f"{words['exemplars']:.2f}", f"{words['anchor-exp']:.2f}")
    for lines in (tables, texts):
        assert lines.query("explainer == 'exemplars'").eval("accepted and fresh_precision >= 0.95").all()
