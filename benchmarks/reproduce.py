"""The time and peak memory of `make reproduce`, cold and warm, beside an earlier commit's, and of `make test`.

Both versions run in turn in this environment, so they have the same packages. The earlier one is unpacked into a
temporary folder, with any package that only it pins. A trial with --run or --pytest leaves the saved results alone.
"""

import argparse
import io
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

ROOT = Path(__file__).resolve().parents[1]


def unpack(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder)
    theirs, ours = pins(folder), pins(ROOT)
    if dropped := [pin for name, pin in theirs.items() if name not in ours]:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder / "packages"]
        subprocess.run([*install, *dropped], check=True)
    return folder


def pins(tree: Path) -> dict[str, str]:
    lines = (tree / "constraints.txt").read_text().splitlines()
    return {line.partition("==")[0]: line for line in lines if "==" in line and not line.startswith("#")}


def memory(process: psutil.Process) -> int:
    """Of a process and all below it. On Linux, a page that several of them share counts once."""
    total = 0
    with suppress(psutil.Error):  # a kernel has just ended
        for each in (process, *process.children(recursive=True)):
            held = each.memory_full_info()
            total += getattr(held, "pss", held.rss)
    return total


def measure(tree: Path, cache: Path, arguments: list[str]) -> dict[str, float]:
    """Run a module of Python in this tree, with this tree's library."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EXEMPLARS_")}
    path = os.pathsep.join(str(tree / name) for name in ("lib", "packages"))
    environment |= {"PYTHONPATH": path, "EXEMPLARS_CACHE": str(cache)}
    start, peak = time.perf_counter(), 0
    run = psutil.Popen([sys.executable, "-m", *arguments], cwd=tree, env=environment)
    while run.poll() is None:
        peak = max(peak, memory(run))
        with suppress(psutil.TimeoutExpired):
            run.wait(1)
    return {"seconds": time.perf_counter() - start, "peak_gb": peak / 1e9, "exit_status": int(run.returncode)}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--beside", default="82045dd", metavar="COMMIT", help="default: 82045dd, the last release")
parser.add_argument("--run", default="", metavar="ARGS", help="for `exemplars run`, such as '03 -p small True'")
parser.add_argument("--pytest", default="", metavar="ARGS", help="for pytest, such as tests/unit")
parser.add_argument("--no-tests", action="store_true", help="measure only the notebooks")
given = parser.parse_args()

rows = []
with tempfile.TemporaryDirectory() as scratch:
    trees = {given.beside: unpack(given.beside, Path(scratch, "earlier")), "now": ROOT}
    for task, cache in [("reproduce", "cold"), ("reproduce", "warm"), *[("test", "cold")] * (not given.no_tests)]:
        compared = trees if task == "reproduce" else {"now": ROOT}  # two versions have other tests
        for version, tree in compared.items():
            own = Path(scratch, tree.name + "-output")
            commands = {
                "reproduce": ["exemplars", "run", "--out", str(own / cache), *shlex.split(given.run)],
                "test": ["pytest", "-n", "2", "-q", "--durations", "25", *shlex.split(given.pytest)],
            }
            measured = measure(tree, own / "cache", commands[task])
            rows.append({"task": task, "cache": cache, "version": version, **measured})
        table = pd.DataFrame(rows)
        table["ratio"] = table["seconds"] / table.groupby(["task", "cache"])["seconds"].transform("first")
        print(table.round(2).to_string(index=False), flush=True)

if not (given.run or given.pytest):  # only now, since the tests hold the docs to the saved table
    table.round(2).to_csv(ROOT / "benchmarks" / "results" / "reproduce.csv", index=False)

if table["exit_status"].any():
    sys.exit("A command failed, so its time is not that of a whole run.")
