"""What every model from `wrap` has in common."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from exemplars.adapters import rows
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained
from exemplars.models.trained import Data


@dataclass(eq=False, repr=False, kw_only=True)
class Wrapped(Trained):
    """A user's model as a `Trained`. `x` is a tensor or `Rows`, and `module` is any module."""

    read: Callable[[Data], Inputs]  # checks explananda, and stores them as `x` is stored
    texts: np.ndarray | None = None  # type: ignore[assignment]
    damping: float | None = None
    influence_refusal: str = ""

    forward = staticmethod(rows.forward)

    @staticmethod
    def call(module: nn.Module, x: Inputs) -> Tensor:
        return rows.call(module, x)

    def inputs(self, x: Data) -> Inputs:
        checked = x if isinstance(x, rows.Rows) else self.read(x)
        if isinstance(checked, Tensor) and isinstance(self.x, Tensor):
            return super().inputs(checked)
        return checked

    def logits(self, x: Inputs) -> Tensor:
        logits = self.remembered("logits", lambda x: self.forward(self.module, x), x)
        finite = logits.isfinite().all(1)
        if not finite.all():
            raise InputError(f"The model's output is NaN or infinite, first for row {(~finite).nonzero()[0, 0]}.")
        return logits

    def remembered(self, name: str, compute: Callable[[Inputs], Tensor], x: Inputs) -> Tensor:
        """`compute(x)`. A pass of a large model over its training rows is slow, so that result is kept."""
        if x is not self.x:
            return compute(x)
        if name not in self.memo:
            self.memo[name] = compute(x)
        return self.memo[name]

    @property
    def predictor(self) -> nn.Module:
        """The module that gives the user's own outputs when it is passed to `Wrapped.call`."""
        return self.module

    @property
    def output(self) -> nn.Linear | None:
        return None

    @property
    def head(self) -> nn.Linear | None:
        output = self.output
        if output is not None and set(self.parameters.values()) == set(output.parameters()):
            return output
        return None

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return rows.batch_size(self.x)

    @property
    def can_retrain(self) -> bool:
        return self.refit is not None
