"""Find what would make a source give an answer away, or be marked wrongly."""

import ast
import math
import re
from collections.abc import Iterator

from nbformat import NotebookNode
from nbgrader.nbgraderformat import MetadataValidator, SchemaTooNewError, SchemaTooOldError, ValidationError
from nbgrader.utils import is_grade, is_solution

from grading.statements import names_used, parse

SOLUTION = "SOLUTION"
HIDDEN_TESTS = "HIDDEN TESTS"
_LIKE_A_MARKER = re.compile(r"^\s*#+\s*(begin|end)[\s_-]*(solution|hidden)", re.IGNORECASE)


def is_answer(cell: NotebookNode) -> bool:
    return cell.cell_type == "code" and is_solution(cell)


def is_check(cell: NotebookNode) -> bool:
    return cell.cell_type == "code" and is_grade(cell)


def is_written_answer(cell: NotebookNode) -> bool:
    return cell.cell_type == "markdown" and is_solution(cell)


def grade_id(cell: NotebookNode) -> str:
    return cell.metadata.get("nbgrader", {}).get("grade_id", "")


def faults(notebook: NotebookNode) -> Iterator[str]:
    """Each fault, after the question and the cell that it is in."""
    heading = "the opening"
    for index, cell in enumerate(notebook.cells):
        heading = heading_in(cell) or heading
        above = notebook.cells[:index]
        below = notebook.cells[index + 1 :]
        place = f"{heading}, cell {index + 1}"
        if grade_id(cell):
            place += f" ({grade_id(cell)})"
        for fault in (*_metadata_faults(cell, above), *_marker_faults(cell), *_layout_faults(cell, above, below)):
            yield f"{place}: {fault}"
    if not any(map(is_check, notebook.cells)):
        yield "it has no check, so it cannot be marked."


def heading_in(cell: NotebookNode) -> str:
    """The last heading of a Markdown cell, without the marks and minutes in brackets. It is empty if there is none."""
    if cell.cell_type != "markdown":
        return ""
    headings = re.findall(r"^#+ (.*?)(?: \(.*\))?\s*$", cell.source, re.MULTILINE)
    return headings[-1] if headings else ""


def _metadata_faults(cell: NotebookNode, above: list[NotebookNode]) -> Iterator[str]:
    if grade_id(cell) and grade_id(cell) in map(grade_id, above):
        yield "a cell above has the same grade_id. Give each cell its own, or delete the copy."
    if is_answer(cell) and is_check(cell):
        yield "a code cell is an answer or a check, and this is both."

    points = cell.metadata.get("nbgrader", {}).get("points")
    if is_grade(cell) and not (type(points) in (int, float) and 0 <= points < math.inf):
        yield f"points must be a number from 0 up, with no quotation marks, and it is {points!r}."
        return
    try:
        MetadataValidator().validate_cell(cell)
    except (ValidationError, SchemaTooNewError, SchemaTooOldError) as error:
        yield f"nbgrader does not accept its metadata: {str(error).splitlines()[0]}"


def _marker_faults(cell: NotebookNode) -> Iterator[str]:
    """nbgrader passes over an END with no BEGIN, and hands out the lines above it."""
    lines = cell.source.splitlines()
    for line in lines:
        is_exact = re.search(f"(BEGIN|END) ({SOLUTION}|{HIDDEN_TESTS})", line)
        if _LIKE_A_MARKER.match(line) and not is_exact:
            yield f"{line.strip()!r} looks like a marker, but is not spelt as one."

    for region, is_allowed, owner in (
        (SOLUTION, is_solution(cell), "an answer"),
        (HIDDEN_TESTS, is_check(cell), "a check"),
    ):
        markers = re.findall(f"(BEGIN|END) {region}", cell.source)
        if markers and not is_allowed:
            yield f"it has a {region} marker, but its nbgrader metadata does not make it {owner}."
        elif markers != ["BEGIN", "END"] * (len(markers) // 2):
            missing = "BEGIN" if markers.count("BEGIN") <= markers.count("END") else "END"
            yield f"'# {missing} {region}' is missing or out of place. Each BEGIN needs one END after it."

    if is_answer(cell) and f" {SOLUTION}" not in cell.source:
        yield f"put '# BEGIN {SOLUTION}' and '# END {SOLUTION}' around the part that students write."


def _layout_faults(cell: NotebookNode, above: list[NotebookNode], below: list[NotebookNode]) -> Iterator[str]:
    if cell.cell_type == "code" and parse(cell.source) is None:
        yield "it has a syntax error."
    if is_check(cell) and not any(map(is_answer, above)):
        yield "this check has no answer above it."
    if cell.source.startswith("**Written question") and not any(map(is_written_answer, below[:1])):
        yield "the next cell must be a 'Manually graded answer', or students would get the model answer."
    if is_answer(cell):
        check = next(filter(is_check, below), None)
        if check is None:
            yield "this answer has no check below it."
        elif f" {SOLUTION}" in cell.source:
            for name in sorted(_functions_without_markers(cell.source) & names_used(check.source)):
                yield f"students would get all of `{name}`. Put markers in it, or move it to a cell of its own."


def _functions_without_markers(text: str) -> set[str]:
    """The functions that stand whole in the students' copy of an answer's cell."""
    stubbed = re.sub(rf"#[^\n]*BEGIN {SOLUTION}.*?END {SOLUTION}[^\n]*", "YOUR_CODE", text, flags=re.DOTALL)
    tree = parse(stubbed)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)] if tree else []
    return {function.name for function in functions if "YOUR_CODE" not in ast.unparse(function)}
