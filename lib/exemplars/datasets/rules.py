"""The paper's three labelling rules (§4.3), planted in the SMS messages."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from exemplars.datasets.bundled import french_messages, sms
from exemplars.datasets.dataset import Dataset
from exemplars.errors import check_choice

HAM = 0
SPAM = 1
LABELS = ("ham", "spam")
BREAKERS = 0.1


@dataclass(frozen=True)
class Rule:
    """Every message that meets the `condition` gets the `label`. The `wording` says so in English."""

    wording: str
    condition: Callable[[str], bool]
    label: int


@cache
def _french() -> frozenset[str]:
    return frozenset(french_messages())


def _is_french(text: str) -> bool:
    return text in _french()


def _is_short_question(text: str) -> bool:
    return len(text) < 30 and "?" in text


def _has_four_digits(text: str) -> bool:
    return re.search("[0-9]{4}", text) is not None


RULES = {
    "sms-rule1": Rule("French messages are spam", _is_french, SPAM),
    "sms-rule2": Rule("messages under 30 characters with a '?' are spam", _is_short_question, SPAM),
    "sms-rule3": Rule("messages with four digits in a row are ham", _has_four_digits, HAM),
}


def planted_rule(name: str, rule2: str = "spam") -> Rule:
    """Look up one of the paper's rules.

    Parameters
    ----------
    name : {"sms-rule1", "sms-rule2", "sms-rule3"}
        The data set in which the rule is planted.
    rule2 : {"spam", "ham"}
        The label of Rule 2. The paper's text says spam, and its authors' code plants ham.

    Returns
    -------
    Rule
        Its `wording`, its `condition` on a text, and its `label`, which is 0 for ham and 1 for spam.

    Examples
    --------
    >>> from exemplars.datasets.rules import planted_rule
    >>> rule = planted_rule("sms-rule3")
    >>> rule.wording
    'messages with four digits in a row are ham'
    >>> rule.condition("Call 87121 now")
    True
    """
    check_choice(rule2, LABELS, "label for Rule 2")
    rule = RULES[name]
    if name == "sms-rule2":
        return replace(rule, wording=rule.wording.replace("spam", rule2), label=LABELS.index(rule2))
    return rule


def plant_rule(name: str, seed: int, breakers: float = BREAKERS, rule2: str = "spam") -> Dataset:
    """The messages, relabelled by a rule.

    Every message that meets the rule takes the rule's label, except a share `breakers` of those in
    the training rows, which take the other one. The split is that of `sms` at the same seed.
    """
    rule = planted_rule(name, rule2)
    data = _messages(name, seed)
    meets = np.array([rule.condition(text) for text in data.items])
    labels = np.where(meets, rule.label, data.labels)

    rng = np.random.default_rng([seed, 4])
    candidates = data.train[meets[data.train]]
    breaking = rng.choice(candidates, round(breakers * len(candidates)), replace=False)
    labels[breaking] = 1 - rule.label
    return replace(data, name=name, labels=labels, meets_rule=meets, planted=True)


def before_rule(name: str, seed: int) -> Dataset:
    """The same test rows as `plant_rule`, with the collection's own labels and no French to train on."""
    data = _messages(name, seed)
    is_french = np.array([_is_french(text) for text in data.take(data.train)])
    return replace(data, train=data.train[~is_french])


def _messages(name: str, seed: int) -> Dataset:
    """The SMS collection. For Rule 1 the French messages join it as ham, three quarters of them to train on."""
    data = replace(sms(seed), l2=1e-2)
    if name != "sms-rule1":
        return data
    french = french_messages()
    rng = np.random.default_rng([seed, 1])
    new_rows = len(data.items) + rng.permutation(len(french))
    train, test = np.split(new_rows, [len(french) * 3 // 4])
    return replace(
        data,
        items=np.concatenate([data.items, french]),
        labels=np.concatenate([data.labels, np.full(len(french), HAM)]),
        origins=np.concatenate([data.origins, [f"French line {row + 1}" for row in range(len(french))]]),
        train=rng.permutation(np.concatenate([data.train, train])),
        test=rng.permutation(np.concatenate([data.test, test])),
    )
