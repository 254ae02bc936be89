"""A classifier with its training rows: train a head, and retrain a model on part of its data."""

from exemplars.models.heads import fit
from exemplars.models.retraining import Retrained, random_subsets, retrain, retrained_margins
from exemplars.models.trained import Inputs, Trained

__all__ = ["Inputs", "Retrained", "Trained", "fit", "random_subsets", "retrain", "retrained_margins"]
