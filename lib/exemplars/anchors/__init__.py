"""Anchors for tables: if-then rules that hold a prediction in place, with a certified precision.

The idea is from Ribeiro, Singh and Guestrin, "Anchors: High-Precision Model-Agnostic Explanations", AAAI 2018.
"""

from exemplars.anchors.explainer import AnchorExplainer
from exemplars.anchors.rule import Anchor, Condition

__all__ = ["Anchor", "AnchorExplainer", "Condition"]
