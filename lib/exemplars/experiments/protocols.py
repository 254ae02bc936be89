"""The ways to set up the paper's experiments. `docs/protocol.md` gives the source of each choice."""

from typing import Any

from exemplars.datasets.rules import BREAKERS
from exemplars.encoders import TEXT_LAYER
from exemplars.models.heads import WIDTH

# The authors' code inverts the Hessian by 1,800 steps of LiSSA, which stop far short of the inverse. In expectation
# they multiply a flat direction by (1 - (1 - e / 10) ** 1801) / e = 162, where e = 0.0012. So does this damping.
LISSA_DAMPING = 0.0062
_EXPLAINERS = ("if", "dm", "tracin", "rif", "rif_loss", "knn", "hardest", "random", "local")

_AUTHORS: dict[str, Any] = {
    "layer": -1,
    "hidden": 0,
    "all_layers": True,
    "l2": 1e-4,
    "breakers": 0.25,
    "rule_weight": 1,
    "rule2": "ham",
    "select": "both",
    "training": "adam",
    "tracin_layers": "last",
    "damping": LISSA_DAMPING,
    "divisor": "by_kind",  # "error" for text, and "clipped" for anything else
    "explainers": ("if", "dm", "tracin_p", "rif_loss", "tracin", "rif", "knn", "hardest", "random", "local"),
}
_EXACT = _AUTHORS | {"damping": None, "divisor": "loss", "explainers": _EXPLAINERS}  # None damps by the weight decay

PROTOCOLS = {
    "authors": _AUTHORS,
    "paper": _AUTHORS | {"hidden": WIDTH, "rule2": "spam"},
    "exact": _EXACT,
    "tuned": _EXACT
    | {
        "layer": TEXT_LAYER,
        "all_layers": False,
        "l2": None,  # each data set's own
        "breakers": BREAKERS,
        "rule_weight": 10,
        "rule2": "spam",
        "select": "absolute",
        "training": "cautious",
        "tracin_layers": "all",
    },
}
