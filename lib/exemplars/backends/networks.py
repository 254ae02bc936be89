"""What another library needs in order to work on more than an output layer."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from exemplars.backends.gauss_newton import measured_damping
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained
from exemplars.models.modes import copied


class Explained(nn.Module):
    """A copy of the model that takes one batch, returns logits, and shows only the parameters to explain."""

    def __init__(self, trained: Trained) -> None:
        super().__init__()
        self.module, self.call = copied(trained.module), trained.call

    def forward(self, x: Inputs) -> Tensor:
        with sdpa_kernel(SDPBackend.MATH):  # of torch's attention kernels, only this one has a second derivative
            return self.call(self.module, x)

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        return (p for p in super().parameters(recurse) if p.requires_grad)


def inverse_root(hessian: Tensor, trained: Trained, damping: float | None) -> tuple[Tensor, float]:
    """R with R R' = H^-1 where H may be flat or curve down, and the damping that it took.

    The damping must outweigh the steepest downward curve twice, so that no direction is dropped or blown up. With
    no damping at all, the directions in which an output layer's loss is flat are left out: no gradient has them.
    """
    values, vectors = torch.linalg.eigh(hessian.double())
    least = 0 if trained.head else -2 * float(values[0]) / len(trained.y)
    if damping is None:
        damping = trained.l2 if trained.l2 >= least else max(least, measured_damping(trained))
    if damping < least:
        raise InputError(
            f"The loss curves down, so the Hessian needs damping={1.01 * least:.3g} or backend='gauss_newton'."
        )
    values = values.clamp(min=-least * len(trained.y)) + damping * len(trained.y)
    return (vectors * values.rsqrt().where(values > 1e-8, 0)).to(hessian), damping
