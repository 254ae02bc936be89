"""How far an output layer is from the minimum of an objective, which is where influence assumes it to be."""

import torch
from torch import Tensor

from exemplars.models import objective
from exemplars.models.trained import Trained

CLOSE = 0.02  # a Newton step that moves the logits by less changes the scores by about as small a share
_MOST_ITERATIONS = 200


class Optimum:
    """The gradient and the Newton step of the summed objective, for any weights of the rows and any weight decay."""

    def __init__(self, trained: Trained) -> None:
        logits = trained.logits(trained.x).double()
        self.features = trained.padded_features(trained.x).double()
        self.theta = torch.column_stack([*trained.output.parameters()]).detach().double()
        self.errors, self._p = objective.loss_by_logits(logits, trained.y), objective.probabilities(logits)

    def gradient(self, weights: Tensor, l2: float = 0) -> Tensor:
        """Shaped like `theta`."""
        return (self.errors.T * weights) @ self.features + len(weights) * l2 * self.theta

    def step(self, weights: Tensor, l2: float) -> float:
        """How far one Newton step would move a logit that matters: the root of g' H^-1 g over the summed curvature.

        It is found by conjugate gradients, in which it only grows. They stop once it passes 1.
        """
        features, p, penalty = self.features, self._p, len(weights) * l2
        curvature = weights[:, None] * p * (1 - p)
        total, diagonal = curvature.sum() + 1e-9, curvature.T @ features.square() + penalty + 1e-12
        residual, square = self.gradient(weights, l2), 0.0
        direction, before = torch.zeros_like(residual), total
        for _ in range(_MOST_ITERATIONS):
            size = (residual.square() / diagonal).sum()
            if square > 1 or size < 1e-14 * total or residual.square().sum() < 1e-6 * total * penalty:
                break
            direction, before = residual / diagonal + size / before * direction, size
            change = features @ direction.T
            change = weights[:, None] * p * (change - (p * change).sum(1, keepdim=True))
            product = change.T @ features + penalty * direction
            rate = size / (direction * product).sum().clamp(min=1e-300)
            residual, square = residual - rate * product, square + float(rate * size / total)
        return square**0.5
