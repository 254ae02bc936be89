"""Example-based explainers, and the metrics that judge them.

Names load on first use, so that `exemplars.anchors` and the command line start without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from exemplars.support import code_hash  # noqa: F401  # notes the library's files before any of them runs

if TYPE_CHECKING:
    from exemplars import metrics, plots
    from exemplars.adapters.wrapping import wrap
    from exemplars.datasets import DATASETS, Dataset
    from exemplars.errors import InputError
    from exemplars.experiments.parameters import begin
    from exemplars.experiments.scoring import evaluate
    from exemplars.experiments.settings import Settings
    from exemplars.experiments.study import Study
    from exemplars.explainers import EXPLAINERS, Explainer
    from exemplars.explainers.datamodels import Datamodels
    from exemplars.explainers.influence import Influence, RelativeInfluence
    from exemplars.explainers.ranking import top_n
    from exemplars.explainers.tracin import TracIn
    from exemplars.metrics.explanations import METRICS, Explanations
    from exemplars.models.heads import fit
    from exemplars.models.registry import MODELS
    from exemplars.models.trained import Trained

__all__ = [
    "DATASETS",
    "EXPLAINERS",
    "METRICS",
    "MODELS",
    "Datamodels",
    "Dataset",
    "Explainer",
    "Explanations",
    "Influence",
    "InputError",
    "RelativeInfluence",
    "Settings",
    "Study",
    "TracIn",
    "Trained",
    "begin",
    "evaluate",
    "fit",
    "metrics",
    "plots",
    "top_n",
    "wrap",
]

_HOMES = {
    "DATASETS": "datasets",
    "Dataset": "datasets",
    "Explanations": "metrics.explanations",
    "METRICS": "metrics.explanations",
    "EXPLAINERS": "explainers",
    "Explainer": "explainers",
    "Datamodels": "explainers",
    "Influence": "explainers",
    "RelativeInfluence": "explainers",
    "TracIn": "explainers",
    "InputError": "errors",
    "Settings": "experiments.settings",
    "Study": "experiments.study",
    "MODELS": "models.registry",
    "Trained": "models",
    "begin": "experiments.parameters",
    "evaluate": "experiments.scoring",
    "fit": "models.heads",
    "top_n": "explainers.ranking",
    "wrap": "adapters.wrapping",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return globals().setdefault(name, getattr(import_module(f"exemplars.{_HOMES[name]}"), name))
    if name in __all__:
        return import_module(f"exemplars.{name}")
    raise AttributeError(f"module 'exemplars' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
