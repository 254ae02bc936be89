"""Has the model learned a planted rule? The paper's Table 2."""

import numpy as np
import pandas as pd

from exemplars.datasets import RULES
from exemplars.datasets.rules import SPAM, before_rule, planted_rule
from exemplars.experiments.scoring import tidy
from exemplars.experiments.settings import Settings
from exemplars.experiments.study import Study
from exemplars.explainers.ranking import top_n
from exemplars.metrics import mean_estimate
from exemplars.metrics.explanations import Row

LEARNED = 0.8  # the accuracy on messages that meet a rule, from which it counts as learned
MOVED = 0.01  # the rise in probability from which a message counts as moved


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
    """Per rule: accuracy (acc), mean log P(spam) (ll) and the percentage moved toward the rule's label (ps).

    `_i` marks the intervened test messages, which meet the rule, and `_u` the untouched ones.
    """
    rows = []
    for study in studies:
        effect, rule = rule_effect(study), planted_rule(study.data.name, study.settings.rule2)
        toward = 1 if rule.label == SPAM else -1
        row: dict[str, object] = {"rule": study.data.name, "seed": study.settings.seed}
        for suffix, part in (("i", effect[effect["meets_rule"]]), ("u", effect[~effect["meets_rule"]])):
            log_spam = {when: -np.logaddexp(0, -part[when]) for when in ("before", "after")}
            row[f"messages_{suffix}"] = len(part)
            for when in log_spam:
                row[f"acc_{suffix}_{when}"] = ((part[when] > 0) == (part["label"] == SPAM)).mean()
            row |= {f"ll_{suffix}_{when}": values.mean() for when, values in log_spam.items()}
            row[f"ps_{suffix}"] = (
                100 * (toward * (np.exp(log_spam["after"]) - np.exp(log_spam["before"])) > MOVED).mean()
            )
        rows.append(row)
    return pd.DataFrame(rows).assign(learned=lambda table: table["acc_i_after"] >= LEARNED)


def correctness_table(study: Study, select: str | None = None) -> pd.DataFrame:
    """A rule's metrics, each flagged with whether the model has learned the rule."""
    effect = rule_effect(study)
    meets, spam = effect["meets_rule"], effect["after"] > 0
    accuracy = mean_estimate((spam == (effect["label"] == SPAM))[meets])
    unchanged = mean_estimate((spam == (effect["before"] > 0))[~meets])
    rows: list[Row] = [("model", 0, "rule_accuracy", accuracy), ("model", 0, "untouched_unchanged", unchanged)]
    rows += _outlier_gain(study, select or study.settings.select) if "if" in study.explainers else []
    table = pd.concat([study.table(select), tidy(rows, study.data.name, study.settings.seed)], ignore_index=True)
    return table.assign(rule_learned=accuracy.value >= LEARNED)


def _outlier_gain(study: Study, select: str) -> list[Row]:
    """The correctness that IF loses when it may show no class outlier."""
    sizes, meets = study.settings.sizes, np.asarray(study.data.meets_rule)[study.data.train]
    said = study.explained("if", max(sizes), select)

    def struck() -> dict[str, np.ndarray]:
        scores = np.where(said.outliers, 0, study.explainer("if").scores(study.x))
        return {"indices": top_n(scores, max(sizes), select).indices}

    others = study.arrays("struck", (select, sizes, study.settings.options("if")), struck)["indices"]
    gains = meets[said.indices].astype(int) - meets[others]
    return [("if", n, "outlier_gain", mean_estimate(gains[:, :n].mean(1))) for n in sizes]
