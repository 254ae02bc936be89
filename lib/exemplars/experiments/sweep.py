"""Every metric on every data set: once, or over several seeds and variants of the protocol."""

import operator
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from exemplars import plugins
from exemplars.datasets import DATASETS, RULES
from exemplars.errors import InputError, check_choice
from exemplars.experiments import options
from exemplars.experiments.evidence import evidence
from exemplars.experiments.faithfulness import faithfulness
from exemplars.experiments.protocols import PROTOCOLS
from exemplars.experiments.rule_learning import correctness_table
from exemplars.experiments.scoring import COLUMNS, headline
from exemplars.experiments.settings import Settings
from exemplars.experiments.study import Study
from exemplars.explainers.ranking import SELECTIONS
from exemplars.models.registry import HEAD
from exemplars.paths import bundled
from exemplars.support.jobs import run_jobs


class _Job(NamedTuple):
    """One data set under one choice of settings, and so one model."""

    dataset: str
    settings: Settings
    selections: dict[str, str]  # for each variant, its way to select examples
    with_faithfulness: bool  # which goes with the first variant


def results(name: str, settings: Settings) -> pd.DataFrame:
    """Every metric that applies to a data set: correctness where it has a rule, and the others on all but our rules.

    Parameters
    ----------
    name : str
        The data set's name in `DATASETS`.
    settings : Settings

    Returns
    -------
    DataFrame
        A tidy table, with the diagnostics.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.sweep import results
    >>> table = results("sms", ex.Settings(explainers=["knn"], small=True))
    >>> {"relevance", "overlap", "margin_drop", "lds"} <= set(table["metric"])
    True
    """
    job = _Job(name, settings, {"default": settings.select}, with_faithfulness=True)
    return _run(job).drop(columns="variant")


def sweep(names: Sequence[str], seeds: Sequence[int], settings: Settings) -> pd.DataFrame:
    """`results` for each data set, seed and variant. Finished jobs are cached, so an interrupted sweep resumes.

    Parameters
    ----------
    names : list of str
        Names in `DATASETS`.
    seeds : list of int
    settings : Settings
        Its `n_jobs` or `scheduler` runs the jobs side by side.

    Returns
    -------
    DataFrame
        A tidy table with a `variant`: "default", each way to select examples, "hidden" (our head with a frozen hidden
        layer) and, for our rules, "unweighted" (rule_weight=1).

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.sweep import sweep
    >>> table = sweep(["sms"], [0], ex.Settings(explainers=["knn"], small=True))
    >>> table["variant"].unique().tolist()
    ['default', 'supporters', 'opposers', 'both', 'hidden']
    """
    selections = {"default": settings.select} | {select: select for select in SELECTIONS}
    if settings.select == "absolute":
        del selections["absolute"]
    jobs = [_Job(name, settings.but(seed=seed), selections, True) for seed, name in product(seeds, names)]
    if settings.model == HEAD:
        for seed, name in product(seeds, names):
            hidden = settings.but(seed=seed, hidden=32, all_layers=False)
            jobs.append(_Job(name, hidden, {"hidden": settings.select}, False))
    for seed, name in product(seeds, names):
        if name in RULES:
            jobs.append(_Job(name, settings.but(seed=seed, rule_weight=1), {"unweighted": settings.select}, False))
    return _run_all(jobs, settings)


def protocol_sweep(names: Sequence[str], seeds: Sequence[int], settings: Settings) -> pd.DataFrame:
    """`results` for each protocol, data set and seed.

    Retraining a head of two layers is slow, so there Datamodels has the first seed alone, and faithfulness is left out.

    Parameters
    ----------
    names, seeds, settings
        As for `sweep`.

    Returns
    -------
    DataFrame
        A tidy table with a `protocol`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.sweep import protocol_sweep
    >>> table = protocol_sweep(["sms"], [0], ex.Settings(explainers=["knn"], small=True))
    >>> table["protocol"].unique().tolist()
    ['authors', 'paper', 'exact', 'tuned']
    """
    jobs = []
    for protocol, seed, name in product(PROTOCOLS, seeds, names):
        run = settings.but(protocol=protocol, seed=seed)
        explainers = list(run.explainers)
        if run.two_layers and seed != seeds[0]:
            explainers = [each for each in explainers if options.split_name(each)[0] != "dm"]
        if explainers:
            jobs.append(_Job(name, run.but(explainers=explainers), {protocol: run.select}, not run.two_layers))
    return _run_all(jobs, settings).rename(columns={"variant": "protocol"})


def varying(settings: Settings, option: str, values: Sequence[object]) -> Settings:
    """The settings with each explainer that takes an option listed once for each of its values.

    The other explainers stay as they are, and so are computed once.

    Parameters
    ----------
    settings : Settings
    option : str
        An argument of an explainer's constructor, ours or a plugin's.
    values : list

    Returns
    -------
    Settings

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.sweep import varying
    >>> varying(ex.Settings(explainers=["if_knn", "knn"]), "k", [10, 100]).explainers
    ('if_knn(k=10)', 'if_knn(k=100)', 'knn')
    """
    option = "layers" if option == "tracin_layers" else option
    free = {name: options.free_options(name) for name in settings.explainers}
    check_choice(option, sorted(set().union(*free.values())), "option of the chosen explainers")
    explainers = []
    for name in settings.explainers:
        explainers += [options.with_option(name, option, value) for value in values] if option in free[name] else [name]
    return settings.but(explainers=explainers)


def default_variant(full: pd.DataFrame) -> pd.DataFrame:
    """What `sweep.csv` holds: one row for each data set, seed, explainer, N and metric.

    Parameters
    ----------
    full : DataFrame
        The result of `sweep`.

    Returns
    -------
    DataFrame
        Its default variant, without the diagnostics.

    Examples
    --------
    >>> from exemplars.experiments.sweep import default_variant, read_sweep
    >>> list(default_variant(read_sweep()))
    ['dataset', 'seed', 'explainer', 'n', 'metric', 'value', 'low', 'high']
    """
    return headline(full[full["variant"] == "default"].drop(columns="variant"))


def read_sweep(path: str = "", by: str = "variant") -> pd.DataFrame:
    """Read a file that `exemplars sweep` wrote.

    Parameters
    ----------
    path : str, optional
        The file. The default is the one that ships with the project.
    by : {"variant", "protocol"}
        With "variant" it is a `sweep_full.csv`, and with "protocol" a `protocols.csv`.

    Returns
    -------
    DataFrame
        A tidy table with that further column.

    Examples
    --------
    >>> from exemplars.experiments.sweep import read_sweep
    >>> read_sweep(by="protocol")["protocol"].unique().tolist()
    ['authors', 'paper', 'exact', 'tuned']
    """
    name = "protocols.csv" if by == "protocol" else "sweep_full.csv"
    try:
        return pd.read_csv(Path(path).expanduser() if path else bundled(f"figures/{name}"))[[*COLUMNS, by]]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a {name} written by `exemplars sweep` ({error}).") from error


def _run_all(jobs: list[_Job], settings: Settings) -> pd.DataFrame:
    calls = []
    for job in jobs:
        check_choice(job.dataset, DATASETS, "data set")
        in_one_process = job._replace(settings=job.settings.but(n_jobs=1, scheduler=None))
        calls.append(plugins.carried(partial(_run, in_one_process)))
    return pd.concat(run_jobs(operator.call, calls, "Sweep", settings.n_jobs, settings.scheduler), ignore_index=True)


def _run(job: _Job) -> pd.DataFrame:
    study = Study(job.dataset, job.settings)
    has_rule = study.data.meets_rule is not None and study.data.meets_rule[study.data.test].any()
    tables: list[pd.DataFrame] = []
    for variant, select in job.selections.items():
        if job.dataset in RULES:
            parts = [correctness_table(study.for_rule(), select)]
        else:
            parts = [study.table(select), evidence(study, select)]
            if has_rule:
                parts.append(study.for_rule().table(select))
            if job.with_faithfulness and not tables:
                parts.append(faithfulness(study))
        tables.append(pd.concat(parts).drop_duplicates(COLUMNS[:5]).assign(variant=variant))
    return pd.concat(tables, ignore_index=True)
