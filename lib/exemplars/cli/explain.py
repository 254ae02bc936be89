"""`exemplars explain` and `exemplars suspects`: one answer about the user's own file, with no notebook.

This file has their flags. `answers.py` does the work, and is imported only then, since it needs torch.
"""

import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from exemplars.cli import options
from exemplars.errors import InputError
from exemplars.support import files

if TYPE_CHECKING:
    from exemplars.datasets import Dataset

# The parameters of `read` that are flags, with their help. Those of the second table may be repeated.
_SINGLE_FLAGS = {
    "label": "the column of classes",
    "test": "a file or folder of test rows, labelled or not",
    "split": "the column that marks each row as train or test, if it is not plain which",
    "text": "the column of free text, if it is not plain which",
    "names": "a column that names the rows (default: their numbers)",
    "ragged": "skip or keep the rows that have a cell too few or too many",
    "encoding": "of a text file (default: utf-8)",
    "decimal": "the decimal mark, if the numbers leave it open",
    "sheet": "of an Excel file that has several with data",
    "test_sheet": "the same, for the test file",
}
_REPEATABLE_FLAGS = {
    "use": "columns to use, and no others, such as a,b",
    "ignore": "columns to leave out",
    "keep": "columns to use as features, though they look like identifiers",
    "as_written": "columns in which every spelling, NA too, is a class or a category of its own",
    "merge": "columns in which values that differ only in letter case are the same",
}
_READING_FLAGS = _SINGLE_FLAGS | _REPEATABLE_FLAGS
_JOBS = (
    "Which explainer? To trace a wrong prediction to wrong labels and fix it, use shortlist. For examples that look "
    "alike, use local or knn. To know which predictions to doubt, the probability does better than any examples."
)
# Unless the user names explainers, the first of these that can serve the model is used.
_PREFERRED_EXPLAINERS = ("shortlist", "dm", "knn")


def add_to(commands: options.Commands) -> None:
    """Add the two commands and their flags."""
    explain = options.command(commands, "explain", _explain)
    explain.epilog = _JOBS
    explain.add_argument("--row", help="only this row, such as 17 or cat/tom.jpg; of the test file, if there is one")
    explain.add_argument("--wrong", action="store_true", help="only the rows whose prediction is not their label")
    explain.add_argument("--what-if", action="store_true", help="retrain without each explanation's supporters")
    explain.add_argument("--n", type=int, help="examples per explanation (default: 10 for shortlist, otherwise 5)")
    explain.add_argument("--explainer", action="append", metavar="NAME", help="may be repeated (default: shortlist)")
    _add_shared_flags(explain)

    suspects = options.command(commands, "suspects", _suspects)
    suspects.add_argument("--top", type=int, metavar="K", help="the K most suspect rows, however likely to be wrong")
    _add_shared_flags(suspects)


def _add_shared_flags(parser: ArgumentParser) -> None:
    parser.add_argument("train", metavar="TRAIN", help="a table, a folder of pictures or an .npz")
    for name, meaning in _SINGLE_FLAGS.items():
        parser.add_argument(_flag(name), help=meaning)
    for name, meaning in _REPEATABLE_FLAGS.items():
        parser.add_argument(_flag(name), action="append", help=meaning)
    parser.add_argument("--no-header", action="store_true", help="the columns have no names, so call them 1, 2, 3")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write a CSV file (default: print a table)")
    options.add_overwrite(parser)
    options.add_parameters(parser)


def _explain(arguments: Namespace) -> None:
    """Explain every test row, or one row, by examples from TRAIN."""
    from exemplars.cli import answers
    from exemplars.models.registry import HEAD

    given = dict(arguments.p)
    defaults = {"explainers": ",".join(arguments.explainer or _PREFERRED_EXPLAINERS), "sizes": 1}
    if given.get("model", HEAD) == HEAD:
        defaults["backend"] = "closed_form"  # the quickest, which serves a linear head alone
    settings = options.settings(arguments, **defaults)
    data = _read(arguments, settings.seed)
    if arguments.row:
        data = answers.with_one_test_row(data, arguments.row, from_test_file=bool(arguments.test))
    request = answers.Request(
        first_explainer_only=not arguments.explainer and "explainers" not in given,
        n=arguments.n,
        most_rows=settings.explananda if "explananda" in given else None,
        mistakes_only=arguments.wrong,
        what_if=arguments.what_if,
        out=arguments.out,
    )
    answers.explain(data, settings, request)


def _suspects(arguments: Namespace) -> None:
    """List the rows whose label is unlike those of rows like them, and so may be wrong."""
    from exemplars.cli import answers

    settings = options.settings(arguments, sizes=1)
    answers.suspects(_read(arguments, settings.seed), settings, arguments.top, arguments.out)


def _read(arguments: Namespace, seed: int) -> "Dataset":
    """The user's data. What would keep the answer from being saved is refused first."""
    from exemplars.readers import read

    if arguments.out:
        _check_out(arguments.out, inputs=[arguments.train, arguments.test])
    given = {name: getattr(arguments, name) for name in _READING_FLAGS if getattr(arguments, name)}
    try:
        data = read(arguments.train, **given, header=not arguments.no_header, seed=seed)
    except InputError as error:
        raise InputError(_with_flags(str(error))) from error
    return replace(data, notes=tuple(map(_with_flags, data.notes)))


def _check_out(out: Path, inputs: list[str | None]) -> None:
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out must name a .csv file, not {out}.")
    if out.expanduser().resolve() in [Path(path).expanduser().resolve() for path in inputs if path]:
        raise InputError(f"{out} is being read, so it was left as it is. Give --out another name.")
    files.check(out)


def _flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def _with_flags(message: str) -> str:
    """A reader's message, with its parameters spelt as flags."""
    message = message.replace("set `header` to False", "pass --no-header")
    return re.sub(f"`({'|'.join(_READING_FLAGS)})`", lambda match: _flag(match[1]), message)
