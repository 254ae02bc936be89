"""What IF and TracIn need in order to run through Captum, or in closed form."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader

from exemplars.arrays import blocks
from exemplars.errors import InputError, check_choice
from exemplars.models import Trained, objective
from exemplars.models.randomness import seeded
from exemplars.models.trained import Checkpoint

BACKENDS = ("captum", "closed_form")


def check_backend(trained: Trained, backend: str) -> str:
    """Return `backend` if it can serve this model."""
    if check_choice(backend, BACKENDS, "backend") == "closed_form" and trained.head is None:
        raise InputError("backend='closed_form' serves the output layer alone: pass layers='last' to wrap.")
    return backend


@contextmanager
def calling_captum() -> Iterator[None]:
    """Captum reseeds torch, needs gradients on, and remarks on the inputs' gradients, which we never read."""
    # Of torch's attention kernels, only the plain one has the second derivative that a Hessian needs.
    with seeded(), torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input Tensor", UserWarning)
        try:
            yield
        except RuntimeError as error:
            if "not implemented" not in str(error):
                raise
            raise InputError(
                f"torch cannot differentiate a chosen layer twice ({error}). Pass layers='last' to wrap."
            ) from error


def captum_arguments(trained: Trained) -> dict[str, Any]:
    """The arguments that Captum's influence classes share."""
    # Captum's fast per-example gradients silently skip every layer but Linear and Conv2d,
    # so they are used for the output layer alone. Anything else gets one backward pass per example.
    fast, module = trained.head is not None, deepcopy(trained.module)
    if fast:  # Captum hooks the gradient of that layer's input, which frozen layers below would not provide
        head: Any = module.get_submodule(trained.output_layer or "")
        head.register_forward_pre_hook(
            lambda _, inputs: inputs[0].detach().reshape(-1, head.in_features).requires_grad_()
        )
    return {
        "model": _Model(module),
        "train_dataset": captum_loader(trained, trained.x, trained.y, trained.weights),
        "checkpoints_load_func": _load,
        "layers": [f"module.{trained.output_layer}".rstrip(".")] if fast else None,
        "loss_fn": _Loss("sum" if fast else "none"),
        "sample_wise_grads_per_batch": fast,
    }


def captum_loader(
    trained: Trained, x: Tensor, labels: Tensor, weights: Tensor | None = None, size: int = 0
) -> DataLoader:
    """Unshuffled batches. A target is a label and its weight."""
    targets = torch.stack(
        [labels.double(), torch.ones_like(labels).double() if weights is None else weights.double()], 1
    )
    size = size or (8 if trained.head is None else 512)
    batches: Any = [(x[block], targets[block]) for block in blocks(len(x), size)]
    return DataLoader(batches, batch_size=None)


class _Model(nn.Module):
    """Shows Captum only the chosen parameters, so that frozen ones need no special care."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x).reshape(len(x), -1)

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        return (p for p in super().parameters(recurse) if p.requires_grad)


class _Loss(nn.Module):
    def __init__(self, reduction: str) -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        losses = targets[:, 1].to(logits) * objective.loss(logits, targets[:, 0].long())
        return losses.sum() if self.reduction == "sum" else losses


def _load(model: _Model, checkpoint: Checkpoint) -> float:
    model.module.load_state_dict(checkpoint.state)
    return checkpoint.learning_rate  # Captum takes the loader's return value as the learning rate
