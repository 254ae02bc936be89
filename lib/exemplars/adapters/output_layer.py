"""The second check, for a torch model that ends in a plain output layer: which objective does that layer fit?"""

from dataclasses import replace
from typing import NamedTuple

from exemplars.adapters import training
from exemplars.adapters.network import Network
from exemplars.adapters.other_losses import fitting_loss
from exemplars.adapters.training import Objective
from exemplars.models.optimum import CLOSE, LayerObjective

_NEAR = 0.1  # past this Newton step, a model is not at a minimum of the objective
_EXACT = 2e-3  # a step under this is within the error of its estimate, so nothing can fit better
_FEWEST_EQUATIONS = 8
_LEAST_SPREAD = 0.1  # of a logit over the training rows
_BEYOND_DOUBT = 10  # another objective is taken for the true one only if its step is so many times smaller

# Short of a minimum, label smoothing shows as a step that it at least halves. A model that has hardly been trained
# looks smoothed too, but by more than anyone uses.
_SUSPECT = 2
_USUAL_SMOOTHING = (0.02, 0.3)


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
        smoothed = training.likeliest_smoothing(layer, stated, known.weights)
        certain_step = min(training.negligible_step(len(trained.y)), found.step / _BEYOND_DOUBT)
        if smoothed.step < certain_step and not known.smoothing:
            found = smoothed
            trained.adopt(replace(stated, smoothing=smoothed.smoothing))
        else:
            trained.influence_refusal = _refusal(layer, found, smoothed, known, certain_step)
    if trained.head is not None:
        _settle_head(trained, found, known, trained_alone)


def _tells_losses_apart(layer: LayerObjective) -> bool:
    """Any loss can fit a layer by chance if it has very few parameters, or gives all rows nearly the same logits."""
    equations = layer.features.shape[1] * (layer.targets.shape[1] - 1)
    return equations >= _FEWEST_EQUATIONS and layer.logits.std(axis=0).max() > _LEAST_SPREAD


def _refusal(layer: LayerObjective, found: Objective, smoothed: Objective, known: Known, certain_step: float) -> str:
    """Why the stated loss cannot be the one of training. It is empty where the model may only have stopped early."""
    smoothing = round(smoothed.smoothing, 2)
    if smoothed.step < certain_step and abs(smoothed.smoothing - found.smoothing) > 0.01:
        return f"The model was trained with label_smoothing={smoothing:g}, not {found.smoothing:g}. Pass wrap that."
    loss = fitting_loss(layer, found.labels, certain_step) if found.step > CLOSE else None
    if loss is not None:
        return (
            f"The model's output layer fits no cross-entropy, and is at the minimum of {loss}. Gradients of "
            "cross-entropy would not explain it. Use 'dm', 'knn', 'hardest' or 'random', which need none."
        )
    least, most = _USUAL_SMOOTHING
    looks_smoothed = found.step > _NEAR and _SUSPECT * smoothed.step < min(found.step, 1) and least <= smoothing <= most
    if looks_smoothed and not known.smoothing:
        return (
            f"The model fits no plain cross-entropy, and seems to have been trained with label smoothing of about "
            f"{smoothing:g}, which changes the signs of scores. Pass wrap its `label_smoothing`, or 0 if it had none."
        )
    return ""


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
