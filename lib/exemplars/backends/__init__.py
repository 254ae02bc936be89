"""Faster or larger ways to the numbers that Captum gives for a head: what each must offer, and how it is checked."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from torch import Tensor

from exemplars.errors import InputError
from exemplars.models import Inputs, Trained, objective

MAX_PARAMETERS = 8_200  # of a curvature that is written out as a matrix over parameters

# For TracIn: (model, x, labels, slopes, pulls, bias) gives the sum, over the checkpoints c that `model` stands for, of
# slopes[t, c] * pulls[z, c] * m_c(t) . m_c(z), where m is the gradient of a margin. `bias` is the output layer's.
Products = Callable[[Trained, Inputs, Tensor, Tensor, Tensor, bool], Tensor]


class Curvature(ABC):
    """For influence: the inverse of H, the summed objective's curvature, between gradients m of margins.

    A loss's gradient is its margin's gradient times a number, which rounds to zero for a confident row.
    The explainers apply those numbers themselves, or cancel them.
    """

    name: str
    trained: Trained
    damping: float  # stands where l2 does in H

    def __repr__(self) -> str:
        return f"{self.name} curvature of {self.trained.n_parameters:,} parameters, damping {self.damping:.3g}"

    @staticmethod
    @abstractmethod
    def obstacle(trained: Trained) -> str | None:
        """Why this curvature cannot serve the model, if it cannot."""

    @abstractmethod
    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        """m(t)' H^-1 m(z), shaped (explananda, training examples)."""

    @property
    @abstractmethod
    def own(self) -> Tensor:
        """m(z)' H^-1 m(z) of each training example."""

    @abstractmethod
    def shifts(self) -> Tensor:
        """|H^-1 m(z)| of each training example."""

    def with_parameters(self, x: Inputs, labels: Tensor) -> Tensor:
        """m(t)' H^-1 theta of each explanandum, where theta is the model's parameters."""
        raise InputError(f"backend={self.name!r} cannot add the penalty's gradient. Set penalty_gradient to False.")

    @property
    def penalty(self) -> float:
        """The damping beside the summed, not the averaged, loss."""
        return self.damping * len(self.trained.y)


def too_many_parameters(trained: Trained) -> str | None:
    """The obstacle to writing out a Hessian."""
    said = f"an exact Hessian of {trained.n_parameters:,} parameters is past the limit, {MAX_PARAMETERS:,}"
    return said if trained.n_parameters > MAX_PARAMETERS else None


def agrees_with_autograd(trained: Trained, products: Callable[[np.ndarray], Tensor]) -> bool:
    """Whether `products(rows)`, of the margins' gradients of a few training rows, are those of plain autograd."""
    rows = trained.few_rows(8 if trained.n_parameters < 2_000_000 else 3)
    plain = trained.gradients(trained.x[rows], trained.y[rows], of=objective.margin).double()
    expected = plain @ plain.T
    with suppress(RuntimeError):  # as from shapes that do not fit
        return bool((products(rows) - expected).norm() <= 1e-4 * expected.norm())
    return False
