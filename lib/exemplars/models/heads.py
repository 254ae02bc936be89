"""Train a classification head on fixed features."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.errors import InputError, check_choice, check_count, check_number
from exemplars.models import adam, objective
from exemplars.models.checks import as_labels, as_weights, check_dtype, column_names, following_labels, row_names
from exemplars.models.modes import differentiating, seeded
from exemplars.models.optimum import CLOSE, Optimum
from exemplars.models.solver import UNCONVERGED, Problem
from exemplars.models.trained import Checkpoint, Refit, Trained
from exemplars.support.arrays import as_rows
from exemplars.support.devices import check_device

MAX_CLASSES, MAX_HIDDEN = 100, 4096
TRAININGS = ("cautious", "adam")
WIDTH = 32  # this and Adam's rates were chosen by benchmarks/validation_heads.py
LOGISTIC_RATE, TWO_LAYER_RATE = 3e-3, 1e-3
_EPOCHS, _BATCH = 10, 64
_STACKED_PARAMETERS = 500_000  # more would no longer fit a processor's cache


@differentiating()
def fit(
    x: Any,
    y: Any,
    l2: float = 1e-4,
    *,
    hidden: int = 0,
    layers: str = "last",
    training: str = "cautious",
    lr: float | None = None,
    weights: Any = None,
    seed: int = 0,
    dtype: torch.dtype = torch.float64,
    device: str = "cpu",
) -> Trained:
    """L2-regularised logistic regression, trained to convergence; the bias is penalised like the weights.

    hidden: the width of a ReLU layer before the output layer, if there is to be one.
    layers: with "last" that layer is trained with the rest and then frozen. With "all" the explainers
        work on both layers, and retraining retrains both.
    training: how training opens, which is what TracIn reads. "cautious" is ten epochs of SGD at a rate
        that cannot diverge. "adam" is 26 epochs of Adam, each recorded with a learning rate of 1; a head
        explained through two layers stops there. `lr` replaces the rate of either.
    weights: multiply the examples' losses; by row or by class.
    dtype: that of the result, and so of the scores. Training is in double precision.
    """
    rows = torch.from_numpy(as_rows(x, "The training features")).double().to(check_device(device))
    if rows.ndim != 2:
        raise InputError(f"The training features are shaped {tuple(rows.shape)}; pass (rows, features).")
    classes, positions = np.unique(as_labels(y, len(rows)), return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The labels hold {len(classes):,} classes; the limit is {MAX_CLASSES}.")
    if check_count(hidden, "hidden", 0) > MAX_HIDDEN:
        raise InputError(f"hidden is {hidden:,}; the limit is {MAX_HIDDEN:,}.")
    whole = check_choice(layers, ("last", "all"), "layers") == "all" and hidden > 0
    labels = torch.as_tensor(positions, device=rows.device)
    l2, dtype = check_number(l2, "l2", 1e-12), check_dtype(dtype)
    weights = as_weights(weights, classes, labels)
    recipe = _Recipe(
        rows,
        labels,
        weights,
        l2,
        hidden,
        1 if len(classes) == 2 else len(classes),
        check_choice(training, TRAININGS, "training"),
        None if lr is None else check_number(lr, "lr", 1e-9, 1e3),
        check_count(seed, "seed", 0),
    )
    module, checkpoints = recipe.train()
    trained = Trained(module, rows, labels, classes, weights, l2, checkpoints, None, column_names(x), row_names(x))
    if whole:
        at_once = max(1, _STACKED_PARAMETERS // trained.n_parameters) if training == "adam" else 1
        trained.refit = Refit(recipe.retrain, min(at_once, 64))
    else:
        module[:-1].requires_grad_(False)
        optimum = head_problem(trained).solve(weights[None], tolerance=1e-8)[0]
        module[-1].load_state_dict({"weight": optimum[:, :-1], "bias": optimum[:, -1]})
        if not Optimum(trained).step(weights, l2) < CLOSE:
            raise InputError(UNCONVERGED)
    return replace(trained, module=module.to(dtype), x=rows.to(dtype), weights=weights.to(dtype))


def head_problem(trained: Trained, dtype: torch.dtype = torch.float64) -> Problem:
    """The convex problem of the output layer, started from its present weights."""
    start = torch.column_stack([*trained.output.parameters()]).detach().to(dtype)
    targets = nn.functional.one_hot(trained.y, len(trained.classes)).T[-len(start) :]
    return Problem(trained.padded_features(trained.x).to(dtype), targets.to(dtype), trained.penalty, start)


@dataclass(frozen=True)
class _Recipe:
    """All that decides how a head is trained by gradient steps."""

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
        with seeded(self.seed):
            module = self._new()
            if self.training == "adam":
                epochs = adam.epochs(module, self.x, self.y, self.weights[None], self.l2, self._adam_rate)
                return module, [Checkpoint(deepcopy(_load(module, heads, 0).state_dict()), 1.0) for heads in epochs]
            checkpoints = self._run_sgd(module)
            if self.hidden:
                self._converge(module)
        module.zero_grad()
        return module, checkpoints

    def retrain(self, y: Tensor, masks: np.ndarray, repeat: int) -> list[nn.Module]:
        weights = following_labels(self.weights, self.y, y) * torch.tensor(masks).to(self.weights)
        seed = self.seed + repeat * 2**20
        with differentiating():
            if self.training != "adam":
                return [replace(self, y=y.clone(), weights=own.clone(), seed=seed).train()[0] for own in weights]
            with seeded(seed):
                start = self._new().float()
                *_, heads = adam.epochs(start, self.x.float(), y, weights.float(), self.l2, self._adam_rate)
        return [_load(deepcopy(start), heads, which) for which in range(len(masks))]

    @property
    def _adam_rate(self) -> float:
        return self.lr or (TWO_LAYER_RATE if self.hidden else LOGISTIC_RATE)

    def _new(self) -> nn.Sequential:
        layers = [nn.Linear(self.x.shape[1], self.hidden), nn.ReLU()] if self.hidden else []
        head = nn.Linear(self.hidden or self.x.shape[1], self.outputs)
        if not self.hidden:
            nn.init.zeros_(head.weight), nn.init.zeros_(head.bias)
        return nn.Sequential(*layers, head).to(self.x).eval()

    def _objective(self, module: nn.Module, rows: Tensor | slice) -> Tensor:
        losses = self.weights[rows] * objective.loss(module(self.x[rows]), self.y[rows])
        return losses.mean() + self.l2 / 2 * sum(p.square().sum() for p in module.parameters())

    def _run_sgd(self, module: nn.Module) -> list[Checkpoint]:
        # The objective's curvature is under this bound, so its inverse is a stable rate whatever the features' scale.
        bound = 1 / self.lr if self.lr else float((self.weights * (self.x.square().sum(1) + 1)).mean()) / 2 + self.l2
        parameters, checkpoints = list(module.parameters()), []
        for _ in range(_EPOCHS):
            for rows in torch.randperm(len(self.x)).split(_BATCH):
                gradients = torch.autograd.grad(self._objective(module, rows), parameters)
                for parameter, gradient in zip(parameters, gradients, strict=True):
                    parameter.data -= gradient / bound
            checkpoints.append(Checkpoint(deepcopy(module.state_dict()), 1 / bound))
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


def _load(module: nn.Module, stacked: list[Tensor], which: int) -> nn.Module:
    module.load_state_dict({name: heads[which] for name, heads in zip(module.state_dict(), stacked, strict=True)})
    return module
