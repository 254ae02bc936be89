"""The second check, for a torch model that ends in a plain output layer: which objective does that layer fit?"""

from dataclasses import replace
from typing import NamedTuple

from exemplars.adapters import training
from exemplars.adapters.network import Network
from exemplars.adapters.other_losses import fitting_loss
from exemplars.adapters.training import Objective
from exemplars.errors import InputError
from exemplars.models.optimum import CLOSE, LayerObjective

_NEAR = 0.1  # past this Newton step, a model is not at a minimum of the objective
_EXACT = 2e-3  # a step under this is within the error of its estimate, so nothing can fit better
_FEWEST_EQUATIONS = 8
_LEAST_SPREAD = 0.1  # of a logit over the training rows
_BEYOND_DOUBT = 10  # another objective is taken for the true one only if its step is so many times smaller

_LEAST_SMOOTHING = 0.01
_MOST_USUAL_SMOOTHING = 0.22  # a model that has hardly been trained looks smoothed too, but by more than is usual


class Known(NamedTuple):
    """Which parts of the objective the user has stated. The others are defaults."""

    weights: bool
    l2: bool
    smoothing: bool


def check_output_layer(trained: Network, stated: Objective, known: Known, trained_alone: bool) -> None:
    """Give the model the objective that its output layer fits, or refuse it gradients if that is not one of ours.

    `trained_alone` says whether all the other layers were frozen in training.
    """
    layer = LayerObjective.of(trained)
    found = training.likeliest_objective(layer, stated, known.weights, known.l2)
    if found.step > _EXACT and _tells_losses_apart(layer):
        try:
            found = _with_true_loss(layer, stated, found, known, trained_alone)
        except InputError as error:  # the explainers that need no gradient can still serve it
            trained.influence_refusal = str(error)
        trained.adopt(replace(stated, smoothing=found.smoothing))
    if trained.head is not None:
        _settle_head(trained, found, known, trained_alone)


def _with_true_loss(
    layer: LayerObjective, stated: Objective, found: Objective, known: Known, trained_alone: bool
) -> Objective:
    """`found`, the best fit of the stated loss, unless label smoothing or another loss explains the layer."""
    certain_step = min(training.negligible_step(len(stated.labels)), found.step / _BEYOND_DOUBT)
    smoothed = training.likeliest_smoothing(layer, stated, known.weights)
    smoothing = round(smoothed.smoothing, 2)
    if smoothed.step < certain_step and abs(smoothed.smoothing - stated.smoothing) >= _LEAST_SMOOTHING:
        if known.smoothing:
            raise InputError(
                f"The model was trained with label_smoothing={smoothing:g}, not {stated.smoothing:g}. Pass wrap that."
            )
        return smoothed
    other_loss = fitting_loss(layer, stated.labels, certain_step) if found.step > CLOSE else None
    if other_loss is not None:
        raise InputError(
            f"The model's output layer fits no cross-entropy, and is at the minimum of {other_loss}. Gradients of "
            "cross-entropy would not explain it. Use 'dm', 'knn', 'hardest' or 'random', which need none."
        )
    if not known.smoothing and _looks_smoothed(found, smoothed, trained_alone):
        raise InputError(
            "The model fits no plain cross-entropy, and seems to have been trained with label smoothing of about "
            f"{smoothing:g}, which changes the signs of scores. Pass wrap its `label_smoothing`, or 0 if it had none."
        )
    return found


def _tells_losses_apart(layer: LayerObjective) -> bool:
    """Any loss can fit a layer by chance if it has very few parameters, or gives all rows nearly the same logits."""
    equations = layer.features.shape[1] * (layer.targets.shape[1] - 1)
    return equations >= _FEWEST_EQUATIONS and layer.logits.std(axis=0).max() > _LEAST_SPREAD


def _looks_smoothed(plain: Objective, smoothed: Objective, trained_alone: bool) -> bool:
    """Whether label smoothing fits a model that is short of its minimum far better than none does.

    Under smoothing, hidden layers learn to give most rows the same margin, and stopping early does not do that. A layer
    on fixed features only shrinks either way, so it must be all but at the smoothed minimum.
    """
    if trained_alone and smoothed.step > CLOSE:
        return False
    fits_better = plain.step > _NEAR and training.CLEARLY * smoothed.step < min(plain.step, 1)
    return fits_better and _LEAST_SMOOTHING <= smoothed.smoothing <= _MOST_USUAL_SMOOTHING


def _settle_head(trained: Network, found: Objective, known: Known, trained_alone: bool) -> None:
    """An output layer at an optimum gets that objective.

    On fixed features, stopping early amounts to a weight decay, so a layer that was trained alone is damped by that.
    """
    if found.step >= _NEAR:
        trained.damping = max(trained.l2, found.l2) if trained_alone else trained.l2
        return
    if not known.l2:
        trained.l2 = found.l2
    elif found.weights.std() > 1e-9:  # the found weights are known only up to a factor, which the stated l2 settles
        found = found.scaled_to(trained.l2)
    trained.adopt(found)
    trained.damping = found.l2
