"""A user's model as the plain `Trained` that the explainers take."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.adapters import rows
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained
from exemplars.support.arrays import blocks


@dataclass(eq=False, repr=False, kw_only=True)
class Wrapped(Trained):
    """Made by `wrap`. `x` is a tensor or `Rows`, and `module` is any module."""

    read: Callable[[Any], Inputs]  # checks explananda, and stores them as `x` is stored
    vectors: Callable[[Any], Tensor] | None = None  # of a batch, for similarity; the default is `features`
    texts: Any = None
    output_name: str | None = None  # of a layer that has been checked to make the logits, and to do nothing else
    rows_at_once: int | None = None  # for `features`, if not a whole batch
    damping: float | None = None
    obstacle: str = ""

    call, forward = staticmethod(rows.call), staticmethod(rows.forward)

    def inputs(self, x: Any) -> Inputs:
        given = x if isinstance(x, rows.Rows) else self.read(x)
        return super().inputs(given) if isinstance(given, Tensor) and isinstance(self.x, Tensor) else given

    def logits(self, x: Inputs) -> Tensor:
        logits = self._once(self._logits, x)
        if not logits.isfinite().all():
            raise InputError(
                f"The model's output is NaN or infinite, first for row {(~logits.isfinite()).nonzero()[0, 0]}."
            )
        return logits

    def features(self, x: Inputs) -> Tensor:
        """What the last nn.Linear to be called receives. With no such layer, the logits."""
        return self._once(self._received, x)

    def embed(self, x: Inputs) -> Tensor:
        if self.vectors:
            return torch.cat([self.vectors(*part.arguments()) for part in rows.batches(x)])
        return self.features(x).double()

    @property
    def output(self) -> Any:
        return None if self.output_name is None else self.module.get_submodule(self.output_name)

    @property
    def head(self) -> Any:
        return self.output if self.output and set(self.parameters.values()) == set(self.output.parameters()) else None

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return rows.batch_size(self.x)

    @property
    def can_retrain(self) -> bool:
        return self.refit is not None

    def history(self) -> Iterator[tuple[list[int], Self]]:
        return self.each_checkpoint()

    def _logits(self, x: Inputs) -> Tensor:
        return self.forward(self.module, x)

    @torch.no_grad()
    def _received(self, x: Inputs) -> Tensor:
        parts = []
        latest: dict[str, Tensor] = {}
        with ExitStack() as hooks:
            for layer in [self.output] if self.output else self.module.modules():
                if isinstance(layer, nn.Linear):
                    hooks.enter_context(layer.register_forward_hook(lambda _, i, o: latest.update(given=i[0], made=o)))
            for block in blocks(len(x), self.rows_at_once or self.batch_size):
                logits = self.call(self.module, x[block])
                # A model may squeeze a batch of one, or apply the layer to each token and then pick one.
                given, made = (v.reshape(len(logits), -1, v.shape[-1]) for v in latest.values() or (logits, logits))
                if made.shape[2] == logits.shape[1]:
                    parts.append(given[np.arange(len(logits)), (made - logits[:, None]).abs().sum(2).argmin(1)])
                else:
                    parts.append(given.mean(1))
        return torch.cat(parts)

    def _once(self, compute: Callable[[Inputs], Tensor], x: Inputs) -> Tensor:
        """A pass of a large model over its training rows is slow, so its result is kept."""
        if x is not self.x:
            return compute(x)
        if compute.__name__ not in self.memo:
            self.memo[compute.__name__] = compute(x)
        return self.memo[compute.__name__]
