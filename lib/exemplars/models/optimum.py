"""How far an output layer is from the minimum of an objective, which is where influence assumes it to be."""

import torch
from torch import Tensor

from exemplars.models import objective
from exemplars.models.solver import output_weights
from exemplars.models.trained import Trained

CLOSE = 0.02  # a Newton step that moves the logits by less changes the scores by about as small a share
_MOST_ITERATIONS = 200


class Optimum:
    """The gradient and the Newton step of the summed objective, for any weights of the rows and any weight decay."""

    def __init__(self, trained: Trained) -> None:
        logits = trained.logits(trained.x).double()
        self.features = trained.padded_features(trained.x).double()
        self.theta = output_weights(trained).double()
        self.errors = objective.loss_by_logits(logits, trained.targets)
        self._p = objective.probabilities(logits)

    def gradient(self, weights: Tensor, l2: float = 0) -> Tensor:
        """Shaped like `theta`."""
        return (self.errors.T * weights) @ self.features + len(weights) * l2 * self.theta

    def step(self, weights: Tensor, l2: float) -> float:
        """How far one Newton step would move a logit that matters: the root of g' H^-1 g over the summed curvature.

        It is found by conjugate gradients, in which it only grows. They stop once it passes 1.
        """
        penalty = len(weights) * l2
        curvature = weights[:, None] * self._p * (1 - self._p)
        total = curvature.sum() + 1e-9
        diagonal = curvature.T @ self.features.square() + penalty + 1e-12  # of H, as a preconditioner

        residual = self.gradient(weights, l2)
        direction = torch.zeros_like(residual)
        last_size = total
        squared_step = 0.0
        for _ in range(_MOST_ITERATIONS):
            size = (residual.square() / diagonal).sum()
            converged = size < 1e-14 * total or residual.square().sum() < 1e-6 * total * penalty
            if converged or squared_step > 1:
                break
            direction = residual / diagonal + size / last_size * direction
            product = self._hessian_times(direction, weights, penalty)
            rate = size / (direction * product).sum().clamp(min=1e-300)
            residual = residual - rate * product
            squared_step += float(rate * size / total)
            last_size = size
        return squared_step**0.5

    def _hessian_times(self, direction: Tensor, weights: Tensor, penalty: float) -> Tensor:
        change = self.features @ direction.T  # of the logits
        mean_change = (self._p * change).sum(1, keepdim=True)
        by_logits = weights[:, None] * self._p * (change - mean_change)
        return by_logits.T @ self.features + penalty * direction
