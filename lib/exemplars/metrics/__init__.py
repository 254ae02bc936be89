"""The paper's five metrics, which are in `formulas.py`, and their 95% intervals. Nothing here needs torch."""

from exemplars.metrics.distinguishability import active_domain_estimate, overlap_estimate, overlap_pseudo_values
from exemplars.metrics.formulas import active_domain, correctness, overlap, popularity, relevance
from exemplars.metrics.intervals import Estimate, difference_estimate, mean_estimate, paired_estimate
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
    "overlap_pseudo_values",
    "paired_estimate",
    "popularity",
    "rank_correlations",
    "relevance",
]
