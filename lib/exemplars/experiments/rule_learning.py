"""Has the model learned one of the rules that are planted in the messages? The paper's Table 2."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from exemplars.datasets import RULES
from exemplars.datasets.rules import SPAM, before_rule
from exemplars.experiments.evidence import evidence
from exemplars.experiments.settings import Settings
from exemplars.experiments.study import Study
from exemplars.metrics import Estimate, difference_estimate, mean_estimate

LEARNED = 0.8  # the accuracy on messages that meet a rule, from which it counts as learned
MOVED = 0.01  # the change in probability from which a message counts as moved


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


def rule_effect(study: Study) -> pd.DataFrame:
    """Each test message's log-odds of spam, from models trained before and after the rule was planted.

    Parameters
    ----------
    study : Study
        A study of one of the three rules.

    Returns
    -------
    DataFrame
        The columns `meets_rule`, `label`, `before` and `after`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.rule_learning import rule_effect
    >>> list(rule_effect(ex.Study("sms-rule1", ex.Settings(small=True))))
    ['meets_rule', 'label', 'before', 'after']
    """
    data = study.data
    before = Study(before_rule(data.name, study.settings.seed), study.settings)
    return pd.DataFrame(
        {
            "meets_rule": np.asarray(data.meets_rule)[data.test],
            "label": data.labels[data.test],
            "before": _log_odds_of_spam(before),
            "after": _log_odds_of_spam(study),
        }
    )


def table2(studies: Sequence[Study]) -> pd.DataFrame:
    """The paper's Table 2, with a row for each rule.

    Parameters
    ----------
    studies : list of Study
        Such as `rule_studies` gives.

    Returns
    -------
    DataFrame
        In its columns, `_i` marks the intervened test messages, which meet the rule, and `_u` the untouched ones.
        `acc` is the accuracy, and `ll` the mean of log P(spam). `ps` is the percentage of messages whose probability
        moved at all toward the label in the paper's wording of the rule, and `moved` the percentage whose probability
        changed by over `MOVED`. `learned` says whether `acc_i_after` reaches `LEARNED`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.rule_learning import rule_studies, table2
    >>> table2(rule_studies(ex.Settings(small=True)))["rule"].tolist()
    ['sms-rule1', 'sms-rule2', 'sms-rule3']
    """
    rows = []
    for study in studies:
        effect = _with_shift(study)
        intervened = _group_columns(effect[effect["meets_rule"]], "i")
        untouched = _group_columns(effect[~effect["meets_rule"]], "u")
        rows.append({"rule": study.data.name, "seed": study.settings.seed, **intervened, **untouched})
    table = pd.DataFrame(rows)
    return table.assign(learned=table["acc_i_after"] >= LEARNED)


def correctness_table(study: Study, select: str | None = None) -> pd.DataFrame:
    """A rule's metrics, with the checks that the model has learned it.

    Parameters
    ----------
    study : Study
        One of `rule_studies`.
    select : str, optional
        How the N examples are chosen. The default is that of the study's settings.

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
    checks = _checks_of_the_model(_with_shift(study))
    of_model = study.tidy(("model", 0, name, estimate) for name, estimate in checks.items())
    table = pd.concat([study.table(select), of_model, evidence(study, select)], ignore_index=True)
    return table.assign(rule_learned=checks["rule_accuracy"].value >= LEARNED)


def _log_odds_of_spam(study: Study) -> np.ndarray:
    """For each test message. A study's margins are those of the predicted class."""
    signs = np.where(study.predictions == SPAM, 1, -1)
    return (signs * study.margins)[study.data.test]


def _with_shift(study: Study) -> pd.DataFrame:
    """`rule_effect`, with the `shift` of log P(spam) toward the label in the paper's wording of the rule."""
    effect = rule_effect(study)
    rise = log_expit(effect["after"]) - log_expit(effect["before"])
    return effect.assign(shift=rise if RULES[study.data.name].label == SPAM else -rise)


def _is_right(effect: pd.DataFrame, when: str) -> pd.Series:
    return (effect[when] > 0) == (effect["label"] == SPAM)


def _group_columns(group: pd.DataFrame, suffix: str) -> dict[str, float]:
    """Table 2's columns for the intervened or the untouched messages."""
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
        "untouched_unchanged": mean_estimate((untouched["after"] > 0) == (untouched["before"] > 0)),
        "ll_contrast": difference_estimate(distances(intervened), distances(untouched)),
        "ps_contrast": difference_estimate(intervened["shift"] > 0, untouched["shift"] > 0),
    }
