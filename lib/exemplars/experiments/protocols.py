"""The ways to set up the paper's experiments. `docs/protocol.md` gives the source of each choice."""

from typing import Any

from exemplars.datasets.rules import BREAKERS
from exemplars.encoders import TEXT_LAYER
from exemplars.models.heads import WIDTH

_EXPLAINERS = ("if", "dm", "tracin", "rif", "rif_loss", "knn", "hardest", "random", "local")


def lissa_damping(l2: float) -> float:
    """The damping that the authors' solver, LiSSA, amounts to.

    Its 1,800 steps at a scale of 10 stop far short of the inverse Hessian. This damping multiplies a direction in
    which the loss is flat by as much as those steps do in expectation.

    Parameters
    ----------
    l2 : float
        The weight decay.

    Returns
    -------
    float
        To two digits.

    Examples
    --------
    >>> from exemplars.experiments.protocols import lissa_damping
    >>> lissa_damping(1e-4)
    0.0062
    """
    curvature = 2 * l2 + 0.001  # their penalty's, and LiSSA's own damping
    left_after_a_step = max(0, 1 - curvature / 10)
    share_reached = 1 - left_after_a_step**1801  # the starting guess counts as a step
    return float(f"{curvature / share_reached:.2g}")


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
