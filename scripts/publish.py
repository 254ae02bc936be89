"""Refresh committed notebooks, their solutions' outputs and their files in figures/ from the default run.

Nothing in figures/ is deleted. After a run of every notebook, the files that it did not make are listed.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from exemplars.cli import main, notebooks
from exemplars.experiments.parameters import PUBLISHED
from exemplars.paths import OUT_VARIABLE
from exemplars.support.files import write_whole

ROOT = Path(__file__).resolve().parents[1]
WITH_DOG_FISH = ["04", "05", "07c", "08", "08b"]
SHOWS_PHOTOGRAPHS = ("figure1_", "gallery_")


def with_solutions(path: Path, elsewhere: Path) -> NotebookNode:
    """The notebook with each solution as a cell at its end. What the solutions save goes `elsewhere`."""
    notebook = notebooks.read(path)
    notebook.metadata[PUBLISHED] = {name: entry.default for name, entry in notebooks.parameters(path).items()}
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    redirect = f"__import__('os').environ[{OUT_VARIABLE!r}] = {str(elsewhere)!r}"
    sources = [redirect, *(found["code"] for found in notebooks.SOLUTION.finditer(prose))]
    notebook.cells += [new_code_cell(source, metadata={"tags": ["solution"]}) for source in sources]
    return notebook


def printed(cell: NotebookNode) -> str:
    """What a cell showed as text, without the placeholders of figures and rich tables."""
    texts = [out.get("text") or out.get("data", {}).get("text/plain", "") + "\n" for out in cell.outputs]
    lines = "".join(text for text in texts if not text.startswith("<IPython.")).splitlines()
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def finished(executed: Path) -> NotebookNode:
    """Each solution's output stands under its code, and no paths, times or widgets remain."""
    notebook = notebooks.read(executed)
    notebooks.drop_widgets(notebook)
    outputs = [printed(cell) for cell in notebook.cells if "solution" in cell.metadata.tags][1:]
    notebook.cells = [cell for cell in notebook.cells if "solution" not in cell.metadata.tags]

    def fill(found: re.Match) -> str:
        text = outputs.pop(0)
        return found[0].removesuffix(found["shown"] or "") + (f"\n\nIt prints:\n\n```text\n{text}\n```" if text else "")

    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
        if cell.cell_type == "markdown":
            cell.source = notebooks.SOLUTION.sub(fill, cell.source)
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        for numbered in (cell, *(output for output in cell.outputs if "execution_count" in output)):
            numbered.execution_count = count
    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info", PUBLISHED)}
    return notebook


def copy_figures(made: Iterable[Path]) -> None:
    for figure in made:
        if not figure.name.endswith(".parameters.json"):  # the committed notebook shows them
            write_whole(ROOT / "figures" / figure.name, figure.read_bytes())


def publish(paths: list[Path], scratch: Path) -> int:
    """Run the notebooks, and publish all of them or none."""
    before = {path: path.read_bytes() for path in paths}
    for path in paths:
        nbformat.write(with_solutions(path, scratch / "solutions"), scratch / path.name)
    everything = paths == notebooks.find([])
    flags = ["--out", str(scratch / "out"), "--jobs", "2" if everything else "1"]
    if status := main(["run", *(str(scratch / path.name) for path in paths), *flags]):
        return status
    if edited := [path.name for path in paths if path.read_bytes() != before[path]]:
        sys.exit(f"Nothing was published, because these were edited during the run: {', '.join(edited)}")
    copy_figures((scratch / "out" / "figures").glob("[!.]*"))
    for path in paths:
        write_whole(path, (nbformat.writes(finished(scratch / "out" / "notebooks" / path.name)) + "\n").encode())
    if everything:
        others = [f.name for f in (ROOT / "figures").glob("[!.]*.*") if not (scratch / "out/figures" / f.name).exists()]
        print("Not made by these notebooks, and left as they are:", *sorted(others))
    return 0


def publish_dog_fish(numbers: list[str], scratch: Path) -> int:
    """Only figures of metrics and tables: the photographs may not be passed on."""
    if status := main(["run", *numbers, "-p", "dataset", "dog-fish", "--out", str(scratch)]):
        return status
    copy_figures(f for f in (scratch / "figures").glob("*dog-fish*") if not f.name.startswith(SHOWS_PHOTOGRAPHS))
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", metavar="NUMBER", help="such as 05 or 07b (default: all)")
    parser.add_argument("--dog-fish", action="store_true", help="refresh only the figures of metrics on dog-fish")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="exemplars-publish-"))  # kept if a notebook fails
    if arguments.dog_fish:
        failed = publish_dog_fish(arguments.numbers or WITH_DOG_FISH, folder)
    else:
        failed = publish(notebooks.find(arguments.numbers), folder)
    if failed:
        sys.exit(failed)
    shutil.rmtree(folder)
