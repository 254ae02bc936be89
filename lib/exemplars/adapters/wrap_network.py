"""`wrap`, for a torch module."""

import inspect
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from exemplars.adapters import configs, training
from exemplars.adapters.calling import ExplanandaReader, Running, running_copy
from exemplars.adapters.copies import copied_checkpoints, private_copy
from exemplars.adapters.network import Network
from exemplars.adapters.output_layer import Known, check_output_layer
from exemplars.adapters.probing import probe, refuse_unknown_forward_pass
from exemplars.adapters.refitting import Train, refit_by
from exemplars.adapters.rows import moved
from exemplars.adapters.sources import Source, source
from exemplars.adapters.training import Objective
from exemplars.errors import InputError, check_number
from exemplars.models import checks
from exemplars.models.trained import Data
from exemplars.support.arrays import as_array
from exemplars.support.devices import check_device

_USUAL_L2 = 1e-4


def wrap_network(
    model: nn.Module,
    x: Data,
    y: ArrayLike | None,
    encode: Callable | None,
    weights: checks.Weights,
    layers: str | Sequence[str] | None,
    l2: float | None,
    label_smoothing: float | None,
    checkpoints: list[tuple[Mapping[str, Tensor], float]],
    retrain: Callable | None,
    classes: ArrayLike | None,
    dtype: torch.dtype,
    device: str,
) -> Network:
    """The arguments are those of `wrap`."""
    configs.refuse_other_tasks(model)
    encode = configs.encoder_for(encode, model)
    given = source(x, "The training inputs", encode)
    y = given.labels if y is None else y
    if y is None:
        raise InputError("wrap needs the training labels: pass `y`, or a Dataset whose rows end with their label.")
    labels = checks.as_labels(y, len(given.rows))

    running = running_copy(model, given, checks.check_dtype(dtype), check_device(device))
    refuse_unknown_forward_pass(running.module, running.rows, running.logits)
    outputs = running.logits.shape[1]
    names = _class_names(model, labels, classes, max(2, outputs))
    positions = checks.positions_in(names, labels).to(running.logits.device)
    loss_weights = checks.as_weights(weights, names, positions)
    row_weights, class_weights = _row_and_class_weights(weights, given, names, positions, outputs)
    stated = Objective(
        as_array(positions),
        row_weights,
        class_weights,
        l2=_USUAL_L2 if l2 is None else check_number(l2, "l2", 0),
        smoothing=0 if label_smoothing is None else check_number(label_smoothing, "label_smoothing", 0, 0.99),
    )

    trained = Network(
        running.module,
        running.rows,
        positions,
        names,
        loss_weights.to(running.dtype),
        stated.l2,
        copied_checkpoints(running.module, checkpoints),
        row_names=checks.row_names(x),
        read=ExplanandaReader(running.module, given.rows[:1], running.passing, checks.column_names(x), encode),
        texts=given.texts,
    )
    trained.memo["logits"] = running.logits
    trained.adopt(stated)
    probe(trained, layers)
    training.refuse_misnamed_classes(trained)

    if trained.output is not None:
        trainable = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
        in_output_layer = sum(parameter.numel() for parameter in trained.output.parameters())
        known = Known(weights is not None, l2 is not None, label_smoothing is not None)
        check_output_layer(trained, stated, known, trained_alone=trainable <= in_output_layer)
    if trained.head is None:
        found_l2 = training.weight_decay(trained)
        if l2 is None and found_l2:
            trained.l2 = found_l2
    if retrain is not None:
        trained.refit = refit_by(_trainer(retrain, model, given, running, positions), positions, loss_weights)
    return trained


def _class_names(model: nn.Module, labels: np.ndarray, classes: ArrayLike | None, count: int) -> np.ndarray:
    if classes is not None:
        names = np.asarray(classes)
    elif labels.dtype.kind in "biuf":
        names = np.arange(count)
    else:
        names = np.asarray(configs.class_names(model) or np.unique(labels))
    if len(names) != count:
        raise InputError(
            f"The model tells {count} classes apart, not {len(names)}: {names[:10].tolist()}. Pass `classes`, the "
            "label of each output in order."
        )
    return names


def _row_and_class_weights(
    weights: checks.Weights, given: Source, classes: np.ndarray, positions: Tensor, outputs: int
) -> tuple[np.ndarray, np.ndarray]:
    """The user's weights as one or the other. How often a loader draws a row is part of that row's weight."""
    row_weights = np.ones(len(positions)) if given.weights is None else given.weights
    class_weights = np.ones(len(classes))
    one_for_each_class = weights is not None and np.shape(as_array(weights)) == classes.shape != positions.shape
    if isinstance(weights, Mapping) or one_for_each_class:
        class_weights = as_array(checks.as_weights(weights, classes, torch.arange(len(classes))))
        if outputs > 1:  # nn.CrossEntropyLoss divides by the rows' summed weight, and pos_weight does not
            class_weights = class_weights / np.average(class_weights[as_array(positions)], weights=row_weights)
    else:
        row_weights = row_weights * as_array(checks.as_weights(weights, classes, positions))
    return row_weights, class_weights


def _trainer(retrain: Callable, model: nn.Module, given: Source, running: Running, old_labels: Tensor) -> Train:
    """Arrays reach `retrain` on the device of the user's model, and those of real numbers in its precision."""
    parameters = inspect.signature(retrain).parameters
    required = [name for name, each in parameters.items() if each.default is each.empty and name != "weights"]
    like = next(model.parameters()).new_empty(0)
    is_plain_array = isinstance(running.rows, Tensor) and given.labels is None
    take = running.rows.__getitem__ if is_plain_array else given.take
    holds_labels = given.is_data_set and not is_plain_array
    dtype = running.dtype
    device = running.logits.device

    def train(rows: np.ndarray, labels: Tensor, weights: Tensor, repeat: int) -> nn.Module:
        if holds_labels and not labels.equal(old_labels[rows]):
            raise InputError("The labels inside a Dataset cannot be changed. Pass wrap arrays.")
        arguments = [moved(take(rows), like)]
        if not holds_labels or len(required) != 1:
            arguments.append(moved(labels, like))
        keywords = {}
        if "weights" in parameters:
            keywords["weights"] = moved(weights, like.to(torch.promote_types(like.dtype, torch.float32)))
        retrained = retrain(*arguments, **keywords)
        if not isinstance(retrained, nn.Module):
            raise InputError(f"`retrain` must return the trained module, not {type(retrained).__name__}.")
        return private_copy(retrained, dtype, device)

    return train
