"""The statistics behind `certified`: a test of a rule's precision that may stop after any sample.

A gambler bets on each fresh perturbation that it keeps the prediction, at odds that are fair for a rule exactly at
the threshold. Against a worse rule the gambler's wealth is a supermartingale, and Ville's inequality says that it
*ever* grows k-fold with probability at most 1 / k. See Waudby-Smith and Ramdas, "Estimating means of bounded random
variables by betting", JRSS B 2024.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from exemplars.errors import check_number

RISK = 0.01
_STAKES = np.array([0.85, 0.5, 0.2])  # A third of the wealth bets each of these shares of what it can afford.
_UNIT = (400, 5000)  # The least and the most.


class Evidence(NamedTuple):
    """What fresh samples say about a rule."""

    precision: float
    lower_bound: float
    certified: bool


def lower_bound(losses: np.ndarray, attempt: int = 1, largest: float = 1.0) -> float:
    """A lower bound on a precision, which holds however the number of samples was chosen.

    Each loss is from 0 to `largest`, and its expectation is 1 - precision: in the plain case, 1 for a miss and 0 for
    a hit. Attempt k is allowed RISK / (k (k + 1)) of being wrong. Those shares add up to RISK, so however many rules
    are tried for one prediction, all their bounds hold together with probability at least 1 - RISK.
    """
    if _growth(losses, 0.0, largest) <= _needed(attempt):
        return 0.0
    return brentq(lambda precision: _growth(losses, precision, largest) - _needed(attempt), 0, 1)


def _growth(losses: np.ndarray, precision: float, largest: float) -> float:
    """The log of the gambler's wealth, at odds that are fair for this precision."""
    logs = np.log1p(np.outer(_STAKES / largest, 1 - precision - losses)).sum(axis=1)
    return np.logaddexp.reduce(logs) - math.log(len(logs))


def _needed(attempt: int) -> float:
    return math.log(attempt * (attempt + 1) / RISK)


class Certifier:
    """Tests one prediction's rules, each on samples of its own, and counts the attempts.

    Attributes:
        unit: The unit of all sample sizes. At a `scale` of 1, a rule at the threshold misses about 25 times in it.
    """

    def __init__(self, threshold: float, scale: float = 1.0) -> None:
        self.threshold, self._attempts = check_number(threshold, "precision_threshold", 0, 1), 0
        self.unit = round(scale * np.clip(25 / max(1 - threshold, 1e-9), *_UNIT))

    def goal(self, margin: float) -> float:
        """A precision to aim at: the threshold plus `margin` standard errors of one unit of samples."""
        return min(self.threshold + margin * math.sqrt(self.threshold * (1 - self.threshold) / self.unit), 1.0)

    def test(self, draw: Callable[[int], np.ndarray], most: int, least: int = 1, largest: float = 1.0) -> Evidence:
        """Sample until the rule is certified, or has little hope of it within `most` units.

        `draw(n)` asks the model about n fresh perturbations, and returns the losses that `lower_bound` takes.
        """
        self._attempts += 1
        losses, spent, step = np.empty(0), 0, least
        while True:
            losses, spent = np.r_[losses, draw(step * self.unit)], spent + step
            lacking = _needed(self._attempts) - _growth(losses, self.threshold, largest)
            gap, spread = 1 - self.threshold - losses.mean(), max(losses.std(), 1e-9)
            # The units still needed if the rule is one standard error better than it looks.
            hope = max(gap + spread / math.sqrt(len(losses)), 1e-9)
            bet = min(hope / spread**2, _STAKES[0] / largest)
            remaining = lacking / (bet * hope - (bet * spread) ** 2 / 2) * spent / len(losses)
            if lacking < 0 or spent + remaining > most:
                bound = lower_bound(losses, self._attempts, largest)
                return Evidence(max(1 - float(losses.mean()), 0.0), bound, bound >= self.threshold)
            step = min(math.ceil(remaining), math.ceil(spent / 2))
