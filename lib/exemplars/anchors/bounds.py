"""The statistics behind `certified`: a test of a rule's precision that may stop after any sample.

A gambler bets on each fresh perturbation that it keeps the prediction, at odds that are fair for a rule exactly at
the threshold. Against a worse rule the gambler's wealth is a supermartingale, and Ville's inequality says that it
*ever* grows k-fold with probability at most 1 / k. See Waudby-Smith and Ramdas, "Estimating means of bounded random
variables by betting", JRSS B 2024.

A perturbation that keeps the prediction is a *hit*, and one that changes it is a *miss*.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from exemplars.errors import check_number

RISK = 0.01
_STAKES = np.array([0.85, 0.5, 0.2])  # A third of the wealth bets each of these shares of what it can afford.
_MISSES_IN_A_UNIT = 25
_UNIT = (400, 5000)  # The fewest and the most samples in a unit.
_TINY = 1e-9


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

    def surplus(precision: float) -> float:
        return _log_wealth(losses, precision, largest) - _log_wealth_needed(attempt)

    if surplus(0.0) <= 0:
        return 0.0
    return brentq(surplus, 0, 1)


def _log_wealth(losses: np.ndarray, precision: float, largest: float) -> float:
    """The log of the gambler's wealth, at odds that are fair for this precision."""
    winnings = np.outer(_STAKES / largest, 1 - precision - losses)
    for_each_stake = np.log1p(winnings).sum(axis=1)
    return np.logaddexp.reduce(for_each_stake) - math.log(len(_STAKES))


def _log_wealth_needed(attempt: int) -> float:
    return math.log(attempt * (attempt + 1) / RISK)


class Certifier:
    """Tests one prediction's rules, each on samples of its own, and counts the attempts.

    Attributes
    ----------
    threshold : float
        The precision that a rule must reach.
    unit : int
        The unit of all sample sizes. At a `scale` of 1, a rule at the threshold misses about 25 times in it.
    """

    def __init__(self, threshold: float, scale: float = 1.0) -> None:
        self.threshold = check_number(threshold, "precision_threshold", 0, 1)
        self.unit = round(scale * np.clip(_MISSES_IN_A_UNIT / max(1 - threshold, _TINY), *_UNIT))
        self._attempts = 0

    def goal(self, margin: float) -> float:
        """A precision to aim at: the threshold plus `margin` standard errors of one unit of samples."""
        standard_error = math.sqrt(self.threshold * (1 - self.threshold) / self.unit)
        return min(self.threshold + margin * standard_error, 1.0)

    def test(self, draw: Callable[[int], np.ndarray], most: int, least: int = 1, largest: float = 1.0) -> Evidence:
        """Sample at least `least` units, until the rule is certified or has little hope of it within `most`.

        `draw(n)` asks the model about n fresh perturbations, and returns the losses that `lower_bound` takes.
        """
        self._attempts += 1
        losses = np.empty(0)
        units_spent = 0
        step = least
        while True:
            losses = np.concatenate([losses, draw(step * self.unit)])
            units_spent += step
            lacking = _log_wealth_needed(self._attempts) - _log_wealth(losses, self.threshold, largest)
            units_needed = lacking / self._hopeful_growth(losses, largest) * units_spent / len(losses)
            if lacking < 0 or units_spent + units_needed > most:
                break
            step = min(math.ceil(units_needed), math.ceil(units_spent / 2))
        precision = max(1 - float(losses.mean()), 0.0)
        bound = lower_bound(losses, self._attempts, largest)
        return Evidence(precision, bound, certified=bound >= self.threshold)

    def _hopeful_growth(self, losses: np.ndarray, largest: float) -> float:
        """What a further sample would add to the log wealth, were the rule a standard error better than it looks."""
        deviation = max(losses.std(), _TINY)
        edge = max(1 - self.threshold - losses.mean() + deviation / math.sqrt(len(losses)), _TINY)
        best_bet = min(edge / deviation**2, _STAKES[0] / largest)
        return best_bet * edge - (best_bet * deviation) ** 2 / 2
