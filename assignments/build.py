"""Write the students' copies of the assignments, with the data that they read."""

import argparse
import sys
from pathlib import Path

import nbformat
from nbgrader.preprocessors import CheckCellMetadata, ClearHiddenTests, ClearOutput, ClearSolutions, LockCells

HERE = Path(__file__).resolve().parent
SOURCES = sorted(HERE.glob("[0-9]*.ipynb"))
DATA = [HERE.parent / "data" / name for name in ("sms.tsv", "adult.data.gz")]


def students_copy(source: Path) -> nbformat.NotebookNode:
    """The notebook without its solutions, hidden tests and outputs."""
    notebook = nbformat.read(source, as_version=4)
    for step in (CheckCellMetadata, LockCells, ClearSolutions, ClearHiddenTests, ClearOutput):
        notebook, _ = step().preprocess(notebook, {})
    return notebook


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("handout"), help="the folder to hand out (default: handout)")
    parser.add_argument("--overwrite", action="store_true", help="replace files in it that have changed")
    options = parser.parse_args(arguments)
    if options.out.resolve() == HERE:
        sys.exit(f"{options.out} holds the sources. Name another folder.")

    files = {options.out / source.name: nbformat.writes(students_copy(source)).encode() for source in SOURCES}
    files |= {options.out / path.name: path.read_bytes() for path in DATA}
    changed = [str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content]
    if changed and not options.overwrite:
        sys.exit(f"Nothing was written, since these may hold someone's work: {', '.join(changed)}. Pass --overwrite.")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        sys.exit(f"Cannot write to {options.out}: {error.strerror}.")
    print(f"Wrote {len(SOURCES)} assignments and their data to {options.out}. Hand out that folder.")


if __name__ == "__main__":
    main()
