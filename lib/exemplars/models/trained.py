"""A trained classifier, with everything that an explainer may ask about its training."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.arrays import as_array, blocks
from exemplars.errors import InputError
from exemplars.models import objective

_BATCH = 512


class Checkpoint(NamedTuple):
    """The module's state part-way through training, and the learning rate at that time."""

    state: dict[str, Tensor]
    learning_rate: float


@dataclass(eq=False, repr=False)
class Trained:
    """Made by `fit` or `wrap`.

    The objective is  mean_i(weights[i] * loss_i) + l2 / 2 * |theta|^2.  The explainers work on the
    parameters of `module` that require a gradient.
    """

    module: nn.Module
    x: Tensor
    y: Tensor  # positions in `classes`
    classes: np.ndarray
    weights: Tensor
    l2: float
    output_layer: str | None  # the name of the nn.Linear that makes the logits, if one does
    checkpoints: list[Checkpoint]
    refit: Callable[[np.ndarray], nn.Module] | None = None  # from a mask of the rows to keep
    convex: bool = False  # `fit` trained the output layer to its optimum, and can do so again
    columns: list[Any] | None = None  # of a training DataFrame
    memo: dict[Any, Any] = field(default_factory=dict)  # work that several explainers share

    def __repr__(self) -> str:
        return f"Trained({len(self.x):,} examples, {len(self.classes)} classes, {self.n_parameters:,} parameters)"

    @property
    def n_parameters(self) -> int:
        """How many parameters the explainers work on."""
        return sum(p.numel() for p in self.module.parameters() if p.requires_grad)

    @property
    def penalty(self) -> float:
        """The weight of the L2 term beside the summed, not the averaged, loss."""
        return len(self.x) * self.l2

    @property
    def head(self) -> nn.Linear | None:
        """The output layer, if it is exactly what the explainers work on."""
        if self.output_layer is None:
            return None
        layer: Any = self.module.get_submodule(self.output_layer)
        chosen = {id(p) for p in self.module.parameters() if p.requires_grad}
        return layer if chosen == {id(p) for p in layer.parameters()} else None

    @property
    def bare(self) -> bool:
        """Whether the output layer is the whole model, as it is after `fit` with no hidden layer."""
        return self.convex and self.output_layer == "0"

    def predict(self, x: Any) -> np.ndarray:
        """The predicted class of each row, spelt as in the training labels."""
        return self.classes[as_array(self.predicted(self.inputs(x)))]

    def margins(self, x: Any) -> np.ndarray:
        """The log-odds of each row's predicted class."""
        logits = self.logits(self.inputs(x))
        return as_array(objective.margin(logits, objective.per_class(logits).argmax(1)))

    def losses(self) -> np.ndarray:
        """Each training example's unweighted loss. The highest belong to the class outliers."""
        return as_array(objective.loss(self.logits(self.x), self.y))

    def inputs(self, x: Any) -> Tensor:
        """Rows as a tensor like the training rows, after checking their shape and values."""
        if self.columns is not None and hasattr(x, "columns"):
            if missing := [name for name in self.columns if name not in x.columns]:
                raise InputError(f"The explananda lack the training columns {missing}.")
            x = x[self.columns]
        rows = as_inputs(x, "The explananda")
        if rows.shape[1:] != self.x.shape[1:]:
            wanted = ", ".join(map(str, self.x.shape[1:]))
            raise InputError(f"The explananda are shaped {tuple(rows.shape)}, but the model takes (rows, {wanted}).")
        return rows.to(self.x)

    def predicted(self, x: Tensor) -> Tensor:
        """The position in `classes` of each row's prediction."""
        return objective.per_class(self.logits(x)).argmax(1)

    def logits(self, x: Tensor) -> Tensor:
        """The module's output, shaped (rows, logits)."""
        return forward(self.module, x)

    def embed(self, x: Tensor) -> Tensor:
        """The vectors whose cosine is similarity: the rows themselves, or a network's last hidden features."""
        use_rows = self.convex or self.output_layer is None
        return (x.flatten(1) if use_rows else self.head_inputs(self.module, x, ones=False)).double()

    def head_inputs(self, module: nn.Module, x: Tensor, ones: bool = True) -> Tensor:
        """What the output layer of `module` receives, with a column of ones if that layer has a bias."""
        layer, seen = module.get_submodule(self.output_layer or ""), []
        if self.bare:
            features = x
        else:
            with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
                forward(module, x)
            features = torch.cat(
                [part.reshape(-1, part.shape[-1]) for part in seen]
            )  # a model may squeeze a batch of one
        return nn.functional.pad(features, (0, 1), value=1) if ones and layer.bias is not None else features


def forward(module: nn.Module, x: Tensor) -> Tensor:
    """A module's logits, shaped (rows, logits), in batches and without gradients."""
    with torch.no_grad():
        return torch.cat([module(x[block]).reshape(len(x[block]), -1) for block in blocks(len(x), _BATCH)])


def as_inputs(x: Any, what: str) -> Tensor:
    """A private tensor of finite numbers, with at least one row."""
    try:
        values = as_array(x)
        rows = torch.from_numpy(np.array(values, dtype=None if values.dtype.kind in "iuf" else float, order="C"))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers ({error}).") from error
    if rows.ndim < 2 or not rows.numel():
        raise InputError(f"{what} must be shaped (rows, features) and not be empty; got {tuple(rows.shape)}.")
    bad = np.flatnonzero(~np.isfinite(rows.numpy()).reshape(len(rows), -1).all(1))
    if len(bad):
        raise InputError(f"{what} hold NaN or infinite values in {len(bad)} rows, first in row {int(bad[0])}.")
    return rows


def column_names(x: Any) -> list[Any] | None:
    """A DataFrame's columns, by which later rows are matched."""
    return list(x.columns) if hasattr(x, "columns") else None


def as_labels(y: Any, count: int) -> np.ndarray:
    """One label per row, from labels shaped (n,) or (n, 1), of two or more classes."""
    labels = as_array(y)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"The labels are shaped {labels.shape}; for {count} rows pass ({count},) or ({count}, 1).")
    labels = labels.ravel()
    if any(label is None or str(label) in ("nan", "<NA>") and not isinstance(label, str) for label in labels):
        raise InputError("Some labels are missing (None or NaN).")
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("The labels mix text and numbers. Make them all one or the other.")
    if len(set(labels)) < 2:
        raise InputError(f"The labels hold a single class, {labels[0]}. A classifier needs at least two.")
    return labels
