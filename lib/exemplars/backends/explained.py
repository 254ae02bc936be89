"""The form in which another library is shown a whole network."""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from exemplars.models import Inputs, Trained
from exemplars.models.modes import copied


class Explained(nn.Module):
    """A copy of the model that takes one batch, returns logits, and shows only the parameters to explain."""

    def __init__(self, trained: Trained) -> None:
        super().__init__()
        self.network = copied(trained.module)
        self.call = trained.call

    def forward(self, x: Inputs) -> Tensor:
        with sdpa_kernel(SDPBackend.MATH):  # of torch's attention kernels, only this one has a second derivative
            logits = self.call(self.network, x)
        # Adding an empty sum of each parameter gives those that these rows never reach a gradient of zero, not none.
        return logits + sum(parameter.flatten()[:0].sum() for parameter in self.parameters())

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        return (parameter for parameter in super().parameters(recurse) if parameter.requires_grad)
