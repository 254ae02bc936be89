"""Random scores: the floor of every metric."""

import numpy as np
from torch import Tensor

from exemplars.arrays import as_array, fingerprint
from exemplars.errors import check_count
from exemplars.explainers.base import Explainer
from exemplars.models import Trained


class Chance(Explainer):
    """Normal noise, fixed by the seed and the explanandum, so that the order of the calls does not matter."""

    def __init__(self, trained: Trained, seed: int = 0) -> None:
        super().__init__(trained)
        self._seed = check_count(seed, "seed", 0)

    def score_block(self, x: Tensor, predicted: Tensor) -> np.ndarray:
        generators = (np.random.default_rng([self._seed, fingerprint(row.tobytes())]) for row in as_array(x.double()))
        return np.stack([rng.standard_normal(len(self.trained.x)) for rng in generators])
