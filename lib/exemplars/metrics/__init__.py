"""The paper's five metrics, which are in `formulas.py`, and their 95% intervals. Nothing here needs torch."""

from exemplars.metrics.distinguishability import active_domain_estimate, overlap_estimate
from exemplars.metrics.formulas import active_domain, correctness, overlap, popularity, relevance
from exemplars.metrics.intervals import Estimate, difference_estimate, mean_estimate
from exemplars.metrics.lds import lds_ceiling, lds_estimate
from exemplars.metrics.similarity import cosine, rank_correlations

__all__ = [
    "Estimate",
    "active_domain",
    "active_domain_estimate",
    "correctness",
    "cosine",
    "difference_estimate",
    "lds_ceiling",
    "lds_estimate",
    "mean_estimate",
    "overlap",
    "overlap_estimate",
    "popularity",
    "rank_correlations",
    "relevance",
]
