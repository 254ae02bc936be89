"""A classifier together with the rows that it was trained on."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.models import objective
from exemplars.models.identity import identify
from exemplars.models.rows import Inputs, Rows, batches, call, forward
from exemplars.support.arrays import as_array


class Checkpoint(NamedTuple):
    """The module's state part-way through training, and the learning rate at that time."""

    state: dict[str, Tensor]
    learning_rate: float


class Refit(NamedTuple):
    """How to train the model again: `train(masks, repeat)` gives a module for each mask of the rows to keep.

    `repeat` counts how often those masks were asked for before, and changes the seed.
    """

    train: Callable[[np.ndarray, int], Sequence[nn.Module]]
    at_once: int = 1


@dataclass(eq=False, repr=False)
class Trained:
    """Made by `fit` or `wrap`.

    The objective is  mean_i(weights[i] * loss_i) + l2 / 2 * |theta|^2.  The explainers work on the
    parameters of `module` that require a gradient.
    """

    module: nn.Module
    x: Any  # a tensor, or Rows
    y: Tensor  # positions in `classes`
    classes: np.ndarray
    weights: Tensor
    l2: float
    output_layer: str | None  # the name of the nn.Linear that makes the logits, if one does
    checkpoints: list[Checkpoint]
    read: Callable[[Any], Inputs]  # checks explananda, and stores them as `x` is stored
    refit: Refit | None = None
    vectors: Callable[[Any], Tensor] | None = None  # of a batch, for similarity
    fitted: bool = False  # made by `fit`
    texts: np.ndarray | None = None  # the training rows, if they are texts
    row_names: np.ndarray | None = None  # the index of a training DataFrame
    memo: dict[Any, Any] = field(default_factory=dict)  # work that several explainers share

    def __repr__(self) -> str:
        return f"Trained({len(self.y):,} examples, {len(self.classes)} classes, {self.n_parameters:,} parameters)"

    @property
    def parameters(self) -> dict[str, nn.Parameter]:
        """The parameters that the explainers work on, by name."""
        return {name: p for name, p in self.module.named_parameters() if p.requires_grad}

    @property
    def n_parameters(self) -> int:
        """How many numbers those hold."""
        return sum(p.numel() for p in self.parameters.values())

    @property
    def penalty(self) -> float:
        """The weight of the L2 term beside the summed, not the averaged, loss."""
        return len(self.y) * self.l2

    @property
    def head(self) -> nn.Linear | None:
        """The output layer, if it is exactly what the explainers work on."""
        if self.output_layer is None:
            return None
        layer: Any = self.module.get_submodule(self.output_layer)
        return layer if set(self.parameters.values()) == set(layer.parameters()) else None

    @property
    def convex(self) -> bool:
        """Whether `fit` trained the output layer to its optimum, and can do so again."""
        return self.fitted and self.refit is None

    @property
    def bare(self) -> bool:
        """Whether the output layer is the whole model, as it is after `fit` with no hidden layer."""
        return self.fitted and self.output_layer == "0"

    @property
    def can_retrain(self) -> bool:
        """Whether `retrain` serves this model, as Datamodels and faithfulness need."""
        return self.fitted or self.refit is not None

    def identity(self, x: Any = None) -> str:
        """A hash of all that results depend on: weights, code, data and objective, and the explananda `x` if given."""
        rows = [self.x] if x is None else [self.x, self.inputs(x)]
        data = [[part.content() for part in batches(r)] if isinstance(r, Rows) else r for r in rows]
        objective_ = self.y, self.classes, self.weights, self.l2, list(self.parameters)
        return identify(data, objective_, self.module, self.checkpoints, self.refit, self.fitted)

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

    def inputs(self, x: Any) -> Inputs:
        """Explananda, checked and stored like the training rows. The result has a length and can be indexed."""
        return x if isinstance(x, Rows) else self.read(x)

    def predicted(self, x: Inputs) -> Tensor:
        """The position in `classes` of each row's prediction."""
        return objective.per_class(self.logits(x)).argmax(1)

    def logits(self, x: Inputs) -> Tensor:
        """The module's output, shaped (rows, logits)."""
        return self._once("logits", x, lambda: forward(self.module, x))

    def embed(self, x: Inputs) -> Tensor:
        """The vectors whose cosine is similarity: the rows themselves, or a network's last hidden features."""
        vectors = self.vectors
        if vectors is not None:
            return self._once("vectors", x, lambda: torch.cat([vectors(part) for part in batches(x)]).double())
        if isinstance(x, Tensor) and (self.fitted or self.output_layer is None):
            return x.flatten(1).double()
        return self._once("vectors", x, lambda: self.head_inputs(self.module, x, ones=False).double())

    def head_inputs(self, module: nn.Module, x: Inputs, ones: bool = True) -> Tensor:
        """What the output layer of `module` receives, with a column of ones if that layer has a bias.

        Where no nn.Linear makes the logits, the last one to be called stands in.
        """
        if self.bare and isinstance(x, Tensor):
            return nn.functional.pad(x, (0, 1), value=1) if ones else x
        named = self.output_layer is not None
        layers = [module.get_submodule(self.output_layer or "")] if named else list(module.modules())
        seen, parts = [], []
        with ExitStack() as hooks, torch.no_grad():
            for layer in layers:
                if isinstance(layer, nn.Linear):
                    hooks.enter_context(layer.register_forward_hook(lambda _, i, o: seen.append((i[0], o))))
            for part in batches(x):
                logits = call(module, part)
                # A model may squeeze a batch of one, or apply the layer to each token and then pick one.
                given, made = (v.reshape(len(part), -1, v.shape[-1]) for v in (seen[-1] if seen else (logits, logits)))
                if made.shape[2] == logits.shape[1]:
                    parts.append(given[range(len(part)), (made - logits[:, None]).abs().sum(2).argmin(1)])
                else:
                    parts.append(given.mean(1))
                seen.clear()
        features = torch.cat(parts)
        return nn.functional.pad(features, (0, 1), value=1) if ones and layers[0].bias is not None else features

    def _once(self, what: str, x: Inputs, compute: Callable[[], Tensor]) -> Tensor:
        """A pass of a large model over its training rows is slow, so its result is kept."""
        if x is not self.x or self.fitted:
            return compute()
        if what not in self.memo:
            self.memo[what] = compute()
        return self.memo[what].clone()
