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
