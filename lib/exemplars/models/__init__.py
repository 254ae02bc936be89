"""A classifier with its training rows (`trained.py`), its loss (`objective.py`), its training and its retraining."""

from exemplars.models.retraining import random_subsets, retrain, retrained_margins, train_on
from exemplars.models.trained import Data, Inputs, Trained

__all__ = ["Data", "Inputs", "Trained", "random_subsets", "retrain", "retrained_margins", "train_on"]
