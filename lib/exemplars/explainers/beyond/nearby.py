"""Influence among the nearest neighbours: the plainest way to ask for both."""

from torch import Tensor

from exemplars.errors import check_count
from exemplars.explainers.influence import Influence
from exemplars.explainers.neighbours import Neighbours
from exemplars.models import Inputs, Trained


class NearbyInfluence(Influence):
    """IF's scores for the nearest examples. The others keep their signs and follow, the nearest first.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    backend : str, optional
        As for `Influence`.
    k : int, default 50
        How many examples count as the nearest.
    damping : float, optional
        As for `Influence`.
    """

    def __init__(
        self, trained: Trained, backend: str | None = None, *, k: int = 50, damping: float | None = None
    ) -> None:
        super().__init__(trained, backend, damping=damping)
        self._k = min(check_count(k, "k"), len(trained.y))
        self._neighbours = Neighbours(trained)

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        influence = super().score_block(x, predicted).double()
        cosines = self._neighbours.cosines(x)
        nearest = cosines.topk(self._k).indices
        of_nearest = influence.gather(1, nearest)

        strongest = influence.abs().amax(1, keepdim=True)
        weakest_nearby = of_nearest.abs().where(of_nearest != 0, strongest).amin(1, keepdim=True)
        of_others = influence.sign() * weakest_nearby * (cosines + 2) / 4  # from 1/4 to 3/4 of the weakest
        return of_others.scatter_(1, nearest, of_nearest)
