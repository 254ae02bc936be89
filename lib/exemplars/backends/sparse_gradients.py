"""Products of an output layer's gradients, where its features are too many to write out but are sparse.

A gradient is a direction among the logits times the features, so a product of two is a product of directions times a
product of features.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from exemplars.models import Inputs, Trained, objective
from exemplars.support.arrays import blocks

_ROWS_AT_ONCE = 1024


class SparseGradients:
    """What `GaussNewton` asks of `Gradients`. J holds the gradients of the training rows' `objective.contrasts`."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        self._features = sparse.csr_array(trained.feature_matrix(trained.x))
        logits = trained.logits(trained.x).shape[1]
        self._contrasts = objective.contrasts(torch.eye(logits, dtype=torch.float64))  # (logits, classes - 1)

    def with_training(self, x: Inputs, directions: Tensor) -> Tensor:
        """The products with J of the gradient of each row of `x` along its direction."""
        by_class = directions @ self._contrasts
        return (self._feature_products(x)[:, :, None] * by_class[:, None]).flatten(1)

    def among_training(self) -> Tensor:
        """J J'"""
        return torch.kron(self._feature_products(self._trained.x), self._contrasts.T @ self._contrasts)

    def _feature_products(self, x: Inputs) -> Tensor:
        features = sparse.csr_array(self._trained.feature_matrix(x))
        parts = [(features[block] @ self._features.T).toarray() for block in blocks(len(x), _ROWS_AT_ONCE)]
        return torch.from_numpy(np.concatenate(parts))
