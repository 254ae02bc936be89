"""Influence functions (Koh and Liang, 2017)."""

from torch import Tensor

from exemplars.backends import choose, curvature_of
from exemplars.errors import InputError
from exemplars.explainers.base import Explainer
from exemplars.models import Inputs, Trained, objective


class Influence(Explainer):
    """g(t)' H^-1 g(z): how much the explanandum's loss would rise if z were left out and the model retrained.

    g is a loss gradient (at the predicted label, for t) and H the curvature of the summed objective.
    `backend` names the way to invert H, and `damping` replaces the weight decay in it. `curvature` says
    what was chosen for each.
    """

    def __init__(self, trained: Trained, backend: str | None = None, *, damping: float | None = None) -> None:
        super().__init__(trained)
        self.curvature = curvature_of(trained, backend, damping)
        self._margins = objective.margin(trained.logits(trained.x), trained.y)
        self._pull = trained.weights * (-self._margins).sigmoid()  # g(z) is minus this times its margin's gradient

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        try:
            return bool(choose(trained))
        except InputError:
            return False

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        slopes = objective.slopes(objective.margin(self.trained.logits(x), predicted)[:, None])
        return self.on_margin(x, predicted).mul_(slopes)

    def on_margin(self, x: Inputs, predicted: Tensor) -> Tensor:
        """The same estimate, of how far each explanandum's margin would fall."""
        return self.curvature.between(x, predicted).mul_(self._pull)

    def self_influence(self) -> Tensor:
        """g(z)' H^-1 g(z) of each training example."""
        return self._loss_slopes() ** 2 * self.curvature.own

    def parameter_shift(self) -> Tensor:
        """|H^-1 g(z)|: how far leaving each training example out would move the parameters."""
        return self._loss_slopes() * self.curvature.shifts()

    def leverage(self) -> Tensor:
        """Each training example's own share of the curvature that resists its removal, from 0 to 1."""
        return self._loss_slopes() * self._margins.sigmoid() * self.curvature.own

    def _loss_slopes(self) -> Tensor:
        return self.trained.weights * (-self._margins).sigmoid()
