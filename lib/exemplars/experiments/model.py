"""What a study explains: a data set, and a way to train a model on it.

`registered_model.py` makes one from an entry of `MODELS`, and `trained_model.py` from a model that is trained already.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exemplars.datasets import Dataset
from exemplars.experiments.features import Features
from exemplars.models import Inputs, Trained
from exemplars.support.arrays import as_array
from exemplars.support.cache import Arrays, cached


@dataclass(eq=False)
class Model:
    """A model with its data. It is trained only when something that is not cached needs it."""

    data: Dataset
    source: str | Dataset | None  # where the data came from; None if the model cannot be trained on other data
    features: Features  # the vectors whose cosine is relevance
    l2: float
    train: Callable[[], Trained]
    inputs: Callable[[np.ndarray], Inputs]  # what the model takes for the rows at some positions of the data set
    all_inputs: Sequence[Inputs]  # the same for every row, in one or more parts
    key: str | None  # stands for the model in the disk cache; None keeps its results off the disk
    notes: tuple[str, ...] = ()
    results: dict[Hashable, object] = field(default_factory=dict)  # kept in memory, for every study of this model

    @cached_property
    def trained(self) -> Trained:
        """The model, trained on the training rows."""
        return self.train()

    @property
    def class_positions(self) -> np.ndarray:
        """The position in the data set's classes of each class that the model knows."""
        if self.source is None:
            return np.arange(len(self.trained.classes))
        return self.trained.classes  # it was trained on positions, and the training rows may lack a class

    @cached_property
    def outcome(self) -> Arrays:
        """The training rows' `losses`, every row's `predictions` and `margins`, and whether training is `convex`."""
        return cached("model", None if self.key is None else (self.key,), self._outcome)

    def _outcome(self) -> Arrays:
        trained = self.trained
        predicted = [as_array(trained.predicted(trained.inputs(part))) for part in self.all_inputs]
        return {
            "losses": trained.losses(),
            "predictions": self.class_positions[np.concatenate(predicted)],
            "margins": np.concatenate([trained.margins(part) for part in self.all_inputs]),
            "convex": np.array(trained.refit is None),
        }
