"""Random scores: the floor of every metric."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from exemplars.errors import check_count
from exemplars.explainers.base import Explainer
from exemplars.models import Inputs, Trained
from exemplars.support.arrays import as_array, fingerprint


class Chance(Explainer):
    """Normal noise, fixed by the seed and the explanandum. Repeats of a row within one call get fresh noise."""

    def __init__(self, trained: Trained, seed: int = 0) -> None:
        super().__init__(trained)
        self._seed = check_count(seed, "seed", 0)
        self._seen: Counter[int] = Counter()

    def _blocks(self, x: Any) -> Iterator[Tensor | np.ndarray]:
        self._seen.clear()
        return super()._blocks(x)

    def score_block(self, x: Inputs, predicted: Tensor) -> np.ndarray:
        scores = []
        for row in range(len(x)):
            values = x[row].double() if isinstance(x, Tensor) else self.trained.embed(x[[row]])
            key = fingerprint(as_array(values).tobytes())
            scores.append(
                np.random.default_rng([self._seed, key, self._seen[key]]).standard_normal(len(self.trained.x))
            )
            self._seen[key] += 1
        return np.stack(scores)
