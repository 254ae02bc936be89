"""Bring an already trained model to the explainers."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.errors import InputError, check_number
from exemplars.models import checks
from exemplars.models.estimators import wrap_estimator
from exemplars.models.probing import choose_parameters, private_copy, probe
from exemplars.models.randomness import seeded
from exemplars.models.rows import Inputs, Rows, forward
from exemplars.models.sources import encoder_for, source
from exemplars.models.trained import Checkpoint, Refit, Trained
from exemplars.support.arrays import fingerprint
from exemplars.support.devices import check_device


@torch.inference_mode(False)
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
    weights: those that multiplied the losses in training, by row or by class.
    layers: the names of the submodules to work on, "last" for the output layer, or "all". The default is
        every parameter that is not frozen.
    l2: the weight decay of training; 1e-4 if left out.
    checkpoints: (state_dict, learning rate) pairs, for TracIn.
    retrain: trains a new model on part of `x`, given in the same form, and on those rows' class positions.
        It also gets their `weights` if it has an argument of that name.
    classes: the label of each output. The default is the outputs' numbers, or sorted order for strings.
    """
    if not isinstance(model, nn.Module):
        torch_only = {
            "encode": encode,
            "layers": layers,
            "l2": l2,
            "checkpoints": checkpoints or None,
            "classes": classes,
        }
        if hasattr(model, "predict") and (given_too := [name for name, v in torch_only.items() if v is not None]):
            raise InputError(f"`{given_too[0]}` is for torch models. An estimator's own settings are read from it.")
        return wrap_estimator(model, x, y, weights, retrain)
    encode, where = encoder_for(encode, model), check_device(device)
    given = source(x, "The training inputs", encode)
    if y is None and given.labels is None:
        raise InputError("wrap needs the training labels: pass `y`, or a Dataset whose rows end with their label.")
    labels = checks.as_labels(given.labels if y is None else y, len(given.rows))
    module, rows, take = private_copy(model, checks.check_dtype(dtype)).to(where), given.rows, given.take
    if isinstance(rows, Tensor):
        # Whole numbers are token ids only to a model that looks them up.
        if rows.is_floating_point() or not any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in model.modules()):
            own = next(model.parameters(), rows).dtype
            take = rows.to(own).__getitem__ if given.labels is None else take
            rows = rows.to(dtype)
        rows = rows.to(where)
    with seeded():
        outputs, output_layer = probe(module, rows[:8])
        choose_parameters(module, layers, output_layer, rows[:2])
    names = _class_names(labels, classes, max(2, outputs), getattr(getattr(model, "config", None), "id2label", None))
    position = {name: index for index, name in enumerate(names.tolist())}
    positions = torch.tensor([position[label] for label in labels.tolist()])
    weights = checks.as_weights(given.weights if weights is None else weights, names, positions)
    return Trained(
        module,
        rows,
        positions.to(where),
        names,
        weights.to(where, dtype),
        check_number(1e-4 if l2 is None else l2, "l2", 0),
        output_layer,
        _checkpoints(module, checkpoints),
        partial(_read, module, rows[:1], checks.column_names(x), encode),
        None if retrain is None else Refit(partial(_refit, retrain, take, positions, weights.float(), dtype)),
        texts=given.texts,
        row_names=checks.row_names(x),
    )


def _read(module: nn.Module, example: Inputs, columns: Any, encode: Callable | None, x: Any) -> Inputs:
    arguments = example.arguments() if isinstance(example, Rows) else (example,)
    arity = len(arguments) if isinstance(arguments, tuple) else None
    x = checks.with_columns(x, columns)
    rows = source(
        list(x) if arity == 1 and isinstance(x, tuple) and len(x) > 1 else x, "The explananda", encode, arity
    ).rows
    if isinstance(example, Tensor) and isinstance(rows, Tensor):
        return checks.read_like(example, None, rows)
    try:
        forward(module, rows[:2])
    except (RuntimeError, TypeError, IndexError, AttributeError, ValueError) as error:
        raise InputError(
            f"The explananda must be in the form of the training inputs. The model raised: {error}"
        ) from error
    own = rows[:1].arguments() if isinstance(rows, Rows) else (rows,)
    if isinstance(arguments, dict) and (missing := [name for name in arguments if name not in own]):
        raise InputError(f"The explananda lack the training inputs {missing}.")
    return rows


def _class_names(labels: np.ndarray, classes: Sequence[Any] | None, outputs: int, named: Any) -> np.ndarray:
    if classes is None and isinstance(named, dict) and set(labels.tolist()) <= set(named.values()):
        classes = [named[output] for output in sorted(named)]  # a transformers model knows its own
    default = np.arange(outputs) if labels.dtype.kind in "biuf" else np.unique(labels)
    names = default if classes is None else np.asarray(classes)
    if len(names) != outputs or not set(labels.tolist()) <= set(names.tolist()):
        raise InputError(
            f"The model tells {outputs} classes apart, and the labels are {np.unique(labels)[:10].tolist()}. "
            "Pass `classes`, the label of each output in order."
        )
    return names


def _checkpoints(module: nn.Module, entries: Any) -> list[Checkpoint]:
    kept = []
    for entry in entries:
        copy = deepcopy(module)
        try:
            state, rate = entry
            copy.load_state_dict(state)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Each checkpoint must be a (state_dict, learning rate) pair of this model: {error}"
            ) from error
        kept.append(Checkpoint(copy.state_dict(), check_number(rate, "A checkpoint's learning rate", 0)))
    names = [name for name, _ in module.named_parameters()]
    if len(kept) > 1 and all(a.state[name].equal(b.state[name]) for a, b in pairwise(kept) for name in names):
        warnings.warn(
            "The checkpoints all hold the same weights, so TracIn sees one model. state_dict() is a view that "
            "training goes on changing: keep copy.deepcopy(model.state_dict()).",
            stacklevel=4,
        )
    return kept


def _refit(
    retrain: Callable, take: Callable, y: Tensor, weights: Tensor, dtype: torch.dtype, keep: np.ndarray, repeat: int
) -> list[nn.Module]:
    rows, wanted = np.flatnonzero(keep[0]), inspect.signature(retrain).parameters
    with seeded(fingerprint(keep.tobytes()) + repeat), torch.inference_mode(False), torch.enable_grad():
        part = take(rows)
        needed = [p for name, p in wanted.items() if p.default is p.empty and name != "weights"]
        holds_labels = isinstance(part, torch.utils.data.Dataset | torch.utils.data.DataLoader) and len(needed) == 1
        model = retrain(
            part, *([] if holds_labels else [y[rows]]), **({"weights": weights[rows]} if "weights" in wanted else {})
        )
    if not isinstance(model, nn.Module):
        raise InputError(f"`retrain` must return the trained module, not {type(model).__name__}.")
    return [private_copy(model, dtype)]
