"""Margins and the loss, for one logit (two classes) or one logit per class."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def per_class(logits: Tensor) -> Tensor:
    """One logit per class along the last axis. A single logit z stands for (0, z)."""
    return functional.pad(logits, (1, 0)) if logits.shape[-1] == 1 else logits


def contrasts(logits: Tensor) -> Tensor:
    """Each class's logit less the first class's. Nothing else about the logits matters."""
    logits = per_class(logits)
    return logits[..., 1:] - logits[..., :1]


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """The log-odds of each label, log(p / (1 - p))."""
    logits, own = per_class(logits), labels.expand(logits.shape[:-1])[..., None]
    return logits.gather(-1, own)[..., 0] - logits.scatter(-1, own, -torch.inf).logsumexp(-1)


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy. Written through the margin, its gradient does not round to zero when p rounds to one."""
    return -functional.logsigmoid(margin(logits, labels))


def direction(logits: Tensor, labels: Tensor) -> Tensor:
    """The gradient of each margin with respect to its logits. The loss's gradient is this times -sigmoid(-margin)."""
    own = labels.expand(logits.shape[:-1])[..., None]
    if logits.shape[-1] == 1:
        return (2 * own - 1).to(logits)
    return (-logits.scatter(-1, own, -torch.inf).softmax(-1)).scatter(-1, own, 1)


def loss_by_logits(logits: Tensor, labels: Tensor) -> Tensor:
    """The gradient of each loss with respect to its logits."""
    return -direction(logits, labels) * (-margin(logits, labels)).sigmoid()[..., None]


def slopes(margins: Tensor) -> Tensor:
    """sigmoid(-margin), the fall in loss per unit of margin, for explananda shaped (rows, checkpoints).

    A row so confident that this would underflow is scaled up as a whole, so its scores keep their order.
    """
    logs = functional.logsigmoid(-margins)
    floor = math.log(torch.finfo(margins.dtype).tiny) / 3
    return (logs + (floor - logs.amax(1, keepdim=True)).clamp(min=0)).exp()


def probabilities(logits: Tensor, dim: int = -1) -> Tensor:
    """The probability that belongs to each logit."""
    return logits.sigmoid() if logits.shape[dim] == 1 else logits.softmax(dim)
