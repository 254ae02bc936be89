"""The time and peak memory of `exemplars explain` on 1,000 rows from 10,000 x 50, start-up included, cache empty."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

x, y = make_classification(11_000, 50, n_informative=20, random_state=0)
table = pd.DataFrame(x.round(4)).add_prefix("x").assign(label=y)
rows = []
with tempfile.TemporaryDirectory() as scratch:
    table[:10_000].to_csv(f"{scratch}/train.csv", index=False)
    table[10_000:].drop(columns="label").to_csv(f"{scratch}/new.csv", index=False)
    for name in sys.argv[1:] or ("shortlist", "local", "if", "rif", "tracin"):
        command = [Path(sys.executable).with_name("exemplars"), "explain", "train.csv", "--label", "label"]
        command += ["--test", "new.csv", "--explainer", name, "--out", f"{name}.csv"]
        environment, start = os.environ | {"EXEMPLARS_CACHE": f"{scratch}/{name}"}, time.perf_counter()
        run = subprocess.Popen(command, cwd=scratch, env=environment, stdout=subprocess.DEVNULL)
        usage, seconds = os.wait4(run.pid, 0)[2], time.perf_counter() - start
        assert pd.read_csv(f"{scratch}/{name}.csv")["explanandum"].nunique() == 1000
        peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
        rows.append((name, seconds, usage.ru_utime + usage.ru_stime, peak))

result = pd.DataFrame(rows, columns=["explainer", "seconds", "cpu_seconds", "peak_gb"])
result.to_csv(Path(__file__).parent / "results" / "explain.csv", index=False, float_format="%.3g")
print(result.to_string(index=False))
