"""Train a classification head on fixed features."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.arrays import as_array
from exemplars.devices import check_device
from exemplars.errors import InputError, check_count, check_number
from exemplars.models import objective
from exemplars.models.randomness import seeded
from exemplars.models.solver import Problem
from exemplars.models.trained import Checkpoint, Trained, as_inputs, as_labels, column_names

MAX_CLASSES = 100
_EPOCHS, _BATCH = 10, 64


def fit(
    x: Any,
    y: Any,
    l2: float = 1e-4,
    *,
    hidden: int = 0,
    weights: Any = None,
    seed: int = 0,
    dtype: torch.dtype = torch.float64,
    device: str = "cpu",
) -> Trained:
    """L2-regularised logistic regression, trained to convergence; the bias is penalised like the weights.

    Training opens with ten epochs of SGD, whose checkpoints TracIn reads. `hidden` adds a ReLU layer
    of that width, which is trained with the rest and then frozen: the explainers work on the output
    layer. `weights` multiply the examples' losses. Training is in double precision; `dtype` is that of
    the result, and so of the scores.
    """
    rows = as_inputs(x, "The training features").double().to(check_device(device))
    if rows.ndim != 2:
        raise InputError(f"The training features are shaped {tuple(rows.shape)}; pass (rows, features).")
    classes, positions = np.unique(as_labels(y, len(rows)), return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The labels hold {len(classes):,} classes; the limit is {MAX_CLASSES}.")
    labels = torch.as_tensor(positions, device=rows.device)
    weights = torch.tensor(np.ones(len(rows)) if weights is None else as_array(weights).astype(float)).to(rows)
    if weights.shape != labels.shape or not (weights.isfinite() & (weights >= 0)).all():
        raise InputError(f"weights must be {len(rows)} numbers, none of them negative.")
    l2, outputs = check_number(l2, "l2", 1e-12), 1 if len(classes) == 2 else len(classes)

    with seeded(check_count(seed, "seed", 0)):
        layers = [nn.Linear(rows.shape[1], hidden), nn.ReLU()] if check_count(hidden, "hidden", 0) else []
        head = nn.Linear(hidden or rows.shape[1], outputs)
        if not hidden:
            nn.init.zeros_(head.weight), nn.init.zeros_(head.bias)
        module = nn.Sequential(*layers, head).to(rows).eval()
        trained = Trained(module, rows, labels, classes, weights, l2, str(len(layers)), [], convex=True)
        with torch.enable_grad():
            trained.checkpoints = _run_sgd(trained)
            if hidden:
                _train_both_layers(trained)
    module.zero_grad()
    module[:-1].requires_grad_(False)
    optimum = head_problem(trained).solve(weights[None], tolerance=1e-8)[0]
    head.load_state_dict({"weight": optimum[:, :-1], "bias": optimum[:, -1]})
    return replace(
        trained, module=module.to(dtype), x=rows.to(dtype), weights=weights.to(dtype), columns=column_names(x)
    )


def head_problem(trained: Trained, dtype: torch.dtype = torch.float64) -> Problem:
    """The convex problem of the output layer, started from its present weights."""
    head = trained.head
    assert head is not None
    targets = nn.functional.one_hot(trained.y, len(trained.classes)).T[-head.out_features :]
    start = torch.cat([head.weight, head.bias[:, None]], dim=1).detach()
    features = trained.head_inputs(trained.module, trained.x)
    return Problem(features.to(dtype), targets.to(dtype), trained.penalty, start.to(dtype))


def _objective(trained: Trained, rows: Tensor | slice) -> Tensor:
    losses = trained.weights[rows] * objective.loss(trained.module(trained.x[rows]), trained.y[rows])
    return losses.mean() + trained.l2 / 2 * sum(p.square().sum() for p in trained.module.parameters())


def _run_sgd(trained: Trained) -> list[Checkpoint]:
    # The objective's curvature is under this bound, so its inverse is a stable rate whatever the features' scale.
    bound = float((trained.weights * (trained.x.square().sum(1) + 1)).mean()) / 2 + trained.l2
    parameters, checkpoints = list(trained.module.parameters()), []
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(trained.x)).split(_BATCH):
            gradients = torch.autograd.grad(_objective(trained, rows), parameters)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.data -= gradient / bound
        checkpoints.append(Checkpoint(deepcopy(trained.module.state_dict()), 1 / bound))
    return checkpoints


def _train_both_layers(trained: Trained) -> None:
    optimiser = torch.optim.LBFGS(
        trained.module.parameters(), max_iter=200, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        value = _objective(trained, slice(None))
        value.backward()
        return value

    optimiser.step(closure)
