"""TracIn (Pruthi, Liu, Kale and Sundararajan, 2020)."""

from copy import deepcopy

import torch
from torch import Tensor

from exemplars.errors import InputError
from exemplars.explainers.backends import calling_captum, captum_arguments, captum_loader, check_backend
from exemplars.explainers.base import Explainer
from exemplars.models import Trained, objective
from exemplars.models.trained import forward

_GRADIENT_CELLS = 100_000_000


class TracIn(Explainer):
    """The sum over checkpoints of learning rate x g(t) . g(z): how much steps on z lowered the explanandum's loss.

    g is a loss gradient; for t it is taken at the label that the final model predicts.
    """

    def __init__(self, trained: Trained, backend: str = "captum") -> None:
        super().__init__(trained)
        self._backend = check_backend(trained, backend)
        if not trained.checkpoints:
            raise InputError("TracIn needs `checkpoints`: pass wrap a list of (state_dict, learning rate) pairs.")

    def score_block(self, x: Tensor, predicted: Tensor) -> Tensor:
        return self._captum(x, predicted) if self._backend == "captum" else self._closed_form(x, predicted)

    def _captum(self, x: Tensor, labels: Tensor) -> Tensor:
        from captum.influence import TracInCP

        trained = self.trained
        # Captum holds each explanandum's gradient at every checkpoint, so a large model gets few at a time.
        size = max(1, _GRADIENT_CELLS // (trained.n_parameters * len(trained.checkpoints)))
        with calling_captum():
            tracin = TracInCP(**captum_arguments(trained), checkpoints=iter(trained.checkpoints))
            parts = zip(x.split(size), labels.split(size), strict=True)
            return torch.cat([tracin.influence(captum_loader(trained, *part)) for part in parts])

    def _closed_form(self, x: Tensor, labels: Tensor) -> Tensor:
        """An output layer's g(t) . g(z) is (residual . residual) x (features . features)."""
        trained, module = self.trained, deepcopy(self.trained.module)
        bare = all(name.rpartition(".")[0] == trained.output_layer for name in module.state_dict())
        scores, own, theirs = x.new_zeros((), dtype=torch.float64), [], []
        for count, (state, rate) in enumerate(trained.checkpoints, 1):
            module.load_state_dict(state)
            own.append(rate * objective.residuals(forward(module, x).double(), labels))
            theirs.append(
                objective.residuals(forward(module, trained.x).double(), trained.y) * trained.weights[:, None]
            )
            # With no layer below the head the features never change, and one product serves every checkpoint.
            if not bare or count == len(trained.checkpoints):
                features = trained.head_inputs(module, x) @ trained.head_inputs(module, trained.x).T
                scores = scores + features.mul_(torch.cat(own, 1) @ torch.cat(theirs, 1).T)
                own, theirs = [], []
        return scores
