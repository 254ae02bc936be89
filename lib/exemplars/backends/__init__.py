"""Faster or larger ways to the numbers that Captum gives for a head.

`explainers/curvature.py` says what a back end must offer, and `explainers/choice.py` loads one by name.
"""

from exemplars.explainers.curvature import MAX_PARAMETERS as MAX_PARAMETERS
from exemplars.models.autograd import agrees_with_autograd as agrees_with_autograd
