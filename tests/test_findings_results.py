"""The tables of docs/results.md, against the committed results."""

import pandas as pd
from findings import benchmark, result, says

from exemplars.experiments.scoring import mean_of_rules

PAGE = "docs/results.md"
EXPLAINERS = ["if", "dm", "tracin_p", "rif_loss", "tracin", "rif", "knn", "hardest", "random", "local"]


def row(*labels, values, digits=2):
    cells = ["–" if pd.isna(value) else f"{round(value, digits) + 0:.{digits}f}".replace("-", "−") for value in values]
    return "| " + " | ".join([*labels, *cells]) + " |"


def explainer_rows():
    sweep = result("protocols")
    rules = mean_of_rules(sweep).query("n == 10").pivot_table("value", ["metric", "protocol"], "explainer")
    for metric in ("correctness", "net_correctness"):
        for protocol in ("authors", "paper", "exact", "tuned"):
            yield row(f"`{metric}`", f"`{protocol}`", values=rules.loc[(metric, protocol), EXPLAINERS])
    others = sweep.query("protocol == 'authors' and n in [0, 10]").pivot_table(
        "value", ["metric", "dataset"], "explainer"
    )
    for metric in ("relevance", "active_domain_per_slot", "overlap", "margin_drop", "lds"):
        for dataset in ("cats-dogs", "dog-fish", "sms"):
            values = others.loc[(metric, dataset), EXPLAINERS]
            yield row(f"`{metric}`", f"`{dataset}`", values=values, digits=3 if metric == "overlap" else 2)


def suspect_rows():
    table = benchmark("suspects")
    for noise, cases in table.groupby("noise", sort=False):
        measure, digits = ("listed", 1) if noise.startswith("none") else ("f1", 2)
        means = [part.groupby("method")[measure].mean() for part in (cases, cases[cases["unseen"]])]
        values = [*means[0][["ours", "cleanlab", "ten", "random"]], *means[1][["ours", "cleanlab"]]]
        yield row(noise.capitalize(), values=values, digits=digits)


def damping_rows():
    for (layers, network), tries in benchmark("damping").groupby(["layers", "network"]):
        default, decay, *_ = tries["lds"] + 1e-9
        yield row(network, layers, values=[decay, default, tries["lds"].max() + 1e-9, tries["ceiling"].iloc[0]])


def test_the_explainers():
    says(PAGE, *explainer_rows())


def test_suspect_labels():
    table = benchmark("suspects")
    f1, listed = (
        table.query("planted > 0").groupby("method")["f1"],
        table.query("planted == 0").groupby("method")["listed"],
    )
    says(PAGE, *suspect_rows(), f"{f1.mean()['ours']:.2f} against {f1.mean()['cleanlab']:.2f}")
    says(PAGE, f"{listed.mean()['ours']:.0f} rows against {listed.mean()['cleanlab']:.0f}")


def test_the_default_damping_beats_the_weight_decay():
    says(PAGE, *damping_rows())
    assert all(tries.iloc[0] > tries.iloc[1] for _, tries in benchmark("damping").groupby(["layers", "network"])["lds"])
