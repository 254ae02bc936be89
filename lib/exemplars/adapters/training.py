"""The second check: was the model trained as we assume?

At a minimum the objective's gradient on the training rows is zero. It is linear in the weight decay, the class weights
and the label smoothing, so for an output layer least squares finds them, and a Newton step shows whether they are
right. For other layers it shows the weight decay alone.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment, minimize_scalar

from exemplars.errors import InputError
from exemplars.models import Trained, objective
from exemplars.models.optimum import CLOSE, LayerObjective
from exemplars.support.arrays import as_array, blocks

CLEARLY = 3  # an objective with one more unknown is preferred only if its Newton step is so many times smaller
_MOST_CELLS = 50_000_000  # of the classes' gradients
_MOST_SMOOTHING = 0.5  # that is looked for


@dataclass(frozen=True, eq=False)
class Objective:
    """What training may have minimised, and the size of the Newton step that is left under it."""

    labels: np.ndarray  # positions among the classes
    row_weights: np.ndarray
    class_weights: np.ndarray
    l2: float
    smoothing: float = 0
    step: float = np.inf

    @property
    def targets(self) -> np.ndarray:
        """(rows, classes): what multiplies the log of each probability in the loss."""
        count = len(self.class_weights)
        one_hot = self.labels[:, None] == np.arange(count)
        smoothed = (1 - self.smoothing) * one_hot + self.smoothing / count
        return self.row_weights[:, None] * smoothed * self.class_weights

    @property
    def weights(self) -> np.ndarray:
        """How much each row counts in all."""
        return self.targets.sum(1)

    def on(self, layer: LayerObjective) -> LayerObjective:
        """This objective, for the features and the parameters of a layer."""
        return replace(layer, targets=self.targets, l2=self.l2)

    def measured(self, layer: LayerObjective) -> Self:
        """With the Newton step that is left for a layer."""
        return replace(self, step=self.on(layer).step_size())

    def scaled_to(self, l2: float) -> Self:
        """The multiple with this weight decay. It has the same minimum, and gives the same influence."""
        if not (l2 and self.l2):
            return self
        return replace(self, row_weights=self.row_weights * l2 / self.l2, l2=l2)


def negligible_step(count: int) -> float:
    """A Newton step under which an objective is beyond doubt. What a wrong one leaves shrinks with more rows."""
    return min(CLOSE, 0.5 / count**0.5)


def likeliest_objective(layer: LayerObjective, given: Objective, weights_known: bool, l2_known: bool) -> Objective:
    """Of these, the first that fits the layer: as given, with any weight decay, and with any class weights too."""
    if l2_known:
        as_given = given.measured(layer)
        if as_given.step <= CLOSE:
            return as_given
    return _simplest_fit(layer, given, weights_known, any_smoothing=False)


def likeliest_smoothing(layer: LayerObjective, given: Objective, weights_known: bool) -> Objective:
    """The same, with any label smoothing too."""
    return _simplest_fit(layer, given, weights_known, any_smoothing=True)


def _simplest_fit(layer: LayerObjective, given: Objective, weights_known: bool, any_smoothing: bool) -> Objective:
    count = len(given.class_weights)
    one_group = np.zeros(count, dtype=int)
    found = _least_squares(layer, given, one_group, any_smoothing)
    if found.step <= CLOSE or weights_known or count * layer.theta.size >= _MOST_CELLS:
        return found
    present = np.unique(given.labels)
    group_of_class = one_group.copy()
    group_of_class[present] = np.arange(len(present))
    by_class = _least_squares(layer, given, group_of_class, any_smoothing)
    return by_class if CLEARLY * by_class.step < min(found.step, 1) else found


def _least_squares(layer: LayerObjective, given: Objective, groups: np.ndarray, any_smoothing: bool) -> Objective:
    """The weight decay, and a factor on the weights of each group of classes, that leave the least gradient."""
    decay_gradient = len(given.labels) * layer.theta.ravel()  # for each unit of l2

    def solve(gradients: np.ndarray) -> tuple[np.ndarray, float]:
        """l2 and the factors but the first, which is 1, and the size of the gradient that they leave."""
        columns = np.column_stack([decay_gradient, *gradients[1:]])
        unknowns = np.linalg.lstsq(columns, -gradients[0], rcond=None)[0]
        unknowns[0] = max(unknowns[0], 0)
        return unknowns, float(np.linalg.norm(columns @ unknowns + gradients[0]))

    if any_smoothing:
        plain = _gradients_by_group(layer, replace(given, smoothing=0), groups)
        change = _gradients_by_group(layer, replace(given, smoothing=1), groups) - plain
        best = minimize_scalar(lambda share: solve(plain + share * change)[1], bounds=(0, _MOST_SMOOTHING))
        given = replace(given, smoothing=float(best.x))
        gradients = plain + given.smoothing * change
    else:
        gradients = _gradients_by_group(layer, given, groups)

    unknowns, _ = solve(gradients)
    factors = np.array([1, *unknowns[1:]])
    if (factors <= 0).any():
        return replace(given, l2=0, step=np.inf)
    found = replace(given, class_weights=given.class_weights * factors[groups])
    scale = given.weights.sum() / found.weights.sum()
    found = replace(found, class_weights=found.class_weights * scale, l2=float(unknowns[0] * scale))
    return found.measured(layer)


def _gradients_by_group(layer: LayerObjective, given: Objective, groups: np.ndarray) -> np.ndarray:
    """(groups, parameters): the gradient of the part of the loss that each group of classes has."""
    targets = given.targets
    parts = (replace(layer, targets=targets * (groups == group), l2=0) for group in np.unique(groups))
    return np.stack([part.gradient().ravel() for part in parts])


def weight_decay(trained: Trained) -> float | None:
    """The weight decay under which the chosen layers are at a minimum, if there is one."""
    targets = trained.targets
    for block in blocks(len(trained.y), trained.batch_size):
        losses = objective.loss(trained.call(trained.module, trained.x[block]), targets[block])
        losses.backward(trained.weights[block] / len(trained.y))
    # An optimiser does not decay a parameter that the output never uses.
    used = [(parameter.data, parameter.grad) for parameter in trained.parameters.values() if parameter.grad is not None]
    trained.module.zero_grad()
    if not used:
        raise InputError("The output depends on none of the chosen parameters. Name others in `layers`.")
    theta = torch.cat([values.flatten() for values, _ in used])
    gradient = torch.cat([values.flatten() for _, values in used])
    if torch.cosine_similarity(theta, -gradient, dim=0) > 0.9:  # the loss pulls against the decay, and nowhere else
        return float(gradient.norm() / theta.norm())
    return None


def refuse_misnamed_classes(trained: Trained) -> None:
    """Refuse a model whose outputs fit its own training labels far better in another order."""
    losses = -objective.per_class(trained.logits(trained.x)).double().log_softmax(1)
    counts = trained.y.bincount(minlength=len(trained.classes))
    sums = losses.new_zeros(len(counts), len(counts)).index_add(0, trained.y, losses)
    means = sums / counts.clamp(min=1)[:, None]  # (labels, outputs)
    labels, outputs = linear_sum_assignment(as_array(means))
    as_named = means.trace()
    at_best = means[labels, outputs].sum()
    # An untrained model also does better in some order, but not by so much.
    if at_best < 0.7 * as_named and (as_named - at_best) * counts.double().median() > 20:
        raise InputError(
            "The model does worse than chance on some of its own training labels. If they were coded in another order, "
            f"pass classes={trained.classes[outputs.argsort()].tolist()}: the label of each output."
        )
