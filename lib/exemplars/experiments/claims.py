"""The paper's claims, each as comparisons that a result table can settle.

A *case* is one claim on one data set at one N. It holds, is contradicted, or is too close to call.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

import pandas as pd

from exemplars.datasets import RULES
from exemplars.experiments.paper import AS_CODED, PUBLISHED
from exemplars.experiments.rule_learning import LEARNED
from exemplars.experiments.scoring import mean_of_rules
from exemplars.metrics import Estimate

HOLDS = "holds"
FAILS = "does not hold"
CLOSE = "too close to call"
UNTESTED = "not tested"
_WORST_FIRST = (FAILS, CLOSE, HOLDS, UNTESTED)
_CASE = ["claim", "dataset", "n", "reading"]
_ALL_RULES = "sms-rules"


class Claim(NamedTuple):
    """Says that `metric` of each of `larger`, plus `slack`, exceeds that of each of `smaller`."""

    wording: str
    metric: str
    larger: tuple[str, ...]
    smaller: tuple[str | float, ...]  # explainers' names, or a constant
    slack: float = 0

    @property
    def about(self) -> str:
        """Whether it is about the "explainers", or only checks the "model" that they explain."""
        return "model" if self.larger == _MODEL else "explainers"


class Finding(NamedTuple):
    """The verdict on one comparison, its figures in words, and by how much the side that should be larger is so."""

    verdict: str
    evidence: str
    gap: float = 0


_PLAIN = ("if", "dm", "tracin")
_IF_DM = ("if", "dm")
_IF = ("if",)
_RIF = ("rif",)
_MODEL = ("model",)
GROUPS = {
    "Class outliers take over, except under RIF": (
        Claim("§4.2 Popularity is more uneven for IF, DM and TracIn than for RIF", "top_popularity", _PLAIN, _RIF),
        Claim("§4.2 IF, DM and TracIn mostly show class outliers (our bar: half)", "outlier_share", _PLAIN, (0.5,)),
        Claim("§4.2 RIF shows fewer class outliers than they do", "outlier_share", _PLAIN, _RIF),
        Claim("§4.2 RIF has the largest active domain", "active_domain_per_slot", _RIF, _PLAIN),
    ),
    "Relevance": (
        Claim("§4.1 RIF is the most relevant of the four", "relevance", _RIF, _PLAIN),
        Claim("§4.1 IF, DM and TracIn are about equally relevant (our bar: 0.1)", "relevance", _PLAIN, _PLAIN, 0.1),
    ),
    "Overlap": (Claim("§4.2 DM and RIF overlap less than IF and TracIn", "overlap", ("if", "tracin"), ("dm", "rif")),),
    "RIF's own favourites": (
        Claim("§4.2 RIF still has popular examples (our bar: chance)", "top_popularity", _RIF, ("random",)),
        Claim("§4.3 RIF rewards a very low loss (our bar: chance)", "easy_share", _RIF, (0.1,)),
    ),
    "The model learns the rules": (
        Claim(f"§4.3 The model learns each rule (our bar: {LEARNED:.0%})", "rule_accuracy", _MODEL, (LEARNED,)),
        Claim("§4.3 A rule leaves other predictions alone (our bar: 95%)", "untouched_unchanged", _MODEL, (0.95,)),
        Claim("§4.3 LL moves more for a rule's messages than for the others", "ll_contrast", _MODEL, (0,)),
        Claim("§4.3 Ps is higher for a rule's messages than for the others", "ps_contrast", _MODEL, (0,)),
    ),
    "Correctness": (
        Claim("§4.3 IF and DM are more correct than RIF", "correctness", _IF_DM, _RIF),
        Claim("§4.3 IF and DM are more correct than TracIn", "correctness", _IF_DM, ("tracin",)),
        Claim("§4.3 Followers should support, and breakers oppose (our bar: 90%)", "sign_agreement", _IF_DM, (0.9,)),
    ),
    "Class outliers can be the right explanation": (
        Claim("§5 Striking the class outliers from IF's explanations costs correctness", "outlier_gain", _IF, (0,)),
        Claim("§1, §5 Outliers help to explain ambiguous cases (our test: relevance)", "ambiguous_gain", _IF, (0,)),
    ),
}
CLAIMS = {claim: group for group, claims in GROUPS.items() for claim in claims}


def judge(table: pd.DataFrame, as_coded: bool | None = None) -> pd.DataFrame:
    """A verdict on each claim in one run's table, for each data set, N and `reading` of RIF and TracIn.

    A claim holds if every comparison's intervals are apart in its direction. It does not hold if any are apart the
    other way, and is otherwise too close to call. Explainers are judged on each rule that the model learned, and on
    the mean of the learned SMS rules, "sms-rules".

    Parameters
    ----------
    table : DataFrame
        A tidy table of one seed, such as `experiments.sweep.results` gives.
    as_coded : bool, optional
        Whether to judge RIF and TracIn "as coded" by the paper's first author, as well as "published". By default
        that is done if the table has `tracin_p`.

    Returns
    -------
    DataFrame
        The columns `claim`, `dataset`, `n`, `reading` and `verdict`, with the `evidence` and the `gap` of the
        comparison that fared worst.

    Examples
    --------
    >>> from exemplars.experiments.claims import judge
    >>> from exemplars.experiments.sweep import read_sweep
    >>> run = read_sweep(by="protocol").query("protocol == 'exact' and dataset == 'sms' and seed == 0")
    >>> judge(run).query("claim.str.contains('largest active domain')")["verdict"].tolist()
    ['holds', 'holds', 'holds']
    """
    if as_coded is None:
        as_coded = "tracin_p" in set(table["explainer"])
    readings = ["as coded", "published"] if as_coded else ["published"]

    unlearned = list(table.loc[(table["metric"] == "rule_accuracy") & (table["value"] < LEARNED), "dataset"])
    usable = table[(table["explainer"] != "model") & ~table["dataset"].isin(unlearned)]
    estimates: dict[tuple[str, str, int], dict[str, Estimate]] = {}
    for row in pd.concat([table, mean_of_rules(usable)]).itertuples():
        by_explainer = estimates.setdefault((row.metric, row.dataset, row.n), {})
        by_explainer[row.explainer] = Estimate(row.value, row.low, row.high)

    rows = []
    for claim, (metric, dataset, n), reading in product(CLAIMS, estimates, readings):
        if metric != claim.metric:
            continue
        finding = _worst(list(_findings(claim, estimates[metric, dataset, n], reading)))
        if dataset in unlearned and claim.about == "explainers":
            finding = Finding(UNTESTED, "the model has not learned this rule", finding.gap)
        if dataset == _ALL_RULES and unlearned:
            finding = finding._replace(evidence=f"{finding.evidence}; without {', '.join(unlearned)} (not learned)")
        rows.append((claim.wording, dataset, n, reading, *finding))
    return pd.DataFrame(rows, columns=[*_CASE, *Finding._fields])


def judge_seeds(runs: pd.DataFrame, by: str = "protocol", as_coded: bool | None = None) -> pd.DataFrame:
    """`judge` for each seed. A case's verdict is that of most of the seeds that tested it.

    Parameters
    ----------
    runs : DataFrame
        A tidy table of several seeds.
    by : str
        The column that tells set-ups apart. Each is judged by itself.
    as_coded : bool, optional
        As for `judge`.

    Returns
    -------
    DataFrame
        For each case, the number of `seeds` that tested it, in how many it `held` and `failed`, and its `verdict`.

    Examples
    --------
    >>> from exemplars.experiments.claims import judge_seeds
    >>> from exemplars.experiments.sweep import read_sweep
    >>> runs = read_sweep(by="protocol").query("protocol == 'exact' and dataset == 'sms' and n == 10")
    >>> judge_seeds(runs).query("claim.str.contains('largest active domain')")["held"].tolist()
    [5]
    """
    grouped = runs.groupby([by, "seed"], sort=False)
    judged = pd.concat(judge(run, as_coded).assign(**{by: set_up}) for (set_up, _), run in grouped)
    judged["held"] = judged["verdict"] == HOLDS
    judged["failed"] = judged["verdict"] == FAILS
    judged["seeds"] = judged["verdict"] != UNTESTED
    cases = judged.groupby([by, *_CASE], sort=False)[["held", "failed", "seeds"]].sum().reset_index()
    cases["verdict"] = [_majority(case.held, case.failed, case.seeds) for case in cases.itertuples()]
    return cases


def summary(cases: pd.DataFrame) -> pd.DataFrame:
    """Each claim once, with the number of its cases that held, were undecided and were contradicted.

    The `outcome` puts those counts into words:

    - "✓ reproduced": every case held.
    - "◐ in part": some held, and the rest were too close to call.
    - "± mixed": some held, and some were contradicted.
    - "✗ not reproduced": none held, and most were contradicted.
    - "? undecided": none held, and at least half were too close to call.

    Parameters
    ----------
    cases : DataFrame
        The result of `judge` or `judge_seeds`, for one set-up and one reading.

    Returns
    -------
    DataFrame
        The columns `claim`, `held`, `cases`, `outcome`, `group`, `undecided`, `contradicted` and `about`. The last
        is "model" for a check that the model learned the rules, and otherwise "explainers".

    Examples
    --------
    >>> from exemplars.experiments.claims import judge_seeds, summary
    >>> from exemplars.experiments.sweep import read_sweep
    >>> runs = read_sweep(by="protocol").query("protocol == 'exact' and dataset == 'sms'")
    >>> summary(judge_seeds(runs)).loc[3, ["claim", "outcome"]].tolist()
    ['§4.2 RIF has the largest active domain', '✓ reproduced']
    """
    rows = []
    for claim, group in CLAIMS.items():
        its_verdicts = cases.loc[cases["claim"] == claim.wording, "verdict"].tolist()
        held = its_verdicts.count(HOLDS)
        undecided = its_verdicts.count(CLOSE)
        contradicted = its_verdicts.count(FAILS)
        rows.append(
            {
                "claim": claim.wording,
                "held": held,
                "cases": held + undecided + contradicted,
                "outcome": _outcome(held, undecided, contradicted),
                "group": group,
                "undecided": undecided,
                "contradicted": contradicted,
                "about": claim.about,
            }
        )
    return pd.DataFrame(rows)


def verdicts(table: pd.DataFrame, as_coded: bool | None = None) -> pd.DataFrame:
    """The worst of `judge`'s verdicts for each claim and data set, over N or over the SMS rules.

    Parameters
    ----------
    table : DataFrame
        A tidy table of one seed.
    as_coded : bool, optional
        As for `judge`. Where there are two readings, this takes "as coded".

    Returns
    -------
    DataFrame
        The columns `claim`, `dataset`, `verdict` and `evidence`.

    Examples
    --------
    >>> from exemplars.experiments.claims import verdicts
    >>> from exemplars.experiments.sweep import read_sweep
    >>> run = read_sweep(by="protocol").query("protocol == 'exact' and dataset == 'sms' and seed == 0")
    >>> verdicts(run).loc[3, ["claim", "verdict"]].tolist()
    ['§4.2 RIF has the largest active domain', 'holds']
    """
    cases = judge(table, as_coded).drop_duplicates(["claim", "dataset", "n"])
    on_one_rule = cases["dataset"].isin(RULES)
    of_the_model = cases["n"] == 0
    where = cases["dataset"].where(of_the_model, "N = " + cases["n"].astype(str))
    cases = cases.assign(
        dataset=cases["dataset"].mask(on_one_rule, _ALL_RULES),
        evidence=where + ": " + cases["evidence"],
        rank=cases["verdict"].map(_WORST_FIRST.index),
    )
    cases = cases[of_the_model | ~on_one_rule]  # the explainers are judged on the mean of the rules
    worst = cases.sort_values(["rank", "gap"]).drop_duplicates(["claim", "dataset"]).sort_index()
    return worst[["claim", "dataset", "verdict", "evidence"]].reset_index(drop=True)


def seeds_held(sweep: pd.DataFrame) -> pd.DataFrame:
    """For each variant of a sweep, in how many of its seeds each claim held at every N.

    Parameters
    ----------
    sweep : DataFrame
        A tidy table with a column `variant`, as in `sweep_full.csv`.

    Returns
    -------
    DataFrame
        A row for each claim and data set, and a column for each variant, with text such as "4/5".

    Examples
    --------
    >>> from exemplars.experiments.claims import seeds_held
    >>> from exemplars.experiments.sweep import read_sweep
    >>> seeds_held(read_sweep().query("variant == 'default' and dataset == 'sms'")).loc[2].tolist()
    ['§4.2 RIF shows fewer class outliers than they do', 'sms', '5/5']
    """
    runs = sweep.groupby(["variant", "seed"], sort=False)
    judged = pd.concat(verdicts(run).assign(variant=variant) for (variant, _), run in runs)
    counts = judged.pivot_table(
        "verdict",
        index=["claim", "dataset"],
        columns="variant",
        aggfunc=lambda by_seed: f"{(by_seed == HOLDS).sum()}/{len(by_seed)}",
        sort=False,
    )
    in_order = pd.MultiIndex.from_frame(judged[["claim", "dataset"]].drop_duplicates())
    return counts.reindex(in_order, columns=judged["variant"].unique()).reset_index()


def _findings(claim: Claim, estimates: Mapping[str, Estimate], reading: str) -> Iterator[Finding]:
    """One for each pair of sides that the claim compares."""
    forms: dict[str | float, str] = dict(zip(PUBLISHED, AS_CODED, strict=True)) if reading == "as coded" else {}
    for pair in product(claim.larger, claim.smaller):
        larger, smaller = (forms.get(side, side) for side in pair)
        missing = [side for side in (larger, smaller) if isinstance(side, str) and side not in estimates]
        if missing:
            yield Finding(UNTESTED, f"needs {missing[0]}, which this run left out")
        elif larger != smaller:
            yield _compare(larger, smaller, estimates, claim.slack)


def _compare(larger: str | float, smaller: str | float, estimates: Mapping[str, Estimate], slack: float) -> Finding:
    first, first_text = _side(larger, estimates)
    second, second_text = _side(smaller, estimates)
    if first.low + slack > second.high:
        verdict = HOLDS
    elif first.high + slack < second.low:
        verdict = FAILS
    else:
        verdict = CLOSE
    return Finding(verdict, f"{first_text} against {second_text}", first.value - second.value)


def _side(side: str | float, estimates: Mapping[str, Estimate]) -> tuple[Estimate, str]:
    """An explainer's estimate, or a constant as an interval of no width, and the same in words."""
    if not isinstance(side, str):
        return Estimate(side, side, side), str(side)
    estimate = estimates[side]
    return estimate, f"{side} {estimate.value:.3f} [{estimate.low:.3f}, {estimate.high:.3f}]"


def _worst(findings: list[Finding]) -> Finding:
    """A claim is untested if any of its comparisons is, and otherwise fares as its worst one does."""
    for finding in findings:
        if finding.verdict == UNTESTED:
            return finding
    return min(findings, key=lambda finding: (_WORST_FIRST.index(finding.verdict), finding.gap))


def _majority(held: int, failed: int, seeds: int) -> str:
    if seeds == 0:
        return UNTESTED
    if held > seeds / 2:
        return HOLDS
    if failed > seeds / 2:
        return FAILS
    return CLOSE


def _outcome(held: int, undecided: int, contradicted: int) -> str:
    if held and contradicted:
        return "± mixed"
    if held and undecided:
        return "◐ in part"
    if held:
        return "✓ reproduced"
    if contradicted > undecided:
        return "✗ not reproduced"
    return "? undecided" if undecided else UNTESTED
