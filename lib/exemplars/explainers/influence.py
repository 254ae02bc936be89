"""Influence functions (Koh and Liang, 2017), and relative influence (Barshan, Brunet and Dziugaite, 2020)."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from exemplars.errors import InputError, check_choice
from exemplars.explainers.base import Explainer
from exemplars.explainers.choice import choose, curvature_of
from exemplars.models import Inputs, Trained, objective

DIVISORS = ("loss", "clipped", "error")
VARIANTS = ("l", "theta", *DIVISORS)
_CLIP = 1e-7


class Influence(Explainer):
    """IF(t, z) = g(t)' H^-1 g(z): how much the explanandum's loss would rise if z were left out of training.

    g is a loss gradient (at the predicted label, for t) and H the Hessian of the summed objective. The code writes
    g = -slope * m, where m is the gradient of the label's margin (its log-odds) and the slope is 1 - p:

        IF(t, z) = slope(t) * m(t)' H^-1 m(z) * slope(z)

    `curvature` computes the middle term, for a head through Captum: see `influence.curvature??`.
    `backend` names another way to do so, and `damping` replaces the weight decay in H.
    """

    def __init__(self, trained: Trained, backend: str | None = None, *, damping: float | None = None) -> None:
        super().__init__(trained)
        self.curvature = curvature_of(trained, backend, damping)
        self._margins = objective.margin(trained.logits(trained.x), trained.y)
        self._slopes = self._factors = trained.weights * (-self._margins).sigmoid()  # RIF has other factors

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        slopes = objective.slopes(objective.margin(self.trained.logits(x), predicted)[:, None])
        return self.curvature.between(x, predicted).mul_(self._factors).mul_(slopes)

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        try:
            return bool(choose(trained))
        except InputError:
            return False

    def self_influence(self) -> Tensor:
        """IF(z, z) of each training example, at its own label."""
        return self._slopes**2 * self.curvature.own

    def leverage(self) -> Tensor:
        """Each training example's own share of the curvature that resists its removal, from 0 to 1."""
        return self._slopes * self._margins.sigmoid() * self.curvature.own


class RelativeInfluence(Influence):
    """RIF(t, z) = IF(t, z) / sqrt(IF(z, z)): influence, over the example's effect on the model as a whole.

    The slope of z's loss stands above and below the line, and is 0 for a confident example. The code cancels it:

        RIF(t, z) = slope(t) * m(t)' H^-1 m(z) / sqrt(m(z)' H^-1 m(z))

    That is variant "l". "theta" divides IF by the shift of the parameters, |H^-1 g(z)|, and "loss" by z's training
    loss. The code of the paper's first author has "clipped" for pictures, which is that loss kept within
    [1e-7, 1 - 1e-7], and "error", |p - y|, for text.
    """

    def __init__(
        self, trained: Trained, backend: str | None = None, variant: str = "l", *, damping: float | None = None
    ) -> None:
        super().__init__(trained, backend, damping=damping)
        divisor = self.curvature.own.sqrt() if variant == "l" else self._divisor_over_slope(variant)
        self._factors = (1 / divisor).where((divisor > 0) & (trained.weights > 0), 0)

    def _divisor_over_slope(self, variant: str) -> Tensor:
        if check_choice(variant, VARIANTS, "RIF variant") == "theta":
            return self.curvature.shifts()
        if variant == "loss":
            shortfall = -self._margins.clamp(max=40)  # from there on the loss equals its slope
            return softplus(shortfall, threshold=40) / shortfall.sigmoid()
        if variant == "clipped":
            return softplus(-self._margins).clamp(_CLIP, 1 - _CLIP) / (-self._margins).sigmoid()
        return torch.ones_like(self._margins)  # the error is the slope itself


class InfluenceOverLoss(RelativeInfluence):
    """RIF as the code of the paper's first author has it: IF over the example's "loss", "clipped" loss or "error".

    Their library counts the whole penalty, l2 |theta|^2, as part of each example's loss. With `penalty_gradient`, so
    does this: g(z) becomes g(z) + 2 l2 theta. For an example that the model fits well, that term is nearly all there
    is to divide.
    """

    def __init__(
        self,
        trained: Trained,
        backend: str | None = None,
        *,
        divisor: str = "loss",
        damping: float | None = None,
        penalty_gradient: bool = False,
    ) -> None:
        super().__init__(trained, backend, check_choice(divisor, DIVISORS, "divisor"), damping=damping)
        self.divisor = divisor
        self.penalty_gradient = penalty_gradient

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        scores = super().score_block(x, predicted)
        if not self.penalty_gradient or not self.trained.l2:
            return scores
        slopes = objective.slopes(objective.margin(self.trained.logits(x), predicted)[:, None])
        penalty_influence = -slopes * 2 * self.trained.l2 * self.curvature.with_parameters(x, predicted)[:, None]
        return scores + (penalty_influence / self._weighted_divisors()).where(self.trained.weights > 0, 0)

    def _weighted_divisors(self) -> Tensor:
        losses = softplus(-self._margins)
        divisors = {"loss": losses, "clipped": losses.clamp(_CLIP, 1 - _CLIP), "error": (-self._margins).sigmoid()}
        least = torch.finfo(losses.dtype).tiny ** 0.5  # so that the quotient stays finite
        return (self.trained.weights * divisors[self.divisor]).clamp(min=least)
