"""What every curvature offers."""

from abc import ABC, abstractmethod
from functools import cached_property

from torch import Tensor

from exemplars.models import Inputs, Trained

MAX_PARAMETERS = 8_200  # of a curvature that is written out as a matrix over parameters


class Curvature(ABC):
    """The inverse of H, the summed objective's curvature, between gradients of margins.

    A loss's gradient is its margin's gradient times a number, which rounds to zero for a confident row.
    The explainers apply those numbers themselves, or cancel them.
    """

    name: str

    def __init__(self, trained: Trained, damping: float | None = None) -> None:
        self.trained = trained
        self.damping = trained.l2 if damping is None else damping  # stands where l2 does in H

    def __repr__(self) -> str:
        return f"{self.name} curvature of {self.trained.n_parameters:,} parameters, damping {self.damping:.3g}"

    @classmethod
    @abstractmethod
    def obstacle(cls, trained: Trained) -> str | None:
        """Why this curvature cannot serve the model, if it cannot."""

    @abstractmethod
    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        """m(t)' H^-1 m(z), shaped (explananda, training examples), where m is the gradient of a margin."""

    @abstractmethod
    def _own(self) -> Tensor: ...

    @abstractmethod
    def shifts(self) -> Tensor:
        """|H^-1 m(z)| of each training example."""

    @cached_property
    def own(self) -> Tensor:
        """m(z)' H^-1 m(z) of each training example."""
        return self._own()

    @property
    def penalty(self) -> float:
        """The damping beside the summed, not the averaged, loss."""
        return self.damping * len(self.trained.y)
