"""Labelled data: the sets that the notebooks use, and the shape they share."""

from exemplars.datasets.adult import load_adult
from exemplars.datasets.dataset import Dataset, picture, split

__all__ = ["Dataset", "load_adult", "picture", "split"]
