"""The numbers of docs/results.md, against the committed results."""

import pandas as pd
from findings import benchmark, result, states

from exemplars.experiments.scoring import mean_of_rules

PAGE = "docs/results.md"
EXPLAINERS = ["if", "dm", "tracin_p", "rif_loss", "tracin", "rif", "knn", "hardest", "random", "local"]


def cells(values, digits=2):
    return [f"{round(value, digits) + 0:.{digits}f}" for value in values if not pd.isna(value)]


def explainer_rows():
    sweep = result("protocols")
    rules = mean_of_rules(sweep).query("n == 10").pivot_table("value", ["metric", "protocol"], "explainer")
    for metric in ("correctness", "net_correctness"):
        for protocol in ("authors", "paper", "exact", "tuned"):
            yield metric, protocol, rules.loc[(metric, protocol), EXPLAINERS]
    authors = sweep.query("protocol == 'authors' and n in [0, 10]")
    others = authors.pivot_table("value", ["metric", "dataset"], "explainer")
    for metric in ("relevance", "active_domain_per_slot", "overlap", "margin_drop", "lds"):
        for dataset in ("cats-dogs", "dog-fish", "sms"):
            yield metric, dataset, others.loc[(metric, dataset), EXPLAINERS]


def test_the_explainers():
    for metric, _, values in explainer_rows():
        states(PAGE, *cells(values, 3 if metric == "overlap" else 2), under="The explainers")


def test_suspect_labels():
    table = benchmark("suspects")
    for noise, cases in table.groupby("noise", sort=False):
        measure, digits = ("listed", 1) if noise.startswith("none") else ("f1", 2)
        every, unseen = (part.groupby("method")[measure].mean() for part in (cases, cases[cases["unseen"]]))
        values = [*every[["ours", "cleanlab", "ten", "random"]], *unseen[["ours", "cleanlab"]]]
        states(PAGE, *cells(values, digits), under="Suspect labels")
    f1 = table.query("planted > 0").groupby("method")["f1"].mean()[["ours", "cleanlab"]]
    listed = table.query("planted == 0").groupby("method")["listed"].mean()[["ours", "cleanlab"]]
    states(PAGE, *cells(f1), *cells(listed, 0), under="Suspect labels")


def test_the_default_damping():
    for _, tries in benchmark("damping").groupby("network"):
        whole, last = (tries.loc[tries["layers"] == layers, "lds"] + 1e-9 for layers in ("all", "last"))
        default, decay, *_ = whole
        assert default > decay
        states(PAGE, *cells([decay, default, whole.max(), last.iloc[0], last.max(), tries["ceiling"].iloc[0]]))


def test_whole_networks():
    layers = benchmark("layers")
    for _, tries in layers.loc[layers.groupby(["network", "method"])["lds"].idxmax()].groupby("network"):
        best = tries.set_index("method")
        lds = best.loc[["last layer", "all layers", "kronfluence"], ["lds", "low", "high"]].to_numpy().ravel()
        ceiling = best.loc["all layers", ["ceiling", "ceiling_low", "ceiling_high"]]
        time = best.at["all layers, float32", "seconds"] / best.at["kronfluence", "seconds"]
        states(PAGE, *cells([*lds, *ceiling, time]), under="Whole networks")
        states(PAGE, *cells(best.loc["kronfluence", ["our_lead", "lead_low", "lead_high"]]), under="Whole networks")


def test_the_transformer():
    last, whole = (line for _, line in benchmark("transformer").iterrows())
    assert whole["low"] < 0 < whole["high"]
    states(PAGE, f"{whole['seconds']:.0f}", f"{whole['peak_gb']:.1f}", under="Whole networks")
    states(PAGE, *cells([*whole[["lds", "low", "high"]], last["lds"]]), under="Whole networks")
    states(PAGE, *cells(whole[["ceiling", "ceiling_low", "ceiling_high"]]), under="Whole networks")


def test_speed_against_peers():
    for _, pair in benchmark("speed").sort_values("dtype").groupby(["work", "peer"]):
        figures = [f"{line.ratio:.0f} {line.ours:.2g} {line.theirs:.2g}" for line in pair.itertuples()]
        states(PAGE, *figures, under="Speed")


def test_whole_runs_and_scale():
    runs = benchmark("reproduce")
    assert not runs["exit_status"].any()
    for run in runs.query("version == 'now'").itertuples():
        states(PAGE, f"{run.seconds:.0f}", f"{run.peak_gb:.1f}", under="Whole runs")
    for _, sizes in benchmark("scale").groupby("explainer"):
        states(PAGE, *cells([*sizes["seconds"], sizes["peak_gb"].max()], 1), under="Scale")
    default = benchmark("explain").set_index("explainer").loc["shortlist"]
    states(PAGE, f"{default['seconds']:.0f}", f"{default['peak_gb']:.1f}", under="Scale")
