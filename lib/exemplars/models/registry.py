"""The ways to train a model, by name. The setting `model` chooses one, and a plugin can add more.

An entry is a function of `(x, y, seed)`, where `x` holds the features of the training rows and `y` the position of each
one's class. It returns the result of `fit` or `wrap`. It also gets the rows' `weights` if it has an argument of that
name, and the settings that its attribute `takes` lists.
"""

from collections.abc import Callable

import numpy as np

from exemplars.models.heads import fit
from exemplars.models.trained import Trained

HEAD = "head"


def head(
    x: np.ndarray,
    y: np.ndarray,
    seed: int,
    *,
    weights: np.ndarray | None = None,
    l2: float = 1e-4,
    hidden: int = 0,
    all_layers: bool = False,
    training: str = "cautious",
    lr: float | None = None,
    device: str = "cpu",
) -> Trained:
    """Our own model: logistic regression on the features, or a head with one hidden layer."""
    layers = "all" if hidden and all_layers else "last"
    return fit(
        x, y, l2, hidden=hidden, layers=layers, training=training, lr=lr, weights=weights, seed=seed, device=device
    )


head.takes = ("l2", "hidden", "all_layers", "training", "lr", "device")  # type: ignore[attr-defined]

MODELS: dict[str, Callable[..., object]] = {HEAD: head}
