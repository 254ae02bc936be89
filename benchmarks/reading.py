"""The CPU time of `readers.read` on a CSV file of 5,000 x 768 numbers, as a ratio to that of `pandas.read_csv`.

The file is saved in several ways. Each time is the lesser of two, and the numbers read must be those that were saved.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from exemplars.readers import read


def cpu_seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


rng = np.random.default_rng(0)
numbers = pd.DataFrame(rng.normal(size=(5000, 768))).add_prefix("x")
rounded = numbers.round(4)
labels = pd.Series(rng.choice(["cat", "dog"], 5000), name="label")
FILES = {  # the features, and how they are saved
    "four decimals": (rounded, {}),
    "all digits": (numbers, {}),
    "whole numbers": ((numbers.abs() * 60).astype(int), {}),
    "1% missing": (rounded.mask(rng.random(rounded.shape) < 0.01), {}),
    "semicolons and decimal commas": (rounded, {"sep": ";", "decimal": ","}),
}

rows = []
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "wide.csv")
    for name, (features, dialect) in FILES.items():
        features.join(labels).to_csv(path, index=False, **dialect)
        np.testing.assert_array_equal(read(path, "label").items, features)
        ours = cpu_seconds(partial(read, path, "label"))
        theirs = cpu_seconds(partial(pd.read_csv, path, **dialect))
        rows.append({"file": name, "seconds": ours, "pandas_seconds": theirs, "ratio": ours / theirs})

result = pd.DataFrame(rows)
result.to_csv(Path(__file__).parent / "results" / "reading.csv", index=False, float_format="%.3g")
print(result.to_string(index=False))
