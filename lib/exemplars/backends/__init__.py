"""Faster or larger ways to the numbers that Captum gives for a head.

`explainers/curvature.py` says what a back end must offer, and `explainers/choice.py` loads one by name.
"""
