"""Time and peak memory of the top 10 and all the paper's metrics, as the data grow to 20,000 x 6,000.

The rows are cats-dogs embeddings, drawn with replacement and jittered. Each case has a process of its own.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import exemplars as ex


def measure(name: str, n_train: int, explananda: int) -> dict:
    study, rng = ex.Study("cats-dogs"), np.random.default_rng(0)
    rows = rng.integers(len(study.features.x), size=n_train + explananda)
    x = study.features.x[rows] + 0.05 * rng.standard_normal((len(rows), 2048), dtype=np.float32)
    trained = ex.fit(x[:n_train], study.data.labels[rows[:n_train]], study.l2)
    start = time.perf_counter()
    explainer = ex.EXPLAINERS[name](trained, "closed_form")
    ex.evaluate(trained, x[n_train:], {name: explainer}, rule=np.split(x[:, 0] > 0.05, [n_train]))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return {"explainer": name, "train": n_train, "explananda": explananda, "seconds": seconds, "peak_gb": peak}


if __name__ == "__main__":
    cases = [(name, 2000 * k, 600 * k) for name in ("if", "rif", "tracin", "local") for k in (1, 5, 10)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        table = pd.DataFrame(pool.map(measure, *zip(*cases, strict=True)))
    table["microseconds_per_pair"] = 1e6 * table["seconds"] / (table["train"] * table["explananda"])
    table.to_csv(Path(__file__).parent / "results" / "scale.csv", index=False, float_format="%.3g")
    print(table.to_string(index=False))
