"""Random scores: the floor of every metric."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from exemplars.errors import check_count
from exemplars.explainers.base import Explainer
from exemplars.models import Data, Inputs, Trained
from exemplars.support.arrays import as_array, fingerprint


class Chance(Explainer):
    """Normal noise, fixed by the seed and the explanandum. Repeats of a row within one call get fresh noise.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    seed : int, default 0
        Decides the noise.
    """

    def __init__(self, trained: Trained, seed: int = 0) -> None:
        super().__init__(trained)
        self._seed = check_count(seed, "seed", 0)
        self._times_seen: Counter[int] = Counter()

    def score_block(self, x: Inputs, predicted: Tensor) -> np.ndarray:
        scores = []
        for row in range(len(x)):
            values = x[row].double() if isinstance(x, Tensor) else self.trained.embed(x[[row]])
            key = fingerprint(as_array(values).tobytes())
            rng = np.random.default_rng([self._seed, key, self._times_seen[key]])
            scores.append(rng.standard_normal(len(self.trained.x)))
            self._times_seen[key] += 1
        return np.stack(scores)

    def _blocks(self, x: Data) -> Iterator[Tensor | np.ndarray]:
        self._times_seen.clear()  # each call starts afresh
        return super()._blocks(x)
