"""A notebook's cells, reduced to what marking needs."""

import json
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode


@dataclass(frozen=True)
class Cell:
    number: int  # from the top of the notebook, where the first cell is 1
    is_code: bool
    text: str
    grade_id: str


def cells_of(notebook: NotebookNode) -> list[Cell]:
    cells = []
    for number, cell in enumerate(notebook.cells, start=1):
        metadata = cell.get("metadata") or {}
        grade_id = (metadata.get("nbgrader") or {}).get("grade_id", "")
        cells.append(Cell(number, cell.cell_type == "code", cell.get("source") or "", str(grade_id)))
    return cells


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook without validating it, since a repeated cell id or an unknown field does no harm here."""
    text = json.dumps(json.loads(path.read_bytes()))  # given bytes, json knows UTF-16 and byte order marks
    return nbformat.convert(nbformat.reader.reads(text), 4)
