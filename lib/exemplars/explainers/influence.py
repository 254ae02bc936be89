"""Influence functions (Koh and Liang, 2017)."""

import warnings
from typing import Any

import torch
from torch import Tensor

from exemplars.arrays import blocks
from exemplars.errors import InputError
from exemplars.explainers.backends import calling_captum, captum_arguments, captum_loader, check_backend
from exemplars.explainers.base import Explainer
from exemplars.models import Trained, objective
from exemplars.models.trained import Checkpoint

MAX_PARAMETERS = 8_200


class Influence(Explainer):
    """g(t)' H^-1 g(z): how much the explanandum's loss would rise if z were left out and the model retrained.

    g is a loss gradient (at the predicted label, for t) and H the Hessian of the summed objective.
    H is inverted exactly, which takes memory square and time cubic in the number of parameters.
    """

    def __init__(self, trained: Trained, backend: str = "captum") -> None:
        super().__init__(trained)
        check_backend(trained, backend)
        if trained.n_parameters > MAX_PARAMETERS:
            raise InputError(
                f"An exact Hessian of {trained.n_parameters:,} parameters is past the limit, {MAX_PARAMETERS:,}. "
                "Pass layers='last' to wrap. If this is the last layer already, reduce its features "
                "(with PCA, say), or use 'tracin', which needs no Hessian."
            )
        if backend not in trained.memo:
            trained.memo[backend] = (_Captum if backend == "captum" else _ClosedForm)(trained)
        self._hessian = trained.memo[backend]

    def score_block(self, x: Tensor, predicted: Tensor) -> Tensor:
        return self._hessian.influence(x, predicted)

    def self_influence(self) -> Tensor:
        """g(z)' H^-1 g(z) of each training example."""
        return self._norms(lambda whitened: whitened) ** 2

    def parameter_shift(self) -> Tensor:
        """|H^-1 g(z)|: how far leaving each training example out would move the parameters."""
        return self._norms(self._hessian.solved)

    def _norms(self, of: Any) -> Tensor:
        rows = blocks(len(self.trained.x), 2048)
        return torch.cat([of(self._hessian.whitened(block)).norm(dim=1) for block in rows])


class _Captum:
    """Captum finds R with H^-1 = R R', and gives the whitened gradients g R."""

    def __init__(self, trained: Trained) -> None:
        from captum.influence import NaiveInfluenceFunction

        self.trained, arguments = trained, captum_arguments(trained)
        with calling_captum():
            self.captum = NaiveInfluenceFunction(
                **arguments,
                checkpoint=Checkpoint(trained.module.state_dict(), 1.0),
                hessian_dataset=captum_loader(trained, trained.x, trained.y, trained.weights, 1024),
                projection_dim=None,  # the default keeps 50 eigenvectors
                hessian_reg=trained.penalty,  # Captum sums the loss, and knows of no weight decay
                hessian_inverse_tol=trained.penalty / 2 or 1e-8,
                projection_on_cpu=False,
            )
            self.train = self.captum.compute_intermediate_quantities(arguments["train_dataset"], return_on_cpu=False)
        dropped = trained.n_parameters - self.captum.R.shape[1]
        if dropped:
            warnings.warn(
                f"Influence leaves out {dropped} of {trained.n_parameters} directions in which the loss is flat or "
                "curves down. To keep them all, raise l2, or pass layers='last' with l2 above zero.",
                stacklevel=3,
            )

    def influence(self, x: Tensor, labels: Tensor) -> Tensor:
        with calling_captum():
            loader = captum_loader(self.trained, x, labels)
            return self.captum.compute_intermediate_quantities(loader, return_on_cpu=False) @ self.train.T

    def whitened(self, rows: slice) -> Tensor:
        return self.train[rows]

    def solved(self, whitened: Tensor) -> Tensor:
        return whitened @ self.captum.R.T


class _ClosedForm:
    """For an output layer, a gradient is residual x features, and H = L L' takes one Cholesky factorisation."""

    def __init__(self, trained: Trained) -> None:
        if not trained.l2:
            raise InputError("backend='closed_form' needs l2 above zero, or the Hessian may have no inverse.")
        self.trained, self.features = trained, trained.head_inputs(trained.module, trained.x)
        # Training gradients lie in the span of the training rows, so few rows make a smaller problem.
        few_rows = 2 * len(self.features) < self.features.shape[1]
        self.basis = torch.linalg.qr(self.features.T).Q if few_rows else None
        self.features = self._reduced(self.features)
        logits = trained.logits(trained.x)
        self.residuals = objective.residuals(logits, trained.y) * trained.weights[:, None]
        self.factor = torch.linalg.cholesky(self._lower_hessian(objective.probabilities(logits)))

    def influence(self, x: Tensor, labels: Tensor) -> Tensor:
        features = self._reduced(self.trained.head_inputs(self.trained.module, x))
        residuals = objective.residuals(self.trained.logits(x), labels)
        solved = self.solved(self._whiten(residuals, features)).unflatten(1, (residuals.shape[1], -1))
        scores = features.new_zeros(len(x), len(self.features))
        for part, residual in zip(solved.unbind(1), self.residuals.T, strict=True):
            scores.addcmul_(part @ self.features.T, residual)
        return scores

    def whitened(self, rows: slice) -> Tensor:
        return self._whiten(self.residuals[rows], self.features[rows])

    def solved(self, whitened: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self.factor, whitened, upper=False, left=False)

    def _whiten(self, residuals: Tensor, features: Tensor) -> Tensor:
        gradients = (residuals[:, :, None] * features[:, None]).flatten(1)
        return torch.linalg.solve_triangular(self.factor.T, gradients, upper=True, left=False)

    def _reduced(self, features: Tensor) -> Tensor:
        return features if self.basis is None else features @ self.basis

    def _lower_hessian(self, p: Tensor) -> Tensor:
        """The Hessian's lower triangle, which is all that the factorisation reads."""
        outputs, width = p.shape[1], self.features.shape[1]
        hessian = p.new_zeros(outputs, width, outputs, width)
        for a in range(outputs):
            for b in range(a + 1):
                curvature = self.trained.weights * p[:, a] * (float(a == b) - p[:, b])
                for band in blocks(width, 256):
                    stop = band.stop if a == b else width
                    hessian[a, band, b, :stop] = (self.features[:, band].T * curvature) @ self.features[:, :stop]
        hessian = hessian.reshape(outputs * width, -1)
        hessian.diagonal().add_(self.trained.penalty)
        return hessian
