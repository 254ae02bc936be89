"""Relative influence (RelatIF; Barshan, Brunet and Dziugaite, 2020)."""

import torch
from torch import Tensor

from exemplars.errors import check_choice
from exemplars.explainers.influence import Influence
from exemplars.models import Trained

VARIANTS = ("l", "theta", "loss")


class RelativeInfluence(Influence):
    """Influence, divided by a measure of the example's effect on the model as a whole.

    variant: "l" divides by the square root of self-influence, "theta" by the shift of the
    parameters, and "loss" by the example's training loss.
    """

    def __init__(self, trained: Trained, backend: str = "captum", variant: str = "l") -> None:
        check_choice(variant, VARIANTS, "RIF variant")
        super().__init__(trained, backend)
        if variant == "loss":
            effect = torch.as_tensor(trained.losses()).to(trained.weights) * trained.weights
        else:
            effect = self.self_influence().sqrt() if variant == "l" else self.parameter_shift()
        self._effect = effect.where(effect > 0, torch.inf)  # an example with no gradient scores zero

    def score_block(self, x: Tensor, predicted: Tensor) -> Tensor:
        return super().score_block(x, predicted) / self._effect
