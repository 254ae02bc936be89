"""Our anchors beside anchor-exp's and alibi's, on the first 100 people of Adult's test table.

    python benchmarks/anchors.py                          # ours; the peers' stored lines are kept
    python benchmarks/anchors.py exemplars anchor-exp     # pip install --no-deps anchor-exp==0.0.2.0 lime==0.2.0.1
    python benchmarks/anchors.py alibi                    # in an environment of its own: see docs/results.md

Every explainer calls the same function: a 100-tree forest on integer-coded categories, which is the peers' own
input format. Those named take turns row by row, on one thread, and are timed in CPU seconds. Each printed rule is
then judged by the code in this file, which uses nobody's own estimates or sampler.
"""

import argparse
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from exemplars.anchors import AnchorExplainer
from exemplars.datasets import load_adult
from exemplars.surveys import fit_forest

THRESHOLD = 0.95
FRESH_SAMPLES = 20_000
Box = dict[int, tuple[float, float]]  # A rule: for some columns, the lowest and highest value allowed.


class Claim(NamedTuple):
    """What an explainer says about a row. `accepted`: it presents the rule as meeting the threshold."""

    box: Box
    precision: float
    accepted: bool


class Model:
    """The forest as a function from coded rows to 0 or 1, with a count of its work."""

    def __init__(self, forest: Any) -> None:
        self.forest, self.calls, self.rows = forest, 0, 0

    def __call__(self, rows: Any) -> np.ndarray:
        self.calls += 1
        self.rows += len(rows)
        return self.forest.predict(np.asarray(rows))


def ours(model: Model, train: pd.DataFrame, categorical: list[str], seed: int) -> Callable[[np.ndarray], Claim]:
    explainer = AnchorExplainer(model, train, categorical_features=categorical, seed=seed)

    def explain(row: np.ndarray) -> Claim:
        anchor = explainer.explain(dict(zip(train.columns, row, strict=True)), THRESHOLD)
        return Claim(parse(list(map(str, anchor.conditions)), train), anchor.precision, anchor.certified)

    return explain


def category_names(train: pd.DataFrame, categorical: list[str]) -> dict[int, list[str]]:
    return {train.columns.get_loc(c): [str(code) for code in range(train[c].max() + 1)] for c in categorical}


def anchor_exp(
    model: Model, train: pd.DataFrame, categorical: list[str], seed: int, bins: str = "quartile"
) -> Callable[[np.ndarray], Claim]:
    from anchor.anchor_tabular import AnchorTabularExplainer

    np.random.seed(seed)  # It draws from NumPy's global generator.
    names = category_names(train, categorical)
    explainer = AnchorTabularExplainer(["<=50K", ">50K"], list(train), train.to_numpy(float), names, discretizer=bins)

    def explain(row: np.ndarray) -> Claim:
        anchor = explainer.explain_instance(row, model, threshold=THRESHOLD)
        return Claim(parse(anchor.names(), train), anchor.precision(), anchor.precision() >= THRESHOLD)

    return explain


def alibi(model: Model, train: pd.DataFrame, categorical: list[str], seed: int) -> Callable[[np.ndarray], Claim]:
    from alibi.explainers import AnchorTabular

    explainer = AnchorTabular(model, list(train), category_names(train, categorical), seed=seed)
    explainer.fit(train.to_numpy(float))

    def explain(row: np.ndarray) -> Claim:
        anchor = explainer.explain(row, threshold=THRESHOLD)
        return Claim(parse(anchor.anchor, train), float(anchor.precision), anchor.precision >= THRESHOLD)

    return explain


EXPLAINERS = {
    "exemplars": ours,
    "anchor-exp": anchor_exp,
    "anchor-exp, deciles": partial(anchor_exp, bins="decile"),
    "alibi": alibi,
}


def parse(conditions: list[str], train: pd.DataFrame) -> Box:
    """Read a printed rule. Every value in the table is a whole number, so `> x` is `>= floor(x) + 1`."""
    box: Box = {}
    for text in conditions:
        match = re.fullmatch(r"(?:(\S+) (<=?) )?(\S+) (=|<=|>=|>) (\S+)", text)
        assert match, text
        before, opens, name, sign, after = match.groups()
        low = float(before) if before else -np.inf if sign == "<=" else float(after)
        strict = opens == "<" or sign == ">"
        low, high = np.floor(low) + 1 if strict else low, float(after) if sign in ("=", "<=") else np.inf
        earlier = box.get(train.columns.get_loc(name), (low, high))
        box[train.columns.get_loc(name)] = (max(low, earlier[0]), min(high, earlier[1]))
    return box


def inside(box: Box, rows: np.ndarray) -> np.ndarray:
    mask = np.ones(len(rows), dtype=bool)
    for column, (low, high) in box.items():
        mask &= (low <= rows[:, column]) & (rows[:, column] <= high)
    return mask


def perturb(box: Box, train: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The distribution that ours and anchor-exp target: training rows, with the values that break the rule redrawn."""
    rows = train[rng.integers(len(train), size=FRESH_SAMPLES)]
    for column, bounds in box.items():
        breaks = ~inside({column: bounds}, rows)
        allowed = train[inside({column: bounds}, train), column]
        rows[breaks, column] = rng.choice(allowed if len(allowed) else [bounds[0]], breaks.sum())
    return rows


def task(seed: int) -> tuple[Model, pd.DataFrame, np.ndarray, list[str]]:
    """The forest, the coded training and test rows, and the columns that are categories."""
    raw_train, raw_test = load_adult()
    income, raw_test = (raw_train.pop("income") == ">50K").astype(int), raw_test.drop(columns="income")
    pipeline = fit_forest(raw_train, income, trees=100, seed=seed)
    categorical = list(raw_train.select_dtypes(exclude="number"))
    columns = [*categorical, *raw_train.select_dtypes("number")]  # The order in which the encoder gives them.
    frame = pd.DataFrame(pipeline[0].transform(raw_train), columns=columns)
    return Model(pipeline[-1]), frame, pipeline[0].transform(raw_test).astype(float), categorical


def measure(names: list[str], rows: range, seed: int) -> pd.DataFrame:
    """One line for each explainer and row."""
    model, frame, test, categorical = task(seed)
    explainers = {name: EXPLAINERS[name](model, frame, categorical, seed) for name in names}
    train, rng, predictions, lines = frame.to_numpy(float), np.random.default_rng(seed), model(test), []
    for row in rows:
        for name, explain in explainers.items():
            model.calls = model.rows = 0
            start = time.process_time()
            claim = explain(test[row])
            cost = {"seconds": time.process_time() - start, "model_calls": model.calls, "rows_predicted": model.rows}
            others = inside(claim.box, test) & (np.arange(len(test)) != row)
            lines.append(
                {"explainer": name, "row": row, "prediction": predictions[row], "accepted": claim.accepted}
                | {"claimed_precision": claim.precision}
                | {"fresh_precision": np.mean(model(perturb(claim.box, train, rng)) == predictions[row])}
                | {"real_rows": others.sum(), "real_hits": np.sum(predictions[others] == predictions[row])}
                | {"coverage": inside(claim.box, train).mean(), "features": len(claim.box), **cost}
            )
    return pd.DataFrame(lines)


def summarise(lines: pd.DataFrame) -> pd.Series:
    accepted = lines[lines["accepted"]]
    real = lines["real_hits"] / lines["real_rows"]  # Missing where a rule covers nobody else.
    return pd.Series(
        {
            "rows": len(lines),
            "accepted": len(accepted),
            "accepted, under the threshold": (accepted["fresh_precision"] < THRESHOLD).sum(),
            "fresh precision": lines["fresh_precision"].mean(),
            "real precision": real.mean(),
            "rules that cover no other test row": real.isna().sum(),
            "rules with coverage under 0.1%": (lines["coverage"] < 0.001).sum(),
            **lines[["coverage", "features", "seconds", "model_calls", "rows_predicted"]].mean(),
            "median seconds": lines["seconds"].median(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("explainers", nargs="*", default=["exemplars"], help=f"any of {list(EXPLAINERS)}")
    parser.add_argument("--first", type=int, default=0, help="the test row to start from")
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "anchors.csv")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        lines = measure(arguments.explainers, range(arguments.first, arguments.first + arguments.rows), arguments.seed)
    if arguments.out.exists():
        lines = pd.concat([pd.read_csv(arguments.out), lines]).drop_duplicates(["explainer", "row"], keep="last")
        lines = lines.sort_values(["row", "explainer"])
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    lines.to_csv(arguments.out, index=False, float_format="%.6g")
    for title, part in (("All rows", lines), ("Rows predicted >50K", lines[lines["prediction"] == 1])):
        table = pd.DataFrame({name: summarise(group) for name, group in part.groupby("explainer", sort=False)})
        print(f"\n{title}\n{table.round(4).to_string()}")


if __name__ == "__main__":
    main()
