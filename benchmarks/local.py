"""`local` against the bound and `if_knn`, on test explananda. docs/results.md explains each figure.

    python benchmarks/local.py [CASE ...] [--data NAME ...] [--seeds 5]

Each case replaces its own rows of figures/local.csv. `dog-fish` is included where its photographs are present.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from networks import train
from torch import nn

import exemplars as ex
from exemplars import datasets, metrics
from exemplars.experiments.faithfulness import margin_drops
from exemplars.explainers.beyond.local import MAX_OVERLAP
from exemplars.explainers.beyond.pricing import Problem, joined
from exemplars.frontier import best_supporters
from exemplars.metrics.explanations import is_outlier

RESULTS = Path(__file__).parents[1] / "figures" / "local.csv"
N, RETRAINED = 10, 100
Rows = Iterator[tuple[str, str, float]]  # explainer, metric, value


def plain(name: str, seed: int, protocol: str = "exact", **changes: object) -> ex.Study:
    return ex.Study(name, ex.Settings(protocol=protocol, seed=seed, backend="closed_form", **changes))


def imbalanced(name: str, seed: int) -> ex.Study:
    """One training and one test row of the second class to 200 of the first."""
    study = plain(name, seed)
    labels = study.data.labels
    kept, test = (
        rows[(labels[rows] == 0) | (np.cumsum(labels[rows] == 1) <= (labels[rows] == 0).sum() // 200)]
        for rows in (study.data.train, study.data.test)
    )
    return study.varied(replace(study.data, train=kept, test=test))


def network(name: str, seed: int) -> ex.Study:
    """A small convolutional network, trained on the pixels and explained through all its layers."""
    data = datasets.load(name, seed)
    x, y = torch.tensor(data.items).permute(0, 3, 1, 2) / 127.5 - 1, torch.tensor(data.labels)

    def make() -> nn.Module:
        layers = [nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU(), nn.Flatten()]
        return nn.Sequential(*layers, nn.Linear(16 * 7 * 7, 16), nn.ReLU(), nn.Linear(16, 1))

    model = train(make, 15, 2e-3, x[data.train], y[data.train], seed, decay=1e-3)
    trained = ex.wrap(model, x[data.train], y[data.train], l2=1e-3)
    return ex.Study.from_model(trained, x[data.test], y[data.test], ex.Settings(protocol="exact", seed=seed), name)


CASES: dict[str, tuple[Callable[[str, int], ex.Study], tuple[str, ...]]] = {
    "exact": (plain, ("cats-dogs", "dog-fish", "sms")),
    "two-layers": (lambda *which: plain(*which, hidden=32), ("cats-dogs", "dog-fish", "sms")),
    "tuned": (lambda *which: plain(*which, "tuned"), ("cats-dogs", "dog-fish", "sms")),
    "frozen": (lambda *which: plain(*which, "tuned", hidden=32), ("cats-dogs", "sms")),
    "frozen-both": (lambda *which: plain(*which, "tuned", hidden=32, select="both"), ("cats-dogs", "sms")),
    "imbalanced": (imbalanced, ("sms",)),
    "network": (network, ("cats-dogs",)),
}


def taken(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, indices, 1)


def last_below(choose: Callable[[float], np.ndarray], cosine: np.ndarray, relevance: float, steps: int) -> np.ndarray:
    """By bisection of a knob from 0 to 1: the choice whose relevance is just short of the one given."""
    low, high = 0.0, 1.0
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = (middle, high) if metrics.relevance(choose(middle), cosine) <= relevance else (low, middle)
    return choose(low)


def bound(effect: np.ndarray, cosine: np.ndarray, relevance: float) -> np.ndarray:
    """For each explanandum, what it holds when N supporters each hold the most that this mean relevance allows."""

    def choose(knob: float) -> np.ndarray:
        return best_supporters(effect, cosine, effect.max() * np.exp(24 * knob - 12), N)

    return taken(effect, last_below(choose, cosine, relevance, 14)).sum(1)


def capped_bound(effect: np.ndarray, cosine: np.ndarray, relevance: float) -> float:
    """No N supporters with this relevance and an overlap within the cap hold more, by weak duality."""
    problem = Problem(lambda: [(torch.tensor(effect), torch.tensor(cosine))], {1: N}, effect.shape[1])
    ends = map(joined, problem.ranked(lambda size, _: size, lambda _, near: near))
    closeness, price, *_ = problem.settle(relevance, MAX_OVERLAP, *ends)
    merit = np.where(effect > 0, effect, -np.inf) + closeness * (cosine - relevance) - price.numpy()
    # Two explanations with k examples in common overlap by at least k / (2N - 1), which limits the popularities.
    squares = ((len(effect) - 1) * MAX_OVERLAP * (2 * N - 1) + N) / len(effect)
    return np.sort(merit)[:, -N:].sum(1).mean() + np.sqrt(squares) * float(price.norm())


def among_neighbours(study: ex.Study, cosine: np.ndarray, relevance: float) -> np.ndarray:
    """The supporters of `if_knn`, with its k set on these very explananda to just short of the relevance."""

    def supporters(knob: float) -> np.ndarray:
        options = study.settings.options("if_knn") | {"k": round(len(study.y_train) ** (1 - knob))}
        return ex.EXPLAINERS["if_knn"](study.trained, **options).top(study.x[:RETRAINED], N, "supporters").indices

    return last_below(supporters, cosine, relevance, 8)


def measure(study: ex.Study, thorough: bool) -> Rows:
    vectors, margins, select = study.features.x, study.margins[study.rows], study.settings.select
    effect, cosine = (
        study.explainer("local").effects(study.x),
        metrics.cosine(vectors[study.rows], vectors[study.data.train]),
    )
    quarters, ten = np.array_split(np.argsort(margins), 4), {}
    for name in ("if", "rif", "local"):
        scores = study.explainer(name).scores(study.x)
        shown, ten[name] = ex.top_n(scores, N, select).indices, ex.top_n(scores, N, "supporters").indices
        yield name, "relevance_5", metrics.relevance(shown[:, :5], cosine)
        yield name, "relevance_10", metrics.relevance(shown, cosine)
        yield name, "overlap_5", metrics.overlap(shown[:, :5])
        yield name, "supporters_overlap", metrics.overlap(ten[name])
        yield name, "held", taken(effect, ten[name]).sum(1).mean()
        for number, quarter in enumerate(quarters, 1):
            yield name, f"outlier_share_q{number}", is_outlier(study.losses)[shown[quarter, :5]].mean()
    relevance, held = metrics.relevance(ten["local"], cosine), taken(effect, ten["local"]).sum(1)
    most = bound(effect, cosine, relevance)
    yield "local", "share", held.mean() / most.mean()
    for number, quarter in enumerate(quarters, 1):
        yield "local", f"share_q{number}", held[quarter].mean() / most[quarter].mean()
    if thorough:
        yield "local", "share_capped", held.mean() / min(most.mean(), capped_bound(effect, cosine, relevance))
        ten, near = {name: indices[:RETRAINED] for name, indices in ten.items()}, cosine[:RETRAINED]
        ten["if_knn"] = among_neighbours(study, near, metrics.relevance(ten["local"], near))
        for name, indices in ten.items():
            yield name, "retrained_relevance", metrics.relevance(indices, near)
            yield name, "retrained_overlap", metrics.overlap(indices)
            yield name, "estimated_drop", taken(effect[:RETRAINED], indices).sum(1).mean()
            yield name, "margin_drop", margin_drops(study.trained, study.x[:RETRAINED], indices).mean()


def memory() -> Rows:
    """The process's peak, so run this case alone or first."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200_000, 8))
    trained = ex.fit(x, x[:, 0] + rng.normal(size=len(x)) > 0)
    for name in ("if", "local"):
        start = time.process_time()
        ex.EXPLAINERS[name](trained, "closed_form").top(x[:100], 5)
        yield name, "seconds", time.process_time() - start
        yield (
            name,
            "peak_mb",
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 1024),
        )


def save(case: str, dataset: str, runs: list[Rows]) -> None:
    rows = [(case, dataset, seed, *row) for seed, run in enumerate(runs) for row in run]
    table = pd.DataFrame(rows, columns=["case", "dataset", "seed", "explainer", "metric", "value"])
    print(case, dataset, table.pivot_table("value", "metric", "explainer", sort=False).round(4), sep="\n", flush=True)
    others = [pd.read_csv(RESULTS).query("case != @case or dataset != @dataset")] if RESULTS.exists() else []
    pd.concat([*others, table]).sort_values(["case", "dataset"], kind="stable").round(5).to_csv(RESULTS, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of memory, {', '.join(CASES)}")
    parser.add_argument("--data", nargs="+", default=datasets.present())
    parser.add_argument("--seeds", type=int, default=5)
    asked = parser.parse_args()
    for case in asked.cases or ["memory", *CASES]:
        if case == "memory":
            save(case, "normal", [memory()])
            continue
        make, names = CASES[case]
        for name in filter(asked.data.__contains__, names):
            save(case, name, [list(measure(make(name, seed), case == "exact")) for seed in range(asked.seeds)])
