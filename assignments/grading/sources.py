"""The teacher's notebooks: their questions, and the copies that students get."""

import copy
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode
from nbgrader.preprocessors import ClearHiddenTests, ClearOutput, ClearSolutions, LockCells

from grading.cells import Cell, cells_of, read_notebook
from grading.errors import SourceError
from grading.statements import Statement, names_defined, names_used, statements_of
from grading.validation import faults, grade_id, heading_in, is_answer, is_check, is_written_answer

SOURCES = Path(__file__).resolve().parents[1]
DATA = [SOURCES.parent / "data" / name for name in ("sms.tsv", "adult.data.gz")]


@dataclass(frozen=True)
class Question:
    grade_id: str
    title: str  # such as "Question 2 · Plant it"
    points: float
    names: frozenset[str]  # what its answer defines
    required: frozenset[str]  # those of the names that its check uses
    public_check: str
    whole_check: str  # with the hidden tests


@dataclass(frozen=True)
class WrittenQuestion:
    grade_id: str
    prompt: str
    model_answer: str


@dataclass(frozen=True, eq=False)
class Assignment:
    name: str
    cells: list[Cell]
    students_copy: NotebookNode
    questions: list[Question]
    written_questions: list[WrittenQuestion]
    solution: list[Cell]  # every code cell but the checks
    redundant: frozenset[Statement]  # ours, which need not run again in a submission

    @property
    def points(self) -> float:
        return sum(question.points for question in self.questions)

    @property
    def answer_names(self) -> set[str]:
        return {name for question in self.questions for name in question.names}


def read_assignments(folder: Path) -> list[Assignment]:
    """Every source in the folder. Raises a SourceError that lists the faults in all of them."""
    notebooks = {}
    found = []
    for path in _source_files(folder):
        try:
            notebooks[path.stem] = read_notebook(path)
        except Exception as error:  # nbformat has no one error for a damaged file
            found.append(f"{path.name} is not a readable notebook: {error}")
        else:
            found += [f"{path.name}, {fault}" for fault in faults(notebooks[path.stem])]
    if found:
        raise SourceError("\n".join(found))
    if not notebooks:
        raise SourceError(f"{folder} holds no assignment. The name of each must start with a digit.")
    return [_assignment(name, notebook) for name, notebook in notebooks.items()]


def _source_files(folder: Path) -> list[Path]:
    """Leaves out a copy, whose name is another's with something added, such as -Copy1 or _old."""
    paths = sorted(folder.glob("[0-9]*.ipynb"))
    sources = []
    for path in paths:
        originals = [other for other in paths if re.match(rf"{re.escape(other.stem)}[\W_]", path.stem)]
        if originals:
            advice = "To make it an assignment, give it a number of its own."
            print(f"{path.name} is left out, as a copy of {originals[0].name}. {advice}", file=sys.stderr)
        else:
            sources.append(path)
    return sources


def _assignment(name: str, notebook: NotebookNode) -> Assignment:
    students_copy = _students_copy(notebook)
    cells = cells_of(notebook)
    written_questions = [
        WrittenQuestion(grade_id(cell), above.source, cell.source)
        for above, cell in zip(notebook.cells, notebook.cells[1:], strict=False)
        if is_written_answer(cell)
    ]
    checks = {grade_id(cell) for cell in notebook.cells if is_check(cell)}
    return Assignment(
        name=name,
        cells=cells,
        students_copy=students_copy,
        questions=_questions(notebook, students_copy),
        written_questions=written_questions,
        solution=[cell for cell in cells if cell.is_code and cell.grade_id not in checks],
        redundant=_redundant(notebook.cells + students_copy.cells),
    )


def _redundant(cells: list[NotebookNode]) -> frozenset[Statement]:
    """The checks, which the grader runs itself, and what our other cells compute, which it has done already.

    Our imports and functions are not among them: running those again undoes what a scratch cell did to their names.
    """
    statements = []
    for cell in cells:
        if is_check(cell):
            statements += statements_of(cell.source)
        elif cell.cell_type == "code" and not is_answer(cell):
            statements += [statement for statement in statements_of(cell.source) if not statement.only_defines]
    return frozenset(statements)


def _students_copy(source: NotebookNode) -> NotebookNode:
    """The notebook without its solutions, hidden tests and outputs."""
    notebook = copy.deepcopy(source)
    for step in (LockCells, ClearSolutions, ClearHiddenTests, ClearOutput):
        notebook, _ = step().preprocess(notebook, {})
    notebook.metadata.pop("widgets", None)  # the saved state of outputs
    for cell in filter(is_written_answer, notebook.cells):
        cell.pop("attachments", None)  # the pictures in a model answer
    return notebook


def _questions(notebook: NotebookNode, students_copy: NotebookNode) -> list[Question]:
    """A check tests the answers since the check before it. If there are none, it tests the same ones again."""
    questions: list[Question] = []
    heading = ""
    new_names: set[str] = set()
    for cell, public in zip(notebook.cells, students_copy.cells, strict=True):
        heading = heading_in(cell) or heading
        if is_answer(cell):
            new_names |= names_defined(cell.source)
        elif is_check(cell):
            names = frozenset(new_names or (questions[-1].names if questions else ()))
            question = Question(
                grade_id=grade_id(cell),
                title=heading if heading.startswith("Question") else f"Question {len(questions) + 1}",
                points=cell.metadata.nbgrader.points,
                names=names,
                required=names & names_used(cell.source),
                public_check=public.source,
                whole_check=cell.source,
            )
            questions.append(question)
            new_names = set()
    return questions
