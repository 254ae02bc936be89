"""Captum on more than an output layer. Its fast gradients skip most kinds of layer, so each row takes a pass."""

import torch
from captum.influence import NaiveInfluenceFunction, TracInCP
from torch import Tensor
from torch.utils.data import DataLoader

from exemplars.backends.explained import Explained
from exemplars.backends.gauss_newton import measured_damping
from exemplars.errors import InputError
from exemplars.explainers.by_captum import (
    CaptumCurvature,
    Loss,
    SymmetricInfluenceFunction,
    calling_captum,
    keep_weights,
    loader,
    root_of_pseudo_inverse,
    weighted_loss,
)
from exemplars.explainers.tracin import TracIn
from exemplars.models import Inputs, Trained, objective
from exemplars.models.trained import Checkpoint
from exemplars.support.arrays import blocks

_BATCH = 8  # small, since each row's backward pass goes through its whole batch
_GRADIENT_CELLS = 100_000_000


class _DampedInfluenceFunction(SymmetricInfluenceFunction):
    """For a loss that may curve down. The damping must outweigh the steepest downward curve twice, so that no
    direction is dropped or blown up.
    """

    def __init__(self, trained: Trained, damping: float | None) -> None:
        self.trained = trained
        self.asked_damping = damping
        super().__init__(
            model=Explained(trained),
            train_dataset=loader(trained.x, trained.targets, trained.weights, batch_size=trained.batch_size),
            checkpoint="",
            checkpoints_load_func=keep_weights,
            loss_fn=Loss(weighted_loss, "none"),
            test_loss_fn=Loss(objective.loss_over_error, "none"),
            seed=torch.initial_seed(),  # Captum passes it on to any GPU that starts later
        )

    def inverse_root(self, hessian: Tensor) -> Tensor:
        eigenvalues, eigenvectors = torch.linalg.eigh(hessian)
        n_train = len(self.trained.y)
        least_damping = -2 * float(eigenvalues[0]) / n_train
        self.damping = self._damping_from(least_damping)
        damped = eigenvalues.clamp(min=-least_damping * n_train) + self.damping * n_train
        return root_of_pseudo_inverse(damped, eigenvectors)

    def _damping_from(self, least: float) -> float:
        if self.asked_damping is None:
            return self.trained.l2 if self.trained.l2 >= least else max(least, measured_damping(self.trained))
        if self.asked_damping < least:
            raise InputError(
                f"The loss curves down, so the Hessian needs damping={1.01 * least:.3g} or backend='gauss_newton'."
            )
        return self.asked_damping


class NetworkCurvature(CaptumCurvature):
    """The exact Hessian of any layers that torch can differentiate twice."""

    def _influence_function(self, damping: float | None) -> NaiveInfluenceFunction:
        captum = _DampedInfluenceFunction(self.trained, damping)
        self.damping = captum.damping
        return captum

    def _loader(self, x: Inputs, *targets: Tensor) -> DataLoader:
        return loader(x, *targets, batch_size=_BATCH)


def tracin_products(tracin: TracIn, x: Inputs, predicted: Tensor, excess: Tensor) -> Tensor:
    """The sum over checkpoints of learning_rate * g(t) . g(z) through any layers, by Captum's `TracInCP`."""
    trained = tracin.trained

    def load(model: Explained, checkpoint: Checkpoint) -> float:
        model.network.load_state_dict(checkpoint.state)
        return checkpoint.learning_rate

    # Captum holds an explanandum's gradients at all checkpoints, so it gets a few explananda at a time.
    at_once = max(1, _GRADIENT_CELLS // (trained.n_parameters * len(trained.checkpoints)))
    scores = []
    with calling_captum():
        captum = TracInCP(
            Explained(trained),
            train_dataset=loader(trained.x, trained.targets, batch_size=_BATCH),
            checkpoints=iter(trained.checkpoints),
            checkpoints_load_func=load,
            loss_fn=Loss(tracin.loss, "none"),
        )
        for block in blocks(len(x), at_once):
            explananda = loader(x[block], predicted[block], excess[block], batch_size=_BATCH)
            scores.append(captum.influence(explananda).detach())
    return torch.cat(scores)
