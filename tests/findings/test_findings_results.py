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
    for network, tries in benchmark("damping").groupby("network"):
        whole, last = (tries.loc[tries["layers"] == layers, "lds"] + 1e-9 for layers in ("all", "last"))
        default, decay, *_ = whole
        assert default > decay
        yield row(network, values=[decay, default, whole.max(), last.iloc[0], last.max(), tries["ceiling"].iloc[0]])


def network_rows():
    layers = benchmark("layers")
    for _, tries in layers.loc[layers.groupby(["network", "method"])["lds"].idxmax()].groupby("network"):
        best = tries.set_index("method")
        lds = row(values=[*best["lds"][["last layer", "all layers", "kronfluence"]], best["ceiling"].iloc[0]])
        yield f"{lds} {best.at['all layers, float32', 'seconds'] / best.at['kronfluence', 'seconds']:.2f} |"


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


def test_whole_networks():
    last, whole = (line for _, line in benchmark("transformer").iterrows())
    assert whole["low"] < 0 < whole["high"] < whole["ceiling_low"]
    says(
        PAGE,
        *damping_rows(),
        *network_rows(),
        f"{whole['seconds']:.0f} CPU seconds and {whole['peak_gb']:.1f} GB",
        f"from zero: {whole['lds']:.2f}",
        f"ceiling is {whole['ceiling']:.2f}",
        f"alone gets {last['lds']:.2f}",
    )


def test_speed_against_peers():
    for _, pair in benchmark("speed").sort_values("dtype").groupby(["work", "peer"]):
        cells = [f"{line.ratio:.0f}× ({line.ours:.2g} s against {line.theirs:.2g})" for line in pair.itertuples()]
        says(PAGE, " | ".join(cells))


def test_whole_runs_and_scale():
    runs = benchmark("reproduce")
    assert not runs["exit_status"].any()
    for run in runs.query("version == 'now'").itertuples():
        says(PAGE, f"| {run.seconds:.0f} s | {run.peak_gb:.1f} GB | {run.ratio:.2f} |")
    for name, sizes in benchmark("scale").groupby("explainer"):
        times = " | ".join(f"{seconds:.1f} s" for seconds in sizes["seconds"])
        says(PAGE, f"| `{name}` | {times} | {sizes['peak_gb'].max():.1f} GB |")
    default = benchmark("explain").set_index("explainer").loc["shortlist"]
    says(PAGE, f"takes {default['seconds']:.0f} s and {default['peak_gb']:.1f} GB")
