"""Time and peak memory of notebook 13 on 10,000 x 50,000 scores, with every optional file.

A few training examples score high for every explanandum, as class outliers do. That is the slow case, since every pair
of explanations then overlaps. The yardstick is NumPy's own top 10 of the same file, with no metric.
"""

import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

EXPLANANDA, TRAIN, WIDTH, BLOCK = 10_000, 50_000, 768, 200
CASES = [("float32", "rows"), ("float16", "columns")]  # a matrix that was saved as a transpose lies in columns
NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "13_your_own_scores.ipynb"


def write_folder(folder: Path, dtype: str, order: str) -> float:
    """Returns the CPU seconds that NumPy takes to find each row's ten largest scores."""
    rng = np.random.default_rng(0)
    (folder / "scores").mkdir()
    scores = np.lib.format.open_memmap(folder / "scores/mine.npy", "w+", dtype, (EXPLANANDA, TRAIN), order == "columns")
    yardstick = 0.0
    for first in range(0, EXPLANANDA, BLOCK):
        block = rng.standard_normal((BLOCK, TRAIN), dtype=np.float32)
        block[:, :3] += 6
        scores[first : first + BLOCK] = block
        start = time.process_time()
        np.argpartition(np.abs(block), -10, axis=1)
        yardstick += time.process_time() - start
    scores.flush()
    np.save(folder / "losses.npy", rng.exponential(size=TRAIN))
    for part, count in (("train", TRAIN), ("test", EXPLANANDA)):
        np.save(folder / f"{part}.npy", rng.standard_normal((count, WIDTH), dtype=np.float32).astype(dtype))
        np.save(folder / f"{part}_rule.npy", rng.random(count) < 0.1)
    return yardstick


def run_notebook(folder: Path) -> dict[str, float]:
    """Run its cells in this process, so that the time and the memory are theirs, imports included."""
    variables: dict[str, object] = {}
    start = time.perf_counter()
    with chdir(folder), redirect_stdout(None):
        for cell in json.loads(NOTEBOOK.read_bytes())["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), variables)
                variables["folder"] = str(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time(), "peak_gb": peak}


def measure(dtype: str, order: str) -> dict[str, object]:
    """Each step has a process of its own, so that writing the file does not count as the notebook's memory."""
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        yardstick = pool.submit(write_folder, Path(name), dtype, order).result()
        measured = pool.submit(run_notebook, Path(name)).result()
    return {"dtype": dtype, "order": order, **measured, "times_numpy": measured["cpu_seconds"] / yardstick}


if __name__ == "__main__":
    table = pd.DataFrame([measure(*case) for case in CASES])
    table.to_csv(Path(__file__).parent / "results" / "own_scores.csv", index=False, float_format="%.3g")
    print(table.to_string(index=False))
