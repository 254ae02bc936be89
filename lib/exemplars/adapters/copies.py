"""The explainers' own copies of a user's module and of its checkpoints."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from exemplars.errors import InputError, check_number
from exemplars.models.modes import copied
from exemplars.models.trained import Checkpoint

_COMPILED = "_orig_mod"  # where torch.compile keeps the module that it was given


def private_copy(model: nn.Module, dtype: torch.dtype, device: torch.device) -> nn.Module:
    """Uncompiled, in evaluation mode, and with plain dense weights and gradients, which is what Captum assumes."""
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in model.modules()):
        raise InputError(
            "TorchScript hides a model's layers. Load its state_dict into the nn.Module that it came from."
        )
    try:
        module = copied(getattr(model, _COMPILED, model))
    except (RuntimeError, TypeError) as error:
        raise InputError(f"The explainers work on a copy of the model, but copy.deepcopy failed: {error}") from error
    module.to(device)  # before the precision changes, since mps has no double precision
    module.to(dtype)
    module.eval()
    for parameter in module.parameters():
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
        parameter.grad = None
    for layer in module.modules():
        for name, child in layer.named_children():
            layer.add_module(name, getattr(child, _COMPILED, child))
        if isinstance(layer, nn.Embedding | nn.EmbeddingBag):
            layer.sparse = False
        for name, value in vars(layer).items():
            if isinstance(value, Tensor):  # one that was never registered as a buffer, and so was left behind
                vars(layer)[name] = value.to(device).to(dtype if value.is_floating_point() else value.dtype)
    return module


def copied_checkpoints(module: nn.Module, entries: Iterable[tuple[Mapping[str, Tensor], float]]) -> list[Checkpoint]:
    """A user's (state_dict, learning rate) pairs, on the device and in the precision of our `module`."""
    checkpoints = []
    storages = []
    for entry in entries:
        at_checkpoint = copied(module)
        try:
            state, learning_rate = entry
            at_checkpoint.load_state_dict(_uncompiled_on_cpu(state))
        except (AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Each checkpoint must be a (state_dict, learning rate) pair of this model: {error}"
            ) from error
        learning_rate = check_number(learning_rate, "A checkpoint's learning rate", 0)
        checkpoints.append(Checkpoint(at_checkpoint.state_dict(), learning_rate))
        storages.append(tuple(values.data_ptr() for values in state.values() if isinstance(values, Tensor)))
    if len(set(storages)) < len(storages) or _all_alike(module, checkpoints):
        raise InputError(
            "Several checkpoints hold the same weights, so TracIn would see one model. state_dict() is a view that "
            "training goes on changing: keep copy.deepcopy(model.state_dict())."
        )
    return checkpoints


def _uncompiled_on_cpu(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.replace(f"{_COMPILED}.", ""): values.cpu() if isinstance(values, Tensor) else values
        for name, values in state.items()
    }


def _all_alike(module: nn.Module, checkpoints: list[Checkpoint]) -> bool:
    if len(checkpoints) < 2:
        return False
    first, *others = (checkpoint.state for checkpoint in checkpoints)
    return all(state[name].equal(first[name]) for state in others for name, _ in module.named_parameters())
