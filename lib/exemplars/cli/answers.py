"""What `exemplars explain` and `exemplars suspects` compute, print and write."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from exemplars import EXPLAINERS, Dataset, InputError, Settings, Study
from exemplars.errors import check_count
from exemplars.experiments.suspects import cards, with_values, wrong_labels
from exemplars.plots.galleries import _picture_grid
from exemplars.plots.output import csv_text, png
from exemplars.readers.names import among, listing
from exemplars.support import files
from exemplars.support.progress import progress


def explain(data: Dataset, settings: Settings, arguments: Namespace) -> None:
    """Inside the study, rows go by their positions in `data`, since their names may repeat."""
    data = _only(data, arguments.row, anywhere=not arguments.test) if arguments.row else data
    usual = min(10 if "shortlist" in settings.explainers else 5, len(data.train))
    n = check_count(usual if arguments.n is None else arguments.n, "--n")
    study = Study(replace(data, origins=np.arange(len(data.labels))), settings.but(sizes=n))
    rows, labels = np.sort(study.data.test), study.data.labels
    known = rows[labels[rows] >= 0]
    wrong = known[study.predictions[known] != labels[known]]
    if arguments.wrong and not len(known):
        raise InputError("--wrong needs test rows that have labels.")
    rows, most = wrong if arguments.wrong else rows, settings.explananda if "explananda" in dict(arguments.p) else None
    table = (
        study.explaining(rows, most).explanations(n) if len(rows) else study.explaining(known[0]).explanations(n)[:0]
    )
    asked, shown = table["explanandum"].to_numpy(int), table["example"].to_numpy(int)
    places = pd.Index(study.data.origins).get_indexer(asked)
    table["true_label"] = np.array([*data.classes, ""])[labels[places]]
    table["probability"] = expit(study.margins[places])
    table["why"] = [EXPLAINERS[row.explainer].why(row.score) for row in table.itertuples()]

    print(*study.data.notes, *study.features.notes, sep="\n")
    print(f"Trained on {len(study.y_train):,} rows, and explained {len(set(asked)):,} of {len(data.test):,} test rows.")
    if data.shuffled:
        print("The test rows are a random quarter of each class. Choose your own with --test, --split or --row.")
    if len(known):
        print(f"The model agrees with the label of {len(known) - len(wrong):,} of the {len(known):,} that have one.")
    for (_, place), part in progress(table.groupby(["explainer", places]) if arguments.what_if else (), "Retraining"):
        after = study.explaining(place).what_if(remove=part["example"][part["score"] > 0])
        for name in ("margin", "predicted_after", "margin_after"):
            table.loc[part.index, name] = after[name].item()
    table = table.assign(explanandum=data.origins[asked], example=data.origins[shown])
    if arguments.out:
        _write(with_values(with_values(table, data, shown), data, asked, "explanandum_"), arguments.out)
    else:
        _print(table, data, asked, shown)
    for name, part in table[table["rank"] == 1].groupby("explainer") if arguments.what_if else ():
        turned = part["explanandum"][part["predicted"] != part["predicted_after"]]
        print(
            f"Retrained without the supporters that {name} shows, with the features' encoding held fixed, "
            f"{len(turned):,} of {len(part):,} predictions turn. {_plain(listing(turned), 200)}"
        )


def _print(table: pd.DataFrame, data: Dataset, asked: np.ndarray, shown: np.ndarray) -> None:
    brief = table.filter(["rank", "example", "label", "why", "score", "similarity", "outlier", "text"])
    header, *lines = _lines(with_values(brief, data, shown))
    for (name, _), part in table.groupby(["explainer", asked], sort=False):
        first = part.iloc[0]
        said = f"{first.explanandum}: predicted {first.predicted} ({first.probability:.0%})"
        said += f", labelled {first.true_label}" if first.true_label else ""
        said += f". Without its supporters: {first.predicted_after}" if "predicted_after" in first else ""
        text = [f"  {_plain(first.explanandum_text, 160)}"] if data.kind == "text" else []
        print(f"\n{_plain(said, 200)}. By {name}:", *text, header, *(lines[i] for i in part.index), sep="\n")
    print("\nA positive score supports the prediction. An outlier is in the tenth of TRAIN with the highest loss.")


def suspects(data: Dataset, settings: Settings, arguments: Namespace) -> None:
    """An empty list is easily believed, so the top of the ranking is printed in its place."""
    drawing = (arguments.out or Path("suspects")).with_suffix(".png")
    if data.kind == "image":
        files.check(drawing)
    study = Study(data, settings)
    print(*study.data.notes, *study.features.notes, "Judging the labels...", sep="\n", flush=True)
    listed = wrong_labels(study)
    table = wrong_labels(study, top=arguments.top).drop(columns=["split"] if data.shuffled else [])
    shown = table if len(table) else wrong_labels(study, top=10)[table.columns]
    print(f"{len(listed):,} of {(study.data.labels >= 0).sum():,} labels are more likely wrong than right.")
    if listed.empty:
        print("Some may still be wrong, since a wrong label can look like a hard case. Check the most suspect rows.")
    if table.empty or not arguments.out:
        print("", *_lines(shown), "\n--out writes every column, and --top sets the number of rows.", sep="\n")
    if arguments.out:
        _write(table, arguments.out)
    if data.kind == "image":
        print(f"Drew the most suspect pictures in {files.write(drawing, png(_picture_grid(study.data, cards(shown))))}")


def _only(data: Dataset, row: str, anywhere: bool) -> Dataset:
    """The data with this one test row. Unless the user chose the test rows, all the others are trained on."""
    rows = np.union1d(data.test, data.train) if anywhere else data.test
    found = [i for i in rows if among(data.origins[i], [row, f"row {row}", f"index {row}"])]
    if len(found) != 1:
        span = listing(data.origins[rows], 3)
        raise InputError(f"{len(found) or 'No'} rows are named {row!r}. The rows are {span}. {' '.join(data.notes)}")
    train = np.setdiff1d(rows if data.shuffled else data.train, found)
    if len(set(data.labels[train])) < len(data.classes):
        raise InputError(f"{data.origins[found[0]]} is the only training row of its class, so it cannot be held out.")
    return replace(data, train=train, test=np.array(found), shuffled=False)


def _write(table: pd.DataFrame, path: Path) -> None:
    print(f"Wrote {len(table):,} rows to {files.write(path, csv_text(table))}")


def _lines(table: pd.DataFrame) -> list[str]:
    """The header and then one line for each row, in at most twelve aligned columns."""
    columns = []
    for name, values in table.iloc[:, :12].items():
        cells = [
            _plain(cell) for cell in (name, *(values.map("{:.4g}".format) if values.dtype.kind == "f" else values))
        ]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) for cell in cells])
    return ["  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True)]


def _plain(value: object, limit: int = 70) -> str:
    """Text that stays on its line and cannot steer the terminal."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"
