"""A user's torch module as a `Trained`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from exemplars.adapters.training import Objective
from exemplars.adapters.wrapped import Wrapped
from exemplars.models import Inputs
from exemplars.support.arrays import blocks


class LinearCall(NamedTuple):
    """What an nn.Linear received and returned."""

    layer: nn.Linear
    input: Tensor
    output: Tensor


@dataclass(eq=False, repr=False, kw_only=True)
class Network(Wrapped):
    """Made by `wrap_network`. `probe` settles the first two fields."""

    output_name: str | None = None  # of a layer that has been checked to make the logits, and to do nothing else
    features_by_row: bool = False  # whether they must be read one row at a time
    class_weights: Tensor | None = None  # of the loss; `weights` hold them too

    def adopt(self, objective: Objective) -> None:
        """Take an objective's weights and label smoothing for those of training."""
        self.weights = self.weights.new_tensor(objective.weights)
        self.class_weights = self.weights.new_tensor(objective.class_weights)
        self.label_smoothing = objective.smoothing

    def features(self, x: Inputs) -> Tensor:
        """What the last nn.Linear to be called receives. With no such layer, the logits."""
        return self.remembered("features", self._read_features, x)

    def embed(self, x: Inputs) -> Tensor:
        return self.features(x).double()

    @property
    def output(self) -> nn.Linear | None:
        return None if self.output_name is None else cast(nn.Linear, self.module.get_submodule(self.output_name))

    @property
    def targets(self) -> Tensor:
        """As in `nn.CrossEntropyLoss`, class weights also weigh the share of a label that is smoothed away."""
        targets = super().targets
        if not self.label_smoothing or self.class_weights is None:
            return targets
        weighted = targets * self.class_weights
        return weighted / weighted.sum(1, keepdim=True)

    @torch.no_grad()
    def _read_features(self, x: Inputs) -> Tensor:
        features = []
        for block in blocks(len(x), 1 if self.features_by_row else self.batch_size):
            with last_linear_call(self.module if self.output is None else self.output) as calls:
                logits = self.call(self.module, x[block])
            features.append(_features_in(calls[0], logits) if calls else logits)
        return torch.cat(features)


@contextmanager
def last_linear_call(module: nn.Module) -> Iterator[list[LinearCall]]:
    """A list that holds the latest call of an nn.Linear inside the module, once there has been one."""
    calls: list[LinearCall] = []

    def record(layer: nn.Linear, arguments: tuple, keywords: dict, output: object) -> None:
        inputs = [value for value in (*arguments, *keywords.values()) if isinstance(value, Tensor)]
        if inputs and isinstance(output, Tensor):  # a subclass may take and return anything
            calls[:] = [LinearCall(layer, inputs[0], output)]

    with ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(record, with_kwargs=True))
        yield calls


def _features_in(call: LinearCall, logits: Tensor) -> Tensor:
    """One vector for each row. A model may squeeze a batch of one, or apply the layer to each token and pick one."""
    count = len(logits)
    inputs = call.input.reshape(count, -1, call.input.shape[-1])  # (rows, tokens, features)
    if call.output.numel() != count * inputs.shape[1] * logits.shape[1]:
        return inputs.mean(1)
    outputs = call.output.reshape(count, -1, logits.shape[1])
    picked_token = (outputs - logits[:, None]).abs().sum(2).argmin(1)
    return inputs[torch.arange(count), picked_token]
