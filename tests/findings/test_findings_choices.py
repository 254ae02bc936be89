"""What notebook 07b and the protocol say about the authors' choices, against the committed results."""

from findings import AS_CODED, result, says

METRICS = ["relevance", "active_domain_per_slot", "overlap", "correctness"]
NAMES = dict(zip(AS_CODED, ["IF", "DM", "TracIn", "RIF"], strict=True))
VARIED = result("differences").query("n == 10").pivot_table("value", "difference", ["metric", "explainer"], sort=False)
CHANGE = (VARIED - VARIED.loc["nothing"]).drop(index="nothing")


def largest_changes(difference):
    cells = []
    for metric in METRICS:
        changes = CHANGE.loc[difference, metric]
        most = changes.abs().idxmax()
        cells.append(f"{NAMES[most]} {changes[most]:+.2f}".replace("-", "−") if abs(changes[most]) >= 0.005 else "none")
    return " | ".join(cells)


def test_each_difference_has_its_effect_beside_it():
    says("docs/protocol.md", *(f"| {largest_changes(difference)} |" for difference in CHANGE.index))
    assert len(CHANGE) == 11


def test_the_causes_that_the_replication_names():
    correct = (
        result("differences").query("metric == 'correctness'").groupby(["difference", "explainer", "n"])["value"].mean()
    )
    supporters = correct["supporters only"]
    says(
        "docs/replication.md",
        f"ours falls to {correct['penalty in each gradient', 'rif_loss', 10]:.2f}",
        f"they get {supporters['if', 2]:.2f} and {supporters['dm', 2]:.2f}",
        f"with supporters only {supporters['tracin_p', 10]:.2f}",
    )


def test_the_solver():
    agreement, saved = (result(f"solver_{name}").set_index("solver") for name in ("agreement", "saved_output"))
    damped, exact = agreement.loc["a plain damping"], agreement.loc["the exact inverse"]
    assert (damped >= agreement.loc["LiSSA, with other batches"]).all()
    assert (saved.loc["the exact inverse"] < 0.34 * saved.loc["saved by the authors"]).all()
    says(
        "07b",
        "at {:.2f} and shows {:.0%} of the same".format(*damped),
        "The exact inverse gets {:.2f} and {:.0%}".format(*exact),
        "LiSSA gives {:.3f} and {:.3f}".format(*saved.loc["LiSSA"]),
    )


def test_the_two_differences_that_matter():
    correct, supporters = VARIED["correctness"], CHANGE.loc["supporters only", "correctness"]
    large = CHANGE["correctness"].abs().max(axis=1) > 0.1
    assert list(large.index[large]) == ["penalty in each gradient", "supporters only", "all that bear on influence"]
    assert supporters.max() < 0 and supporters.idxmin() == "tracin_p"
    together = result("differences").query("dataset == 'sms-rule3' and explainer == 'rif_loss'")
    shares = together.groupby(["difference", "metric"])["value"].mean()["all that bear on influence"]
    rif = correct["rif_loss"]
    says(
        "07b",
        f"falls from {rif['nothing']:.2f} to {rif['penalty in each gradient']:.2f}",
        f"RIF then scores {rif['all that bear on influence']:.2f}",
        f"are {shares['correctness_of_supporters']:.2f} and {shares['correctness_of_opposers']:.2f}",
        f"which gave {correct.loc['supporters only', 'tracin_p']:.2f}",
    )


def test_one_change_at_a_time():
    means = result("choices").query("n == 10").pivot_table("value", "choice", ["metric", "explainer"])
    correct, specific = means["correctness"], means["net_correctness"]
    exact, layers = correct.loc["the exact inverse"], correct.filter(like="two layers", axis=0)
    assert specific.loc["two layers", "tracin_p"] < 0.01 and specific.loc["weight of 10", "tracin"] < 0.01
    says(
        "07b",
        f"from {exact['rif_loss']:.2f} to {correct.loc['nothing', 'rif_loss']:.2f}",
        f"between {correct['if'].min():.2f} and {correct['if'].max():.2f}",
        f"falls to {exact['rif_loss']:.2f} as coded, and to {exact['rif']:.2f} as published",
        f"from {correct.loc['nothing', 'tracin_p']:.2f} to {correct.loc['two layers', 'tracin_p']:.2f}",
        f"as published to {correct.loc['weight of 10', 'tracin']:.2f}",
        f"gets {layers['tracin_p'].min():.2f} to {layers['tracin_p'].max():.2f}",
        f"stays at {layers['tracin'].min():.2f} or more",
    )
