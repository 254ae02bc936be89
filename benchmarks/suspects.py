"""Precision and recall on planted wrong labels: our list, cleanlab's, the ten highest losses, and a random list.

Needs cleanlab and statsmodels. cleanlab gets its default filter and five-fold probabilities from logistic regression,
with the penalty that predicts the labels best. Our constants were chosen on the first six data sets, with other
seeds, and the last three were not looked at until they were fixed. Embeddings are cut to their 128 main directions
for every method. No set's own labels are known to be right, so a listed row that was not planted counts as a mistake.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import exemplars as ex
from exemplars.datasets import load_adult
from exemplars.encoders import table_encoder
from exemplars.experiments.label_noise import judge_labels

SEEDS = range(10, 15)
UNSEEN = ("iris", "anes96", "fair")
NOISE = {  # the share of wrong labels, and the most rows
    "none": (0, 1000),
    "none, 100 rows": (0, 100),
    "4% at random": (0.04, 1000),
    "10% at random": (0.1, 1000),
    "40% at random": (0.4, 1000),
    "4% one way": (0.04, 1000),
    "4%, a rare class": (0.04, 1000),
    "10%, 100 rows": (0.1, 100),
}


def data_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name in ("wine", "breast_cancer", "digits"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, scale(x), y
    table = load_adult()[0]
    income = table.pop("income")
    yield "adult", table_encoder(table).transform(table), pd.factorize(income)[0]
    for name in ("cats-dogs", "sms"):
        study = ex.Study(name)
        yield name, PCA(128, random_state=0).fit_transform(study.features.x).astype(float), study.data.labels

    from statsmodels.datasets import anes96, fair

    x, y = datasets.load_iris(return_X_y=True)
    yield "iris", scale(x), y
    for name, table, label in (("anes96", anes96.load().data, "vote"), ("fair", fair.load().data, "affairs")):
        yield name, scale(table.drop(columns=label)), (table[label] > 0).to_numpy(int)


def plant(x: np.ndarray, y: np.ndarray, noise: str, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A sample's features, its noisy labels, and which are wrong.

    One way: only rows of the largest class change, all to the same class. Rare: the smallest keeps a fifth of its rows.
    """
    (share, most), classes, one_way = NOISE[noise], y.max() + 1, "one way" in noise
    rows = rng.permutation(len(y))[:most]
    if "rare" in noise:
        rare = rows[y[rows] == np.bincount(y).argmin()]
        rows = rows[~np.isin(rows, rare[len(rare) // 5 :])]
    x, y = x[rows], y[rows]
    pool = np.flatnonzero(y == np.bincount(y).argmax()) if one_way else np.arange(len(y))
    wrong = np.isin(np.arange(len(y)), rng.choice(pool, round(share * len(y)), replace=False))
    return x, np.where(wrong, (y + (1 if one_way else rng.integers(1, classes, len(y)))) % classes, y), wrong


def rivals(x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    x = (x - x.mean(0)) / np.sqrt(x.var(0).mean())
    models = [LogisticRegression(C=c, max_iter=1000) for c in (0.001, 0.01, 0.1, 1, 10)]
    with warnings.catch_warnings(action="ignore"):  # about classes with fewer rows than folds
        held_out = [cross_val_predict(model, x, y, cv=5, method="predict_proba") for model in models]
        p = min(held_out, key=lambda p: log_loss(y, p))
        return {"cleanlab": find_label_issues(y, p, n_jobs=1), "ten": p[np.arange(len(y)), y].argsort().argsort() < 10}


def main() -> None:
    rows = []
    for name, features, labels in data_sets():
        for noise in NOISE:
            for seed in SEEDS:
                x, y, wrong = plant(features, labels, noise, rng := np.random.default_rng(seed))
                ours = judge_labels(x, y, np.arange(len(y)))["chance"] > 0.5
                for method, listed in {"ours": ours, **rivals(x, y), "random": rng.permutation(ours)}.items():
                    rows.append((name, noise, method, wrong.sum(), listed.sum(), (listed & wrong).sum()))
        print(name, flush=True)
    counts = pd.DataFrame(rows, columns=["dataset", "noise", "method", "planted", "listed", "found"])
    table = counts.groupby(["dataset", "noise", "method"], sort=False).mean().reset_index()
    table = table.eval("precision = found / listed\nrecall = found / planted\nf1 = 2 * found / (listed + planted)")
    table["unseen"] = table["dataset"].isin(UNSEEN)
    table.to_csv(Path(__file__).parent / "results" / "suspects.csv", index=False, float_format="%.3g")
    for part in (table, table[table["unseen"]]):
        print(part.pivot_table(["f1", "listed"], "noise", "method", sort=False).round(2).to_string())


if __name__ == "__main__":
    main()
