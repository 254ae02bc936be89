"""The Gauss-Newton matrix, inverted exactly over rows instead of parameters.

Let J hold the gradients of the training rows' logits, K = J J', and S S' the loss's curvature in those logits.
Then H = J' S S' J + penalty, and by Woodbury's identity

    H^-1 = (I - J' W J) / penalty,  where  W = S (penalty + S' K S)^-1 S'.

Only differences between logits matter, so a row counts once for each class but one. A training example's direction
u(z) is a mixture of its own rows of J.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from exemplars.backends.damping import linearisation_error, search
from exemplars.backends.gradients import Gradients
from exemplars.backends.sparse_gradients import SparseGradients
from exemplars.errors import InputError
from exemplars.explainers.curvature import Curvature, Unsupported
from exemplars.models import Inputs, Trained, objective
from exemplars.models.modes import copied
from exemplars.support.arrays import blocks

MAX_SIZE = 10_000  # rows x (classes - 1)
_SAMPLE_SIZE = 2000  # the same, of the sample on which a damping is measured for another back end
_ROWS_AT_ONCE = 1024


class GaussNewton(Curvature):
    """For an output layer this is the Hessian. For more layers it is the Hessian of the linearised network."""

    name = "gauss_newton"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        self.trained = trained
        logits = objective.per_class(trained.logits(trained.x)).double()
        self._roots = _curvature_roots(logits, trained.weights)  # the blocks of S
        self._directions = objective.direction(logits, trained.targets)[:, 1:]
        self._gradients = SparseGradients(trained) if trained.has_sparse_features else Gradients(trained)
        self._kernel = self._gradients.among_training()  # K
        inner = self._times_roots(self._times_roots(self._kernel).T)  # S' K S

        has_no_weight_decay = damping == 0 and trained.damping == 0
        if damping is None or has_no_weight_decay:
            self._search_damping(inner, logits)
        else:
            self._factorise(inner, damping)
        if self._failed or not self.damping:
            raise InputError(f"A damping of {self.damping:g} is too small to invert this curvature. Raise it, or l2.")

    @classmethod
    def check(cls, trained: Trained) -> None:
        size = len(trained.y) * (len(trained.classes) - 1)
        if size > MAX_SIZE:
            raise Unsupported(f"rows x (classes - 1) is {size:,}, past the limit, {MAX_SIZE:,}")

    def products(self, x: Inputs, labels: Tensor) -> Tensor:
        directions = objective.direction(self.trained.logits(x), labels)
        products = self._gradients.with_training(x, directions)  # u(t)' J'
        products.addmm_(self._times_w(products), self._kernel, alpha=-1)  # u(t)' (I - J' W J) J'
        by_example = products.unflatten(1, self._directions.shape)
        return self._over_penalty((by_example * self._directions).sum(2))

    def self_products(self) -> Tensor:
        return self._self_products

    def shift_lengths(self) -> Tensor:
        squares = []
        for mixtures, products in self._training_rows():
            shifts = mixtures - self._times_w(products)  # penalty * H^-1 u(z), as mixtures of the rows of J
            squares.append((shifts @ self._kernel * shifts).sum(1))
        return self._over_penalty(torch.cat(squares).clamp(min=0).sqrt())

    def parameter_products(self, x: Inputs, labels: Tensor) -> Tensor:
        logits = objective.per_class(self.trained.logits(x)).double()
        direct = (objective.direction(logits, labels)[:, 1:] * _along_parameters(self.trained, x)).sum(1)  # u' theta
        products = self._gradients.with_training(x, objective.direction(self.trained.logits(x), labels))
        through_w = self._times_w(products) @ _along_parameters(self.trained, self.trained.x).flatten()
        return self._over_penalty(direct - through_w)

    @cached_property
    def _self_products(self) -> Tensor:
        parts = []
        for mixtures, products in self._training_rows():
            direct = (products * mixtures).sum(1)  # u' u
            through_w = self._whitened(products).square().sum(1)  # u' J' W J u
            parts.append(direct - through_w)
        return self._over_penalty(torch.cat(parts).clamp(min=0))

    def _factorise(self, inner: Tensor, damping: float) -> None:
        """Take this damping, and find L with L L' = penalty + S' K S. `inner` is too large to copy."""
        self.damping = damping
        undamped = inner.diagonal().clone()
        inner.diagonal().add_(self.penalty)
        self._factor, self._failed = torch.linalg.cholesky_ex(inner)
        inner.diagonal().copy_(undamped)

    def _search_damping(self, inner: Tensor, logits: Tensor) -> None:
        """Factorise with one damping after another, as `damping.py` describes. The last one stays."""
        trained = self.trained
        n_train = len(trained.y)
        descent = -objective.loss_by_logits(logits, trained.targets)[:, 1:] * trained.weights[:, None]
        halves = torch.randint(2, (2, n_train, 1), generator=torch.Generator().manual_seed(0)).to(logits) * 2 - 1
        mixtures = (halves * descent).flatten(1)  # twice, the pull of a random half against the other half

        def error_at(damping: float) -> float:
            self._factorise(inner, damping)
            if self._failed:
                return torch.inf
            steps = (mixtures - self._times_w(mixtures @ self._kernel)) / self.penalty
            changes = steps @ self._kernel
            return linearisation_error(trained, steps.unflatten(1, descent.shape), changes.unflatten(1, descent.shape))

        guess = float(inner.trace()) / n_train**2
        search(error_at, guess, floor=trained.l2 or guess * 1e-6)

    def _training_rows(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Blocks of the training examples' u(z): as mixtures of the rows of J, and their products u(z)' J'."""
        n_train, per_row = self._directions.shape
        kernel_by_example = self._kernel.view(n_train, per_row, -1)
        for block in blocks(n_train, _ROWS_AT_ONCE):
            directions = self._directions[block]
            mixtures = directions.new_zeros(len(directions), n_train, per_row)
            mixtures[:, block].diagonal().copy_(directions.T)
            products = (directions[:, None] @ kernel_by_example[block])[:, 0]
            yield mixtures.flatten(1), products

    def _times_roots(self, values: Tensor, transposed: bool = False) -> Tensor:
        """values S, or values S'."""
        roots = self._roots.mT if transposed else self._roots
        if roots.shape[1] == 1:  # two classes: S is diagonal
            return values * roots.flatten()
        return torch.einsum("tna,nab->tnb", values.unflatten(1, roots.shape[:2]), roots).flatten(1)

    def _whitened(self, values: Tensor) -> Tensor:
        """values S L'^-1"""
        return torch.linalg.solve_triangular(self._factor.T, self._times_roots(values), upper=True, left=False)

    def _times_w(self, values: Tensor) -> Tensor:
        """values W"""
        solved = torch.linalg.solve_triangular(self._factor, self._whitened(values), upper=False, left=False)
        return self._times_roots(solved, transposed=True)

    def _over_penalty(self, values: Tensor) -> Tensor:
        """The last step of H^-1, which also returns to the model's precision."""
        return (values / self.penalty).to(self.trained.weights)


def measured_damping(trained: Trained) -> float:
    """For other curvatures: chosen on a sample of the rows. The deciding step shortens with the root of their count."""
    shuffled = torch.randperm(len(trained.y), generator=torch.Generator().manual_seed(0))
    rows = shuffled[: max(2, _SAMPLE_SIZE // (len(trained.classes) - 1))].sort().values
    sample = replace(trained, x=trained.x[rows], y=trained.y[rows], weights=trained.weights[rows])
    return max(trained.l2, GaussNewton(sample, None).damping * (len(rows) / len(trained.y)) ** 0.5)


def _curvature_roots(logits: Tensor, weights: Tensor) -> Tensor:
    """For each row, a root of weight * (diag(p) - p p'), over all classes but the first."""
    p = logits.softmax(1)[:, 1:]
    eigenvalues, eigenvectors = torch.linalg.eigh(torch.diag_embed(p) - p[:, :, None] * p[:, None])
    return eigenvectors * (weights[:, None] * eigenvalues.clamp(min=0)).sqrt()[:, None]


def _along_parameters(trained: Trained, x: Inputs) -> Tensor:
    """J theta: how fast the differences of the logits grow as all parameters are scaled up, by central differences."""
    step = torch.finfo(trained.weights.dtype).eps ** (1 / 3)

    def contrasts(scale: float) -> Tensor:
        scaled = replace(trained, module=copied(trained.module))
        for parameter in scaled.parameters.values():
            parameter.data = parameter.data * scale
        return objective.contrasts(scaled.logits(x)).double()

    return (contrasts(1 + step) - contrasts(1 - step)) / (2 * step)
