"""Recompute the committed results from an empty cache, and name each table that differs. Exits with 1 if any does.

A number may differ by 0.005, or by 1% if that is more. Datamodels retrain in single precision, where another processor
can swap two examples of nearly equal weight, so their rows may differ by 0.02. So may the job of spotting, which ranks
nearly equal doubts. Text must be equal.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import exemplars as ex
from exemplars import cli
from exemplars.datasets import RULES
from exemplars.experiments.sweep import results, sweep
from exemplars.frontier import frontier

FIGURES = Path(__file__).resolve().parents[1] / "figures"
TOLERANCE, FOR_NEAR_TIES, RELATIVE = 0.005, 0.02, 0.01
MEASURES = ["value", "low", "high"]
READ_BACK = {"choices": "07b", "jobs": "08c"}  # tables that a notebook computes only when told to
Check = tuple[str, list[str]]  # a table's name, and how it differs


def committed(name: str) -> pd.DataFrame:
    """A table of figures/."""
    return pd.read_csv(FIGURES / f"{name}.csv")


def differences(fresh: pd.DataFrame, stored: pd.DataFrame) -> list[str]:
    """A line for each column in which two tables differ, row by row."""
    if list(fresh) != list(stored) or len(fresh) != len(stored) or fresh.empty:
        return [f"{len(fresh)} rows of {list(fresh)} against {len(stored)} committed rows of {list(stored)}"]
    if "chance_wrong" in fresh:  # a ranking of suspects, most of whose rows nearly tie: match them by name
        fresh, stored = (table.sort_values("origin", ignore_index=True) for table in (fresh, stored))
    allowed = np.where(fresh.isin(["dm", "spot"]).any(axis=1), FOR_NEAR_TIES, TOLERANCE)
    found = []
    for column in fresh:
        now, then = fresh[column], stored[column]
        if pd.api.types.is_float_dtype(now) and pd.api.types.is_numeric_dtype(then):
            same = (now - then).abs() <= np.maximum(allowed, RELATIVE * then.abs())
        else:
            same = now.astype(str) == then.astype(str)
        if len(wrong := np.flatnonzero(~(same | (now.isna() & then.isna())))):
            first = ", ".join(map(str, fresh.iloc[wrong[0]]))
            found.append(f"{column} in {len(wrong)} rows, such as ({first}), where {then[wrong[0]]} is committed")
    return found


def part_differences(fresh: pd.DataFrame, name: str) -> Check:
    """How some recomputed rows of a tidy table differ from the committed rows of the same names."""
    stored = committed(name)
    measures = [column for column in MEASURES if column in stored]
    keys = [column for column in stored if column in fresh and column not in (*MEASURES, "rule_learned")]
    fresh = fresh[keys + measures].reset_index(drop=True)
    return name, differences(fresh, fresh[keys].merge(stored, how="left")[keys + measures])


def protocol_job(dataset: str, protocol: str, seed: int = 0, **changes: object) -> Check:
    """One job of the sweep of protocols."""
    table = results(dataset, ex.Settings(protocol=protocol, seed=seed, **changes))
    return part_differences(table.assign(protocol=protocol), "protocols")


def quick(scratch: Path) -> Iterator[Check]:
    """Every explainer and every metric, on the messages and the pictures."""
    yield protocol_job("sms", "authors")
    yield protocol_job("sms-rule2", "authors", explainers=["if", "tracin_p", "rif_loss", "knn"])
    settings = ex.Settings(protocol="exact", explainers=["if_knn"], backend="closed_form")
    yield part_differences(frontier(ex.Study("cats-dogs", settings)).explainers, "frontier_cats-dogs")
    if cli.main(["run", "08c", "-p", "explainers", "[shortlist]", "--out", str(scratch / "shortlist")]):
        sys.exit("Notebook 08c failed.")
    yield part_differences(pd.read_csv(scratch / "shortlist" / "figures" / "jobs_live.csv"), "jobs")


def notebooks(scratch: Path) -> Iterator[Check]:
    """Every table of the default run, and seed 0 of the tables that it only reads."""
    if cli.main(["run", "--out", str(scratch / "default")]):
        sys.exit("A notebook failed.")
    for path in sorted((scratch / "default" / "figures").glob("*.csv")):
        if not (FIGURES / path.name).exists():
            yield path.stem, ["it is not committed"]
        elif path.stem not in READ_BACK:
            yield path.stem, differences(pd.read_csv(path), committed(path.stem))
    for name, number in READ_BACK.items():
        if cli.main(["run", number, "-p", "recompute", "True", "-p", "seeds", "[0]", "--out", str(scratch / name)]):
            sys.exit(f"Notebook {number} failed.")
        yield part_differences(pd.read_csv(scratch / name / "figures" / f"{name}.csv"), name)


def scripts() -> Iterator[Check]:
    """Seed 0 of the differences from the authors' code, and of RIF's two forms, on the messages."""
    from differences import both_forms, varied

    settings = ex.Settings(protocol="authors", backend="closed_form")
    studies = {rule: ex.Study(rule, settings).for_rule() for rule in RULES}
    yield part_differences(pd.concat(varied(study, rule) for rule, study in studies.items()), "differences")
    yield part_differences(pd.concat(both_forms(study, rule) for rule, study in studies.items()), "penalty")


def sample_of_sweep() -> Iterator[Check]:
    """A job of each protocol, and every variant of one data set, each at another seed."""
    yield protocol_job("cats-dogs", "authors", 1, backend="closed_form")
    yield protocol_job("sms-rule1", "exact", 2, backend="closed_form")
    yield protocol_job("sms", "tuned", 3, backend="closed_form")
    quicker = [name for name in ex.Settings(protocol="paper").explainers if name != "dm"]
    yield protocol_job("sms-rule3", "paper", 4, explainers=quicker, backend="closed_form")
    table = sweep(["sms-rule3"], [1], ex.Settings(protocol="authors", backend="closed_form"))
    yield part_differences(table, "sweep_full")


def report(*parts: Iterator[Check]) -> int:
    """Print each check as it ends, and return how many failed."""
    failed = 0
    for part in parts:
        for name, found in part:
            print(f"{'DIFFERS' if found else 'same':8}{name}.csv", *found, sep="\n        ", flush=True)
            failed += bool(found)
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only a few jobs that touch every explainer and metric")
    only_quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EXEMPLARS_CACHE"] = str(Path(folder, "cache"))
        rest = [] if only_quick else [notebooks(Path(folder)), scripts(), sample_of_sweep()]
        count = report(quick(Path(folder)), *rest)
    sys.exit(f"{count} tables differ from the code." if count else 0)
