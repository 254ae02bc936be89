"""Every metric on every data set: once, or over several seeds and variants of the protocol."""

import operator
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from exemplars import plugins
from exemplars.datasets import DATASETS, RULES
from exemplars.errors import InputError, check_choice
from exemplars.experiments.evidence import evidence
from exemplars.experiments.faithfulness import faithfulness
from exemplars.experiments.protocols import PROTOCOLS
from exemplars.experiments.rule_learning import correctness_table
from exemplars.experiments.scoring import COLUMNS, headline
from exemplars.experiments.settings import Settings
from exemplars.experiments.study import Study
from exemplars.explainers.ranking import SELECTIONS
from exemplars.paths import bundled
from exemplars.support.jobs import run_jobs

_VARIANTS: dict[str, dict[str, Any]] = {"hidden": {"hidden": 32, "all_layers": False}, "unweighted": {"rule_weight": 1}}


def results(name: str, settings: Settings) -> pd.DataFrame:
    """Every metric that applies to a data set: correctness for a planted rule, and the others elsewhere."""
    return _results(name, settings, {"default": settings.select}, faithful=True).drop(columns="variant")


def sweep(names: Sequence[str], seeds: Sequence[int], settings: Settings) -> pd.DataFrame:
    """`results` per data set, seed and `variant`. Finished jobs are cached, so an interrupted sweep resumes.

    The variants are "default", each way to select examples, "hidden" (a frozen hidden layer) and, for the rules,
    "unweighted" (rule_weight=1).
    """
    ways = {way: way for way in SELECTIONS if way != "absolute" or settings.select != way}
    jobs = [
        (name, settings.but(seed=s), {"default": settings.select} | ways, True) for s, name in product(seeds, names)
    ]
    for (variant, changes), seed, name in product(_VARIANTS.items(), seeds, names):
        if variant != "unweighted" or name in RULES:
            jobs.append((name, settings.but(seed=seed, **changes), {variant: settings.select}, False))
    return _run(jobs, settings)


def protocol_sweep(names: Sequence[str], seeds: Sequence[int], settings: Settings) -> pd.DataFrame:
    """`results` per `protocol`, data set and seed.

    Retraining two layers is slow, so there DM has the first seed alone, and faithfulness is left out.
    """
    jobs = []
    for protocol, seed, name in product(PROTOCOLS, seeds, names):
        s = settings.but(protocol=protocol, seed=seed)
        if explainers := [e for e in s.explainers if e != "dm" or not s.two_layers or seed == seeds[0]]:
            jobs.append((name, s.but(explainers=explainers), {protocol: s.select}, not s.two_layers))
    return _run(jobs, settings).rename(columns={"variant": "protocol"})


def default_variant(full: pd.DataFrame) -> pd.DataFrame:
    """What `sweep.csv` holds: one row per data set, seed, explainer, N and metric."""
    return headline(full[full["variant"] == "default"].drop(columns="variant"))


def read_sweep(path: str = "", by: str = "variant") -> pd.DataFrame:
    """A `sweep_full.csv`, or with by="protocol" a `protocols.csv`; by default, the one that ships with the project."""
    name = "protocols.csv" if by == "protocol" else "sweep_full.csv"
    try:
        return pd.read_csv(Path(path).expanduser() if path else bundled(f"figures/{name}"))[[*COLUMNS, by]]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a {name} written by `exemplars sweep` ({error}).") from error


def _run(jobs: list[tuple[str, Settings, dict[str, str], bool]], settings: Settings) -> pd.DataFrame:
    calls = []
    for name, each, selections, faithful in jobs:
        job = check_choice(name, DATASETS, "data set"), each.but(n_jobs=1, scheduler=None), selections, faithful
        calls.append(plugins.carried(partial(_results, *job)))
    return pd.concat(run_jobs(operator.call, calls, "Sweep", settings.n_jobs, settings.scheduler), ignore_index=True)


def _results(name: str, settings: Settings, selections: dict[str, str], faithful: bool) -> pd.DataFrame:
    """A table for each variant's way to select examples. Faithfulness goes with the first."""
    study = Study(name, settings)
    meets = study.data.meets_rule is not None and study.data.meets_rule[study.data.test].any()
    ruled = study.for_rule() if meets else study
    tables: list[pd.DataFrame] = []
    for variant, way in selections.items():
        if name in RULES:
            parts = [correctness_table(ruled, way)]
        else:
            parts = [study.table(way), evidence(study, way), *([ruled.table(way)] if meets else [])]
            parts += [faithfulness(study)] if faithful and not tables else []
        tables.append(pd.concat(parts).drop_duplicates(COLUMNS[:5]).assign(variant=variant))
    return pd.concat(tables, ignore_index=True)
