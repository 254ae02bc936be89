"""Ten examples for spotting, tracing and fixing a wrong prediction. Notebook 08c measures them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from exemplars.explainers.influence import Influence
from exemplars.explainers.neighbours import Neighbours
from exemplars.models import Inputs, Trained

_SUPPORTERS = 8


class Tier(NamedTuple):
    """A reason to show an example, and the scores that are kept for it. Tiers further from zero are shown first."""

    reason: str
    first: float
    last: float

    def score(self, strength: Tensor) -> Tensor:
        """The score of an example whose strength within the tier is from 0 to 1."""
        return self.first + strength * (self.last - self.first)

    def holds(self, score: float) -> bool:
        """Whether this is one of the tier's scores."""
        return min(self.first, self.last) <= score <= max(self.first, self.last)


TOP_SUPPORTER = Tier("influential supporter", 2, 3)
NEAREST_ALIKE = Tier("nearest with the predicted label", 1.25, 1.75)
NEAREST_UNLIKE = Tier("nearest with another label", -1.25, -1.75)
OTHER_OPPOSER = Tier("influential opposer", 0, -1)
OTHER_SUPPORTER = Tier("influential supporter", 0, 1)
TIERS = (TOP_SUPPORTER, NEAREST_ALIKE, NEAREST_UNLIKE, OTHER_OPPOSER, OTHER_SUPPORTER)


class Shortlist(Influence):
    """Eight supporters, then the nearest other example with the predicted label and the nearest with another.

    Supporters are ranked by influence times their own error, 1 - p(label), since those that the model fits badly are
    the likeliest to be mislabelled. Each example is put in one of the `TIERS`, and its score is its place there.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    backend, damping
        As for `Influence`.
    """

    def __init__(self, trained: Trained, backend: str | None = None, *, damping: float | None = None) -> None:
        super().__init__(trained, backend, damping=damping)
        self._neighbours = Neighbours(trained)

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        strength = super().score_block(x, predicted).double()
        strength *= strength.new_tensor(-np.expm1(-self.trained.losses()))  # 1 - p(label)
        strength /= strength.abs().amax(1, keepdim=True).clamp(min=1e-300)
        scores = torch.where(strength > 0, OTHER_SUPPORTER.score(strength), OTHER_OPPOSER.score(-strength))

        is_top = _is_among_highest(strength, _SUPPORTERS)
        scores = torch.where(is_top, TOP_SUPPORTER.score(strength), scores)

        cosines = self._neighbours.cosines(x).double().masked_fill(is_top, 0)  # no example is shown twice
        has_predicted_label = predicted[:, None] == self.trained.y
        for tier, eligible in (NEAREST_ALIKE, has_predicted_label), (NEAREST_UNLIKE, ~has_predicted_label):
            is_nearest = _is_among_highest(cosines * eligible, 1)
            scores = torch.where(is_nearest, tier.score(cosines.clamp(max=1)), scores)
        return scores

    @staticmethod
    def why(score: float) -> str:
        return next(tier.reason for tier in TIERS if tier.holds(score))


def _is_among_highest(values: Tensor, count: int) -> Tensor:
    """True for the `count` highest values of each row, if they are above zero."""
    highest = values.argmax(1, keepdim=True) if count == 1 else values.topk(min(count, values.shape[1])).indices
    return torch.zeros_like(values, dtype=torch.bool).scatter_(1, highest, True) & (values > 0)
