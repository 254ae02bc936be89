"""Our speed against each peer's, as ratios from one run, on cats-dogs (600 x 1,800, 2,048 features).

A peer is tried in several settings, and its fastest one that gives the same answer counts.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import torch
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import exemplars as ex
from exemplars.models import random_subsets, retrain

study = ex.Study("cats-dogs")
trained, x = study.trained, study.x
DTYPES = (torch.float32, torch.float64)
MODELS = {dtype: ex.fit(study.x_train, study.y_train, study.l2, dtype=dtype) for dtype in DTYPES}


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """The best of up to five tries, within about ten seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 10:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def closed_form(name: str, dtype: torch.dtype) -> np.ndarray:
    MODELS[dtype].memo.clear()
    return ex.EXPLAINERS[name](MODELS[dtype], "closed_form").scores(x)


def score_rows(name: str, peer: Callable, settings: list[tuple]) -> list[dict]:
    """Both sides work in the same precision. Scores are equal if no gap is over 1% of the explanandum's largest."""
    exact, rows = closed_form(name, torch.float64), []
    for dtype, *setting in settings:
        ours, own = timed(partial(closed_form, name, dtype))
        theirs, scores = timed(partial(peer, trained, x, dtype, *setting))
        gap = max((np.abs(s - exact).max(1) / np.abs(exact).max(1)).max() for s in (own, scores))
        case = {"work": name, "peer": peer.__name__, "dtype": str(dtype).removeprefix("torch."), "setting": setting}
        rows.append({**case, "ours": ours, "theirs": theirs, "gap": gap})
    return rows


def retraining_rows() -> list[dict]:
    """Seconds per model, ours in single precision. Margins are equal if within 0.01 of a tightly converged fit's."""
    keep = random_subsets(len(trained.x), 1000, 0.3, np.random.default_rng(0))
    train, test = (np.column_stack([rows, np.ones(len(rows))]) for rows in (study.x_train, x))
    side = 2 * trained.predict(x) - 1

    def loop(solver: str, tol: float, dtype: type, threads: int, count: int = 10) -> np.ndarray:
        options = {"solver": "liblinear", "dual": True} if solver == "liblinear dual" else {"solver": solver}
        model = LogisticRegression(C=1 / trained.penalty, fit_intercept=False, tol=tol, max_iter=1000, **options)
        rows = train.astype(dtype)
        with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
            return np.array([test @ model.fit(rows[k], study.y_train[k]).coef_[0] * side for k in keep[:count]])

    truth = loop("newton-cg", 1e-10, np.float64, 2)
    ours, margins = timed(lambda: retrain(trained, keep).margins(x))
    assert np.abs(margins[:10] - truth).max() < 0.01
    rows = []
    solvers = ("lbfgs", "newton-cg", "liblinear", "liblinear dual")
    for solver, dtype, threads in product(solvers, (np.float32, np.float64), (1, 2)):
        for tol in 10.0 ** -np.arange(1, 8):  # the loosest tolerance that is good enough
            if (gap := np.abs(loop(solver, tol, dtype, threads) - truth).max()) < 0.01:
                seconds, _ = timed(partial(loop, solver, tol, dtype, threads))
                setting = [solver, f"tol {tol:.0e}", f"{threads} threads"]
                rows.append(
                    {
                        "work": "retraining",
                        "peer": "scikit-learn",
                        "dtype": dtype.__name__,
                        "setting": setting,
                        "ours": ours / 1000,
                        "theirs": seconds / 10,
                        "gap": gap,
                    }
                )
                break
    return rows


batched = list(product(DTYPES, (600, 1800)))
table = pd.DataFrame(
    score_rows("if", peers.captum_influence, batched)
    + score_rows("if", peers.dattri_influence, [(dtype,) for dtype in DTYPES])
    + score_rows("tracin", peers.captum_tracin, batched)
    + score_rows("tracin", peers.captum_tracin_fast, batched)
    + retraining_rows()
)
table["ratio"] = table["theirs"] / table["ours"]
print(table.to_string())
best = table[table["gap"] < 0.01].sort_values("theirs").groupby(["work", "peer", "dtype"]).head(1).sort_index()
best.to_csv(Path(__file__).parent / "results" / "speed.csv", index=False, float_format="%.3g")
print(best.to_string(index=False))
