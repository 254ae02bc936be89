"""The explainers, by name. Each is a class whose constructor names its options; `docs/architecture.md` has the rest."""

from collections.abc import Callable

from exemplars.errors import check_choice
from exemplars.explainers.base import Explainer
from exemplars.explainers.beyond.local import Local
from exemplars.explainers.beyond.nearby import NearbyInfluence
from exemplars.explainers.beyond.shortlist import Shortlist
from exemplars.explainers.chance import Chance
from exemplars.explainers.datamodels import Datamodels
from exemplars.explainers.hardest import Hardest
from exemplars.explainers.influence import Influence, InfluenceOverLoss, RelativeInfluence
from exemplars.explainers.neighbours import Neighbours
from exemplars.explainers.tracin import ProbabilityTracIn, TracIn

__all__ = ["EXPLAINERS", "Explainer"]


class _Registry(dict[str, Callable[..., Explainer]]):
    """A dict that answers an unknown name with the names that it has."""

    def __missing__(self, name: str) -> None:
        check_choice(name, self, "explainer")


EXPLAINERS: dict[str, Callable[..., Explainer]] = _Registry(
    {
        "if": Influence,
        "dm": Datamodels,
        "tracin": TracIn,
        "rif": RelativeInfluence,
        "rif_loss": InfluenceOverLoss,
        "tracin_p": ProbabilityTracIn,
        "knn": Neighbours,
        "hardest": Hardest,
        "random": Chance,
        "local": Local,
        "if_knn": NearbyInfluence,
        "shortlist": Shortlist,
    }
)
