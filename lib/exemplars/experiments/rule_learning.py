"""Has the model learned a planted rule? The paper's Table 2."""

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from exemplars.datasets import RULES
from exemplars.datasets.rules import SPAM, before_rule
from exemplars.experiments.evidence import evidence
from exemplars.experiments.settings import Settings
from exemplars.experiments.study import Study
from exemplars.metrics import difference_estimate, mean_estimate

LEARNED = 0.8  # the accuracy on messages that meet a rule, from which it counts as learned
MOVED = 0.01  # the change in probability from which a message counts as moved


def rule_studies(settings: Settings) -> list[Study]:
    """One study per planted rule, each explaining the test messages that meet it."""
    return [Study(name, settings).for_rule() for name in RULES]


def rule_effect(study: Study) -> pd.DataFrame:
    """Each test message's log-odds of spam, from models trained before and after the rule was planted."""
    data, settings = study.data, study.settings
    before = Study(before_rule(data.name, settings.seed), settings)
    assert data.meets_rule is not None
    odds = {
        when: (np.where(model.predictions == SPAM, 1, -1) * model.margins)[model.data.test]
        for when, model in (("before", before), ("after", study))
    }
    return pd.DataFrame({"meets_rule": data.meets_rule[data.test], "label": data.labels[data.test], **odds})


def table2(studies: list[Study]) -> pd.DataFrame:
    """The paper's Table 2, with a row for each rule.

    acc is the accuracy, and ll the mean of log P(spam). ps is the percentage of messages whose probability moved at
    all toward the label in the paper's wording of the rule, and `moved` that whose probability changed by over `MOVED`.
    `_i` marks the intervened test messages, which meet the rule, and `_u` the untouched ones.
    """
    rows = []
    for study in studies:
        effect = _movements(study)
        row: dict[str, object] = {"rule": study.data.name, "seed": study.settings.seed}
        for suffix, part in (("i", effect[effect["meets_rule"]]), ("u", effect[~effect["meets_rule"]])):
            row[f"messages_{suffix}"] = len(part)
            for when in ("before", "after"):
                row[f"acc_{suffix}_{when}"] = ((part[when] > 0) == (part["label"] == SPAM)).mean()
                row[f"ll_{suffix}_{when}"] = log_expit(part[when]).mean()
            row[f"ps_{suffix}"] = 100 * (part["shift"] > 0).mean()
            row[f"moved_{suffix}"] = 100 * ((expit(part["after"]) - expit(part["before"])).abs() > MOVED).mean()
        rows.append(row)
    return pd.DataFrame(rows).assign(learned=lambda table: table["acc_i_after"] >= LEARNED)


def correctness_table(study: Study, select: str | None = None) -> pd.DataFrame:
    """A rule's metrics, each flagged with whether the model has learned the rule."""
    effect = _movements(study)
    meets, spam, shift = effect["meets_rule"], effect["after"] > 0, effect["shift"]
    size = shift * np.sign(shift.groupby(meets).transform("mean"))  # its mean over a group is that group's distance
    model = {
        "rule_accuracy": mean_estimate((spam == (effect["label"] == SPAM))[meets]),
        "untouched_unchanged": mean_estimate((spam == (effect["before"] > 0))[~meets]),
        "ll_contrast": difference_estimate(size[meets], size[~meets]),
        "ps_contrast": difference_estimate(shift[meets] > 0, shift[~meets] > 0),
    }
    of_model = study.tidy(("model", 0, *entry) for entry in model.items())
    table = pd.concat([study.table(select), of_model, evidence(study, select)], ignore_index=True)
    return table.assign(rule_learned=model["rule_accuracy"].value >= LEARNED)


def _movements(study: Study) -> pd.DataFrame:
    """`rule_effect`, with the `shift` of log P(spam) toward the label in the paper's wording of the rule."""
    effect, toward = rule_effect(study), 1 if RULES[study.data.name].label == SPAM else -1
    return effect.assign(shift=toward * (log_expit(effect["after"]) - log_expit(effect["before"])))
