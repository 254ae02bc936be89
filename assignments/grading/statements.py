"""Cut a cell into its top-level statements, so that a fault in one leaves the others to run."""

import ast
import re
import threading
import warnings
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

# An unindented line starts a statement, unless it is a comment or carries on the statement above.
_STARTS_A_STATEMENT = re.compile(r"^(?=[^\s#)\]}])(?!(?:else|elif|except|finally)\b)", re.MULTILINE)
_MOST_PIECES = 40  # that one statement is sought in: a long string can hold unindented lines
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_WARNINGS_LOCK = threading.Lock()  # all threads share one list of filters


@dataclass(frozen=True)
class Statement:
    code: str  # in a standard layout, so that two copies of a statement are equal whatever their spacing
    only_defines: bool = False  # an import, a function or a class

    @property
    def first_line(self) -> str:
        return self.code.strip().partition("\n")[0][:60]


def parse(text: str) -> ast.Module | None:
    """The syntax tree, with IPython's magics turned into calls, or None if the text is not Python."""
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):  # of a student's "\w", for example
        try:
            return ast.parse(TransformerManager().transform_cell(text))
        except (SyntaxError, ValueError, RuntimeError, MemoryError):
            return None


def statements_of(text: str) -> list[Statement]:
    """A cell's statements. One with a syntax error is kept as it was typed, and fails when it is run."""
    tree = parse(text)
    if tree is not None:
        return _statements_in(tree)

    pieces = [piece for piece in _STARTS_A_STATEMENT.split(text) if piece.strip()]
    statements = []
    while pieces:
        for count in range(1, min(len(pieces), _MOST_PIECES) + 1):
            tree = parse("".join(pieces[:count]))
            if tree is not None:
                statements += _statements_in(tree)
                del pieces[:count]
                break
        else:
            statements.append(Statement(pieces.pop(0)))
    return statements


def _statements_in(tree: ast.Module) -> list[Statement]:
    nodes: list[ast.stmt] = []
    for node in tree.body:
        if isinstance(node, ast.Import):  # in `import a, b`, a missing a should not cost b
            nodes += [ast.Import([name]) for name in node.names]
        else:
            nodes.append(node)
    return [Statement(ast.unparse(node), isinstance(node, _DEFINITIONS + _IMPORTS)) for node in nodes]


def names_defined(text: str) -> set[str]:
    """The functions, classes and variables that a cell defines at its top level."""
    tree = parse(text)
    names = set()
    for node in tree.body if tree else []:
        if isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = [part for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
            names.update(part.id for part in parts if isinstance(part.ctx, ast.Store))
    return names


def names_used(text: str) -> set[str]:
    tree = parse(text)
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} if tree else set()


def seems_to_define(text: str, name: str) -> bool:
    """Whether a line starts to define this name. The text need not be valid Python."""
    return re.search(rf"^[ \t]*def\s+{name}\s*\(|^{name}\s*=(?!=)", text, re.MULTILINE) is not None
