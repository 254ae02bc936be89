"""The Gauss-Newton matrix, inverted exactly over rows instead of parameters.

Let J hold the gradients of the training rows' logits, K = J J', and S S' the loss's curvature in those logits.
Then H = J' S S' J + penalty, and by Woodbury's identity

    H^-1 J' = J' (I - S (penalty + S' K S)^-1 S' K) / penalty.

Only differences between logits matter, so a row counts once for each class but one.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import torch
from torch import Tensor

from exemplars.backends import Curvature
from exemplars.backends.damping import linearisation_error, settle
from exemplars.backends.gradients import Gradients
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained, objective
from exemplars.models.modes import copied
from exemplars.support.arrays import blocks

MAX_SIZE = 10_000  # rows x (classes - 1)
_SAMPLE = 2000


class GaussNewton(Curvature):
    """For an output layer this is the Hessian. For more layers it is the Hessian of the linearised network."""

    name = "gauss_newton"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        self.trained = trained
        logits = objective.per_class(trained.logits(trained.x)).double()
        p = logits.softmax(1)[:, 1:]
        values, vectors = torch.linalg.eigh(torch.diag_embed(p) - p[:, :, None] * p[:, None])
        self._roots = vectors * (trained.weights[:, None] * values.clamp(min=0)).sqrt()[:, None]  # the blocks of S
        self._directions = objective.direction(logits, trained.y)[:, 1:]
        self._gradients = Gradients(trained)
        self._kernel = self._gradients.among_training()
        inner = self._times_roots(self._times_roots(self._kernel).T)
        if damping is None or damping == trained.damping == 0:
            pulls = -objective.loss_by_logits(logits, trained.y)[:, 1:] * trained.weights[:, None]
            signs = torch.randint(2, (2, len(p), 1), generator=torch.Generator().manual_seed(0)).to(p) * 2 - 1
            guess = float(inner.trace()) / len(p) ** 2
            error = partial(self._error, inner, (signs * pulls).flatten(1))
            settle(error, guess, trained.l2 or guess * 1e-6)
        else:
            self._factorise(inner, damping)
        if self._failed or not self.damping:
            raise InputError(f"A damping of {self.damping:g} is too small to invert this curvature. Raise it, or l2.")

    @staticmethod
    def obstacle(trained: Trained) -> str | None:
        size = len(trained.y) * (len(trained.classes) - 1)
        return f"rows x (classes - 1) is {size:,}, past the limit, {MAX_SIZE:,}" if size > MAX_SIZE else None

    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        kernel = self._gradients.between(x, labels, self.trained.x, None)
        solved = kernel.addmm_(self._resisted(kernel), self._kernel, alpha=-1).unflatten(1, self._directions.shape)
        return ((solved * self._directions).sum(2) / self.penalty).to(self.trained.weights)

    @cached_property
    def own(self) -> Tensor:
        each = [(k * m).sum(1) - self._whitened(k).square().sum(1) for m, k in self._training_rows()]
        return (torch.cat(each).clamp(min=0) / self.penalty).to(self.trained.weights)

    def shifts(self) -> Tensor:
        mixtures = (m - self._resisted(k) for m, k in self._training_rows())  # of the training gradients
        squares = torch.cat([(mixture @ self._kernel * mixture).sum(1) for mixture in mixtures])
        return (squares.clamp(min=0).sqrt() / self.penalty).to(self.trained.weights)

    def with_parameters(self, x: Inputs, labels: Tensor) -> Tensor:
        directions = objective.direction(objective.per_class(self.trained.logits(x)).double(), labels)[:, 1:]
        direct = (directions * _along_parameters(self.trained, x)).sum(1)  # m(t) . theta
        kernel = self._gradients.between(x, labels, self.trained.x, None)
        resisted = self._resisted(kernel) @ _along_parameters(self.trained, self.trained.x).flatten()
        return ((direct - resisted) / self.penalty).to(self.trained.weights)

    def _factorise(self, inner: Tensor, damping: float) -> None:
        self.damping, undamped = damping, inner.diagonal().clone()
        inner.diagonal().add_(self.penalty)
        self._factor, self._failed = torch.linalg.cholesky_ex(inner)
        inner.diagonal().copy_(undamped)

    def _error(self, inner: Tensor, gradients: Tensor, damping: float) -> float:
        self._factorise(inner, damping)
        if self._failed:
            return torch.inf
        steps, shape = (gradients - self._resisted(gradients @ self._kernel)) / self.penalty, self._directions.shape
        return linearisation_error(self.trained, steps.unflatten(1, shape), (steps @ self._kernel).unflatten(1, shape))

    def _training_rows(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Blocks of the training margins' gradients: as mixtures of the rows of J, and their products with J."""
        count, each = self._directions.shape
        for block in blocks(count, 1024):
            own = self._directions[block]
            mixtures = own.new_zeros(len(own), count, each)
            mixtures[:, block].diagonal().copy_(own.T)
            yield mixtures.flatten(1), (own[:, None] @ self._kernel.view(count, each, -1)[block])[:, 0]

    def _times_roots(self, values: Tensor, transposed: bool = False) -> Tensor:
        roots = self._roots.mT if transposed else self._roots
        if roots.shape[1] == 1:
            return values * roots.flatten()
        return torch.einsum("tna,nab->tnb", values.unflatten(1, roots.shape[:2]), roots).flatten(1)

    def _whitened(self, kernel: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self._factor.T, self._times_roots(kernel), upper=True, left=False)

    def _resisted(self, kernel: Tensor) -> Tensor:
        """kernel S (penalty + S' K S)^-1 S'"""
        solved = torch.linalg.solve_triangular(self._factor, self._whitened(kernel), upper=False, left=False)
        return self._times_roots(solved, transposed=True)


def _along_parameters(trained: Trained, x: Inputs) -> Tensor:
    """J theta: how fast the differences of the logits grow as all parameters are scaled up, by central differences."""
    step = torch.finfo(trained.weights.dtype).eps ** (1 / 3)

    def contrasts(scale: float) -> Tensor:
        scaled = replace(trained, module=copied(trained.module))
        for parameter in scaled.parameters.values():
            parameter.data = parameter.data * scale
        return objective.contrasts(scaled.logits(x)).double()

    return (contrasts(1 + step) - contrasts(1 - step)) / (2 * step)


def measured_damping(trained: Trained) -> float:
    """For other curvatures: chosen on a sample of the rows. The deciding step shortens with the root of their count."""
    rows = torch.randperm(len(trained.y), generator=torch.Generator().manual_seed(0))
    rows = rows[: max(2, _SAMPLE // (len(trained.classes) - 1))].sort().values
    sample = replace(trained, x=trained.x[rows], y=trained.y[rows], weights=trained.weights[rows])
    return max(trained.l2, GaussNewton(sample, None).damping * (len(rows) / len(trained.y)) ** 0.5)
