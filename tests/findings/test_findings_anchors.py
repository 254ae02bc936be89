"""What notebooks 09, 10 and 10b say they found is what their committed results hold."""

import pandas as pd
from findings import ROOT, result, says

WORDS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight"]


def length(rule):
    return WORDS[rule.count(" AND ") + 1]


def test_the_simple_method_and_the_naive_test_fail():
    simple = result("anchors_simple").set_index("person")
    worst = (simple["claimed"] - simple["real"]).idxmax()
    claimed, real = simple.loc[worst, ["claimed", "real"]]
    says("09", f"one claims {claimed:.0%} and holds for {real:.0%}")
    says("09", f"Person {worst}'s rule claims a precision of {claimed:.0%}, and holds for {real:.0%}")
    says("09", f"person {simple.index[simple['claimed'] < 0.95].item()} got no anchor")
    assert (simple[["claimed", "real"]].min(axis=1) >= 0.95).sum() == 2
    gain = result("anchors_invented").set_index("feature").loc["capital-gain"]
    assert 20 < gain["mean perturbation"] / gain["mean person"] < 30
    once, often, gambler = result("anchors_stopping").iloc[0, :3]
    assert max(once, gambler) <= 0.01
    says("09", f"{often:.0%} of the bad rules pass", f"let {often:.0%} of bad rules through")


def test_the_two_case_studies():
    cases = result("anchors_cases").set_index("name")
    high, low, parts = cases.loc["the whole rule"], cases.loc["low income"], cases.filter(like="without", axis=0)
    assert high["certified"] and low["certified"] and parts["precision"].max() < 0.9
    says("09", f"{length(high['rule']).title()} facts settle it for our high earner, and {length(low['rule'])} for")
    says("09", f"needs {length(high['rule'])} conditions, and covers {high['coverage']:.0%}")
    says("09", f"These {length(low['rule'])} conditions cover {low['coverage']:.0%}")
    says("09", f"covers {high['coverage']:.0%} of people, against {low['coverage']:.0%}")
    assert (parts["precision"].idxmin(), parts["coverage"].idxmax()) == ("without education-num", "without occupation")
    says("09", f"falls to {parts['precision'].min():.0%}")
    says("09", f"{WORDS[round(parts['coverage'].max() / high['coverage'])]} times as many")
    assert parts.loc["without age", "coverage"] < 1.05 * high["coverage"]
    assert all(name in low["rule"] for name in ("education-num", "capital-gain", "capital-loss"))


def test_the_samplers_and_the_thresholds():
    rules = result("anchors_samplers")
    assert rules["certified"].all()
    uniform, data = (real for _, real in rules.groupby("sampler", sort=False)["real_precision"])
    short = [f"{(real < 0.95).sum()} of {len(real)}" for real in (uniform, data)]
    says("09", f"All {len(rules)} rules", f"{short[0]} fall short", f"worst holds for {uniform.min():.0%}")
    says("09", f"{short[1]} does, at {data.min():.0%}", f"{short[0]} certified rules failed", f"{short[1]} did")
    ladder = result("anchors_tradeoff").set_index(["person", "threshold"])
    wide, narrow = ladder.loc["high income", "coverage"][[0.7, 0.95]]
    says("09", f"from {wide:.0%} of people to {narrow:.0%}")
    assert ladder.loc[("low income", 0.7), "length"] == 0
    says("09", f"ends with {WORDS[ladder.loc[('low income', 0.95), 'length']]} conditions")


def test_the_explorer_and_the_groups():
    none, _, whole = result("anchors_explorer").itertuples()
    says("10", f"from {none.precision:.0%} to {whole.precision:.0%}")
    assert 0.4 < whole.coverage < 0.6
    table = result("anchors_fairness")
    value = table.pivot(index="measure", columns="group", values="value")
    sexes = ["sex: Male", "sex: Female"]
    earn, told = (value.loc[name, sexes].tolist() for name in ("labelled >50K", "predicted >50K"))
    says("10", f"{earn[0]:.0%} of men and {earn[1]:.0%} of women earn", f"so for {told[0]:.0%} and {told[1]:.0%}")
    says("10", f"for {told[0]:.0%} of men and {told[1]:.0%} of women")
    says("10", *(f"changes only {v:.0%}" for v in value.loc["prediction changes with sex alone", sexes]))
    uses = table[table["measure"].str.startswith("uses ")]
    assert (uses.groupby("measure")["low"].max() < uses.groupby("measure")["high"].min()).all()
    assert value.loc[["uses education-num", "uses capital-gain"]].min(axis=None) > 0.5
    named, proxy, coverage = (value.loc[name] for name in ("names sex or race", "names a proxy", "mean coverage"))
    says("10", f"{uses['people'].max()} people a group", f"more than {named.max():.0%} of the rules")
    says("10", f"In {WORDS[(proxy > named).sum()]} of the five", f"up to {proxy.max():.0%}")
    says("10", f"from {coverage.min():.0%} to {coverage.max():.0%}")
    assert value.loc["mean precision, real people"].min() >= 0.98
    assert coverage.idxmax() == value.loc["is a rule for >50K"].idxmin()


def test_examples_scored_by_an_anchor():
    meets = result("anchors_examples").groupby("source")["meets the rule"].sum()
    assert meets["if"] == 0
    says("10", f"{WORDS[meets['knn']]} of the nearest")
    mean = result("anchors_correctness").mean(numeric_only=True)
    says("10", f"chance gives {mean['coverage']:.1f}. IF scores {mean['if']:.1f}, and RIF {mean['rif']:.1f}")
    assert abs(mean["rif"] - mean["knn"]) < 0.06 and mean["if"] < mean["local"] < mean["rif"]


def test_one_message():
    parts = result("text_anchors_parts")
    none, whole = parts.iloc[0], parts.iloc[1]
    assert whole["certified"] and not parts["flips"].any() and parts["precision"][2:].max() < 0.95
    says(
        "10b",
        f"survives {none['precision']:.0%}",
        f"{length(whole['rule'])} words raise that to {whole['precision']:.0%}",
    )
    examples = result("text_anchors_examples")
    assert examples.groupby("explainer")["holds the anchor"].sum().to_dict() == {"if": 0, "rif": 1}
    assert examples.loc[examples["label"] == "ham", "explainer"].tolist() == ["if", "rif"]


def test_planted_rules():
    planted = result("text_anchors_planted")
    taught, control = planted["taught the rule"], planted["control: not taught"]
    assert taught[:2].eq(1).all() and control[:2].eq(0).all()
    says("10b", f"all {planted['messages'][0]} messages", f"{taught[2]:.0%} of IF's hold the word, and {taught[3]:.0%}")
    says("10b", f"{control[2]:.0%} and {control[3]:.0%} do")
    (_, claimed_2, real_2, _), (_, claimed_3, _, covered_3) = result("text_anchors_blind").to_numpy()
    assert min(claimed_2, claimed_3) > 0.99
    says(
        "10b", f"only {real_2:.0%} of the real", f"{real_2:.0%} of those are", f"cover {covered_3:.0%} of the messages"
    )


def test_the_manuals_benchmarks():
    results = ROOT / "benchmarks" / "results"
    tables, rare, texts = (pd.read_csv(results / f"{name}.csv") for name in ("anchors", "anchors_rare", "text_anchors"))
    mean = tables.groupby("explainer").mean().loc[["exemplars", "anchor-exp", "anchor-exp, deciles", "alibi"]]
    ratio, words = mean.iloc[0] / mean.iloc[1], texts.groupby("explainer")["words"].mean()
    says(
        "docs/results.md",
        " | ".join(f"{value:.1%}" for value in mean["coverage"]),
        f"cover {ratio['coverage']:.2f} times as much, for {ratio['rows_predicted']:.2f} times the rows",
        f"reach {rare['default'].mean() / rare['longest'].mean():.0%} of the coverage",
        f"with {rare['longest_rows'].mean() / rare['default_rows'].mean():.0f} times the rows",
        f"{words['exemplars']:.2f} | {words['anchor-exp']:.2f}",
    )
    for lines in (tables, texts):
        assert lines.query("explainer == 'exemplars'").eval("accepted and fresh_precision >= 0.95").all()
