"""How long a class of 100 takes to mark, beside the time that nbgrader takes just to run a solved notebook.

No answer hangs. One that did would add twice the time limit, whatever the machine.
"""

import copy
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from nbgrader.preprocessors import Execute

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [nbformat.read(path, 4) for path in sorted((ROOT / "assignments").glob("[0-9]*.ipynb"))]
STUDENTS = 100


def submission(student: int, rng: np.random.Generator) -> tuple[nbformat.NotebookNode, float]:
    """A notebook, and the marks that it deserves. A fifth of the answers are blank or wrong."""
    notebook = copy.deepcopy(SOURCES[student % len(SOURCES)])
    cells = {cell.metadata.nbgrader.grade_id: cell for cell in notebook.cells if "nbgrader" in cell.metadata}
    marks = 0
    for name, answer in cells.items():
        if not name.endswith("_solution"):
            continue
        fault = rng.choice(["", "raise NotImplementedError()", "return 0"], p=[0.8, 0.1, 0.1])
        if fault:
            answer.source = re.sub("# BEGIN SOLUTION.*?# END SOLUTION", fault, answer.source, flags=re.DOTALL)
        else:
            marks += cells[name.removesuffix("_solution")].metadata.nbgrader.points
    return notebook, marks


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """The wall time and the CPU time, with that of child processes."""
    wall = time.perf_counter()
    cpu = sum(os.times()[:4])
    work()
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def run_with_nbgrader() -> None:
    for source in SOURCES:
        Execute(timeout=600).preprocess(copy.deepcopy(source), {"metadata": {"path": str(ROOT / "data")}})


os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
with tempfile.TemporaryDirectory() as folder:
    rng = np.random.default_rng(0)
    deserved = []
    for student in range(STUDENTS):
        notebook, marks = submission(student, rng)
        nbformat.write(notebook, Path(folder, f"student{student:03}.ipynb"))
        deserved.append(marks)
    command = [sys.executable, ROOT / "assignments/grade.py", folder, "--out", Path(folder, "grades.csv")]
    wall, cpu = seconds(lambda: subprocess.run(command, check=True))
    load = os.getloadavg()[1]
    given = pd.read_csv(Path(folder, "grades.csv"))["marks"]

_, nbgrader_cpu = seconds(run_with_nbgrader)
row = {
    "submissions": STUDENTS,
    "marked_as_deserved": (given == deserved).sum(),
    "wall_seconds": wall,
    "cpu_seconds": cpu,
    "cores": os.cpu_count(),
    "load_average": load,
    "cpu_against_nbgrader_execute": (cpu / STUDENTS) / (nbgrader_cpu / len(SOURCES)),
}
table = pd.DataFrame([row])
table.to_csv(Path(__file__).parent / "results" / "marking.csv", index=False, float_format="%.4g")
print(table.to_string(index=False))
