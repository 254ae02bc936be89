"""The first check: is it the user's model that we compute with?

Nothing here looks for a kind of model. On a few rows that differ, what we compute must equal what the model and plain
autograd give for each row alone. A short cut that fails is not taken, and a model that fails is refused. A back end
with gradients of its own is held to the same, by `agrees_with_autograd`.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.adapters.rows import forward
from exemplars.adapters.wrapped import Wrapped
from exemplars.backends import agrees_with_autograd
from exemplars.errors import InputError, check_choice
from exemplars.models import Inputs, objective
from exemplars.models.modes import copied


def private_copy(model: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Uncompiled, in evaluation mode, and with plain dense weights and gradients, which is what Captum assumes."""
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in model.modules()):
        raise InputError(
            "TorchScript hides a model's layers. Load its state_dict into the nn.Module that it came from."
        )
    try:
        copy = copied(getattr(model, "_orig_mod", model)).to(dtype).eval()
    except (RuntimeError, TypeError) as error:
        raise InputError(f"The explainers work on a copy of the model, but copy.deepcopy failed: {error}") from error
    for parameter in copy.parameters():
        parameter.data, parameter.grad = parameter.data.clone(memory_format=torch.contiguous_format), None
    for layer in copy.modules():
        for name, child in layer.named_children():
            layer.add_module(name, getattr(child, "_orig_mod", child))  # where torch.compile keeps the module
        if isinstance(layer, nn.Embedding | nn.EmbeddingBag):
            layer.sparse = False
    return copy


def checked_logits(module: nn.Module, x: Inputs, few: Sequence[int], advice: str) -> Tensor:
    """The logits of all rows, if those of a `few` are the same when each is passed alone."""
    try:
        logits = forward(module, x)
        same = _same_alone(logits, lambda rows: forward(module, rows), x, few)
    except InputError:
        raise
    except (RuntimeError, AttributeError, TypeError, ValueError, IndexError) as error:
        hint = " If it casts to single precision inside, pass dtype=torch.float32." * ("Double" in str(error))
        said = f"The model must give a row's logits with or without other rows, but it raised: {error}.{hint} {advice}"
        raise InputError(said) from error
    if not same:
        raise InputError(
            "The model's output for a row is random, or depends on the other rows of its batch, and so would an "
            "explanation. Pass training=self.training to dropout, give batch normalisation track_running_stats=True, "
            "and pad on the right with a mask, or pad every row to one length."
        )
    return logits


def probe(trained: Wrapped, layers: Any) -> None:
    """Settle how features are read, whether the model ends in a plain output layer, and which parameters count."""
    module, few = trained.module, trained.few_rows()
    trained.rows_at_once = 1
    with suppress(RuntimeError):  # the last layer need not take its rows in order, or all of them
        batched = replace(trained, rows_at_once=None).features(trained.x)
        if _same_alone(batched, trained.features, trained.x, few):
            trained.rows_at_once, trained.memo["_received"] = None, batched
    last = _last_linear(module, trained.x[few])
    chosen = _chosen(module, layers, last)
    if last is not None and _is_output_layer(replace(trained, output_name=last)):
        trained.output_name = last
    else:
        _refuse_probabilities(module, trained.x[few])
    for parameter in module.parameters():
        parameter.requires_grad_(parameter in chosen)


def _same_alone(together: Tensor, compute: Callable[[Inputs], Tensor], x: Inputs, few: Any) -> bool:
    return _close(together[few], torch.cat([compute(x[row : row + 1]) for row in few]))


def _close(a: Tensor, b: Tensor) -> bool:
    tolerance = 1e-5 if b.dtype == torch.float64 else 1e-3
    return a.shape == b.shape and not (a - b).abs().max() > tolerance * (1 + b.abs().max())


def _last_linear(module: nn.Module, x: Inputs) -> str | None:
    names: list[Any] = [None]
    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(lambda *_, name=name: names.append(name)))
        forward(module, x)
    return names[-1]


def _chosen(module: nn.Module, layers: Any, last: str | None) -> set[nn.Parameter]:
    holders = {name: layer for name, layer in module.named_modules() if list(layer.parameters())}
    named = {"all": module} | ({} if last is None else {"last": holders[last]}) | holders
    if layers is None:
        chosen = {p for p in module.parameters() if p.requires_grad}
    else:
        names = [layers] if isinstance(layers, str) else layers
        chosen = {p for name in names for p in named[check_choice(name, named, "layer with parameters")].parameters()}
    if not chosen:
        raise InputError("Every parameter is frozen. Pass layers='last', 'all', or the names of the layers to explain.")
    return chosen


def _is_output_layer(trial: Wrapped) -> bool:
    """Whether the layer alone, on its features, has the model's logits and the model's gradients."""
    layer, few = trial.output, trial.x[trial.few_rows()]
    if type(layer) is not nn.Linear or not isinstance(layer.weight, nn.Parameter):
        return False
    trial.module.requires_grad_(False)
    layer.requires_grad_(True)

    def products(rows: np.ndarray) -> Tensor:
        features = trial.padded_features(trial.x[rows])
        directions = objective.direction(trial.logits(trial.x[rows]), trial.y[rows])
        return (features @ features.T) * (directions @ directions.T)

    return agrees_with_autograd(trial, products) and _close(
        *map(objective.contrasts, (layer(trial.features(few)), trial.logits(few)))
    )


def _refuse_probabilities(module: nn.Module, x: Inputs) -> None:
    """Logits can fall between 0 and 1 by chance. Only probabilities stay there whatever the weights are."""
    shaken, possible = copied(module), {"probabilities", "a log-probability"}
    for _ in range(20):
        values = forward(shaken, x)
        if ((values < -1e-6) | (values > 1 + 1e-6)).any():
            possible.discard("probabilities")
        if values.shape[1] > 1 or (values > 0).any():
            possible.discard("a log-probability")
        if not possible:
            return
        for parameter in shaken.parameters():
            parameter.data.normal_()
    raise InputError(f"The model returns {max(possible)}. Pass it without its final softmax or sigmoid.")
