"""The highest training losses: a control that ignores the explanandum."""

import torch
from torch import Tensor

from exemplars.explainers.base import Explainer
from exemplars.models import Inputs, Trained, objective


class Hardest(Explainer):
    """The example's loss as training weighs it, negated where its label is not the predicted one.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    """

    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        self._losses = objective.loss(trained.logits(trained.x), trained.y) * trained.weights

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        return torch.where(predicted[:, None] == self.trained.y, self._losses, -self._losses)
