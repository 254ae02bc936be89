"""What notebook 07, the README and the replication say, against the committed results."""

from findings import AS_CODED, ROOT, printed, result, says

from exemplars.experiments.paper import paper_table2
from exemplars.experiments.scoring import mean_of_rules

SIZES, NAMES = (2, 5, 10), ["IF", "DM", "TracIn", "RIF"]
SWEEP, INCEPTION = result("protocols"), result("inception")
RULES = mean_of_rules(SWEEP).groupby(["protocol", "metric", "explainer", "n"])["value"].mean()
PICTURES = INCEPTION.groupby(["solver", "pixels", "metric", "explainer", "n"])["value"].mean()
AS_HARD, FULL_SIZE = PICTURES["lissa", 56], PICTURES["lissa", 160]
CASES = result("verdicts").query("protocol == 'authors'")


def failing(words, reading="as coded"):
    """The data sets on which a claim does not hold at every N."""
    cases = CASES[CASES["claim"].str.contains(words) & (CASES["reading"] == reading)]
    assert cases["claim"].nunique() == 1
    return set(cases.loc[cases["verdict"] != "holds", "dataset"])


def table_1_rows():
    for metric in ("relevance", "active_domain_per_slot", "overlap", "correctness"):
        sources = [RULES["authors"]] if metric == "correctness" else [AS_HARD, FULL_SIZE]
        digits = 3 if metric == "active_domain_per_slot" else 2
        for name, title in zip(AS_CODED, NAMES, strict=True):
            columns = [[printed(metric, n)[name] for n in SIZES], *(source[metric, name] for source in sources)]
            yield (
                f"| {title} | " + " | ".join(", ".join(f"{v:.{digits}f}" for v in column) for column in columns) + " |"
            )


def test_the_count_of_verdicts():
    outcomes = result("outcomes").query("protocol == 'authors' and reading == 'as coded'")["outcome"]
    counts = [f"{outcome[0]} {count} {outcome[2:]}" for outcome, count in outcomes.value_counts().items()]
    for page in ("07", "README.md", "docs/replication.md"):
        says(page, f"{len(outcomes)} claims", *counts)


def test_the_size_that_stands_for_the_papers_pictures():
    accuracy = INCEPTION.groupby("pixels")["accuracy"].mean()
    assert (accuracy - 0.987).abs().idxmin() == 56 and INCEPTION["seed"].nunique() == 5
    says("07", f"At 56 pixels our model is right {accuracy[56]:.1%}")
    says("docs/replication.md", f"{accuracy[56]:.1%}", f"{accuracy[160]:.1%}")


def test_where_each_claim_fails():
    easy = {"dog-fish", "InceptionV3, 160 px"}
    assert failing("more uneven") | failing("mostly show") == easy
    assert not failing("more uneven", "published") | failing("mostly show", "published")
    assert not failing("fewer class outliers") | failing("largest active domain") | failing("most relevant")
    assert failing("equally relevant") == easy | {"sms"} and failing("overlap less") == {"sms", "dog-fish"}
    assert failing("learns each rule") == {"sms-rule1", "sms-rule3"} and not failing("Striking")
    assert "sms" not in failing("very low loss") and "sms" in failing("very low loss", "published")
    model = SWEEP.query("protocol == 'authors' and metric == 'rule_accuracy'").groupby("dataset")["value"].mean()
    says("07", "accuracies of {:.2f}, {:.2f} and {:.2f}".format(*model))
    signs = RULES["authors", "sign_agreement"].xs(10, level="n")
    for page in ("07", "README.md", "docs/replication.md"):
        says(page, f"{signs['if']:.0%} of IF's", f"only {signs['dm']:.0%} of DM's")


def test_table_1_beside_the_papers():
    says("docs/replication.md", *table_1_rows())
    assert len((ROOT / "docs/replication.md").read_text("utf-8").replace("|", " ").split()) < 1500
    for n in (2, 5):
        ours, theirs = AS_HARD["relevance"].xs(n, level="n")[AS_CODED[:3]], printed("relevance", n)[AS_CODED[:3]]
        assert ours.is_monotonic_decreasing and theirs.is_monotonic_increasing
    for n in SIZES:
        assert all(
            0.35 < AS_HARD["active_domain_per_slot", name, n] / printed("active_domain_per_slot", n)[name] < 0.6
            for name in ("if", "dm")
        )
        assert all(abs(AS_HARD["overlap", name, n] - printed("overlap", n)[name]) < 0.05 for name in ("if", "dm"))
        assert abs(AS_HARD["relevance", "rif_loss", n] - printed("relevance", n)["rif_loss"]) < 0.04
    overlap = PICTURES.xs(("overlap", "if", 10), level=["metric", "explainer", "n"])
    says(
        "07",
        f"RIF is more correct: {RULES['authors', 'correctness', 'rif_loss', 10]:.2f} against 0.30",
        f"overlap is {overlap['lissa', 160]:.2f} at full size and {overlap['lissa', 56]:.2f} at the paper's accuracy",
        f"exact inverse it is {overlap['exact', 160]:.2f} and {overlap['exact', 56]:.2f}",
    )


def test_table_2_beside_the_papers():
    ours, theirs = result("table2"), paper_table2()
    likelihoods = ["ll_u_before", "ll_u_after"]
    assert (ours[likelihoods] - theirs[likelihoods]).abs().max(axis=None) < 0.4
    says("docs/replication.md", "{:.0f}, {:.0f} and {:.0f}% against 15, 24.5 and 12%".format(*ours["ps_u"]))


def test_the_published_methods_and_the_control():
    correct = RULES.xs(("correctness", 10), level=["metric", "n"])
    says(
        "docs/replication.md",
        f"RIF scores {correct['authors', 'rif']:.2f} and TracIn {correct['authors', 'tracin']:.2f}",
        f"RIF as published scores {correct['exact', 'rif']:.2f}, and as coded {correct['exact', 'rif_loss']:.2f}",
        f"two layers it is {correct['paper', 'tracin_p']:.2f}",
        f"to everyone scores {correct['authors', 'hardest']:.2f}",
    )
    says("07", f"the lead is {correct['authors', 'if'] - correct['authors', 'rif']:.2f} under `authors`")


def test_outliers_help_with_rules_and_not_with_ambiguity():
    gains = result("outlier_gains").pivot_table("value", ["dataset", "n"], "metric")
    assert gains["outlier_gain"].dropna().between(0.45, 0.56).all()
    assert (gains["ambiguous_gain"] - gains["clear_gain"]).abs().max() < 0.01
    says("07", f"at most {gains['ambiguous_gain'].max():.2f} of relevance")


def test_the_variants():
    held = result("claims_by_seed").set_index(["claim", "dataset"])
    assert list(held.filter(regex="overlap less.*sms", axis=0).iloc[0][["both", "absolute"]]) == ["0/5", "5/5"]
    assert list(held.filter(like="most relevant", axis=0)["opposers"][:2]) == ["0/5", "0/5"]
    assert held.filter(regex="most relevant|largest active", axis=0)["hidden"].isin(["0/5", "1/5"]).all()


def test_the_readmes_repairs():
    fix = result("jobs_summary").query("dataset == 'seeds 2 to 4' and metric == 'fix'").set_index("explainer")["value"]
    says("README.md", f"mends {fix['shortlist']:.0%} of the predictions", f"against {fix['rif']:.0%} for RIF's")
