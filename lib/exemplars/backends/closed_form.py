"""An output layer in closed form: its exact Hessian, and the products of its gradients.

The gradient of a linear layer is an outer product: the gradient by its logits, times its features.
"""

from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from exemplars.backends.gradients import gradient_by_logits
from exemplars.errors import InputError
from exemplars.explainers.curvature import Curvature, check_output_layer_only
from exemplars.explainers.tracin import TracIn
from exemplars.models import Inputs, Trained, objective
from exemplars.models.solver import output_weights
from exemplars.models.trained import Checkpoint
from exemplars.support.arrays import blocks

_ROWS_AT_ONCE = 2048
_COLUMNS_AT_ONCE = 256


class ClosedForm(Curvature):
    """H is written out, and one Cholesky factorisation gives H = L L'."""

    name = "closed_form"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        if not damping:
            raise InputError("backend='closed_form' needs l2 above zero, or the Hessian may have no inverse.")
        self.trained = trained
        self.damping = damping
        features = trained.padded_features(trained.x)
        logits = trained.logits(trained.x)
        # Training gradients lie in the span of the training rows, so few rows make a smaller problem.
        has_few_rows = 2 * len(features) < features.shape[1]
        self._basis = torch.linalg.qr(features.T).Q if has_few_rows else None
        self._features = self._in_basis(features)
        self._directions = objective.direction(logits, trained.targets)
        self._factor, failed = torch.linalg.cholesky_ex(self._lower_hessian(objective.probabilities(logits)))
        if failed:
            raise InputError("The Hessian has no inverse in this precision. Scale the features, or raise l2.")

    @classmethod
    def check(cls, trained: Trained) -> None:
        check_output_layer_only(trained)
        super().check(trained)

    def products(self, x: Inputs, labels: Tensor) -> Tensor:
        features = self._in_basis(self.trained.padded_features(x))
        directions = objective.direction(self.trained.logits(x), labels)
        solved = self._solved(self._whitened(directions, features))
        by_logit = solved.unflatten(1, (directions.shape[1], -1))
        scores = features.new_zeros(len(x), len(self._features))
        for logit in range(directions.shape[1]):  # so that no training gradient is written out
            scores.addcmul_(by_logit[:, logit] @ self._features.T, self._directions[:, logit])
        return scores

    def self_products(self) -> Tensor:
        return self._self_products

    def shift_lengths(self) -> Tensor:
        return torch.cat([self._solved(part).norm(dim=1) for part in self._whitened_training_rows()])

    def parameter_products(self, x: Inputs, labels: Tensor) -> Tensor:
        theta = output_weights(self.trained)
        reduced = self._in_basis(theta)
        solved = torch.cholesky_solve(reduced.reshape(-1, 1), self._factor).reshape(reduced.shape)
        if self._basis is not None:  # outside the span of the training rows, H is the penalty alone
            solved = solved @ self._basis.T + (theta - reduced @ self._basis.T) / self.penalty
        directions = objective.direction(self.trained.logits(x), labels)
        return (directions * (self.trained.padded_features(x) @ solved.T)).sum(1)

    @cached_property
    def _self_products(self) -> Tensor:
        return torch.cat([part.norm(dim=1) ** 2 for part in self._whitened_training_rows()])

    def _whitened_training_rows(self) -> Iterator[Tensor]:
        for block in blocks(len(self._features), _ROWS_AT_ONCE):
            yield self._whitened(self._directions[block], self._features[block])

    def _whitened(self, directions: Tensor, features: Tensor) -> Tensor:
        """L^-1 u of each row."""
        gradients = (directions[:, :, None] * features[:, None]).flatten(1)
        return torch.linalg.solve_triangular(self._factor.T, gradients, upper=True, left=False)

    def _solved(self, whitened: Tensor) -> Tensor:
        """H^-1 u of each row, from L^-1 u."""
        return torch.linalg.solve_triangular(self._factor, whitened, upper=False, left=False)

    def _in_basis(self, features: Tensor) -> Tensor:
        return features if self._basis is None else features @ self._basis

    def _lower_hessian(self, p: Tensor) -> Tensor:
        """The Hessian's lower triangle, which is all that the factorisation reads.

        The block of the logits a and b is the sum over rows of weight * p_a * ([a = b] - p_b) * x x'.
        """
        features = self._features
        n_logits = p.shape[1]
        width = features.shape[1]
        hessian = p.new_zeros(n_logits, width, n_logits, width)
        for a in range(n_logits):
            for b in range(a + 1):
                curvature = self.trained.weights * p[:, a] * (float(a == b) - p[:, b])
                for band in blocks(width, _COLUMNS_AT_ONCE):
                    stop = band.stop if a == b else width
                    hessian[a, band, b, :stop] = (features[:, band].T * curvature) @ features[:, :stop]
        hessian = hessian.reshape(n_logits * width, -1)
        hessian.diagonal().add_(self.penalty)
        return hessian


def tracin_products(tracin: TracIn, x: Inputs, predicted: Tensor, excess: Tensor) -> Tensor:
    """The sum over checkpoints of learning_rate * g(t) . g(z) in the output layer.

    Each term is the product of the two rows' features, times that of their gradients by the logits. Where only the
    output layer was trained, the features never change, and their product is taken once for all checkpoints.
    """
    checkpoints = tracin.trained.checkpoints
    if _share_their_features(tracin.trained):
        return _products_on_fixed_features(tracin, checkpoints, x, predicted, excess)
    scores = tracin.trained.weights.new_zeros(len(x), len(tracin.trained.y))
    for checkpoint in checkpoints:
        scores += _products_on_fixed_features(tracin, [checkpoint], x, predicted, excess)
    return scores


def _products_on_fixed_features(
    tracin: TracIn, checkpoints: list[Checkpoint], x: Inputs, predicted: Tensor, excess: Tensor
) -> Tensor:
    model = tracin.trained.at(checkpoints[0].state)
    features = model.features(x)
    training_features = model.features(model.x)

    # The checkpoints' output layers stand side by side in one wide layer, so logits are (rows, checkpoints, logits).
    wide_layer = {
        name: torch.cat([checkpoint.state[key] for checkpoint in checkpoints]).to(features)
        for name, key in _output_keys(model).items()
    }

    def logits(rows: Tensor) -> Tensor:
        return torch.nn.functional.linear(rows, **wide_layer).unflatten(1, (len(checkpoints), -1))

    of_explananda = gradient_by_logits(tracin.loss, logits(features), predicted[:, None], excess[:, None])
    of_examples = gradient_by_logits(tracin.loss, logits(training_features), model.targets[:, None])
    rates = features.new_tensor([checkpoint.learning_rate for checkpoint in checkpoints])

    scores = features @ training_features.T
    if tracin.layers == "all" and "bias" in wide_layer:
        scores += 1  # the bias's feature is a one
    scores *= (of_explananda * rates[:, None]).flatten(1) @ of_examples.flatten(1).T
    return scores


def _output_keys(trained: Trained) -> dict[str, str]:
    """Under what keys a checkpoint holds the output layer's "weight" and "bias"."""
    path = next(path for path, layer in trained.module.named_modules() if layer is trained.output)
    return {name: f"{path}.{name}".lstrip(".") for name, _ in trained.module.get_submodule(path).named_parameters()}


def _share_their_features(trained: Trained) -> bool:
    """Whether the checkpoints differ in nothing but the output layer."""
    first, *later = (checkpoint.state for checkpoint in trained.checkpoints)
    other_keys = first.keys() - _output_keys(trained).values()
    return all(isinstance(first[key], Tensor) and first[key].equal(state[key]) for key in other_keys for state in later)
