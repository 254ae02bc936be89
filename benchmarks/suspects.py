"""Precision and recall on planted wrong labels: our list, cleanlab's, the ten highest losses, and a random list.

cleanlab gets its default filter and five-fold probabilities from logistic regression, with the penalty that predicts
the labels best. Our method's constants were chosen on other data: iris, penguins, two medical tables from R's MASS,
synthetic sets and the 800 messages of data/example.csv, which are left out here. No set's own labels are known to be
right, so a listed row that was not planted counts as a mistake.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import exemplars as ex
from exemplars.datasets import load_adult
from exemplars.encoders import table_encoder
from exemplars.experiments.label_noise import doubts
from exemplars.paths import bundled
from exemplars.readers import read

ROWS, SEEDS = 1000, 3
NOISE = {"none": 0, "4% at random": 0.04, "10% at random": 0.1, "4% one way": 0.04}


def data_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name in ("wine", "breast_cancer", "digits"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, scale(x), y
    table = load_adult()[0]
    income = table.pop("income")
    yield "adult", table_encoder(table).transform(table), pd.factorize(income)[0]
    pets, sms = ex.Study("cats-dogs"), ex.Study("sms")
    yield "cats-dogs", pets.features.x, pets.data.labels
    fresh = ~pd.Series(sms.data.items).isin(read(bundled("data/example.csv"), "label").items).to_numpy()
    yield "sms", sms.features.x[fresh], sms.data.labels[fresh]


def plant(y: np.ndarray, noise: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One way: only rows of the largest class change, and all to the same class."""
    classes, one_way = y.max() + 1, "one way" in noise
    pool = np.flatnonzero(y == np.bincount(y).argmax()) if one_way else np.arange(len(y))
    wrong = np.isin(np.arange(len(y)), rng.choice(pool, round(NOISE[noise] * len(y)), replace=False))
    return np.where(wrong, (y + (1 if one_way else rng.integers(1, classes, len(y)))) % classes, y), wrong


def lists(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    x = (x - x.mean(0)) / np.sqrt(x.var(0).mean())
    models = [LogisticRegression(C=c, max_iter=1000) for c in (0.001, 0.01, 0.1, 1, 10)]
    p = min((cross_val_predict(m, x, y, cv=5, method="predict_proba") for m in models), key=lambda p: log_loss(y, p))
    ours = doubts(x, y).chance > 0.5
    top_ten = p[np.arange(len(y)), y].argsort().argsort() < 10
    return {
        "ours": ours,
        "cleanlab": find_label_issues(y, p, n_jobs=1),
        "ten": top_ten,
        "random": rng.permutation(ours),
    }


rows = []
for name, x, y in data_sets():
    for noise in NOISE:
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            sample = rng.permutation(len(y))[:ROWS]
            noisy, wrong = plant(y[sample], noise, rng)
            for method, listed in lists(x[sample], noisy, rng).items():
                rows.append((name, noise, seed, method, wrong.sum(), listed.sum(), (listed & wrong).sum()))
    print(name, flush=True)

counts = pd.DataFrame(rows, columns=["dataset", "noise", "seed", "method", "planted", "listed", "found"])
table = counts.drop(columns="seed").groupby(["dataset", "noise", "method"], sort=False).mean()
table = table.eval("precision = found / listed\nrecall = found / planted\nf1 = 2 * found / (listed + planted)")
table.to_csv(Path(__file__).parent / "results" / "suspects.csv", float_format="%.3g")
print(table[["listed", "precision", "recall", "f1"]].unstack().round(2).to_string())
