"""The loss and its gradient, for one logit (two classes) or one logit per class.

The classes lie along the last axis of `logits`. `labels` are positions among the classes. As for torch's
`cross_entropy`, `targets` are either such labels or, after label smoothing, a probability for each class.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional


def per_class(logits: Tensor) -> Tensor:
    """One logit per class. A single logit is class 1's, and class 0 gets a logit of zero."""
    return functional.pad(logits, (1, 0)) if logits.shape[-1] == 1 else logits


def contrasts(logits: Tensor) -> Tensor:
    """Each class's logit less the first class's. Nothing else about the logits matters."""
    logits = per_class(logits)
    return logits[..., 1:] - logits[..., :1]


def probabilities(logits: Tensor, dim: int = -1) -> Tensor:
    """The probability p that belongs to each logit."""
    return logits.sigmoid() if logits.shape[dim] == 1 else logits.softmax(dim)


def as_probabilities(targets: Tensor, n_classes: int) -> Tensor:
    """Targets as a probability for each class. A label gives all of it to one."""
    return targets if targets.is_floating_point() else functional.one_hot(targets, n_classes)


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """The log-odds of each label, log(p / (1 - p))."""
    logits = per_class(logits)
    index = _as_index(labels, logits)
    of_label = logits.gather(-1, index)[..., 0]
    of_others = logits.scatter(-1, index, -torch.inf).logsumexp(-1)
    return of_label - of_others


def loss(logits: Tensor, targets: Tensor, excess: Tensor | float = 0) -> Tensor:
    """Cross-entropy. Written through the margin, its gradient does not round to zero when p rounds to one.

    `excess` is taken off a label's margin first: see `excess_margin`.
    """
    if targets.is_floating_point():
        return -(targets * per_class(logits).log_softmax(-1)).sum(-1)
    return -functional.logsigmoid(margin(logits, targets) - excess)


def loss_by_logits(logits: Tensor, targets: Tensor) -> Tensor:
    """The gradient of each loss with respect to its logits, p - y."""
    return error(logits, targets)[..., None] * direction(logits, targets)


def error(logits: Tensor, targets: Tensor) -> Tensor:
    """The size e of p - y: how much probability is in the wrong place. For a label that is 1 - p(label)."""
    if targets.is_floating_point():
        return (per_class(logits).softmax(-1) - targets).abs().sum(-1) / 2
    return (-margin(logits, targets)).sigmoid()


def direction(logits: Tensor, targets: Tensor) -> Tensor:
    """(p - y) / e, shaped like the logits. It is exact even where p - y and e round to zero.

    In logistic regression it is 1 for class 0 and -1 for class 1. Times the row x, that is the direction u.
    """
    class_logits = per_class(logits)
    if targets.is_floating_point():
        difference = class_logits.softmax(-1) - targets
        by_class = (difference / error(logits, targets)[..., None]).nan_to_num(0)
    else:  # -1 for the label, and for each other class its share of the probability that the label lacks
        index = _as_index(targets, logits)
        shares = class_logits.scatter(-1, index, -torch.inf).softmax(-1)
        by_class = shares.scatter(-1, index, -1)
    return by_class[..., -logits.shape[-1] :].to(logits)  # a single logit is the last class's


def loss_over_error(logits: Tensor, targets: Tensor) -> Tensor:
    """What to differentiate in place of the loss, to get u = g / e in place of its gradient g.

    The gradient of a row that the model gets right with confidence rounds to zero, and RIF would divide zero by
    zero. So influence splits it, g = e * u, into the row's `error` and a direction u that never vanishes. In logistic
    regression g = (p - y) x, so e = |p - y| and u = ±x. Only the gradient of the result has a meaning.
    """
    constant = direction(logits.detach(), targets)  # (p - y) / e, detached so that it is not differentiated
    return (constant * logits).sum(-1)  # the gradient of a logit is x, so that of this sum is (p - y) x / e


def excess_margin(margins: Tensor) -> Tensor:
    """How far each margin is past the largest at which an explanandum's scores still fit in a float.

    Every score is proportional to the explanandum's error, about exp(-margin). Taking the excess off the margin
    scales all its scores up together, so they keep their order. It is zero up to a margin of 236 (29 in float32).
    """
    largest = -math.log(torch.finfo(margins.dtype).tiny) / 3
    return (margins - largest).clamp(min=0)


def curvature_along(logits: Tensor, targets: Tensor) -> Tensor:
    """The second derivative of each loss along its own `direction`. For a label that is p (1 - p)."""
    logits = per_class(logits)
    log_squares = 2 * direction(logits, targets).abs().log()
    return (-(log_squares - logits.log_softmax(-1)).logsumexp(-1)).exp().nan_to_num(posinf=0)


def _as_index(labels: Tensor, logits: Tensor) -> Tensor:
    """The labels, shaped for `gather` and `scatter` along the last axis of the logits."""
    return labels.expand(logits.shape[:-1])[..., None]
