"""The second check: was the model trained as we assume?

At a minimum the objective's gradient on the training rows is zero. It is linear in the weight decay and the class
weights, so for an output layer least squares finds both, and a Newton step shows whether they are right.
For other layers it shows the weight decay alone.
"""

from typing import Any, NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from exemplars.errors import InputError
from exemplars.models import Trained, objective
from exemplars.models.optimum import CLOSE, Optimum
from exemplars.support.arrays import as_array, blocks

_MOST_CELLS = 50_000_000  # of the classes' gradients


class Objective(NamedTuple):
    """The rows' weights, the weight decay, and the size of the Newton step that is left under them."""

    weights: Tensor
    l2: float
    step: float

    def scaled_to(self, l2: float) -> "Objective":
        """The multiple with this weight decay. It has the same minimum, and gives the same influence."""
        return self._replace(weights=self.weights * l2 / self.l2, l2=l2) if l2 and self.l2 else self


def likeliest_objective(trained: Trained, weights_known: bool, l2_known: bool) -> Objective:
    """Of these, the first that fits the output layer: as given, with any weight decay, with any class weights too."""
    optimum, weights = Optimum(trained), trained.weights.double()
    found = Objective(weights, trained.l2, optimum.step(weights, trained.l2) if l2_known else torch.inf)
    if found.step > CLOSE:
        found = _least_squares(optimum, weights, torch.zeros_like(trained.y))
    if found.step > CLOSE and not weights_known and len(trained.classes) * optimum.theta.numel() < _MOST_CELLS:
        by_class = _least_squares(optimum, weights, trained.y.unique(return_inverse=True)[1])
        return by_class if by_class.step < min(found.step, 1) / 3 else found
    return found


def _least_squares(optimum: Optimum, weights: Tensor, groups: Tensor) -> Objective:
    """The weight decay, and a factor on the weights of each group of rows but the first, with the least gradient."""
    first, *others = (optimum.gradient(weights * (groups == group)).flatten() for group in groups.unique())
    columns = torch.stack([len(weights) * optimum.theta.flatten(), *others], 1)
    solution = torch.linalg.lstsq(columns.cpu(), -first.cpu(), driver="gelsd").solution.to(weights)
    fitted = weights * torch.cat([weights.new_ones(1), solution[1:]])[groups]
    if (solution[1:] <= 0).any():
        return Objective(weights, 0, torch.inf)
    scale = float(weights.sum() / fitted.sum())
    fitted, l2 = fitted * scale, max(float(solution[0]) * scale, 0)
    return Objective(fitted, l2, optimum.step(fitted, l2))


def weight_decay(trained: Trained) -> float:
    """The weight decay under which the chosen layers are at a minimum, or zero if there is none."""
    for block in blocks(len(trained.y), trained.batch_size):
        losses = objective.loss(trained.call(trained.module, trained.x[block]), trained.y[block])
        losses.backward(trained.weights[block] / len(trained.y))
    chosen: dict[str, Any] = trained.parameters
    if unused := [name for name, parameter in chosen.items() if parameter.grad is None]:
        raise InputError(f"The output does not depend on {', '.join(unused)}. Leave them out with `layers`.")
    theta, gradient = torch.cat([torch.stack([p.data, p.grad]).view(2, -1) for p in chosen.values()], 1)
    trained.module.zero_grad()
    return float(gradient.norm() / theta.norm()) if torch.cosine_similarity(theta, -gradient, 0) > 0.9 else 0


def refuse_misnamed_classes(trained: Trained) -> None:
    """Refuse a model whose outputs fit its own training labels far better in another order."""
    losses = -objective.per_class(trained.logits(trained.x)).double().log_softmax(1)
    counts = trained.y.bincount(minlength=len(trained.classes))
    means = losses.new_zeros(len(counts), len(counts)).index_add(0, trained.y, losses) / counts.clamp(min=1)[:, None]
    labels, outputs = linear_sum_assignment(as_array(means))
    now, best = means.trace(), means[labels, outputs].sum()
    # An untrained model also does better in some order, but not by so much.
    if best < 0.7 * now and (now - best) * counts.double().median() > 20:
        raise InputError(
            "The model does worse than chance on some of its own training labels. If they were coded in another order, "
            f"pass classes={trained.classes[outputs.argsort()].tolist()}: the label of each output."
        )
