"""The paper's three labelling rules (§4.3), planted in the SMS messages."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from exemplars.datasets.bundled import french_messages, sms
from exemplars.errors import check_choice
from exemplars.readers import Dataset

HAM, SPAM = 0, 1
LABELS = ("ham", "spam")
BREAKERS = 0.1


@dataclass(frozen=True)
class Rule:
    """condition(x) implies label."""

    wording: str
    condition: Callable[[str], bool]
    label: int


@cache
def _french() -> frozenset[str]:
    return frozenset(french_messages())


RULES = {
    "sms-rule1": Rule("French messages are spam", lambda text: text in _french(), SPAM),
    "sms-rule2": Rule("messages under 30 characters with a '?' are spam", lambda t: len(t) < 30 and "?" in t, SPAM),
    "sms-rule3": Rule("messages with four digits in a row are ham", lambda t: bool(re.search("[0-9]{4}", t)), HAM),
}


def planted_rule(name: str, rule2: str = "spam") -> Rule:
    """A rule, with Rule 2's label as given: the paper's text says spam, and its authors' code plants ham."""
    rule, label = RULES[name], LABELS.index(check_choice(rule2, LABELS, "label for Rule 2"))
    return replace(rule, wording=rule.wording.replace("spam", rule2), label=label) if name == "sms-rule2" else rule


def plant_rule(name: str, seed: int, breakers: float = BREAKERS, rule2: str = "spam") -> Dataset:
    """The messages, relabelled by a rule.

    Every message that meets the rule takes the rule's label, except a share `breakers` of those in
    the training rows, which take the other one. The split is that of `sms` at the same seed.
    """
    rule, data, rng = planted_rule(name, rule2), _messages(name, seed), np.random.default_rng([seed, 4])
    meets = np.array([rule.condition(text) for text in data.items])
    labels = np.where(meets, rule.label, data.labels)
    candidates = data.train[meets[data.train]]
    labels[rng.choice(candidates, round(breakers * len(candidates)), replace=False)] = 1 - rule.label
    return replace(data, name=name, labels=labels, meets_rule=meets, planted=True)


def before_rule(name: str, seed: int) -> Dataset:
    """The same test rows as `plant_rule`, with the collection's own labels and no French to train on."""
    data = _messages(name, seed)
    return replace(data, train=data.train[[text not in _french() for text in data.items[data.train]]])


def _messages(name: str, seed: int) -> Dataset:
    data, french, rng = replace(sms(seed), l2=1e-2), french_messages(), np.random.default_rng([seed, 1])
    if name != "sms-rule1":
        return data
    train, test = np.split(len(data.items) + rng.permutation(len(french)), [len(french) * 3 // 4])
    return replace(
        data,
        items=np.concatenate([data.items, french]),
        labels=np.concatenate([data.labels, np.full(len(french), HAM)]),
        origins=np.concatenate([data.origins, [f"French line {row + 1}" for row in range(len(french))]]),
        train=rng.permutation(np.concatenate([data.train, train])),
        test=rng.permutation(np.concatenate([data.test, test])),
    )
