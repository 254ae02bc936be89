"""Train a head by gradient steps. This gives TracIn its checkpoints, and a hidden layer its weights."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.errors import InputError
from exemplars.models import adam, objective
from exemplars.models.checks import following_labels
from exemplars.models.modes import differentiating, seeded
from exemplars.models.trained import Checkpoint

LOGISTIC_RATE = 3e-3  # Adam's rates were chosen by benchmarks/validation_heads.py
TWO_LAYER_RATE = 1e-3
_SGD_EPOCHS = 10
_SGD_BATCH = 64
_SEEDS_PER_REPEAT = 2**20  # so that a repeat does not take the seed of a neighbouring run


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that decides how a head is trained. `fit` describes the fields."""

    x: Tensor
    y: Tensor
    weights: Tensor
    l2: float
    hidden: int
    outputs: int
    training: str
    lr: float | None
    seed: int

    def train(self) -> tuple[nn.Sequential, list[Checkpoint]]:
        """A new head, and its state after each epoch."""
        with seeded(self.seed):
            module = self._new_head()
            if self.training == "adam":
                return module, self._run_adam(module)
            checkpoints = self._run_sgd(module)
            if self.hidden:
                self._converge(module)
        return module, checkpoints

    @differentiating()
    def retrain(self, y: Tensor, masks: np.ndarray, repeat: int) -> list[nn.Module]:
        """A head for each mask of the rows to keep, as `Refit` asks."""
        weights = following_labels(self.weights, self.y, y) * torch.tensor(masks).to(self.weights)
        recipe = replace(self, y=y.clone(), seed=self.seed + repeat * _SEEDS_PER_REPEAT)
        if self.training == "adam":
            return recipe._train_stacked(weights)
        return [replace(recipe, weights=row_weights).train()[0] for row_weights in weights]

    def _new_head(self) -> nn.Sequential:
        if self.hidden:
            layers = [nn.Linear(self.x.shape[1], self.hidden), nn.ReLU(), nn.Linear(self.hidden, self.outputs)]
            return nn.Sequential(*layers).to(self.x).eval()
        layer = nn.Linear(self.x.shape[1], self.outputs)
        nn.init.zeros_(layer.weight)
        nn.init.zeros_(layer.bias)
        return nn.Sequential(layer).to(self.x).eval()

    @property
    def _adam_rate(self) -> float:
        return self.lr or (TWO_LAYER_RATE if self.hidden else LOGISTIC_RATE)

    def _run_adam(self, module: nn.Module) -> list[Checkpoint]:
        checkpoints = []
        for stacked in adam.epochs(module, self.x, self.y, self.weights[None], self.l2, self._adam_rate):
            _load(module, stacked, 0)
            checkpoints.append(Checkpoint(deepcopy(module.state_dict()), learning_rate=1.0))
        return checkpoints

    def _train_stacked(self, weights: Tensor) -> list[nn.Module]:
        """A head for each row of `weights`, all trained at once by Adam, in single precision."""
        with seeded(self.seed):
            start = self._new_head().float()
            *_, stacked = adam.epochs(start, self.x.float(), self.y, weights.float(), self.l2, self._adam_rate)
        heads: list[nn.Module] = [deepcopy(start) for _ in weights]
        for position, head in enumerate(heads):
            _load(head, stacked, position)
        return heads

    def _objective(self, module: nn.Module, rows: Tensor | slice) -> Tensor:
        losses = self.weights[rows] * objective.loss(module(self.x[rows]), self.y[rows])
        squares = sum(parameter.square().sum() for parameter in module.parameters())
        return losses.mean() + self.l2 / 2 * squares

    def _curvature_bound(self) -> float:
        """The objective curves less than this, so its inverse is a stable rate whatever the scale of the features."""
        squared_lengths = self.x.square().sum(1) + 1
        return float((self.weights * squared_lengths).mean()) / 2 + self.l2

    def _run_sgd(self, module: nn.Module) -> list[Checkpoint]:
        inverse_rate = 1 / self.lr if self.lr else self._curvature_bound()
        parameters = list(module.parameters())
        checkpoints = []
        for _ in range(_SGD_EPOCHS):
            for rows in torch.randperm(len(self.x)).split(_SGD_BATCH):
                gradients = torch.autograd.grad(self._objective(module, rows), parameters)
                for parameter, gradient in zip(parameters, gradients, strict=True):
                    parameter.data -= gradient / inverse_rate
            checkpoints.append(Checkpoint(deepcopy(module.state_dict()), learning_rate=1 / inverse_rate))
        if not all(parameter.isfinite().all() for parameter in parameters):
            raise InputError(f"Training diverged with lr={self.lr}. Lower it, or leave it out.")
        return checkpoints

    def _converge(self, module: nn.Module) -> None:
        optimiser = torch.optim.LBFGS(module.parameters(), max_iter=200, history_size=10, line_search_fn="strong_wolfe")

        def closure() -> Tensor:
            optimiser.zero_grad()
            value = self._objective(module, slice(None))
            value.backward()
            return value

        optimiser.step(closure)
        module.zero_grad()


def _load(module: nn.Module, stacked: list[Tensor], position: int) -> None:
    """Give the module the parameters of one of the stacked heads."""
    names = module.state_dict()
    module.load_state_dict({name: values[position] for name, values in zip(names, stacked, strict=True)})
