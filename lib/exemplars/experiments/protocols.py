"""The ways to set up the paper's experiments. `docs/protocol.md` gives the source of each choice."""

from typing import Any

from exemplars.datasets.rules import BREAKERS
from exemplars.encoders import TEXT_LAYER
from exemplars.models.heads import WIDTH

_EXPLAINERS = ("if", "dm", "tracin", "rif", "rif_loss", "knn", "hardest", "random", "local")


def lissa_damping(l2: float) -> float:
    """The damping that the authors' LiSSA amounts to, to two digits: 0.0062 at their weight decay of 1e-4.

    Its 1,800 steps at a scale of 10 stop far short of the inverse Hessian. This damping multiplies a direction in
    which the loss is flat by as much as those steps do in expectation.
    """
    flat = 2 * l2 + 0.001  # their penalty's curvature, and LiSSA's own damping
    return float(f"{flat / (1 - max(0, 1 - flat / 10) ** 1801):.2g}")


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
    "damping": lissa_damping(1e-4),
    "divisor": "by_kind",  # "error" for text, and "clipped" for anything else
    "penalty_gradient": True,  # their library adds the penalty's gradient to each example's own
    "explainers": ("if", "dm", "tracin_p", "rif_loss", "tracin", "rif", "knn", "hardest", "random", "local"),
}
_EXACT = _AUTHORS | {
    "damping": None,  # the weight decay alone
    "divisor": "loss",
    "penalty_gradient": False,
    "explainers": _EXPLAINERS,
}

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
