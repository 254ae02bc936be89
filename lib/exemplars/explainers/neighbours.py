"""Nearest neighbours: a baseline that never looks at the trained weights."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from exemplars.explainers.base import Explainer
from exemplars.models import Inputs, Trained


class Neighbours(Explainer):
    """Cosine similarity clipped at zero, negated where the example's label is not the predicted one.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    """

    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        self._unit_vectors = normalize(trained.embed(trained.x))

    def cosines(self, x: Inputs) -> Tensor:
        """The cosine of each explanandum with each training example."""
        return normalize(self.trained.embed(x)) @ self._unit_vectors.T

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        similarity = self.cosines(x).clamp(min=0)
        return torch.where(predicted[:, None] == self.trained.y, similarity, -similarity)
