"""Bring an already trained model to the explainers."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from exemplars.adapters import configs
from exemplars.adapters.estimators import wrap_estimator
from exemplars.adapters.probing import checked_logits, private_copy, probe
from exemplars.adapters.refitting import all_seeded, refit_by
from exemplars.adapters.rows import Rows, moved
from exemplars.adapters.sources import source
from exemplars.adapters.training import likeliest_objective, refuse_misnamed_classes, weight_decay
from exemplars.adapters.wrapped import Wrapped
from exemplars.errors import InputError, check_number
from exemplars.models import Inputs, Trained, checks
from exemplars.models.trained import Checkpoint
from exemplars.support.arrays import with_columns
from exemplars.support.devices import check_device

_USUAL_L2, _FEW = 1e-4, 8
_NEAR = 0.1  # past this Newton step, a model is not at a minimum of any objective that we can find


@torch.inference_mode(False)
@all_seeded()
def wrap(
    model: Any,
    x: Any,
    y: Any = None,
    *,
    encode: Callable | None = None,
    weights: Any = None,
    layers: str | Sequence[str] | None = None,
    l2: float | None = None,
    checkpoints: Sequence[tuple[Mapping[str, Tensor], float]] = (),
    retrain: Callable[..., Any] | None = None,
    classes: Sequence[Any] | None = None,
    dtype: torch.dtype = torch.float64,
    device: str = "cpu",
) -> Trained:
    """A torch classifier that returns logits, or a scikit-learn classifier, with its training data.

    The explainers get a copy. All but `weights` and `retrain` are for torch models alone.

    x: an array; a dict or tuple of arrays; a Dataset or DataLoader, which may hold `y`; or what `encode` takes.
    encode: a tokenizer, or a function from a list of rows to the model's input.
    weights: those that multiplied the losses in training, by row or by class. With a logit for each class,
        class weights count as in `nn.CrossEntropyLoss`, which divides by their sum.
    layers: the names of the submodules to work on, "last" for the output layer, or "all". The default is
        every parameter that is not frozen.
    l2: the weight decay of training. For a model at its optimum it is estimated if left out, and so are an output
        layer's class weights. Otherwise the default is 1e-4.
    checkpoints: (state_dict, learning rate) pairs, for TracIn.
    retrain: trains a new model on part of `x`, given in the same form, and on those rows' class positions.
        It also gets their `weights` if it has an argument of that name.
    classes: the label of each output. The default is the outputs' numbers, a config's `id2label`, or sorted
        order for strings.
    """
    if not isinstance(model, nn.Module):
        unused = {"encode": encode, "layers": layers, "l2": l2, "checkpoints": checkpoints or None, "classes": classes}
        if hasattr(model, "predict") and (given_too := [name for name, v in unused.items() if v is not None]):
            raise InputError(f"`{given_too[0]}` is for torch models. An estimator's own settings are read from it.")
        return wrap_estimator(model, x, y, weights, retrain)
    configs.refuse_other_tasks(model)
    encode, where = configs.encoder_for(encode, model), check_device(device)
    given = source(x, "The training inputs", encode)
    if y is None and given.labels is None:
        raise InputError("wrap needs the training labels: pass `y`, or a Dataset whose rows end with their label.")
    labels = checks.as_labels(given.labels if y is None else y, len(given.rows))
    module, rows = private_copy(model, checks.check_dtype(dtype)).to(where), given.rows
    # Whole numbers are token ids only to a model that looks them up.
    looks_up = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in model.modules())
    if isinstance(rows, Tensor):
        rows = rows.to(where, dtype if rows.is_floating_point() or not looks_up else rows.dtype)
    logits = checked_logits(module, rows, given.few(_FEW), "Give a model of several inputs a tuple or a dict of them.")
    names = _class_names(labels, classes, max(2, logits.shape[1]), configs.own_classes(model))
    positions = checks.positions_in(names, labels).to(where)
    loss_weights = checks.as_weights(weights, names, positions)
    by_class = isinstance(weights, Mapping) or np.shape(weights) == names.shape != labels.shape
    row_weights = loss_weights / (loss_weights.mean() if by_class and logits.shape[1] > 1 else 1)
    trained = Wrapped(
        module,
        rows,
        positions,
        names,
        (row_weights * row_weights.new_tensor(1 if given.weights is None else given.weights)).to(dtype),
        check_number(_USUAL_L2 if l2 is None else l2, "l2", 0),
        _checkpoints(module, list(checkpoints)),
        row_names=checks.row_names(x),
        read=partial(_read, module, rows[:1], checks.column_names(x), encode),
        texts=given.texts,
    )
    trained.memo["_logits"] = logits
    probe(trained, layers)
    if trained.head:
        trained_alone = sum(p.numel() for p in model.parameters() if p.requires_grad) <= trained.n_parameters
        _settle_objective(trained, weights is not None, l2 is not None, trained_alone)
    elif (found := weight_decay(trained)) and l2 is None:
        trained.l2 = found
    refuse_misnamed_classes(trained)
    if retrain is not None:
        take = rows.__getitem__ if given.labels is None and isinstance(rows, Tensor) else given.take
        like = next(model.parameters()).new_empty(0)
        trained.refit = refit_by(_trainer(retrain, take, like, positions, dtype), positions, loss_weights.float())
    return trained


def _settle_objective(trained: Wrapped, weights_known: bool, l2_known: bool, trained_alone: bool) -> None:
    """An output layer at an optimum gets that objective.

    On fixed features, stopping early amounts to a weight decay, so a layer that was trained alone is damped by that.
    """
    found = likeliest_objective(trained, weights_known, l2_known)
    trained.damping = max(trained.l2, found.l2) if trained_alone else trained.l2
    if found.step < _NEAR:
        found = found.scaled_to(trained.l2) if l2_known and found.weights.std() else found
        trained.l2, trained.damping = trained.l2 if l2_known else found.l2, found.l2
        trained.weights = found.weights.to(trained.weights)


def _read(module: nn.Module, example: Inputs, columns: Any, encode: Callable | None, x: Any) -> Inputs:
    arguments = example.arguments() if isinstance(example, Rows) else (example,)
    given = source(with_columns(x, columns), "The explananda", encode, len(arguments))
    if isinstance(example, Rows) or isinstance(given.rows, Rows):
        few = given.rows[given.few(4)]
        checked_logits(module, few, range(len(few)), "The explananda must be in the form of the training inputs.")
        own = few.arguments() if isinstance(few, Rows) else ()
        if isinstance(arguments, dict) and (missing := [name for name in arguments if name not in own]):
            raise InputError(f"The explananda lack the training inputs {missing}.")
    return given.rows


def _class_names(labels: np.ndarray, classes: Sequence[Any] | None, outputs: int, own: Any) -> np.ndarray:
    default = np.arange(outputs) if labels.dtype.kind in "biuf" else own or np.unique(labels)
    names = np.asarray(default if classes is None else classes)
    if len(names) != outputs:
        raise InputError(
            f"The model tells {outputs} classes apart, not {len(names)}: {names[:10].tolist()}. Pass `classes`, the "
            "label of each output in order."
        )
    return names


def _checkpoints(module: nn.Module, entries: list) -> list[Checkpoint]:
    kept, storages = [], set()
    for entry in entries:
        copy = private_copy(module, next(module.parameters()).dtype)
        try:
            state, rate = entry
            copy.load_state_dict({name.replace("_orig_mod.", ""): values for name, values in state.items()})
        except (AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Each checkpoint must be a (state_dict, learning rate) pair of this model: {error}"
            ) from error
        kept.append(Checkpoint(copy.state_dict(), check_number(rate, "A checkpoint's learning rate", 0)))
        storages.add(tuple(values.data_ptr() for values in state.values() if isinstance(values, Tensor)))
    alike = all(state[name].equal(kept[0].state[name]) for state, _ in kept for name, _ in module.named_parameters())
    if len(storages) < len(kept) or (alike and len(kept) > 1):
        raise InputError(
            "Several checkpoints hold the same weights, so TracIn would see one model. state_dict() is a view that "
            "training goes on changing: keep copy.deepcopy(model.state_dict())."
        )
    return kept


def _trainer(retrain: Callable, take: Callable, like: Tensor, old: Tensor, dtype: torch.dtype) -> Callable:
    """Arrays reach `retrain` on the device of the user's model, and those of real numbers in its precision."""
    wanted = inspect.signature(retrain).parameters
    needed = [name for name, p in wanted.items() if p.default is p.empty and name != "weights"]

    def train(rows: np.ndarray, y: Tensor, weights: Tensor, _: int) -> nn.Module:
        part, labels = moved(take(rows), like), [y.to(like.device)]
        if isinstance(part, Dataset | DataLoader):
            if not y.equal(old[rows]):
                raise InputError("The labels inside a Dataset cannot be changed. Pass wrap arrays.")
            labels = [] if len(needed) == 1 else labels
        model = retrain(part, *labels, **({"weights": weights.to(like.device)} if "weights" in wanted else {}))
        if not isinstance(model, nn.Module):
            raise InputError(f"`retrain` must return the trained module, not {type(model).__name__}.")
        return private_copy(model, dtype)

    return train
