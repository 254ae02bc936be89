"""Train a classification head on fixed features."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from exemplars.errors import InputError, check_choice, check_count, check_number
from exemplars.models.checks import Weights, as_labels, as_weights, check_dtype, column_names, row_names
from exemplars.models.modes import differentiating
from exemplars.models.optimum import CLOSE, LayerObjective
from exemplars.models.recipe import Recipe
from exemplars.models.solver import UNCONVERGED, head_problem
from exemplars.models.trained import Refit, Trained
from exemplars.support.arrays import as_rows
from exemplars.support.devices import check_device

MAX_CLASSES = 100
MAX_HIDDEN = 4096
TRAININGS = ("cautious", "adam")
WIDTH = 32  # the usual hidden layer, chosen by benchmarks/validation_heads.py
_MOST_STACKED_HEADS = 64
_MOST_STACKED_PARAMETERS = 500_000  # more would no longer fit a processor's cache


@differentiating()
def fit(
    x: ArrayLike,
    y: ArrayLike,
    l2: float = 1e-4,
    *,
    hidden: int = 0,
    layers: str = "last",
    training: str = "cautious",
    lr: float | None = None,
    weights: Weights = None,
    seed: int = 0,
    dtype: torch.dtype = torch.float64,
    device: str = "cpu",
) -> Trained:
    """Train logistic regression with an L2 penalty to convergence, or a head with one hidden layer.

    Parameters
    ----------
    x : array-like of shape (rows, features)
        The training features.
    y : array-like of shape (rows,)
        The labels, as numbers or text, of 2 to 100 classes.
    l2 : float, default 1e-4
        The weight decay, beside the mean loss. The bias is penalised like the weights.
    hidden : int, default 0
        The width of a ReLU layer before the output layer, up to 4,096. Zero means none.
    layers : {"last", "all"}, default "last"
        With "last", a hidden layer is trained with the rest and then frozen. With "all", the explainers work on both
        layers, and retraining retrains both.
    training : {"cautious", "adam"}, default "cautious"
        How training opens, which is what TracIn reads. "cautious" is ten epochs of SGD at a rate that cannot diverge.
        "adam" is 26 epochs of Adam, each recorded with a learning rate of 1; a head that is explained through two
        layers stops there.
    lr : float, optional
        A learning rate to replace that of either kind of `training`.
    weights : array-like or dict, optional
        What multiplies the losses: a number for each row or for each class, or a dict from class to number.
    seed : int, default 0
        Decides the order of the batches, and the initial weights of a head with a hidden layer.
    dtype : torch.dtype, default torch.float64
        The precision of the result, and so of the scores. Training is always in double precision.
    device : str, default "cpu"
        Where to train and explain, such as "cuda".

    Returns
    -------
    Trained
        The head with its training rows and checkpoints, which every explainer takes.

    Examples
    --------
    >>> import exemplars as ex
    >>> trained = ex.fit([[0.0], [1.0], [3.0], [4.0]], ["low", "low", "high", "high"], l2=0.01)
    >>> trained.predict([[0.5], [5.0]]).tolist()
    ['low', 'high']
    """
    features = _as_features(x, device)
    classes, positions = np.unique(as_labels(y, len(features)), return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The labels hold {len(classes):,} classes; the limit is {MAX_CLASSES}.")
    if check_count(hidden, "hidden", 0) > MAX_HIDDEN:
        raise InputError(f"hidden is {hidden:,}; the limit is {MAX_HIDDEN:,}.")
    check_choice(layers, ("last", "all"), "layers")
    check_dtype(dtype)
    labels = torch.as_tensor(positions, device=features.device)
    recipe = Recipe(
        x=features,
        y=labels,
        l2=check_number(l2, "l2", 1e-12),
        weights=as_weights(weights, classes, labels),
        hidden=hidden,
        outputs=1 if len(classes) == 2 else len(classes),
        training=check_choice(training, TRAININGS, "training"),
        lr=None if lr is None else check_number(lr, "lr", 1e-9, 1e3),
        seed=check_count(seed, "seed", 0),
    )

    module, checkpoints = recipe.train()
    trained = Trained(module, features, labels, classes, recipe.weights, recipe.l2, checkpoints)
    trained.columns = column_names(x)
    trained.row_names = row_names(x)
    if hidden and layers == "all":
        trained.refit = Refit(recipe.retrain, at_once=_heads_at_once(trained, training))
    else:
        module[:-1].requires_grad_(False)
        _solve_output_layer(trained, module[-1])
    return replace(trained, module=module.to(dtype), x=features.to(dtype), weights=recipe.weights.to(dtype))


def _as_features(x: ArrayLike, device: str) -> Tensor:
    features = torch.from_numpy(as_rows(x, "The training features"))
    if features.ndim != 2:
        raise InputError(f"The training features are shaped {tuple(features.shape)}; pass (rows, features).")
    return features.double().to(check_device(device))


def _solve_output_layer(trained: Trained, layer: nn.Module) -> None:
    """Move the layer to the minimum of the objective, where influence assumes it to be."""
    (theta,) = head_problem(trained).solve(trained.weights[None], tolerance=1e-8)
    layer.load_state_dict({"weight": theta[:, :-1], "bias": theta[:, -1]})
    if not LayerObjective.of(trained).step_size() < CLOSE:
        raise InputError(UNCONVERGED)


def _heads_at_once(trained: Trained, training: str) -> int:
    """How many heads one job of retraining takes. Only Adam trains them side by side."""
    if training != "adam":
        return 1
    return min(_MOST_STACKED_HEADS, max(1, _MOST_STACKED_PARAMETERS // trained.n_parameters))
