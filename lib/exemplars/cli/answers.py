"""What `exemplars explain` and `exemplars suspects` compute, print and write."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from exemplars import Dataset, Explainer, InputError, Settings, Study
from exemplars.errors import check_count
from exemplars.experiments.options import explainer_entry, unwrapped
from exemplars.experiments.suspects import cards, finding, with_values, wrong_labels
from exemplars.explainers import EXPLAINERS
from exemplars.plots.galleries import gallery_figure
from exemplars.plots.output import csv_text, png
from exemplars.readers.names import among, listing
from exemplars.support import files
from exemplars.support.progress import progress

_MOST_COLUMNS = 12  # of a printed table


@dataclass(frozen=True)
class Request:
    """What the flags of `exemplars explain` ask for."""

    first_explainer_only: bool  # of those in the settings that can serve the model
    n: int | None  # examples in an explanation, if the user says
    most_rows: int | None
    mistakes_only: bool
    what_if: bool
    out: Path | None


def with_one_test_row(data: Dataset, name: str, from_test_file: bool) -> Dataset:
    """The data with this one test row. Unless the user chose the test rows, all the others are trained on."""
    rows = data.test if from_test_file else np.union1d(data.test, data.train)
    found = [row for row in rows if among(data.origins[row], [name, f"row {name}", f"index {name}"])]
    if len(found) != 1:
        some = listing(data.origins[rows], 3)
        raise InputError(f"{len(found) or 'No'} rows are named {name!r}. The rows are {some}. {' '.join(data.notes)}")
    train = np.setdiff1d(rows if data.shuffled else data.train, found)
    if len(set(data.labels[train])) < len(data.classes):
        raise InputError(f"{data.origins[found[0]]} is the only training row of its class, so it cannot be held out.")
    return replace(data, train=train, test=np.array(found), shuffled=False)


def explain(data: Dataset, settings: Settings, request: Request) -> None:
    """Print or write the examples behind the test rows' predictions."""
    # The rows' names may repeat, so until the end `explanandum` and `example` hold positions in `data`.
    study = Study(replace(data, origins=np.arange(len(data.labels))), settings)
    table = _explanations(study, request)
    _print_summary(study, data, explained=table["explanandum"].nunique())
    if request.what_if:
        table = _with_what_if(table, study)

    explananda = table["explanandum"].to_numpy(int)
    examples = table["example"].to_numpy(int)
    table = table.assign(explanandum=data.origins[explananda], example=data.origins[examples])
    if request.out:
        with_examples = with_values(table, data, examples)
        _write(with_values(with_examples, data, explananda, prefix="explanandum_"), request.out)
    else:
        _print_explanations(table, data, explananda, examples)
    if request.what_if:
        _print_turns(table)


def suspects(data: Dataset, settings: Settings, top: int | None, out: Path | None) -> None:
    """Print or write the suspect labels. An empty list is easily believed, so the ranking's top takes its place."""
    drawing = (out or Path("suspects")).with_suffix(".png")
    if data.kind == "image":
        files.check(drawing)
    study = Study(data, settings)
    print(*study.data.notes, *study.features.notes, "Judging the labels...", sep="\n", flush=True)
    print(finding(listed=len(wrong_labels(study)), judged=int((study.data.labels >= 0).sum())))

    table = wrong_labels(study, top=top)
    if data.shuffled:  # the split is ours, and means nothing to the user
        table = table.drop(columns="split")
    shown = wrong_labels(study, top=10)[table.columns] if table.empty else table
    if table.empty:
        print("Check the most suspect rows:")
    if table.empty or not out:
        print("", *_aligned_lines(shown), "", sep="\n")
        print("--out writes every column, and --top sets the number of rows.")
    if out:
        _write(table, out)
    print(
        "share_with_label is the share of rows like this one that have its label. "
        "chance_wrong holds only if the features decide the class."
    )
    if data.kind == "image":
        figure = gallery_figure(study.data, cards(shown))
        print(f"Drew the most suspect pictures in {files.write(drawing, png(figure))}")


def _explanations(study: Study, request: Request) -> pd.DataFrame:
    """A row for each example that is shown, with its reason and the facts about its explanandum."""
    names = study.explainers[:1] if request.first_explainer_only else study.explainers
    n = check_count(_usual_size(study, names) if request.n is None else request.n, "--n")
    rows = np.sort(study.data.test)
    if request.mistakes_only:
        if not len(_labelled_test_rows(study)):
            raise InputError("--wrong needs test rows that have labels.")
        rows = _mistakes(study)
    if len(rows):
        chosen = study.explaining(rows, request.most_rows)
        table = chosen.explanations(n, names)
        _print_unexplained(table, names, asked=len(chosen.rows))
    else:  # the columns alone
        table = study.explaining(study.data.test[0]).explanations(n, names).head(0)

    places = _places(study, table["explanandum"])
    class_or_empty = np.array([*study.data.classes, ""])  # a label of -1 is the last
    table["true_label"] = class_or_empty[study.data.labels[places]]
    table["probability"] = expit(study.margins[places])
    why = {name: _why(study, name) for name in names}
    table["why"] = [why[row.explainer](row.score) for row in table.itertuples()]
    return table


def _usual_size(study: Study, names: list[str]) -> int:
    """Five examples, or the ten that a shortlist has, under whatever name it is registered."""
    has_shortlist = any(unwrapped(explainer_entry(name)) is EXPLAINERS["shortlist"] for name in names)
    return min(10 if has_shortlist else 5, len(study.y_train))


def _why(study: Study, name: str) -> Callable[[float], str]:
    """The function that gives the reason for one of an explainer's scores."""
    entry = unwrapped(explainer_entry(name))
    if isinstance(entry, type) and issubclass(entry, Explainer):
        return entry.why  # making one could take long, and its scores may have come from the cache
    return getattr(study.explainer(name), "why", Explainer.why)


def _places(study: Study, positions: pd.Series) -> np.ndarray:
    """Where rows of the user's data are in the study's, which under `small` has only some of them."""
    return pd.Index(study.data.origins).get_indexer(positions.to_numpy(int))


def _labelled_test_rows(study: Study) -> np.ndarray:
    test = np.sort(study.data.test)
    return test[study.data.labels[test] >= 0]


def _mistakes(study: Study) -> np.ndarray:
    rows = _labelled_test_rows(study)
    return rows[study.predictions[rows] != study.data.labels[rows]]


def _with_what_if(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The table, with what becomes of each prediction when the model is retrained without its supporters."""
    table = table.copy()
    explanations = table.groupby(["explainer", _places(study, table["explanandum"])])
    for (_, place), examples in progress(explanations, "Retraining"):
        supporters = examples["example"][examples["score"] > 0]
        after = study.explaining(place).what_if(remove=supporters)
        for name in after.columns.drop(["explanandum", "predicted"]):
            table.loc[examples.index, name] = pd.Series(after[name].item(), index=examples.index, dtype=object)
    return table.infer_objects()


def _print_unexplained(table: pd.DataFrame, names: list[str], asked: int) -> None:
    for name in names:
        unexplained = asked - table.loc[table["explainer"] == name, "explanandum"].nunique()
        if unexplained:
            print(f"{name} shows nothing for {unexplained:,} of {asked:,} rows, since it scores every example zero.")


def _print_summary(study: Study, data: Dataset, explained: int) -> None:
    print(*study.data.notes, *study.features.notes, sep="\n")
    print(f"Trained on {len(study.y_train):,} rows, and explained {explained:,} of {len(data.test):,} test rows.")
    if data.shuffled:
        print("The test rows are a random quarter of each class. Choose your own with --test, --split or --row.")
    labelled = len(_labelled_test_rows(study))
    if labelled:
        right = labelled - len(_mistakes(study))
        print(f"The model agrees with the label of {right:,} of the {labelled:,} that have one.")


def _print_explanations(table: pd.DataFrame, data: Dataset, explananda: np.ndarray, examples: np.ndarray) -> None:
    brief = table.filter(["rank", "example", "label", "why", "score", "similarity", "outlier", "text"])
    header, *lines = _aligned_lines(with_values(brief, data, examples))
    for (explainer, _), explanation in table.groupby(["explainer", explananda], sort=False):
        first = explanation.iloc[0]
        print(f"\n{_printable(_heading(first), 200)}. By {explainer}:")
        if data.kind == "text":
            print(f"  {_printable(first['explanandum_text'], 160)}")
        print(header, *(lines[row] for row in explanation.index), sep="\n")
    print("\nA positive score supports the prediction. An outlier is in the tenth of TRAIN with the highest loss.")


def _heading(row: pd.Series) -> str:
    heading = f"{row['explanandum']}: predicted {row['predicted']} ({row['probability']:.0%})"
    if row["true_label"]:
        heading += f", labelled {row['true_label']}"
    if "predicted_after" in row:
        heading += f". Without its supporters: {row['predicted_after']}"
    if not row.get("beyond_noise", True):
        heading += ", within what retraining alone does"
    return heading


def _print_turns(table: pd.DataFrame) -> None:
    """Say which predictions turn. Where training is random, a turn that retraining alone could cause is none."""
    for explainer, rows in table[table["rank"] == 1].groupby("explainer"):
        turns = rows["predicted"] != rows["predicted_after"]
        beyond_noise = rows.get("beyond_noise", pd.Series(True, index=rows.index))
        turned = rows["explanandum"][turns & beyond_noise]
        print(
            f"Retrained without the supporters that {explainer} shows, with the features' encoding held fixed, "
            f"{len(turned):,} of {len(rows):,} predictions turn. {_printable(listing(turned), 200)}"
        )
        if (turns & ~beyond_noise).any():
            print(f"Not counted: {(turns & ~beyond_noise).sum():,} more, which retraining alone could have turned.")


def _write(table: pd.DataFrame, path: Path) -> None:
    print(f"Wrote {len(table):,} rows to {files.write(path, csv_text(table))}")


def _aligned_lines(table: pd.DataFrame) -> list[str]:
    """The header, and then one line for each row."""
    columns = []
    for name, values in table.iloc[:, :_MOST_COLUMNS].items():
        if values.dtype.kind == "f":
            values = values.map("{:.4g}".format)
        cells = [_printable(cell) for cell in (name, *values)]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) for cell in cells])
    return ["  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True)]


def _printable(value: object, limit: int = 70) -> str:
    """Text that stays on its line and cannot steer the terminal."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value)[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"
