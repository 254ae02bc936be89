"""The time and peak memory of `exemplars run`, with an empty cache and then with a full one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

rows = []
with tempfile.TemporaryDirectory() as scratch:
    for cache in ("cold", "warm"):
        command = [Path(sys.executable).with_name("exemplars"), "run", "--out", f"{scratch}/{cache}"]
        start, peak = time.perf_counter(), 0
        run = psutil.Popen(command, env={**os.environ, "EXEMPLARS_CACHE": f"{scratch}/cache"})
        while run.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children(recursive=True)]))
            except psutil.NoSuchProcess:  # a kernel has just ended
                continue
            time.sleep(0.1)
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, command)
        rows.append({"cache": cache, "seconds": time.perf_counter() - start, "peak_gb": peak / 1e9})

table = pd.DataFrame(rows)
table.to_csv(Path(__file__).parent / "results" / "reproduce.csv", index=False, float_format="%.3g")
print(table.to_string(index=False))
