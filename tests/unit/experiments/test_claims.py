"""The verdicts on made-up results, whose right verdicts are plain."""

import pandas as pd
import pytest

from exemplars.experiments import claims
from exemplars.experiments.scoring import COLUMNS


def correctness(seed=0, **values):
    rows = [
        ("sms-rule1", seed, name, n, "correctness", value, value - 0.02, value + 0.02)
        for name, at_n in values.items()
        for n, value in zip((2, 10), at_n, strict=True)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def test_a_verdict_for_each_n_and_reading_and_one_outcome_for_each_claim():
    published, as_coded = {"tracin": (0.9, 0.6), "rif": (0.79, 0.9)}, {"tracin_p": (0.9, 0.9), "rif_loss": (0.1, 0.1)}
    cases = claims.judge(correctness(**{"if": (0.8, 0.8)}, dm=(0.8, 0.8), **published, **as_coded))
    mean = cases[cases["dataset"] == "sms-rules"]
    assert list(zip(mean["n"], mean["reading"], mean["verdict"], strict=True)) == [
        (2, "as coded", claims.HOLDS),
        (2, "published", claims.CLOSE),
        (10, "as coded", claims.HOLDS),
        (10, "published", claims.FAILS),
        (2, "as coded", claims.FAILS),
        (2, "published", claims.FAILS),
        (10, "as coded", claims.FAILS),
        (10, "published", claims.HOLDS),
    ]
    coded, printed = (claims.summary(part) for _, part in mean.groupby("reading"))
    assert list(coded["claim"]) == [claim.wording for claim in claims.CLAIMS]
    assert list(coded.query("cases > 0")["outcome"]) == ["✓ reproduced", "✗ not reproduced"]
    assert printed.query("cases > 0")[["held", "undecided", "contradicted", "cases", "outcome"]].values.tolist() == [
        [0, 1, 1, 2, "? undecided"],
        [1, 0, 1, 2, "± mixed"],
    ]


@pytest.mark.parametrize(
    ("tracin", "outcome"),
    [((0.8, 0.8), "? undecided"), ((0.8, 0.5), "◐ in part"), ((0.9, 0.9), "✗ not reproduced")],
)
def test_a_case_that_is_too_close_to_call_is_never_counted_as_refuted(tracin, outcome):
    table = correctness(**{"if": (0.8, 0.8)}, dm=(0.8, 0.8), tracin=tracin).assign(dataset="a rule of my own")
    outcomes = claims.summary(claims.judge(table))
    assert list(outcomes.query("cases > 0")["outcome"]) == [outcome]
    assert list(outcomes["about"]).count("model") == 4
    assert "needs rif" in claims.verdicts(table).loc[0, "evidence"]


def test_a_case_takes_the_verdict_of_most_seeds():
    tracin = [(0.5, 0.9), (0.5, 0.8), (0.9, 0.5)]
    runs = pd.concat(correctness(seed, **{"if": (0.8, 0.8)}, dm=(0.8, 0.8), tracin=t) for seed, t in enumerate(tracin))
    cases = claims.judge_seeds(runs.assign(protocol="authors")).query("dataset == 'sms-rules'")
    assert cases[["held", "failed", "seeds", "verdict"]].to_numpy().tolist() == [
        *[[0, 0, 0, claims.UNTESTED]] * 2,
        [2, 1, 3, claims.HOLDS],
        [1, 1, 3, claims.CLOSE],
    ]
