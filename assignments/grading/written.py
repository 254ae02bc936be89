"""Find a student's answers to the written questions."""

from grading.cells import Cell, cells_of
from grading.sources import Assignment, WrittenQuestion

_STUB = "YOUR ANSWER HERE"


def written_answers(cells: list[Cell], assignment: Assignment) -> dict[str, str]:
    """Each answer by its grade_id. One that was not found is empty."""
    ours = {cell.text.strip() for cell in cells_of(assignment.students_copy)} - {_STUB, ""}
    return {question.grade_id: _answer(cells, question, ours) for question in assignment.written_questions}


def _answer(cells: list[Cell], question: WrittenQuestion, ours: set[str]) -> str:
    """All that stands between the question and our next cell, since students often add cells of their own."""
    prompt = question.prompt.strip()
    parts = []
    is_inside = False
    for cell in cells:
        text = cell.text.strip()
        if cell.grade_id == question.grade_id or text.startswith(prompt):
            is_inside = True
        elif text in ours or cell.grade_id:
            is_inside = False
        if is_inside:
            parts.append(text.removeprefix(prompt).replace(_STUB, "").strip())
    return "\n\n".join(part for part in parts if part)
