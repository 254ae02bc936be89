"""An output layer in closed form: its exact Hessian, and the products of its gradients."""

from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from exemplars.backends import Curvature, too_many_parameters
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained, objective
from exemplars.support.arrays import blocks


class ClosedForm(Curvature):
    """A gradient is a direction among the logits times the features, and H = L L' takes one Cholesky factorisation."""

    name = "closed_form"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        if not damping:
            raise InputError("backend='closed_form' needs l2 above zero, or the Hessian may have no inverse.")
        self.trained, self.damping = trained, damping
        features = trained.padded_features(trained.x)
        # Training gradients lie in the span of the training rows, so few rows make a smaller problem.
        self._basis = torch.linalg.qr(features.T).Q if 2 * len(features) < features.shape[1] else None
        self._features, logits = self._reduced(features), trained.logits(trained.x)
        self._directions = objective.direction(logits, trained.y)
        self._factor, failed = torch.linalg.cholesky_ex(self._lower_hessian(objective.probabilities(logits)))
        if failed:
            raise InputError("The Hessian has no inverse in this precision. Scale the features, or raise l2.")

    @staticmethod
    def obstacle(trained: Trained) -> str | None:
        if trained.head is None:
            return "it serves a plain output layer alone: pass layers='last' to fit or wrap"
        return too_many_parameters(trained)

    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        features = self._reduced(self.trained.padded_features(x))
        directions = objective.direction(self.trained.logits(x), labels)
        solved = self._solved(self._whitened(directions, features)).unflatten(1, (directions.shape[1], -1))
        scores = features.new_zeros(len(x), len(self._features))
        for part, direction in zip(solved.unbind(1), self._directions.T, strict=True):
            scores.addcmul_(part @ self._features.T, direction)
        return scores

    @cached_property
    def own(self) -> Tensor:
        return torch.cat([part.norm(dim=1) ** 2 for part in self._training_rows()])

    def shifts(self) -> Tensor:
        return torch.cat([self._solved(part).norm(dim=1) for part in self._training_rows()])

    def with_parameters(self, x: Inputs, labels: Tensor) -> Tensor:
        theta = torch.column_stack([*self.trained.head.parameters()]).detach()  # (logits, features and bias)
        reduced = self._reduced(theta)
        solved = torch.cholesky_solve(reduced.reshape(-1, 1), self._factor).reshape(reduced.shape)
        if self._basis is not None:  # outside the span of the training rows, H is the penalty alone
            solved = solved @ self._basis.T + (theta - reduced @ self._basis.T) / self.penalty
        directions = objective.direction(self.trained.logits(x), labels)
        return (directions * (self.trained.padded_features(x) @ solved.T)).sum(1)

    def _training_rows(self) -> Iterator[Tensor]:
        return (self._whitened(self._directions[b], self._features[b]) for b in blocks(len(self._features), 2048))

    def _whitened(self, directions: Tensor, features: Tensor) -> Tensor:
        gradients = (directions[:, :, None] * features[:, None]).flatten(1)
        return torch.linalg.solve_triangular(self._factor.T, gradients, upper=True, left=False)

    def _solved(self, whitened: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self._factor, whitened, upper=False, left=False)

    def _reduced(self, features: Tensor) -> Tensor:
        return features if self._basis is None else features @ self._basis

    def _lower_hessian(self, p: Tensor) -> Tensor:
        """The Hessian's lower triangle, which is all that the factorisation reads."""
        outputs, features, width = p.shape[1], self._features, self._features.shape[1]
        hessian = p.new_zeros(outputs, width, outputs, width)
        for a in range(outputs):
            for b in range(a + 1):
                curvature = self.trained.weights * p[:, a] * (float(a == b) - p[:, b])
                for band in blocks(width, 256):
                    stop = band.stop if a == b else width
                    hessian[a, band, b, :stop] = (features[:, band].T * curvature) @ features[:, :stop]
        hessian = hessian.reshape(outputs * width, -1)
        hessian.diagonal().add_(self.penalty)
        return hessian


def layer_products(model: Trained, x: Inputs, labels: Tensor, slopes: Tensor, pulls: Tensor, bias: bool) -> Tensor:
    """TracIn's `Products`: the product of the features, times that of the gradients by the logits."""
    own, theirs = (
        objective.direction(model.logits(rows).unflatten(1, (factors.shape[1], -1)), y[:, None]) * factors[..., None]
        for rows, y, factors in ((x, labels, slopes), (model.x, model.y, pulls))
    )
    inner = (model.features(x) @ model.features(model.x).T).add_(bias and model.output.bias is not None)
    return inner.mul_(own.flatten(1) @ theirs.flatten(1).T)
