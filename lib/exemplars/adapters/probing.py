"""The first check: is it the user's model that we compute with?

Nothing here looks for a kind of model. On a few rows that differ, what we compute must equal what the model and plain
autograd give for each row alone. A short cut that fails is not taken, and a model that fails is refused. A back end
with gradients of its own is held to the same, by `agrees_with_autograd`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.adapters.network import Network, last_linear_call
from exemplars.adapters.rows import batches, call, forward
from exemplars.errors import InputError, check_choice
from exemplars.models import Inputs, objective
from exemplars.models.autograd import agrees_with_autograd
from exemplars.models.modes import copied, differentiating

_RANDOM_WEIGHTS = 20  # how many are tried before outputs count as probabilities


class CannotRun(InputError):
    """The model raised an error for rows in this form, or in this precision."""


def checked_logits(module: nn.Module, x: Inputs, few: Sequence[int], advice: str) -> Tensor:
    """The logits of all rows, if those of a `few` are the same when each is passed alone with gradients on."""
    try:
        with differentiating():
            alone = torch.cat([call(module, x[row : row + 1]).detach() for row in few])
        logits = forward(module, x)
    except InputError:
        raise
    except (RuntimeError, AttributeError, TypeError, ValueError, LookupError, AssertionError) as error:
        raise CannotRun(
            f"The model must give a row's logits with or without other rows, but it raised: {error}. {advice}"
        ) from error
    if not _close(logits[list(few)], alone):
        raise InputError(
            "The model's output for a row is random, or depends on the other rows of its batch or on whether gradients "
            "are on, and so would an explanation. Pass training=self.training to dropout, give batch normalisation "
            "track_running_stats=True, and pad on the right with a mask, or pad every row to one length."
        )
    return logits


def refuse_unknown_forward_pass(module: nn.Module, x: Inputs, logits: Tensor) -> None:
    """Refuse a frozen TransformerEncoder whose fast path changes the `logits`: training may have taken either path."""
    encoders = [layer for layer in module.modules() if isinstance(layer, nn.TransformerEncoder)]
    if _is_frozen(module) or not any(_is_frozen(encoder) for encoder in encoders):
        return
    with torch.no_grad():
        on_fast_path = torch.cat([call(module, batch, fast_path=True) for batch in batches(x)])
    if not _close(on_fast_path, logits):
        raise InputError(
            "The model reads a frozen TransformerEncoder at padded positions, which hold zeros under eval() and other "
            "numbers under train(), so we cannot tell what training saw. If the encoder was in eval(), multiply its "
            "output by the mask in `forward`. If it was in train(), set its `use_nested_tensor` to False."
        )


def probe(trained: Network, layers: str | Sequence[str] | None) -> None:
    """Settle how features are read, whether the model ends in a plain output layer, and which parameters count."""
    _settle_features(trained)
    few = trained.x[trained.few_rows()]
    last = _last_linear_name(trained.module, few)
    chosen = _chosen_parameters(trained.module, layers, last)
    if last is not None and _is_output_layer(replace(trained, output_name=last)):
        trained.output_name = last
    else:
        _refuse_probabilities(trained.module, few)
    for parameter in trained.module.parameters():
        parameter.requires_grad_(parameter in chosen)


def _is_frozen(module: nn.Module) -> bool:
    return not any(parameter.requires_grad for parameter in module.parameters())


def _close(a: Tensor, b: Tensor) -> bool:
    if a.shape != b.shape:
        return False
    tolerance = 1e-5 if b.dtype == torch.float64 else 1e-3
    too_far = (a - b).abs().max() > tolerance * (1 + b.abs().max())  # false for NaN, which has an error of its own
    return not too_far


def _settle_features(trained: Network) -> None:
    """Read features a batch at a time, unless the last layer does not take its rows in order, or all of them."""
    few = trained.few_rows()
    try:
        together = trained.features(trained.x)
        alone = torch.cat([trained.features(trained.x[row : row + 1]) for row in few])
        trained.features_by_row = not _close(together[few], alone)
    except RuntimeError:  # from shapes that do not fit
        trained.features_by_row = True
    if trained.features_by_row:
        trained.memo.pop("features", None)


def _last_linear_name(module: nn.Module, x: Inputs) -> str | None:
    with last_linear_call(module) as calls:
        forward(module, x)
    names = {layer: name for name, layer in module.named_modules()}
    return names[calls[0].layer] if calls else None


def _chosen_parameters(module: nn.Module, layers: str | Sequence[str] | None, last: str | None) -> set[nn.Parameter]:
    if layers is None:
        chosen = {parameter for parameter in module.parameters() if parameter.requires_grad}
    else:
        choices = {"all": module}
        if last is not None:
            choices["last"] = module.get_submodule(last)
        choices |= {name: layer for name, layer in module.named_modules() if list(layer.parameters())}
        chosen = set()
        for name in [layers] if isinstance(layers, str) else layers:
            chosen.update(choices[check_choice(name, choices, "layer with parameters")].parameters())
    if not chosen:
        raise InputError("Every parameter is frozen. Pass layers='last', 'all', or the names of the layers to explain.")
    return chosen


def _is_output_layer(trial: Network) -> bool:
    """Whether the layer alone, on its features, has the model's logits and the model's gradients."""
    layer = trial.output
    if type(layer) is not nn.Linear or not isinstance(layer.weight, nn.Parameter):
        return False
    trial.module.requires_grad_(False)
    layer.requires_grad_(True)

    def products(rows: np.ndarray) -> Tensor:
        features = trial.padded_features(trial.x[rows])
        directions = objective.direction(trial.logits(trial.x[rows]), trial.y[rows])
        return (features @ features.T) * (directions @ directions.T)

    if not agrees_with_autograd(trial, products):
        return False
    few = trial.x[trial.few_rows()]
    layer_logits = layer(trial.features(few))
    return _close(objective.contrasts(layer_logits), objective.contrasts(trial.logits(few)))


def _refuse_probabilities(module: nn.Module, x: Inputs) -> None:
    """Logits can fall between 0 and 1 by chance. Only probabilities stay there whatever the weights are."""
    shaken = copied(module)
    like_probabilities = True
    like_their_log = True
    for _ in range(_RANDOM_WEIGHTS):
        outputs = forward(shaken, x)
        if (outputs < -1e-6).any() or (outputs > 1 + 1e-6).any():
            like_probabilities = False
        if outputs.shape[1] > 1 or (outputs > 0).any():  # the logs of every class's probability are logits
            like_their_log = False
        if not (like_probabilities or like_their_log):
            return
        for parameter in shaken.parameters():
            parameter.data.normal_()
    returned = "probabilities" if like_probabilities else "a log-probability"
    raise InputError(f"The model returns {returned}. Pass it without its final softmax or sigmoid.")
