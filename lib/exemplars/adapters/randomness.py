"""A user's code may draw from any global generator."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from exemplars.models.modes import seeded


@contextmanager
def all_seeded(seed: int = 0) -> Iterator[None]:
    """Seed the generators of torch, NumPy and Python, and put them back afterwards."""
    with seeded(seed), ExitStack() as undo:
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(random.setstate, random.getstate())
        np.random.seed(seed % 2**32)
        random.seed(seed)
        yield
