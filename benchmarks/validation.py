"""How the default settings were chosen: on four folds of seed 0's training rows, never on test rows.

    python benchmarks/validation.py [l2] [rules] [datamodels]

Each grid is written to benchmarks/results/validation_NAME.csv.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import exemplars as ex
from exemplars import datasets, metrics
from exemplars.models import retrain

Rows = Iterator[dict[str, Any]]
PLAIN = [name for name in datasets.present() if name not in datasets.RULES]


def folds(name: str, count: int = 4, **options: Any) -> Iterator[ex.Study]:
    settings = ex.Settings(backend="closed_form", **options)
    data = datasets.load(name, breakers=settings.breakers)
    return (ex.Study(datasets.validation(data, fold), settings) for fold in range(count))


def l2() -> Rows:
    """The lowest log loss wins."""
    for name, value in product(PLAIN, (1e-4, 1e-3, 1e-2)):
        for study in folds(name, l2=value):
            sign = np.where(study.predictions == study.data.labels, 1, -1)
            loss = np.logaddexp(0, -sign * study.margins)[study.data.test].mean()
            yield {"case": f"{name} l2={value}", "log_loss": loss, "accuracy": study.accuracy}


def rules() -> Rows:
    """The best accuracy on the hardest rule wins, among settings that get 95% of the other messages right."""
    grid = [(4, *rest) for rest in product((1e-3, 1e-2), (0.1, 0.25), (1, 5, 10, 20))]
    for layer, value, breakers, weight in grid + [(layer, 1e-2, 0.1, 10) for layer in (2, 8, 12)]:
        case = f"layer={layer} l2={value} breakers={breakers} rule_weight={weight}"
        for name, rule in datasets.RULES.items():
            for study in folds(name, layer=layer, l2=value, breakers=breakers, rule_weight=weight):
                meets, test = study.data.meets_rule, study.data.test
                others = (study.predictions == study.data.labels)[test[~meets[test]]].mean()
                learned = (study.predictions[test[meets[test]]] == rule.label).mean()
                yield {"case": case, name: learned, f"{name} others": others}


def datamodels() -> Rows:
    """The best mean LDS wins."""
    for name in ("cats-dogs", "sms"):
        for study in folds(name, 1, explananda=150):
            held_out = study.held_out_subsets()
            actual = retrain(study.trained, held_out).margins(study.x).T
            for fraction, sparsity in product((0.3, 0.5), (0.01, 0.03, 0.1)):
                scores = ex.EXPLAINERS["dm"](study.trained, fraction=fraction, sparsity=sparsity).scores(study.x)
                lds = metrics.rank_correlations(scores @ held_out.T, actual).mean()
                yield {"case": f"fraction={fraction} sparsity={sparsity}", name: lds}


if __name__ == "__main__":
    grids = {grid.__name__: grid for grid in (l2, rules, datamodels)}
    for chosen in sys.argv[1:] or grids:
        table = pd.DataFrame(grids[chosen]()).groupby("case", sort=False).mean().round(4)
        table.to_csv(Path(__file__).parent / "results" / f"validation_{chosen}.csv")
        print(table.to_string())
