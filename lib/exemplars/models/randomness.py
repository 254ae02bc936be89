"""Keep the caller's random state out of our results, and our work out of their random state."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_LOCK = threading.RLock()  # the generators are global, and a Dask worker runs its jobs in threads


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and put them back afterwards."""
    with _LOCK, torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        numpy_state, python_state = np.random.get_state(), random.getstate()
        try:
            torch.manual_seed(seed)
            np.random.seed(seed % 2**32)
            random.seed(seed)
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
