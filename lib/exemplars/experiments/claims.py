"""The paper's claims, each as comparisons that a result table can settle."""

from dataclasses import dataclass
from itertools import permutations, product

import pandas as pd

from exemplars.datasets import RULES
from exemplars.experiments.rule_learning import LEARNED
from exemplars.experiments.scoring import mean_of_rules

HOLDS, FAILS, CLOSE, UNTESTED = "holds", "does not hold", "too close to call", "not tested"
Side = str | float  # an explainer's name, or a constant


@dataclass(frozen=True)
class Claim:
    """Says that `metric` of the first of each pair, plus `slack`, exceeds that of the second, at every N."""

    wording: str
    metric: str
    pairs: tuple[tuple[Side, Side], ...]
    slack: float = 0


def _above(larger: tuple[Side, ...], smaller: tuple[Side, ...]) -> tuple[tuple[Side, Side], ...]:
    return tuple(product(larger, smaller))


_OF_RULES = ("correctness", "sign_agreement")
_PLAIN, _RIF = ("if", "dm", "tracin"), ("rif",)
CLAIMS = (
    Claim("§4.1 RIF is the most relevant of the four", "relevance", _above(_RIF, _PLAIN)),
    Claim(
        "§4.1 IF, DM and TracIn are about equally relevant (within 0.1)",
        "relevance",
        tuple(permutations(_PLAIN, 2)),
        0.1,
    ),
    Claim("§4.2 Popularity is more uneven for IF, DM and TracIn than for RIF", "top_popularity", _above(_PLAIN, _RIF)),
    Claim("§4.2 IF, DM and TracIn mostly show class outliers", "outlier_share", _above(_PLAIN, (0.5,))),
    Claim("§4.2 RIF shows fewer class outliers than they do", "outlier_share", _above(_PLAIN, _RIF)),
    Claim("§4.2 RIF has the largest active domain", "active_domain_per_slot", _above(_RIF, _PLAIN)),
    Claim("§4.2 DM and RIF overlap less than IF and TracIn", "overlap", _above(("if", "tracin"), ("dm", "rif"))),
    Claim(f"§4.3 The model learns each rule (accuracy over {LEARNED})", "rule_accuracy", (("model", LEARNED),)),
    Claim("§4.3 A rule leaves other predictions alone (over 95% unchanged)", "untouched_unchanged", (("model", 0.95),)),
    Claim(
        "§4.3 Followers support and breakers oppose (over 90%, IF and DM)",
        "sign_agreement",
        _above(("if", "dm"), (0.9,)),
    ),
    Claim("§4.3 IF and DM are more correct than RIF", "correctness", _above(("if", "dm"), _RIF)),
    Claim("§4.3 IF and DM are more correct than TracIn", "correctness", _above(("if", "dm"), ("tracin",))),
)


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Each claim on each data set of one run's table, with the comparison that is worst for the claim.

    A claim holds if every comparison's intervals are apart in its direction, and does not hold if any
    are apart the other way. The model's claims must hold for every rule, and the explainers' for the
    mean over the rules that were learned.
    """
    model = table[table["explainer"] == "model"]
    unlearned = list(model.loc[(model["metric"] == "rule_accuracy") & (model["value"] < LEARNED), "dataset"])
    usable = table[(table["explainer"] != "model") & ~table["dataset"].isin(unlearned)]
    explainers = pd.concat([usable[~usable["dataset"].isin(RULES)], mean_of_rules(usable)])
    where = pd.concat(
        [
            explainers.assign(at=[f"N = {n}" for n in explainers["n"]]),
            model.assign(at=model["dataset"], dataset="sms-rules"),
        ]
    )
    rows = []
    for claim in CLAIMS:
        for dataset, part in where[where["metric"] == claim.metric].groupby("dataset", sort=False):
            verdict, evidence = _judge(claim, part)
            flag = f"; without {', '.join(unlearned)} (not learned)" if unlearned and claim.metric in _OF_RULES else ""
            rows.append((claim.wording, dataset, verdict, evidence + flag))
    return pd.DataFrame(rows, columns=["claim", "dataset", "verdict", "evidence"])


def seeds_held(sweep: pd.DataFrame) -> pd.DataFrame:
    """For each variant of a sweep, in how many of its seeds each claim held, as text such as "4/5"."""
    runs = [verdicts(run).assign(variant=key[0]) for key, run in sweep.groupby(["variant", "seed"], sort=False)]
    groups = pd.concat(runs).groupby(["claim", "dataset", "variant"], sort=False)["verdict"]
    return groups.agg(lambda each: f"{(each == HOLDS).sum()}/{len(each)}").unstack(sort=False).reset_index()


def _judge(claim: Claim, table: pd.DataFrame) -> tuple[str, str]:
    if not {side for pair in claim.pairs for side in pair if isinstance(side, str)} <= set(table["explainer"]):
        return UNTESTED, "needs an explainer that this run left out"
    comparisons = []
    for at, part in table.groupby("at"):
        known = {row.explainer: (row.value, row.low, row.high) for row in part.itertuples()}
        for pair in claim.pairs:
            a, b = (known.get(side, (side,) * 3) for side in pair)
            rank = 2 if a[1] + claim.slack > b[2] else 0 if a[2] + claim.slack < b[1] else 1
            texts = [
                f"{s} {v:.3f} [{lo:.3f}, {hi:.3f}]" if s in known else f"{s}"
                for s, (v, lo, hi) in zip(pair, (a, b), strict=True)
            ]
            comparisons.append((rank, a[0] - b[0], f"{at}: {texts[0]} against {texts[1]}"))
    rank, _, evidence = min(comparisons)
    return (FAILS, CLOSE, HOLDS)[rank], evidence
