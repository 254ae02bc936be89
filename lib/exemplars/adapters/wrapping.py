"""Bring an already trained model to the explainers."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from exemplars.adapters.pipelines import Classifier
from exemplars.adapters.refitting import all_seeded
from exemplars.adapters.wrap_estimator import wrap_estimator
from exemplars.adapters.wrap_network import wrap_network
from exemplars.errors import InputError
from exemplars.models import Trained
from exemplars.models.checks import Weights
from exemplars.models.trained import Data


@torch.inference_mode(False)
@all_seeded()
def wrap(
    model: nn.Module | Classifier,
    x: Data,
    y: ArrayLike | None = None,
    *,
    encode: Callable | None = None,
    weights: Weights = None,
    layers: str | Sequence[str] | None = None,
    l2: float | None = None,
    label_smoothing: float | None = None,
    checkpoints: Iterable[tuple[Mapping[str, Tensor], float]] = (),
    retrain: Callable | None = None,
    classes: ArrayLike | None = None,
    dtype: torch.dtype = torch.float64,
    device: str = "cpu",
) -> Trained:
    """Make a trained PyTorch, transformers or scikit-learn classifier ready for the explainers.

    The explainers get a copy, so your model and your random state are left alone. The keyword arguments other than
    `weights` and `retrain` are for PyTorch models. A scikit-learn estimator's settings are read from it.

    Parameters
    ----------
    model : torch.nn.Module or scikit-learn classifier
        A module that returns logits and was trained on cross-entropy, or a fitted estimator, Pipeline or search.
    x : array-like, dict, tuple, Dataset or DataLoader
        The training rows: an array, a DataFrame or a sparse matrix; a tuple or a dict of arrays, one for each of the
        model's arguments; a Dataset or a DataLoader; or a list of what `encode` or the estimator takes, such as texts.
    y : array-like of shape (rows,), optional
        The training labels. Leave them out if `x` holds them, as each row's last item or under the key "labels".
    encode : callable, optional
        A tokenizer, an image processor, or a function from a list of rows to the model's input.
    weights : array-like or dict, optional
        What multiplied the losses in training: a number for each row or for each class, or a dict from class to
        number. With a logit for each class, class weights count as in `nn.CrossEntropyLoss`, which divides by their
        sum. For an estimator, these are its `sample_weight`.
    layers : str or list of str, optional
        The names of the submodules to explain, "last" for the output layer, or "all". The default is every parameter
        that is not frozen.
    l2 : float, optional
        The weight decay of training. Left out, it is estimated for a model at its optimum, and is 1e-4 otherwise.
    label_smoothing : float, optional
        As given to `nn.CrossEntropyLoss`. Left out, it is estimated for an output layer at its optimum, and is 0
        otherwise.
    checkpoints : list of (state_dict, learning rate), optional
        Copies of the model's state during training, which TracIn needs.
    retrain : callable, optional
        Trains a new model, as Datamodels and faithfulness need. It gets part of `x`, in the same form, and those rows'
        labels: as positions in `classes` for a module, and as they are spelt for an estimator. For a module, an
        argument named `weights` gets the rows' weights. An estimator is cloned and fitted again by default.
    classes : array-like, optional
        The label of each output. The default is the outputs' numbers, a transformers model's `id2label`, or sorted
        order for strings.
    dtype : torch.float64 or torch.float32, default torch.float64
        The precision of the copy. A model that runs only in the other one, as after `.float()`, gets that.
    device : str, default "cpu"
        Where the copy works, such as "cuda". The model and the data may be anywhere, "mps" included.

    Returns
    -------
    Trained
        What every explainer, and `Study.from_model`, takes.

    Raises
    ------
    InputError
        If the model is not a classifier of one label, or if its output for a row cannot be reproduced.

    Examples
    --------
    >>> import exemplars as ex
    >>> from sklearn.linear_model import LogisticRegression
    >>> x, y = [[0.0], [1.0], [3.0], [4.0]], ["low", "low", "high", "high"]
    >>> trained = ex.wrap(LogisticRegression().fit(x, y), x, y)
    >>> ex.Influence(trained).top([[3.5]], 1, "supporters").indices.tolist()
    [[2]]

    A PyTorch model is wrapped in the same way.

    >>> from torch import nn
    >>> network = nn.Sequential(nn.Linear(1, 4), nn.ReLU(), nn.Linear(4, 2))
    >>> ex.wrap(network, x, y, layers="last", classes=["low", "high"])
    Trained(4 examples, 2 classes, 10 parameters)
    """
    checkpoints = list(checkpoints)
    if isinstance(model, nn.Module):
        return wrap_network(
            model, x, y, encode, weights, layers, l2, label_smoothing, checkpoints, retrain, classes, dtype, device
        )
    if not hasattr(model, "predict"):
        raise InputError(
            f"wrap takes a torch.nn.Module or a scikit-learn classifier, not {type(model).__name__}. "
            "For arrays alone, use fit."
        )
    for_torch: dict[str, object] = {
        "encode": encode,
        "layers": layers,
        "l2": l2,
        "label_smoothing": label_smoothing,
        "checkpoints": checkpoints or None,
        "classes": classes,
    }
    for name, value in for_torch.items():
        if value is not None:
            raise InputError(f"`{name}` is for torch models. An estimator's own settings are read from it.")
    return wrap_estimator(model, x, y, weights, retrain)
