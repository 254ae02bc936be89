"""Influence, weighed against closeness to the explanandum."""

import torch
from torch import Tensor

from exemplars.errors import check_number
from exemplars.explainers.influence import Influence
from exemplars.explainers.neighbours import Neighbours
from exemplars.models import Trained, objective

DIAL = 2.5
_POWER, _PRICE = 3, 8.0  # chosen with the dial, on validation folds
_STAND_INS, _ROUNDS, _SHOWN = 1000, 12, 5


class Local(Influence):
    """Ranks examples by  merit = effect + dial(t) * (cosine - price),  and signs them as IF does.

    effect: the example's influence on the explanandum's margin, over a typical largest influence.
    dial(t): `dial` at a typical margin, and less the more ambiguous the explanandum is. So an
        ambiguous explanandum is explained by influence, class outliers included.
    price: proportional to the example's popularity when training examples stand in as explananda.

    A score's size is exp(merit - the best merit). `dial=0` gives IF's ranking.
    """

    def __init__(self, trained: Trained, backend: str = "captum", dial: float = DIAL) -> None:
        self._dial = check_number(dial, "dial", 0, 100)
        super().__init__(trained, backend)
        if ("stand-ins", backend) not in trained.memo:  # the same for every dial
            self._neighbours = Neighbours(trained)
            rows = torch.arange(0, len(trained.x), -(-len(trained.x) // _STAND_INS), device=trained.x.device)
            effect, cosine, margin = self._ingredients(trained.x[rows], trained.predicted(trained.x[rows]))
            for values in (effect, cosine):
                values.scatter_(1, rows[:, None], 0)  # an example does not explain itself
            trained.memo["stand-ins", backend] = self._neighbours, effect.abs().float(), cosine.float(), margin
        self._neighbours, effect, cosine, margin = trained.memo["stand-ins", backend]
        self._typical_effect = float(effect.amax(1).mean()) or 1.0
        self._typical_margin = float(margin.median())
        self._price = self._settle_prices(effect / self._typical_effect, cosine, self._dial_for(margin).float())

    def score_block(self, x: Tensor, predicted: Tensor) -> Tensor:
        effect, cosine, margin = self._ingredients(x, predicted)
        merit = effect.abs() / self._typical_effect + self._dial_for(margin) * (cosine - self._price)
        return effect.sign() * (merit - merit.amax(1, keepdim=True)).exp()

    def _ingredients(self, x: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        margin = objective.margin(self.trained.logits(x).double(), predicted)[:, None]
        effect = super().score_block(x, predicted) / (-margin).sigmoid().clamp(min=1e-300)  # from loss to margin
        return effect, self._neighbours.cosines(x), margin.clamp(min=0)

    def _dial_for(self, margin: Tensor) -> Tensor:
        return self._dial * ((margin + 1) / (self._typical_margin + 1)).clamp(max=2) ** _POWER

    def _settle_prices(self, effect: Tensor, cosine: Tensor, dial: Tensor) -> Tensor:
        """Prices change which examples are popular, so explain the stand-ins again and again, and average."""
        merit, price = effect.addcmul(dial, cosine), torch.zeros_like(effect[0])
        for done in range(_ROUNDS):
            shown = merit.addcmul(dial, price, value=-1).topk(min(_SHOWN, len(price))).indices
            popularity = shown.flatten().bincount(minlength=len(price)) / len(shown)
            price += (_PRICE * popularity - price) / (done + 2)
        return price
