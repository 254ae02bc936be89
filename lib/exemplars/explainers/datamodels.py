"""Datamodels (Ilyas, Park, Engstrom, Leclerc and Madry, 2022)."""

import numpy as np
from torch import Tensor

from exemplars.errors import check_count, check_number
from exemplars.explainers.base import Explainer
from exemplars.models import Inputs, Trained, objective, random_subsets, train_on
from exemplars.support.arrays import as_array

FRACTION = 0.3


class Datamodels(Explainer):
    """Datamodels (DM): the weights of a Lasso that predicts the explanandum's margin from who was trained on.

    The model is retrained on M random subsets S of the training examples, which gives the explanandum t a margin
    m_S(t) each time. The scores are the weights w that minimise::

        sum over S of (m_S(t) - b - sum of w[z] over z in S)^2 / (2 M)  +  alpha * sum of |w[z]|

    See ``ex.models.train_on??`` for the retraining, and ``ex.explainers.datamodels.lasso_weights??`` for the
    regression.

    Parameters
    ----------
    trained : Trained
        The model with its training rows: from `fit`, or from `wrap` with a way to retrain it.
    subsets : int, default 1000
        M, the number of models to train.
    fraction : float, default 0.3
        The share of the training examples in each subset.
    sparsity : float, default 0.03
        alpha, as a share of the smallest alpha that zeroes every weight.
    seed : int, default 0
        Decides the subsets.
    n_jobs : int, default 1
        The number of processes that retrain, or -1 for one on every core.
    scheduler : str, optional
        The address of a Dask scheduler to retrain on.

    Examples
    --------
    >>> import exemplars as ex
    >>> trained = ex.fit([[-2.0], [-1.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1, 0], l2=0.1)
    >>> ex.Datamodels(trained, subsets=50, fraction=0.6).scores([[-1.5]]).shape
    (1, 5)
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
        rng = np.random.default_rng([check_count(seed, "seed", 0), 2])  # the 2 sets these apart from the LDS's subsets
        self.masks = random_subsets(len(trained.x), subsets, fraction, rng)  # a row for each subset S
        self.retrained = train_on(trained, self.masks, n_jobs, scheduler)  # a model for each

    @classmethod
    def can_explain(cls, trained: Trained) -> bool:
        return trained.can_retrain

    def score_block(self, x: Inputs, predicted: Tensor) -> np.ndarray:
        margins = objective.margin(self.retrained.logits(x), predicted)  # m_S(t), shaped (subsets, explananda)
        return lasso_weights(self.masks, as_array(margins), self.sparsity)  # w


def lasso_weights(masks: np.ndarray, margins: np.ndarray, sparsity: float) -> np.ndarray:
    """A Lasso from the masks to each explanandum's margins. The weights are shaped (explananda, training examples).

    Each explanandum's margins are scaled so that a penalty of 1 would just zero all its weights. Then one `alpha`
    serves them all.
    """
    from sklearn.linear_model import Lasso  # here, since it is slow to import

    inputs = masks.astype(np.float32)
    centred = (margins - margins.mean(axis=0)).astype(np.float32)
    zeroing_penalty = np.abs(inputs.T @ centred).max(axis=0) / len(masks)
    scale = np.where(zeroing_penalty > 0, zeroing_penalty, 1)
    # It uses no random number here, but with no `random_state` it would draw one from NumPy's global generator.
    lasso = Lasso(alpha=sparsity, tol=1e-3, max_iter=10_000, random_state=0).fit(inputs, centred / scale)
    return np.atleast_2d(lasso.coef_).astype(float) * scale[:, None]
