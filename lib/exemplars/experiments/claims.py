"""The paper's claims, each as comparisons that a result table can settle."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from exemplars.datasets import RULES
from exemplars.experiments.paper import AS_CODED, PUBLISHED
from exemplars.experiments.rule_learning import LEARNED
from exemplars.experiments.scoring import mean_of_rules

HOLDS, FAILS, CLOSE, UNTESTED = "holds", "does not hold", "too close to call", "not tested"
_WORST_FIRST = (FAILS, CLOSE, HOLDS, UNTESTED)
_CASE = ["claim", "dataset", "n", "reading"]
_READINGS = {"as coded": dict(zip(PUBLISHED, AS_CODED, strict=True)), "published": {}}  # of RIF and TracIn


class Claim(NamedTuple):
    """Says that `metric` of each of `larger`, plus `slack`, exceeds that of each of `smaller`."""

    wording: str
    metric: str
    larger: tuple[str, ...]
    smaller: tuple[str | float, ...]  # explainers' names, or a constant
    slack: float = 0


_PLAIN, _IF, _RIF, _IF_DM, _MODEL = ("if", "dm", "tracin"), ("if",), ("rif",), ("if", "dm"), ("model",)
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


def judge(table: pd.DataFrame) -> pd.DataFrame:
    """A verdict on each claim in one run's table, for each data set, N and `reading` of RIF and TracIn.

    The readings are "published" and, if the table has `tracin_p`, "as coded" by the paper's first author.
    A claim holds if every comparison's intervals are apart in its direction, and does not hold if any are apart the
    other way. Explainers are judged on each rule that the model learned, and on the mean of those, "sms-rules".
    """
    unlearned = list(table.loc[(table["metric"] == "rule_accuracy") & (table["value"] < LEARNED), "dataset"])
    usable = table[(table["explainer"] != "model") & ~table["dataset"].isin(unlearned)]
    readings = list(_READINGS) if (table["explainer"] == "tracin_p").any() else ["published"]
    found: dict[tuple, dict[str, Any]] = {}
    for row in pd.concat([table, mean_of_rules(usable)]).itertuples():
        found.setdefault((row.metric, row.dataset, row.n), {})[row.explainer] = row.value, row.low, row.high
    rows = []
    for claim, ((metric, dataset, n), known), reading in product(CLAIMS, found.items(), readings):
        if metric == claim.metric:
            rank, gap, evidence = min(_comparisons(claim, known, reading), key=lambda c: (c[0] != 3, c))
            if dataset in unlearned and claim.larger != _MODEL:
                rank, evidence = 3, "the model has not learned this rule"
            flag = f"; without {', '.join(unlearned)} (not learned)" if unlearned and dataset == "sms-rules" else ""
            rows.append((claim.wording, dataset, n, reading, _WORST_FIRST[rank], evidence + flag, gap))
    return pd.DataFrame(rows, columns=[*_CASE, "verdict", "evidence", "gap"])


def judge_seeds(runs: pd.DataFrame, by: str = "protocol") -> pd.DataFrame:
    """`judge` for each seed of each protocol. A case's verdict is that of most of the `seeds` that tested it."""
    each = pd.concat(judge(run).assign(**{by: key[0]}) for key, run in runs.groupby([by, "seed"], sort=False))
    each = each.assign(
        held=each["verdict"] == HOLDS, failed=each["verdict"] == FAILS, seeds=each["verdict"] != UNTESTED
    )
    cases = each.groupby([by, *_CASE], sort=False)[["held", "failed", "seeds"]].sum().reset_index()
    conditions = [(cases[column] > cases["seeds"] / 2, word) for column, word in (("held", HOLDS), ("failed", FAILS))]
    return cases.assign(verdict=pd.Series(CLOSE, cases.index).case_when([*conditions, (cases["seeds"] == 0, UNTESTED)]))


def summary(cases: pd.DataFrame) -> pd.DataFrame:
    """Each claim once, with its group: reproduced if it holds in every case tested, and not if it holds in none."""
    cases = cases[cases["verdict"] != UNTESTED]
    tally = (cases["verdict"] == HOLDS).groupby(cases["claim"]).agg(held="sum", cases="size")
    tally = tally.reindex([claim.wording for claim in CLAIMS], fill_value=0)
    words = [(tally["cases"] == 0, UNTESTED), (tally["held"] == tally["cases"], "✓ reproduced")]
    outcome = pd.Series("◐ in part", tally.index).case_when([*words, (tally["held"] == 0, "✗ not reproduced")])
    return tally.assign(outcome=outcome, group=list(CLAIMS.values())).reset_index()


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """The worst of `judge`'s verdicts over N, or over the rules, for each claim and data set, in its first reading."""
    cases = judge(table).drop_duplicates(["claim", "dataset", "n"])
    cases = cases[(cases["n"] == 0) | ~cases["dataset"].isin(RULES)]
    at = cases["dataset"].where(cases["n"] == 0, "N = " + cases["n"].astype(str))
    cases = cases.assign(
        dataset=cases["dataset"].where(cases["n"] > 0, "sms-rules"), evidence=at + ": " + cases["evidence"]
    )
    order = cases.assign(rank=cases["verdict"].map(_WORST_FIRST.index)).sort_values(["rank", "gap"])
    worst = order.drop_duplicates(["claim", "dataset"]).sort_index()
    return worst[["claim", "dataset", "verdict", "evidence"]].reset_index(drop=True)


def seeds_held(sweep: pd.DataFrame) -> pd.DataFrame:
    """For each variant of a sweep, in how many of its seeds each claim held at every N, as text such as "4/5"."""
    runs = [verdicts(run).assign(variant=key[0]) for key, run in sweep.groupby(["variant", "seed"], sort=False)]
    groups = pd.concat(runs).groupby(["claim", "dataset", "variant"], sort=False)["verdict"]
    held = groups.agg(lambda each: f"{(each == HOLDS).sum()}/{len(each)}")
    return held.unstack().loc[held.index.droplevel("variant").unique(), held.index.unique("variant")].reset_index()


def _comparisons(claim: Claim, known: dict[str, Any], reading: str) -> Iterator[tuple[int, float, str]]:
    """Each comparison's place in `_WORST_FIRST`, its gap, and its figures in words."""
    names: dict[Any, str] = _READINGS[reading]
    for pair in product(claim.larger, claim.smaller):
        sides: list[Any] = [names.get(side, side) for side in pair]
        if any(isinstance(side, str) and side not in known for side in sides):
            yield 3, 0, "needs an explainer that this run left out"
        elif sides[0] != sides[1]:
            a, b = (known.get(side, (side,) * 3) for side in sides)
            texts = ["{} {:.3f} [{:.3f}, {:.3f}]".format(s, *known[s]) if s in known else f"{s}" for s in sides]
            rank = 2 if a[1] + claim.slack > b[2] else 0 if a[2] + claim.slack < b[1] else 1
            yield rank, a[0] - b[0], " against ".join(texts)
