"""Whole experiments, from a data set or a model to a tidy table. `study.py` is the place to start."""
