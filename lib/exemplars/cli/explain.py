"""`exemplars explain` and `exemplars suspects`: one answer about the user's own file, with no notebook."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exemplars.cli import options
from exemplars.errors import InputError, as_list, check_count
from exemplars.support import files

if TYPE_CHECKING:
    import pandas as pd

    from exemplars.datasets import Dataset

_READING = {
    "label": ("COLUMN", "the column of classes"),
    "test": ("FILE", "the test rows, labelled or not"),
    "split": ("COLUMN", "a column that marks each row as train or test"),
    "text": ("COLUMN", "the column of free text, if it is not plain which"),
    "use": ("A,B", "the only columns to use"),
    "ignore": ("A,B", "columns to leave out"),
    "names": ("COLUMN", "a column that names the rows (default: their numbers)"),
    "encoding": ("NAME", "of a text file (default: utf-8)"),
    "decimal": ("MARK", "the decimal mark, if the numbers leave it open"),
    "sheet": ("NAME", "of an Excel file that has several"),
    "test_sheet": ("NAME", "the same, for the test file"),
}


def add_to(commands: Any) -> None:
    """Add the two commands and their flags."""
    explain, suspects = options.command(commands, "explain", _explain), options.command(commands, "suspects", _suspects)
    explain.add_argument("--row", help="only this row, such as 17 or cat/tom.jpg; of the test file, if there is one")
    explain.add_argument("--n", type=int, default=5, help="examples per explanation (default: 5)")
    explain.add_argument("--explainer", action="append", metavar="NAME", help="may be repeated (default: local)")
    for parser in (explain, suspects):
        parser.add_argument("train", metavar="TRAIN", help="a table, a folder of pictures or an .npz")
        for name, (value, meaning) in _READING.items():
            action = "append" if name in ("use", "ignore") else "store"
            parser.add_argument(f"--{name.replace('_', '-')}", action=action, metavar=value, help=meaning)
        parser.add_argument("--no-header", action="store_true", help="the columns have no names, so call them 1, 2, 3")
        parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write a CSV file (default: print a table)")
        options.add_overwrite(parser)
        options.add_parameters(parser)


def _explain(arguments: argparse.Namespace) -> None:
    """Explain every test row, or one row, by examples from TRAIN."""
    from exemplars.experiments.study import Study

    n = check_count(arguments.n, "--n")
    chosen = {"explainers": ",".join(arguments.explainer)} if arguments.explainer else {}
    settings = options.settings(arguments, backend="closed_form", explainers="local").but(sizes=n, **chosen)
    data, fixed = _read(arguments, settings.seed), arguments.test or arguments.split
    if arguments.row:
        data = _only(data, arguments.row, anywhere=not arguments.test)
    study = Study(data, settings)
    study = study.explaining(study.data.test, settings.explananda if "explananda" in dict(arguments.p) else None)
    table, labels = study.explanations(n), study.data.labels[study.rows]

    print(*data.notes, *study.features.notes, sep="\n")
    print(f"Trained on {len(study.y_train):,} rows, and explained {len(study.rows):,} of {len(data.test):,} test rows.")
    if not fixed and not arguments.row:
        print("The test rows are a random quarter of each class. Choose your own with --test, --split or --row.")
    if (labels >= 0).any():
        right = (study.predictions[study.rows] == labels).sum()
        print(f"The model agrees with the label of {right:,} of the {(labels >= 0).sum():,} that have one.")
    if arguments.out:
        return _write(table, arguments.out)
    shown = table.drop(columns=["explainer", "explanandum", "predicted", "explanandum_text"], errors="ignore")
    header, *lines = _lines(shown.assign(outlier=table["outlier"].map({True: "yes", False: ""})))
    for i, first in enumerate(table[::n].itertuples()):
        label = labels[i % len(labels)]
        known = f", labelled {data.classes[label]}" if label >= 0 else ""
        print("\n" + _plain(f"{first.explanandum}: predicted {first.predicted}{known}. By {first.explainer}:", 200))
        text = [f"  {_plain(first.explanandum_text, 160)}"] if data.kind == "text" else []
        print(*text, header, *lines[i * n : (i + 1) * n], sep="\n")
    print("\nA positive score supports the prediction. An outlier is in the tenth of TRAIN with the highest loss.")


def _suspects(arguments: argparse.Namespace) -> None:
    """List the rows whose label is more likely wrong than right."""
    from exemplars.experiments.study import Study
    from exemplars.experiments.suspects import wrong_labels

    settings = options.settings(arguments).but(sizes=1)
    study = Study(_read(arguments, settings.seed), settings)
    table = wrong_labels(study)
    table = table if arguments.test else table.drop(columns="split")
    print(*study.data.notes, *study.features.notes, sep="\n")
    print(f"{len(table):,} of {(study.data.labels >= 0).sum():,} labels are more likely wrong than right.")
    if table.empty:
        print("Where the classes overlap much, a wrong label cannot be told from a hard case.")
    if arguments.out:
        _write(table, arguments.out)
    elif len(table):
        print("", *_lines(table.iloc[:, :12]), *(["--out writes every column."] * (table.shape[1] > 12)), sep="\n")


def _read(arguments: argparse.Namespace, seed: int) -> "Dataset":
    from exemplars.readers import read

    if arguments.out:
        if arguments.out.suffix.lower() != ".csv":
            raise InputError(f"--out must name a .csv file, not {arguments.out}.")
        files.check(arguments.out)
    given = {name: value for name in _READING if (value := getattr(arguments, name)) is not None}
    for name in given.keys() & {"use", "ignore"}:
        given[name] = [column for text in given[name] for column in as_list(text, f"--{name}", str)]
    return read(arguments.train, **given, header=not arguments.no_header, seed=seed)


def _only(data: "Dataset", row: str, anywhere: bool) -> "Dataset":
    """The data with this one test row. A training row is taken out of the training set, or it would explain itself."""
    from exemplars.readers.names import fold, listing

    among = sorted([*data.test, *(data.train if anywhere else ())])
    found = [i for i in among if fold(data.origins[i]) in (fold(row), f"row {fold(row)}", f"index {fold(row)}")]
    if len(found) != 1:
        left_out = "".join(f" {note}" for note in data.notes if "Left out" in note and "column" not in note)
        span = listing([*data.origins[among[:3]], "...", data.origins[among[-1]]])
        raise InputError(f"{len(found) or 'No'} rows are named {row!r}. The rows are {span}.{left_out}")
    train = data.train[data.train != found[0]]
    if len(set(data.labels[train])) < len(data.classes):
        raise InputError(f"{data.origins[found[0]]} is the only training row of its class, so it cannot be held out.")
    return replace(data, train=train, test=data.test[:1] * 0 + found[0])


def _write(table: "pd.DataFrame", path: Path) -> None:
    from exemplars.plots.output import csv_text

    print(f"Wrote {len(table):,} rows to {files.write(path, csv_text(table))}")


def _lines(table: "pd.DataFrame") -> list[str]:
    """The header and then one line for each row, in aligned columns."""
    columns = []
    for name, values in table.items():
        cells = [_plain(name), *(f"{value:.4g}" if isinstance(value, float) else _plain(value) for value in values)]
        align, width = ">" if values.dtype.kind in "iuf" else "<", max(map(len, cells))
        columns.append([f"{cell:{align}{width}}" for cell in cells])
    return ["  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True)]


def _plain(value: object, limit: int = 70) -> str:
    """Text that stays on its line and cannot steer the terminal."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"
