"""Datamodels (Ilyas, Park, Engstrom, Leclerc and Madry, 2022)."""

import numpy as np
from torch import Tensor

from exemplars.errors import check_count, check_number
from exemplars.explainers.base import Explainer
from exemplars.explainers.lasso import Lasso
from exemplars.models import Inputs, Trained, objective, random_subsets, train_on

FRACTION = 0.3


class Datamodels(Explainer):
    """The weights of a Lasso that predicts the explanandum's margin from which examples were trained on.

    The model is retrained on `subsets` random subsets, each a `fraction` of the training examples.
    `sparsity` is the Lasso's penalty, as a share of the smallest penalty that zeroes every weight.
    The work is done in `exemplars.models.train_on` and `explainers/lasso.py`.
    """

    def __init__(
        self,
        trained: Trained,
        subsets: int = 1000,
        fraction: float = FRACTION,
        sparsity: float = 0.03,
        seed: int = 0,
        n_jobs: int = 1,
        scheduler: str | None = None,
    ) -> None:
        super().__init__(trained)
        self._sparsity = check_number(sparsity, "sparsity", 1e-6, 1)
        rng = np.random.default_rng([check_count(seed, "seed", 0), 2])
        masks = random_subsets(len(trained.x), subsets, fraction, rng)
        self._retrained = train_on(trained, masks, n_jobs, scheduler)
        self._lasso = Lasso(trained.y.new_tensor(masks).float())

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        return trained.can_retrain

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        margins = objective.margin(self._retrained.logits(x), predicted)  # (subsets, explananda)
        return self._lasso.weights(margins, self._sparsity)
