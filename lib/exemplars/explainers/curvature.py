"""What a back end must offer to influence. `choice.py` loads one by name."""

from abc import ABC, abstractmethod

from torch import Tensor

from exemplars.errors import InputError
from exemplars.models import Inputs, Trained

MAX_PARAMETERS = 8_200  # of a Hessian that is written out as a matrix


class Unsupported(InputError):
    """A back end cannot compute for this model, though another may."""


class Curvature(ABC):
    """Products through H^-1, where H is the Hessian of the summed objective, or something close to it.

    The products are between directions u = g / e, a row's loss gradient over its error, and not between the gradients
    themselves. `objective.loss_over_error` says why. Below, t is an explanandum at the label that is given for it,
    and z is a training example at its entry of `trained.targets`.
    """

    name: str
    trained: Trained
    damping: float  # stands where l2 does in H

    @abstractmethod
    def __init__(self, trained: Trained, damping: float | None) -> None:
        """Make H, and factorise it. If `damping` is None, the back end has to choose one."""

    def __repr__(self) -> str:
        return f"{self.name} curvature of {self.trained.n_parameters:,} parameters, damping {self.damping:.3g}"

    @classmethod
    def check(cls, trained: Trained) -> None:
        """Raise `Unsupported` if the model is past this back end's limits. By default, H must fit in a matrix."""
        if trained.n_parameters > MAX_PARAMETERS:
            raise Unsupported(
                f"an exact Hessian of {trained.n_parameters:,} parameters is past the limit, {MAX_PARAMETERS:,}"
            )

    @abstractmethod
    def products(self, x: Inputs, labels: Tensor) -> Tensor:
        """u(t)' H^-1 u(z), shaped (explananda, training examples)."""

    @abstractmethod
    def self_products(self) -> Tensor:
        """u(z)' H^-1 u(z) of each training example."""

    def shift_lengths(self) -> Tensor:
        """|H^-1 u(z)| of each training example."""
        raise InputError(f"{self.name} does not give the parameters' shift. Use RIF's variant 'l' or 'loss'.")

    def parameter_products(self, x: Inputs, labels: Tensor) -> Tensor:
        """u(t)' H^-1 theta of each explanandum, where theta is the model's parameters."""
        raise InputError(f"backend={self.name!r} cannot add the penalty's gradient. Set penalty_gradient to False.")

    @property
    def penalty(self) -> float:
        """n * damping, for n training examples: what is added to the diagonal of the summed loss's Hessian."""
        return self.damping * len(self.trained.y)


def check_output_layer_only(trained: Trained) -> None:
    """Raise `Unsupported` unless the explainers work on a plain output layer, and on nothing else."""
    if trained.head is None:
        raise Unsupported("it serves a plain output layer alone: pass layers='last' to fit or wrap")
