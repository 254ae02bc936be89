"""Train a user's model again. Their code may draw from any global generator, so all are seeded."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from torch import Tensor, nn

from exemplars.models.checks import following_labels
from exemplars.models.modes import differentiating, seeded
from exemplars.models.trained import Refit
from exemplars.support.arrays import fingerprint

# (rows, labels, weights, repeat): the positions of the rows to keep, their labels and weights, and how often those rows
# were asked for before.
Train: TypeAlias = Callable[[np.ndarray, Tensor, Tensor, int], nn.Module]


@contextmanager
def all_seeded(seed: int = 0) -> Iterator[None]:
    """Seed the generators of torch, NumPy and Python, and put them back afterwards."""
    with seeded(seed):
        numpy_state = np.random.get_state()
        python_state = random.getstate()
        np.random.seed(seed % 2**32)
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)


def refit_by(train: Train, old_labels: Tensor, old_weights: Tensor) -> Refit:
    """Retraining by a function that trains one model. Its seed depends on the rows that are kept, and on the repeat."""

    def train_one(labels: Tensor, masks: np.ndarray, repeat: int) -> list[nn.Module]:
        (mask,) = masks
        rows = np.flatnonzero(mask)
        weights = following_labels(old_weights, old_labels, labels)
        with all_seeded(fingerprint(mask.tobytes()) + repeat), differentiating():
            return [train(rows, labels[rows], weights[rows], repeat)]

    return Refit(train_one)
