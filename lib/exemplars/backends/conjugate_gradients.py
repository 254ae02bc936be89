"""An output layer's Hessian, inverted by iteration. No matrix is written out, so the layer may have any size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from exemplars.errors import InputError
from exemplars.explainers.curvature import Curvature, Unsupported, check_output_layer_only
from exemplars.models import Inputs, Trained, objective
from exemplars.models.optimum import LayerObjective
from exemplars.support.arrays import as_array, blocks
from exemplars.support.progress import progress

_TOLERANCE = 1e-7  # of the residual, beside the gradient
_CELLS_AT_ONCE = 1_000_000


class ConjugateGradients(Curvature):
    """It solves H v = u once for each row that it is asked about: cheap for IF, and slow for RIF, which needs all."""

    name = "conjugate_gradients"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        if not damping:
            raise Unsupported("it needs l2 or a damping above zero, or the Hessian may have no inverse")
        self.trained = trained
        self.damping = damping
        self._layer = replace(LayerObjective.of(trained), l2=damping)
        self._directions = as_array(objective.direction(trained.logits(trained.x), trained.targets))

    @classmethod
    def check(cls, trained: Trained) -> None:
        check_output_layer_only(trained)

    def products(self, x: Inputs, labels: Tensor) -> Tensor:
        parts = []
        for _, solutions in self._solved(x, labels):
            count, logits, width = solutions.shape
            changes = (self._layer.features @ solutions.reshape(-1, width).T).reshape(-1, count, logits)
            parts.append(np.einsum("ztl,zl->tz", changes, self._directions))
        return self._joined(parts)

    def self_products(self) -> Tensor:
        return self._of_training_rows[0]

    def shift_lengths(self) -> Tensor:
        return self._of_training_rows[1]

    def parameter_products(self, x: Inputs, labels: Tensor) -> Tensor:
        return self._joined([(solutions * self._layer.theta).sum((1, 2)) for _, solutions in self._solved(x, labels)])

    @cached_property
    def _of_training_rows(self) -> tuple[Tensor, Tensor]:
        products = []
        lengths = []
        for gradients, solutions in self._solved(self.trained.x, self.trained.targets):
            products.append((gradients * solutions).sum((1, 2)))
            lengths.append(np.linalg.norm(solutions, axis=(1, 2)))
        return self._joined(products), self._joined(lengths)

    def _solved(self, x: Inputs, targets: Tensor) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """u and H^-1 u for a few rows at a time, both shaped (rows, logits, features)."""
        features = self.trained.feature_matrix(x)
        directions = as_array(objective.direction(self.trained.logits(x), targets))
        cells_per_row = max(self._layer.theta.size, self._directions.size)
        for block in progress(blocks(len(x), _CELLS_AT_ONCE // cells_per_row or 1), "Solving"):
            rows = features[block] if isinstance(features, np.ndarray) else features[block].toarray()
            gradients = directions[block, :, None] * rows[:, None]
            solutions, converged = self._layer.solve(gradients, _TOLERANCE)
            if not converged:
                raise InputError("Conjugate gradients do not converge. Scale the features, or raise the damping.")
            yield gradients, solutions

    def _joined(self, parts: list[np.ndarray]) -> Tensor:
        return self.trained.weights.new_tensor(np.concatenate(parts))
