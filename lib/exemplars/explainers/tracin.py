"""TracIn (Pruthi, Liu, Kale and Sundararajan, 2020)."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor
from torch.nn.functional import linear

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
        if trained.bare:  # the features never change, so one product serves every checkpoint
            states, rates = zip(*trained.checkpoints, strict=True)
            weight, bias = (torch.cat([state[f"0.{part}"] for state in states]).to(x) for part in ("weight", "bias"))
            own, theirs = (linear(rows, weight, bias).unflatten(1, (len(rates), -1)) for rows in (x, trained.x))
            return (x @ trained.x.T).add_(1).mul_(self._residual_products(own, labels, theirs, rates))
        scores = trained.weights.new_zeros(len(x), len(trained.x))
        for state, rate in trained.checkpoints:
            module.load_state_dict(state)
            own, theirs = (forward(module, rows)[:, None] for rows in (x, trained.x))
            features = trained.head_inputs(module, x) @ trained.head_inputs(module, trained.x).T
            scores.addcmul_(features, self._residual_products(own, labels, theirs, [rate]))
        return scores

    def _residual_products(self, own: Tensor, labels: Tensor, theirs: Tensor, rates: Sequence[float]) -> Tensor:
        """From logits shaped (rows, checkpoints, logits), of the explananda and of the training examples."""
        own = objective.residuals(own, labels[:, None]) * own.new_tensor(rates)[:, None]
        theirs = objective.residuals(theirs, self.trained.y[:, None]) * self.trained.weights[:, None, None]
        return own.flatten(1) @ theirs.flatten(1).T
