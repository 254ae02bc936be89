"""Train a user's model again. Their code may draw from any global generator, so all are seeded."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from torch import Tensor, nn

from exemplars.models.checks import following_labels
from exemplars.models.modes import differentiating, seeded
from exemplars.models.trained import Refit
from exemplars.support.arrays import fingerprint


@contextmanager
def all_seeded(seed: int = 0) -> Iterator[None]:
    """Seed the generators of torch, NumPy and Python, and put them back afterwards."""
    with seeded(seed), ExitStack() as undo:
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(random.setstate, random.getstate())
        np.random.seed(seed % 2**32)
        random.seed(seed)
        yield


def refit_by(train: Callable[..., nn.Module], old: Tensor, weights: Tensor) -> Refit:
    """`train(rows, labels, weights, repeat)` gets the positions of the rows to keep, and their labels and weights."""

    def one(y: Tensor, masks: np.ndarray, repeat: int) -> list[nn.Module]:
        rows = np.flatnonzero(masks)
        with all_seeded(fingerprint(masks.tobytes()) + repeat), differentiating():
            return [train(rows, y[rows], following_labels(weights, old, y)[rows], repeat)]

    return Refit(one)
