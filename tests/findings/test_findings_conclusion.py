"""The numbers that notebook 07, the README and the replication state, against the committed results."""

import pandas as pd
from findings import AS_CODED, ROOT, printed, result, states

from exemplars.experiments.paper import paper_table2
from exemplars.experiments.scoring import mean_of_rules

ARTICLE, SIZES = "docs/replication.md", (2, 5, 10)
SWEEP, INCEPTION, OUTCOMES = result("protocols"), result("inception"), result("outcomes")
RULES = mean_of_rules(SWEEP).groupby(["protocol", "metric", "explainer", "n"])["value"].mean()
PICTURES = INCEPTION.groupby(["solver", "pixels", "metric", "explainer", "n"])["value"].mean()
AS_HARD, FULL_SIZE = PICTURES["lissa", 56], PICTURES["lissa", 160]
TWO_LAYERS = result("inception_two_layers").groupby(["metric", "explainer", "n"])["value"].mean()
VERDICTS = result("verdicts")
CODED = {("authors", "as coded"), ("paper", "as coded")}
PUBLISHED = {("authors", "published"), ("paper", "published")}
EXACT, TUNED = {("exact", "published")}, {("tuned", "published")}


def about(table, words):
    rows = table[table["claim"].str.contains(words)]
    assert rows["claim"].nunique() == 1
    return rows


def stands_under(words):
    rows = about(OUTCOMES, words).query("held > cases / 2")
    return set(zip(rows["protocol"], rows["reading"], strict=True))


def outcome_counts(reading, subject, *marks):
    rows = OUTCOMES.query("protocol == 'authors' and reading == @reading and about == @subject")
    counts = rows["outcome"].str[0].value_counts()
    assert set(counts.index) == set(marks)
    return list(counts[list(marks)])


def test_how_many_claims_are_firm():
    set_ups = result("firmness")["set-ups"]
    firm, dependent, never = (set_ups == 6).sum(), set_ups.between(1, 5).sum(), (set_ups == 0).sum()
    states("07", len(set_ups), firm, dependent, never, under="07 ·")
    for page, section in (("README.md", "What we found"), (ARTICLE, "Summary")):
        for count in (len(set_ups), firm, dependent, never):
            states(page, count, under=section)


def test_which_claims_are_firm():
    everywhere = CODED | PUBLISHED | EXACT | TUNED
    for words in ("mostly show", "fewer class outliers", "largest active domain"):
        assert stands_under(words) == everywhere
        contradicted = about(VERDICTS, words).query("verdict == 'does not hold'")
        assert set(contradicted["reading"]) == {"as coded"}
        assert set(contradicted["dataset"]) <= {"dog-fish", "InceptionV3, 160 px"}
    assert stands_under("equally relevant") == everywhere
    states("07", *about(OUTCOMES, "equally relevant").iloc[0][["held", "cases"]], under="holds under every set-up")


def test_which_choice_decides_each_of_the_others():
    assert stands_under("more uneven") == PUBLISHED | EXACT | TUNED
    assert stands_under("most relevant") == PUBLISHED | EXACT | TUNED | {("paper", "as coded")}
    assert stands_under("very low loss") == CODED
    assert stands_under("more correct than RIF") == CODED | EXACT | TUNED
    assert stands_under("more correct than TracIn") == CODED | {("paper", "published")}
    assert stands_under("still has popular") == CODED | PUBLISHED
    assert stands_under("overlap less") == PUBLISHED | TUNED
    assert stands_under("Striking") == CODED | PUBLISHED | EXACT
    assert not stands_under("Followers should") | stands_under("ambiguous cases")
    signs = RULES["authors", "sign_agreement"].xs(10, level="n")
    for page in ("07", "README.md", ARTICLE):
        states(page, f"{signs['if']:.0%}", f"{signs['dm']:.0%}")


def test_the_outcomes_under_the_authors_set_up():
    coded = outcome_counts("as coded", "explainers", "✓", "±", "✗")
    published = outcome_counts("published", "explainers", "✓", "◐", "±", "✗")
    checks = outcome_counts("as coded", "model", "✓", "◐")
    states("07", *coded, *published, under="Each claim")
    rows = OUTCOMES.query("protocol == 'authors' and reading == 'as coded' and about == 'explainers'")
    states(ARTICLE, *coded, *rows[["held", "undecided", "contradicted"]].sum(), checks[0], sum(checks))

    as_hard = VERDICTS.query("dataset == 'InceptionV3, 56 px' and reading == 'as coded'")
    verdicts = as_hard.loc[as_hard["claim"].str.match("§4.[12]"), "verdict"]
    assert "does not hold" not in set(verdicts)
    states("07", (verdicts == "holds").sum(), len(verdicts), under="Each claim")

    learned = SWEEP.query("protocol == 'authors' and metric == 'rule_accuracy'").groupby("dataset")["value"].mean()
    states("07", sum(checks), checks[0], *(f"{value:.2f}" for value in learned))
    states(ARTICLE, f"{learned['sms-rule3']:.2f}", f"{learned['sms-rule1']:.2f}", under="Table 2")


def test_the_size_that_stands_for_the_papers_pictures():
    accuracy = INCEPTION.groupby("pixels")["accuracy"].mean()
    assert (accuracy - 0.987).abs().idxmin() == 56 and INCEPTION["seed"].nunique() == 5
    states("07", 56, f"{accuracy[56]:.1%}")
    states(ARTICLE, f"{accuracy[160]:.1%}", 56, f"{accuracy[56]:.1%}")


def test_table_1_in_the_article():
    for metric in ("relevance", "active_domain_per_slot", "overlap", "correctness"):
        sources = [RULES["authors"], RULES["paper"]] if metric == "correctness" else [AS_HARD, TWO_LAYERS, FULL_SIZE]
        digits = 3 if metric == "active_domain_per_slot" else 2
        for name in AS_CODED:
            values = [printed(metric, n)[name] for n in SIZES]
            values += [source[metric, name, n] for source in sources for n in SIZES]
            states(ARTICLE, *(f"{value:.{digits}f}" for value in values), under="Table 1")
    assert len((ROOT / ARTICLE).read_text("utf-8").replace("|", " ").split()) < 2000


def test_what_matches_in_table_1():
    for n in (2, 5):
        ours, theirs = AS_HARD["relevance"].xs(n, level="n")[AS_CODED[:3]], printed("relevance", n)[AS_CODED[:3]]
        assert ours.is_monotonic_decreasing and theirs.is_monotonic_increasing
    for name in ("if", "dm", "rif_loss"):
        assert abs(RULES["authors", "correctness", name, 10] - printed("correctness")[name]) < 0.03
        for n in SIZES:
            assert 0.35 < AS_HARD["active_domain_per_slot", name, n] / printed("active_domain_per_slot", n)[name] < 0.6
            assert abs(AS_HARD["overlap", name, n] - printed("overlap", n)[name]) < 0.05
    ours, theirs = AS_HARD["relevance"].xs(10, level="n"), printed("relevance")
    leads = [each["rif_loss"] - each["if"] for each in (ours, theirs)]
    states("07", *(f"{value:.2f}" for value in (ours["rif_loss"], theirs["rif_loss"], *leads)))
    overlap = PICTURES.xs(("overlap", "if", 10), level=["metric", "explainer", "n"])
    states("07", *(f"{overlap[solver, pixels]:.2f}" for solver in ("lissa", "exact") for pixels in (160, 56)))


def test_table_2_in_the_article():
    for rule in pd.concat([result("table2"), paper_table2()]).itertuples():
        likelihoods = (rule.ll_i_before, rule.ll_i_after, rule.ll_u_before, rule.ll_u_after)
        cells = [f"{rule.acc_i_after:.2f}", *(f"{each:.1f}" for each in likelihoods), f"{rule.ps_i:.0f}"]
        states(ARTICLE, *cells, f"{rule.ps_u:.1f}", under="Table 2")


def test_the_published_methods_and_the_control():
    correct = RULES.xs(("correctness", 10), level=["metric", "n"])
    states(ARTICLE, f"{correct['authors', 'rif']:.2f}", f"{correct['authors', 'tracin']:.2f}", under="What qualifies")
    states(ARTICLE, f"{correct['exact', 'rif']:.2f}", under="What qualifies")
    states(ARTICLE, f"{correct['authors', 'hardest']:.2f}", under="What qualifies")
    states(ARTICLE, f"{correct['paper', 'tracin_p']:.2f}", under="Differences")
    states("07", f"{correct['authors', 'if'] - correct['authors', 'rif']:.2f}", under="Exercises")


def test_outliers_help_with_rules_and_not_with_ambiguity():
    gains = result("outlier_gains").pivot_table("value", ["dataset", "n"], "metric")
    assert gains["outlier_gain"].dropna().between(0.45, 0.56).all()
    assert (gains["ambiguous_gain"] - gains["clear_gain"]).abs().max() < 0.01
    states("07", 0.5, f"{gains['ambiguous_gain'].max():.2f}", under="ever help")


def test_the_variants():
    held = result("claims_by_seed").query("dataset in ['cats-dogs', 'sms']")
    relevant, domain = about(held, "most relevant"), about(held, "largest active")
    assert (relevant["both"] == "0/5").all() and (relevant["supporters"] == "5/5").all()
    assert (domain["default"] == "5/5").all() and (domain[["opposers", "absolute", "hidden"]] == "0/5").all(axis=None)


def test_the_readmes_figure_and_repairs():
    fix = result("jobs_summary").query("dataset == 'seeds 2 to 4' and metric == 'fix'").set_index("explainer")["value"]
    states("README.md", f"{fix['shortlist']:.0%}", f"{fix['rif']:.0%}")
    states("README.md", f"{result('favourites_cats-dogs').set_index('explainer').at['if', 'shown_for']:.0%}")
