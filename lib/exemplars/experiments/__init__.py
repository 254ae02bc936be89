"""Whole experiments, from a data set's name to a tidy table. Only this package knows about the cache."""
