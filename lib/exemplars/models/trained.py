"""A classifier together with the rows that it was trained on."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.errors import InputError
from exemplars.models import objective
from exemplars.models.checks import as_positions
from exemplars.models.modes import copied, differentiating
from exemplars.support.arrays import as_array, as_rows, with_columns

Inputs = Any  # rows as a model takes them: a tensor, or something else that has a length and can be indexed


class Checkpoint(NamedTuple):
    """The module's state part-way through training, and the learning rate at that time."""

    state: dict[str, Tensor]
    learning_rate: float


class Refit(NamedTuple):
    """How to train the model again: `train(y, masks, repeat)` gives a module for each mask of the rows to keep.

    `repeat` counts how often those masks were asked for before, and changes the seed.
    """

    train: Callable[[Tensor, np.ndarray, int], Sequence[nn.Module]]
    at_once: int = 1


@dataclass(eq=False, repr=False)
class Trained:
    """A head from `fit`. `wrap` makes a subclass that does the same for any other model.

    The objective is  mean_i(weights[i] * loss_i) + l2 / 2 * |theta|^2.  The explainers work on the
    parameters of `module` that require a gradient.
    """

    module: Any  # for a head, an nn.Sequential that ends in nn.Linear
    x: Inputs
    y: Tensor  # positions in `classes`
    classes: np.ndarray
    weights: Tensor
    l2: float
    checkpoints: list[Checkpoint]
    refit: Refit | None = None  # an output layer needs none, since its objective has one minimum
    columns: list[Any] | None = None  # of a training DataFrame
    row_names: np.ndarray | None = None  # its index
    memo: dict[Any, Any] = field(default_factory=dict, init=False)  # work that several explainers share

    texts = None  # the training rows, if they are texts
    obstacle = ""  # why influence cannot serve the model
    batch_size = 512

    def __repr__(self) -> str:
        return f"Trained({len(self.y):,} examples, {len(self.classes)} classes, {self.n_parameters:,} parameters)"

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

    def gradients(self, x: Any, labels: Any, state: Any = None, of: Callable = objective.loss) -> Tensor:
        """Each row's loss gradient, by plain autograd, shaped (rows, parameters).

        `labels` are positions in `classes`, and `state` is a checkpoint's. The loss is unweighted. `of` replaces it by
        another function of logits and labels, such as `objective.margin`.
        """
        model, rows, each = self if state is None else self.at(state), self.inputs(x), []
        if self.obstacle and not self.parameters:
            raise InputError(self.obstacle)
        with differentiating():
            for row, label in enumerate(as_positions(labels, self.classes, len(rows)).to(self.y.device)):
                value = of(self.call(model.module, rows[row : row + 1]), label)
                parts = torch.autograd.grad(value, [*model.parameters.values()], materialize_grads=True)
                each.append(torch.cat([part.flatten() for part in parts]))
        return torch.stack(each)

    def inputs(self, x: Any) -> Inputs:
        """Explananda, checked and stored like the training rows."""
        rows = as_rows(with_columns(x, self.columns) if self.columns else x, "The explananda")
        if rows.shape[1:] != self.x.shape[1:]:
            wanted = ", ".join(map(str, self.x.shape[1:]))
            raise InputError(f"The explananda are shaped {rows.shape}, but the model takes (rows, {wanted}).")
        return torch.from_numpy(rows).to(self.x)

    def predicted(self, x: Inputs) -> Tensor:
        """The position in `classes` of each row's prediction."""
        return objective.per_class(self.logits(x)).argmax(1)

    @torch.no_grad()
    def logits(self, x: Inputs) -> Tensor:
        """The module's output, shaped (rows, logits)."""
        return self.module(x)

    @torch.no_grad()
    def features(self, x: Inputs) -> Tensor:
        """What the output layer receives."""
        return self.module[:-1](x)

    def padded_features(self, x: Inputs) -> Tensor:
        """The same with a column of ones, whose weight is the layer's bias."""
        return nn.functional.pad(self.features(x), (0, int(self.output.bias is not None)), value=1)

    def embed(self, x: Inputs) -> Tensor:
        """The vectors whose cosine is similarity."""
        return x.double()

    @staticmethod
    @torch.no_grad()
    def forward(module: nn.Module, x: Inputs) -> Tensor:
        """The logits of another module, such as a retrained one, for any number of rows and without gradients."""
        return module(x.to(next(module.parameters())))

    @staticmethod
    def call(module: nn.Module, x: Inputs) -> Tensor:
        """The same for one batch, with gradients."""
        return module(x.clone())  # autograd takes no tensor that was made in inference mode

    @property
    def output(self) -> Any:
        """The nn.Linear that makes the logits, or None."""
        return self.module[-1]

    @property
    def head(self) -> Any:
        """That layer if it is all that the explainers work on, or None."""
        return None if self.refit else self.output

    @property
    def damping(self) -> float | None:
        """What influence adds to the curvature by default, or None if a back end has to measure it."""
        return self.l2

    @property
    def parameters(self) -> dict[str, nn.Parameter]:
        """The parameters that the explainers work on, by name."""
        return {name: p for name, p in self.module.named_parameters() if p.requires_grad}

    @property
    def n_parameters(self) -> int:
        """How many numbers those hold."""
        return sum(p.numel() for p in self.module.parameters() if p.requires_grad)

    @property
    def penalty(self) -> float:
        """The weight of the L2 term beside the summed, not the averaged, loss."""
        return len(self.y) * self.l2

    @property
    def can_retrain(self) -> bool:
        """Whether `retrain` serves this model, as Datamodels and faithfulness need."""
        return True

    def few_rows(self, count: int = 8) -> np.ndarray:
        """Positions of training rows to try a computation on: random ones, of as many classes as can be."""
        rows = np.random.default_rng(0).permutation(len(self.y))
        firsts = rows[np.unique(as_array(self.y)[rows], return_index=True)[1]]
        return np.array([*dict.fromkeys([*firsts[:count], *rows[:count]])][:count])

    def at(self, state: dict[str, Tensor]) -> Self:
        """The model with a checkpoint's weights."""
        module = copied(self.module)
        module.load_state_dict(state)
        return replace(self, module=module)

    @torch.inference_mode(False)
    def history(self) -> Iterator[tuple[list[int], Self]]:
        """The model during training, each time with the positions of the checkpoints that it stands for.

        All checkpoints of a logistic head read the same features. So they come at once, side by side in one wide layer.
        """
        if len(self.module) > 1:
            yield from self.each_checkpoint()
            return
        wide = deepcopy(self.module)
        for name, parameter in wide.named_parameters():
            parameter.data = torch.cat([state[name] for state, _ in self.checkpoints]).to(parameter)
        yield list(range(len(self.checkpoints))), replace(self, module=wide)

    def each_checkpoint(self) -> Iterator[tuple[list[int], Self]]:
        """`history`, one checkpoint at a time."""
        return (([position], self.at(state)) for position, (state, _) in enumerate(self.checkpoints))
