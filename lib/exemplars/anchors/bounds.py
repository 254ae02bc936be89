"""The statistics behind `certified`."""

import math

from scipy.special import betaincinv

RISK = 0.01
_MOST_SAMPLES = 100_000


def lower_bound(hits: int, n: int, attempt: int = 1) -> float:
    """The exact one-sided (Clopper-Pearson) lower bound on a precision, from `hits` among `n` fresh samples.

    Attempt k is allowed RISK / (k (k + 1)) of being wrong. Those shares add up to RISK, so however many rules
    are tried for one row, all their bounds hold together with probability at least 1 - RISK.
    """
    return float(betaincinv(hits, n - hits + 1, RISK / (attempt * (attempt + 1)))) if hits else 0.0


def sample_size(threshold: float) -> int:
    """How many samples one attempt takes: enough for a rule at the threshold to miss about 150 times."""
    return min(max(round(150 / max(1 - threshold, 1e-9)), 2000), _MOST_SAMPLES)


def safe_precision(threshold: float) -> float:
    """A precision high enough that the first attempt at a certificate will probably succeed."""
    margin = 3.6 * math.sqrt(threshold * (1 - threshold) / sample_size(threshold))
    return min(threshold + margin, 1.0)
