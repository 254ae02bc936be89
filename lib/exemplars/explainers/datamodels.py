"""Datamodels (Ilyas, Park, Engstrom, Leclerc and Madry, 2022)."""

import numpy as np
from torch import Tensor

from exemplars.errors import check_count, check_number
from exemplars.explainers.base import Explainer
from exemplars.models import Inputs, Trained, objective, random_subsets, train_on
from exemplars.support.arrays import as_array

FRACTION = 0.3


class Datamodels(Explainer):
    """The weights of a Lasso that predicts the explanandum's margin from which examples were trained on.

    The model is retrained on `subsets` random subsets, each a `fraction` of the training examples.
    `sparsity` is the Lasso's penalty, as a share of the smallest penalty that zeroes every weight.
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
        self.sparsity = check_number(sparsity, "sparsity", 1e-6, 1)
        rng = np.random.default_rng([check_count(seed, "seed", 0), 2])
        self.masks = random_subsets(len(trained.x), subsets, fraction, rng)  # (subsets, training examples)
        self.retrained = train_on(trained, self.masks, n_jobs, scheduler)

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        return trained.can_retrain

    def score_block(self, x: Inputs, predicted: Tensor) -> np.ndarray:
        margins = objective.margin(self.retrained.logits(x), predicted)  # (subsets, explananda)
        return lasso_weights(self.masks, as_array(margins), self.sparsity)


def lasso_weights(masks: np.ndarray, margins: np.ndarray, sparsity: float) -> np.ndarray:
    """A Lasso from the masks to each explanandum's margins. The weights are shaped (explananda, training examples).

    Each explanandum's margins are scaled so that a penalty of 1 would just zero all its weights. Then one `alpha`
    serves them all.
    """
    from sklearn.linear_model import Lasso

    inputs = masks.astype(np.float32)
    centred = (margins - margins.mean(axis=0)).astype(np.float32)
    zeroing_penalty = np.abs(inputs.T @ centred).max(axis=0) / len(masks)
    scale = np.where(zeroing_penalty > 0, zeroing_penalty, 1)
    lasso = Lasso(alpha=sparsity, tol=1e-3, max_iter=10_000).fit(inputs, centred / scale)
    return np.atleast_2d(lasso.coef_).astype(float) * scale[:, None]
