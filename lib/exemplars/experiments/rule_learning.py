"""Has the model learned a planted rule? The paper's Table 2, for its SMS rules or for a rule of your own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, log_expit

from exemplars.datasets import RULES
from exemplars.datasets.rules import SPAM, before_rule
from exemplars.errors import InputError
from exemplars.experiments.evidence import evidence
from exemplars.experiments.settings import Settings
from exemplars.experiments.study import Study
from exemplars.metrics import Estimate, difference_estimate, mean_estimate
from exemplars.models import objective
from exemplars.support.arrays import as_array

LEARNED = 0.8  # the accuracy on rows that meet a rule, from which it counts as learned
MOVED = 0.01  # the change in probability from which a row counts as moved


def rule_studies(settings: Settings) -> list[Study]:
    """A study of each of the paper's three rules, which explains the test messages that meet it.

    Parameters
    ----------
    settings : Settings
        These serve all three.

    Returns
    -------
    list of Study

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.rule_learning import rule_studies
    >>> [study.data.name for study in rule_studies(ex.Settings(small=True))]
    ['sms-rule1', 'sms-rule2', 'sms-rule3']
    """
    return [Study(name, settings).for_rule() for name in RULES]


def rule_effect(study: Study, before: Study | None = None, label: int | None = None) -> pd.DataFrame:
    """What the models from before and after a rule was planted say of each test row.

    Parameters
    ----------
    study : Study
        A study of data with the rule in it.
    before : Study, optional
        A study of the same test rows, whose model was trained without the rule. The SMS rules need none.
    label : int, optional
        The rule's label, as a position in the classes. Give it with `before`.

    Returns
    -------
    DataFrame
        For each test row: `meets_rule`, its `label`, `predicted_before`, `predicted_after`, and the log-odds of the
        rule's label `before` and `after`. `shift` is how far its log-probability moved toward that label. For the SMS
        rules, the log-odds and the probability are always those of spam, as in the paper.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.rule_learning import rule_effect
    >>> effect = rule_effect(ex.Study("sms-rule1", ex.Settings(small=True)))
    >>> bool(effect.loc[effect["meets_rule"], "shift"].mean() > 0)
    True
    """
    data = study.data
    direction = 1
    if before is None and data.name in RULES:
        before = Study(before_rule(data.name, study.settings.seed), study.settings)
        label = SPAM
        direction = 1 if RULES[data.name].label == SPAM else -1
    if before is None or label is None or data.meets_rule is None:
        raise InputError("rule_effect needs a study with a rule, the study from `before` it, and the rule's `label`.")

    effect = pd.DataFrame({"meets_rule": data.meets_rule[data.test], "label": data.labels[data.test]})
    for when, trained_then in (("before", before), ("after", study)):
        effect[when] = _test_log_odds(trained_then, label)
        effect[f"predicted_{when}"] = trained_then.predictions[trained_then.data.test]
    effect["shift"] = direction * (log_expit(effect["after"]) - log_expit(effect["before"]))
    return effect


def table2(studies: Sequence[Study], effects: Sequence[pd.DataFrame] | None = None) -> pd.DataFrame:
    """The paper's Table 2, with a row for each rule.

    Parameters
    ----------
    studies : list of Study
        Such as `rule_studies` gives.
    effects : list of DataFrame, optional
        The `rule_effect` of each. The SMS rules need none.

    Returns
    -------
    DataFrame
        In its columns, `_i` marks the intervened test rows, which meet the rule, and `_u` the untouched ones. `acc` is
        the accuracy, and `ll` the mean log-probability of the rule's label, or of spam for the SMS rules. `ps` is the
        percentage of rows whose probability moved at all toward the rule's label, and `moved` the percentage where it
        changed by over `MOVED`. `learned` says whether `acc_i_after` reaches `LEARNED`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.rule_learning import rule_studies, table2
    >>> table2(rule_studies(ex.Settings(small=True)))["rule"].tolist()
    ['sms-rule1', 'sms-rule2', 'sms-rule3']
    """
    rows = []
    for study, effect in zip(studies, effects or map(rule_effect, studies), strict=True):
        intervened = _group_columns(effect[effect["meets_rule"]], "i")
        untouched = _group_columns(effect[~effect["meets_rule"]], "u")
        rows.append({"rule": study.data.name, "seed": study.settings.seed, **intervened, **untouched})
    table = pd.DataFrame(rows)
    return table.assign(learned=table["acc_i_after"] >= LEARNED)


def correctness_table(study: Study, select: str | None = None, effect: pd.DataFrame | None = None) -> pd.DataFrame:
    """A rule's metrics, with the checks that the model has learned it.

    Parameters
    ----------
    study : Study
        A study from `for_rule`, such as one of `rule_studies`.
    select : str, optional
        How the N examples are chosen. The default is that of the study's settings.
    effect : DataFrame, optional
        Its `rule_effect`. The SMS rules need none.

    Returns
    -------
    DataFrame
        A tidy table, with a column `rule_learned`. The checks have the explainer "model".

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.rule_learning import correctness_table
    >>> study = ex.Study("sms-rule1", ex.Settings(explainers=["knn"], small=True)).for_rule()
    >>> correctness_table(study).query("explainer == 'model'")["metric"].tolist()
    ['rule_accuracy', 'untouched_unchanged', 'll_contrast', 'ps_contrast']
    """
    checks = _checks_of_the_model(rule_effect(study) if effect is None else effect)
    of_model = study.tidy(("model", 0, name, estimate) for name, estimate in checks.items())
    table = pd.concat([study.table(select), of_model, evidence(study, select)], ignore_index=True)
    return table.assign(rule_learned=checks["rule_accuracy"].value >= LEARNED)


def _test_log_odds(study: Study, label: int) -> np.ndarray:
    """Each test row's log-odds of one class."""
    test = study.data.test
    if len(study.data.classes) == 2:  # these are cached, so nothing is trained
        return np.where(study.predictions[test] == label, 1, -1) * study.margins[test]
    trained = study.trained
    column = trained.classes.tolist().index(label)
    logits = trained.logits(trained.inputs(study.inputs(test)))
    return as_array(objective.margin(logits, torch.tensor(column, device=logits.device)))


def _is_right(effect: pd.DataFrame, when: str) -> pd.Series:
    """For each row that has a label, whether it is the prediction."""
    labelled = effect[effect["label"] >= 0]
    return labelled[f"predicted_{when}"] == labelled["label"]


def _group_columns(group: pd.DataFrame, suffix: str) -> dict[str, float]:
    """Table 2's columns for the intervened or the untouched rows."""
    columns: dict[str, float] = {f"messages_{suffix}": len(group)}
    for when in ("before", "after"):
        columns[f"acc_{suffix}_{when}"] = _is_right(group, when).mean()
        columns[f"ll_{suffix}_{when}"] = log_expit(group[when]).mean()
    change_in_probability = expit(group["after"]) - expit(group["before"])
    columns[f"ps_{suffix}"] = 100 * (group["shift"] > 0).mean()
    columns[f"moved_{suffix}"] = 100 * (change_in_probability.abs() > MOVED).mean()
    return columns


def _checks_of_the_model(effect: pd.DataFrame) -> dict[str, Estimate]:
    intervened = effect[effect["meets_rule"]]
    untouched = effect[~effect["meets_rule"]]

    def distances(group: pd.DataFrame) -> pd.Series:
        """The shifts, signed so that their mean is how far the group's LL moved in either direction."""
        return group["shift"] * np.sign(group["shift"].mean())

    return {
        "rule_accuracy": mean_estimate(_is_right(intervened, "after")),
        "untouched_unchanged": mean_estimate(untouched["predicted_after"] == untouched["predicted_before"]),
        "ll_contrast": difference_estimate(distances(intervened), distances(untouched)),
        "ps_contrast": difference_estimate(intervened["shift"] > 0, untouched["shift"] > 0),
    }
