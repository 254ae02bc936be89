"""Every metric on every data set: once, or over several seeds and variants of the protocol."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from exemplars.datasets import DATASETS, RULES
from exemplars.errors import InputError, check_choice
from exemplars.experiments.faithfulness import faithfulness
from exemplars.experiments.rule_learning import correctness_table
from exemplars.experiments.scoring import COLUMNS, headline, mean_of_rules
from exemplars.experiments.settings import Settings
from exemplars.experiments.study import Study
from exemplars.jobs import run_jobs
from exemplars.paths import bundled
from exemplars.ranking import SELECTIONS

_HIDDEN = 32


def results(name: str, settings: Settings) -> pd.DataFrame:
    """Every metric that applies to a data set: correctness for a planted rule, and the others elsewhere."""
    return _results(Study(name, settings), [settings.select], faithful=True).drop(columns="variant")


def sweep(names: Sequence[str], seeds: Sequence[int], settings: Settings) -> pd.DataFrame:
    """`results` per data set, seed and `variant`.

    The variants are "default", each other way to select examples, "hidden" (a hidden layer) and, for
    the rules, "unweighted" (rule_weight=1). The jobs go through joblib, and what they finish is
    cached, so an interrupted sweep resumes.
    """
    variants: dict[str, dict[str, Any]] = {
        "default": {},
        "hidden": {"hidden": _HIDDEN},
        "unweighted": {"rule_weight": 1},
    }
    jobs = [
        partial(_job, name, variant, replace(settings, seed=seed, n_jobs=1, scheduler=None, **variants[variant]))
        for variant, seed, name in product(variants, seeds, [check_choice(n, DATASETS, "data set") for n in names])
        if variant != "unweighted" or name in RULES
    ]
    return pd.concat(run_jobs(operator.call, jobs, "Sweep", settings.n_jobs, settings.scheduler), ignore_index=True)


def default_variant(full: pd.DataFrame) -> pd.DataFrame:
    """What `sweep.csv` holds: one row per data set, seed, explainer, N and metric."""
    return headline(full[full["variant"] == "default"].drop(columns="variant"))


def read_sweep(path: str = "") -> pd.DataFrame:
    """A `sweep_full.csv`; by default, the one that ships with the project."""
    try:
        table = pd.read_csv(Path(path).expanduser() if path else bundled("figures/sweep_full.csv"))
        return table[[*COLUMNS, "variant"]]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a sweep_full.csv written by `exemplars sweep` ({error}).") from error


def local_targets(table: pd.DataFrame) -> pd.DataFrame:
    """The goals set for `local`, against the means over the seeds of a result table."""
    means = (
        pd.concat([table, mean_of_rules(table)])
        .groupby(["dataset", "metric", "n", "explainer"], sort=False)["value"]
        .mean()
    )
    goals = [
        ("relevance", 5, 0.97, "rif"),
        ("overlap", 5, 0.01, None),
        ("correctness", 10, 1, "if"),
        *(("margin_drop", 10, factor, other) for factor, other in ((0.5, "if"), (3, "rif"), (2, "knn"))),
    ]
    rows = []
    for (metric, n, factor, other), dataset in product(goals, means.index.unique("dataset")):
        if dataset not in RULES and (dataset, metric, n, "local") in means.index:
            value = means[dataset, metric, n, "local"]
            bar = factor * means[dataset, metric, n, other] if other else factor
            goal = f"{metric}, N = {n}: " + (f"at least {factor:g} × {other}" if other else f"at most {factor:g}")
            rows.append((goal, dataset, value, bar, value >= bar if other else value <= bar))
    return pd.DataFrame(rows, columns=["goal", "dataset", "local", "bar", "met"])


def _job(name: str, variant: str, settings: Settings) -> pd.DataFrame:
    study = Study(name, settings)
    if variant != "default":
        return _results(study, [settings.select], faithful=False).assign(variant=variant)
    return _results(study, SELECTIONS, faithful=True).replace({"variant": {settings.select: "default"}})


def _results(study: Study, selections: Sequence[str], faithful: bool) -> pd.DataFrame:
    if study.data.planted:
        return pd.concat([correctness_table(study.for_rule(), way).assign(variant=way) for way in selections])
    tables = [study.table(way).assign(variant=way) for way in selections]
    return pd.concat(tables + ([faithfulness(study).assign(variant=study.settings.select)] if faithful else []))
