"""The exact Hessian, through Captum."""

import warnings
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from exemplars.backends.base import MAX_PARAMETERS, Curvature
from exemplars.backends.captum_calls import Criterion, arguments, calling_captum, loader
from exemplars.backends.gauss_newton import default_damping
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained, objective
from exemplars.models.rows import Rows, call
from exemplars.support.arrays import blocks


class Captum(Curvature):
    """Captum's `NaiveInfluenceFunction`. With H^-1 = R R', it gives the whitened gradients m R."""

    name = "captum"

    def __init__(self, trained: Trained, damping: float | None = None) -> None:
        from captum.influence import NaiveInfluenceFunction
        from captum.influence._core.influence_function import _compute_dataset_func

        super().__init__(trained, damping)
        self._may_raise_damping = damping is None and trained.head is None
        linear, root, seed = trained.head is not None, self._inverse_root, torch.initial_seed()

        class Symmetric(NaiveInfluenceFunction):
            # Captum's own eigen-solver is one for any matrix. Where eigenvalues repeat, as they do with more
            # features than rows, its eigenvectors are not orthogonal, and scores come out up to 1% wrong.
            def _retrieve_projections_naive_influence_function(self, batches: Any, *_: Any) -> Tensor:
                given: Any = batches, self.model, self.loss_fn, self.reduction_type, None
                return root(_compute_dataset_func(*given, torch.autograd.functional.hessian, False, vectorize=linear))

        with calling_captum():
            shared, rows = arguments(deepcopy(trained.head or trained.module), linear), self._seen(trained.x)
            margin = shared.pop("loss_fn")
            size = rows.batch_size if isinstance(rows, Rows) else 1024
            self._captum = Symmetric(
                **shared,
                train_dataset=loader(rows, trained.y, size, trained.weights),
                checkpoint="",
                loss_fn=Criterion(objective.loss, margin.reduction),
                test_loss_fn=margin,
                seed=seed,  # Captum passes it on to any GPU that starts later
            )
        self._train = self._whitened(rows, trained.y)

    @classmethod
    def obstacle(cls, trained: Trained) -> str | None:
        if trained.n_parameters > MAX_PARAMETERS:
            return f"an exact Hessian of {trained.n_parameters:,} parameters is past the limit, {MAX_PARAMETERS:,}"
        if trained.head is None:
            parameters = list(trained.parameters.values())
            try:
                with calling_captum():
                    total = call(trained.module, trained.x[:2]).square().sum()
                    first = torch.autograd.grad(total, parameters, create_graph=True)
                    torch.autograd.grad(
                        [g.square().sum() for g in first if g.requires_grad], parameters, allow_unused=True
                    )
            except RuntimeError as error:
                return f"torch cannot differentiate a chosen layer twice ({error})"
        return None

    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        return self._whitened(self._seen(x), labels) @ self._train.T

    def _own(self) -> Tensor:
        return self._train.norm(dim=1) ** 2

    def shifts(self) -> Tensor:
        return torch.cat([(self._train[b] @ self._captum.R.T).norm(dim=1) for b in blocks(len(self._train), 2048)])

    def _seen(self, x: Inputs) -> Inputs:
        """An output layer is shown to Captum alone, with its inputs as the rows."""
        return x if self.trained.head is None else self.trained.head_inputs(self.trained.module, x, ones=False)

    def _whitened(self, rows: Inputs, labels: Tensor) -> Tensor:
        with calling_captum():
            head = self.trained.head is not None
            batches = loader(rows.clone() if isinstance(rows, Tensor) else rows, labels, 512 if head else 8)
            return self._captum.compute_intermediate_quantities(batches, return_on_cpu=False, test=True).detach()

    def _inverse_root(self, hessian: Tensor) -> Tensor:
        damped = hessian.double()
        damped.diagonal().add_(self.penalty)
        if self.trained.head is not None and self.penalty:  # then it is positive definite, but for rounding
            factor, failed = torch.linalg.cholesky_ex(damped, upper=True)
            if not failed:
                return torch.linalg.solve_triangular(factor, torch.eye(len(factor)).to(factor), upper=True).to(hessian)
        values, vectors = torch.linalg.eigh(damped)
        keep = values > (self.penalty / 2 or 1e-8)
        if not keep.all():  # the model is not at a minimum of its objective
            said = f"A damping of {self.damping:.3g} leaves out {int((~keep).sum())} of {len(keep)} directions"
            said += " in which the loss is flat or curves down."
            if self._may_raise_damping:
                before, self.damping = self.penalty, default_damping(self.trained)
                values += self.penalty - before
                keep = values > (self.penalty / 2 or 1e-8)
                said += f" Influence uses {self.damping:.3g} instead, which leaves out {int((~keep).sum())}."
            warnings.warn(f"{said} backend='gauss_newton' keeps them all.", stacklevel=2)
        if not keep.any():
            raise InputError("The loss is flat or curves down in every direction. Pass backend='gauss_newton'.")
        return (vectors[:, keep] * values[keep].rsqrt()).to(hessian)
