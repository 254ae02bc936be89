"""Ten examples for spotting, tracing and fixing a wrong prediction. Notebook 08c measures them."""

import numpy as np
from torch import Tensor

from exemplars.explainers.influence import Influence
from exemplars.explainers.neighbours import Neighbours
from exemplars.models import Inputs

_SUPPORTERS = 8


class Shortlist(Influence):
    """Eight supporters, then the nearest other example with the predicted label and the nearest with another.

    Supporters are ranked by influence times their own error, 1 - p(label), since those that the model fits badly are
    the likeliest to be mislabelled. A score only orders the examples, and `why` reads from it why one is shown.
    """

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        scores = super().score_block(x, predicted).double()
        scores *= scores.new_tensor(-np.expm1(-self.trained.losses()))
        scores /= scores.abs().amax(1, keepdim=True).clamp(min=1e-300)
        strongest = scores.topk(min(_SUPPORTERS, scores.shape[1]))
        scores.scatter_add_(1, strongest.indices, 2 * (strongest.values > 0).double())
        near = Neighbours(self.trained).score_block(x, predicted).double().masked_fill(scores >= 2, 0)
        for side in (1, -1):
            cosine, nearest = (side * near).max(1, keepdim=True)
            scores.scatter_(1, nearest, (side * (1.25 + cosine / 2)).where(cosine > 0, scores.gather(1, nearest)))
        return scores

    @staticmethod
    def why(score: float) -> str:
        if 1 < abs(score) < 2:
            return "nearest with the predicted label" if score > 0 else "nearest with another label"
        return "influential supporter" if score > 0 else "influential opposer"
