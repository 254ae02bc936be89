"""Relative influence (RelatIF; Barshan, Brunet and Dziugaite, 2020)."""

from torch.nn.functional import softplus

from exemplars.errors import check_choice
from exemplars.explainers.influence import Influence
from exemplars.models import Trained

DIVISORS = ("loss", "clipped", "error")
VARIANTS = ("l", "theta", *DIVISORS)
_CLIP = 1e-7


class RelativeInfluence(Influence):
    """Influence, divided by a measure of the example's effect on the model as a whole.

    variant: "l" divides by the square root of self-influence, "theta" by the shift of the
    parameters, and "loss" by the example's training loss. The code of the paper's first author has
    "clipped" for pictures, which is that loss kept within [1e-7, 1 - 1e-7], and "error", |p - y|, for text.
    """

    def __init__(
        self, trained: Trained, backend: str | None = None, variant: str = "l", *, damping: float | None = None
    ) -> None:
        check_choice(variant, VARIANTS, "RIF variant")
        super().__init__(trained, backend, damping=damping)
        # The slope of the example's loss stands above and below the line. Cancelled here, it cannot make 0 / 0.
        if variant == "loss":
            shortfall = -self._margins.clamp(max=40)  # from there on the loss equals its slope
            effect = softplus(shortfall, threshold=40) / shortfall.sigmoid()
        elif variant == "clipped":
            effect = softplus(-self._margins).clamp(_CLIP, 1 - _CLIP) / (-self._margins).sigmoid()
        elif variant == "error":  # which is the slope itself
            effect = self._margins.new_ones(len(self._margins))
        else:
            effect = self.curvature.own.sqrt() if variant == "l" else self.curvature.shifts()
        self._pull = (1 / effect).where((effect > 0) & (trained.weights > 0), 0)


class InfluenceOverLoss(RelativeInfluence):
    """RIF as the code of the paper's first author has it: influence over a loss of the example, the `divisor`."""

    def __init__(
        self, trained: Trained, backend: str | None = None, *, divisor: str = "loss", damping: float | None = None
    ) -> None:
        super().__init__(trained, backend, check_choice(divisor, DIVISORS, "divisor"), damping=damping)
