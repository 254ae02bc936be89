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
    m_S(t) each time. The score of example i is its weight w_i, where the weights and an intercept b minimise::

        sum over S of (m_S(t) - b - sum of w_i over i in S)^2 / (2 M)  +  alpha * sum of |w_i|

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
        seed = check_count(seed, "seed", 0)
        rng = np.random.default_rng([seed, 2])  # the 2 keeps these subsets apart from those that test the scores
        self.masks = random_subsets(len(trained.x), subsets, fraction, rng)  # a row for each S, true where i is in S
        self.retrained = train_on(trained, self.masks, n_jobs, scheduler)  # a model for each

    @classmethod
    def can_explain(cls, trained: Trained) -> bool:
        return trained.can_retrain

    def score_block(self, x: Inputs, predicted: Tensor) -> np.ndarray:
        margins = objective.margin(self.retrained.logits(x), predicted)  # m_S(t), shaped (subsets, explananda)
        return lasso_weights(self.masks, as_array(margins), self.sparsity)  # w


def lasso_weights(masks: np.ndarray, margins: np.ndarray, sparsity: float) -> np.ndarray:
    """A Lasso from the masks to each explanandum's margins. The weights are shaped (explananda, training examples).

    `masks` is shaped (subsets, training examples), and `margins` (subsets, explananda). Each explanandum has an alpha
    of its own: `sparsity` times the smallest alpha that would zero all its weights. But a `Lasso` takes only one.
    So we divide each explanandum's margins by that smallest alpha, fit them all with ``alpha=sparsity``, and multiply
    the weights back, which comes to the same.
    """
    from sklearn.linear_model import Lasso  # here, since it is slow to import

    inputs = masks.astype(np.float32)
    centred = (margins - margins.mean(axis=0)).astype(np.float32)
    slopes = inputs.T @ centred  # M times the rate at which each w_i lowers the squared error, starting from w = 0
    zeroing_alpha = np.abs(slopes).max(axis=0) / len(masks)  # no weight leaves zero if alpha outweighs every slope
    scale = np.where(zeroing_alpha > 0, zeroing_alpha, 1)  # it is zero if the margin never changes
    # It uses no random number here, but with no `random_state` it would draw one from NumPy's global generator.
    lasso = Lasso(alpha=sparsity, tol=1e-3, max_iter=10_000, random_state=0)
    lasso.fit(inputs, centred / scale)  # this fits the intercept b too
    scaled_weights = np.atleast_2d(lasso.coef_).astype(float)
    return scaled_weights * scale[:, None]
