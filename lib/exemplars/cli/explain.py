"""`exemplars explain` and `exemplars suspects`: one answer about the user's own file, with no notebook."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from exemplars.cli import options
from exemplars.errors import InputError
from exemplars.support import files

_READING = {
    "label": "the column of classes",
    "test": "a file or folder of test rows, labelled or not",
    "split": "the column that marks each row as train or test, if it is not plain which",
    "text": "the column of free text, if it is not plain which",
    "use": "columns to use, and no others, such as a,b",
    "ignore": "columns to leave out",
    "keep": "columns to use as features, though they look like identifiers",
    "as_written": "columns in which every spelling, NA too, is a class or a category of its own",
    "merge": "columns in which values that differ only in letter case are the same",
    "ragged": "skip or keep the rows that have a cell too few or too many",
    "names": "a column that names the rows (default: their numbers)",
    "encoding": "of a text file (default: utf-8)",
    "decimal": "the decimal mark, if the numbers leave it open",
    "sheet": "of an Excel file that has several",
    "test_sheet": "the same, for the test file",
}
_JOBS = (
    "Which explainer? To trace a wrong prediction to wrong labels and fix it, use shortlist. For examples that look "
    "alike, use local or knn. To know which predictions to doubt, the probability does better than any examples."
)


def add_to(commands: Any) -> None:
    """Add the two commands and their flags."""
    explain, suspects = options.command(commands, "explain", _explain), options.command(commands, "suspects", _suspects)
    explain.epilog = _JOBS
    explain.add_argument("--row", help="only this row, such as 17 or cat/tom.jpg; of the test file, if there is one")
    explain.add_argument("--wrong", action="store_true", help="only the rows whose prediction is not their label")
    explain.add_argument("--what-if", action="store_true", help="retrain without each explanation's supporters")
    explain.add_argument("--n", type=int, help="examples per explanation (default: 10 for shortlist, otherwise 5)")
    explain.add_argument("--explainer", action="append", metavar="NAME", help="may be repeated (default: shortlist)")
    suspects.add_argument("--top", type=int, metavar="K", help="the K most suspect rows, however likely to be wrong")
    for parser in (explain, suspects):
        parser.add_argument("train", metavar="TRAIN", help="a table, a folder of pictures or an .npz")
        for name, meaning in _READING.items():
            parser.add_argument(
                _flags(f"`{name}`"), action="append" if meaning.startswith("columns") else "store", help=meaning
            )
        parser.add_argument("--no-header", action="store_true", help="the columns have no names, so call them 1, 2, 3")
        parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write a CSV file (default: print a table)")
        options.add_overwrite(parser)
        options.add_parameters(parser)


def _explain(arguments: Namespace) -> None:
    """Explain every test row, or one row, by examples from TRAIN."""
    from exemplars.cli.answers import explain

    settings = options.settings(
        arguments, backend="closed_form", explainers=",".join(arguments.explainer or ["shortlist"])
    )
    explain(_read(arguments, settings.seed), settings, arguments)


def _suspects(arguments: Namespace) -> None:
    """List the rows whose label is more likely wrong than right, or the most suspect ones."""
    from exemplars.cli.answers import suspects

    settings = options.settings(arguments, sizes=1)
    suspects(_read(arguments, settings.seed), settings, arguments)


def _read(arguments: Namespace, seed: int) -> Any:
    from exemplars.readers import read

    if out := arguments.out:
        if out.suffix.lower() != ".csv":
            raise InputError(f"--out must name a .csv file, not {out}.")
        if out.expanduser().resolve() in (
            Path(p).expanduser().resolve() for p in (arguments.train, arguments.test or "")
        ):
            raise InputError(f"{out} is being read, so it was left as it is. Give --out another name.")
        files.check(out)
    given = {name: value for name in _READING if (value := getattr(arguments, name))}
    try:
        data = read(arguments.train, **given, header=not arguments.no_header, seed=seed)
    except InputError as error:
        raise InputError(_flags(str(error))) from error
    return replace(data, notes=tuple(map(_flags, data.notes)))


def _flags(text: str) -> str:
    """A reader's message, with its options spelt as flags."""
    text = text.replace("set `header` to False", "pass --no-header")
    return re.sub(f"`({'|'.join(_READING)})`", lambda option: f"--{option[1].replace('_', '-')}", text)
