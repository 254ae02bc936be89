"""Refresh the committed notebooks/ and figures/ from a full run, with dog-fish added but none of its photographs."""

import shutil
import sys
import tempfile
from pathlib import Path

import nbformat

from exemplars.cli import main
from exemplars.cli.notebooks import drop_widgets

ROOT = Path(__file__).parents[1]
SHOWS_PHOTOGRAPHS = ("figure1_", "gallery_")


def run(out: Path, *arguments: str) -> None:
    if status := main(["run", *arguments, "--out", str(out)]):
        sys.exit(status)


def without_run_details(path: Path) -> nbformat.NotebookNode:
    """No paths, times, injected parameters or widgets."""
    notebook = nbformat.read(path, as_version=4)
    drop_widgets(notebook)
    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        for numbered in (cell, *(output for output in cell.outputs if "execution_count" in output)):
            numbered.execution_count = count
    return notebook


scratch = Path(tempfile.mkdtemp(prefix="exemplars-publish-"))  # kept if a notebook fails
run(scratch / "default", "-p", "extra_datasets", "[dog-fish]")
run(scratch / "dog-fish", "04", "05", "08", "-p", "dataset", "dog-fish")

for stale in (ROOT / "figures").iterdir():
    if not stale.name.startswith("sweep"):
        stale.unlink()
extra = [f for f in (scratch / "dog-fish" / "figures").glob("*dog-fish*") if not f.name.startswith(SHOWS_PHOTOGRAPHS)]
for figure in (*(scratch / "default" / "figures").iterdir(), *extra):
    shutil.copy(figure, ROOT / "figures")
for executed in (scratch / "default" / "notebooks").iterdir():
    nbformat.write(without_run_details(executed), ROOT / "notebooks" / executed.name)
shutil.rmtree(scratch)
