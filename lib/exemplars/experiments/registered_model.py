"""A model that an entry of `MODELS` trains on a data set's features. Our head is the default entry."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from exemplars import datasets
from exemplars.adapters.refitting import all_seeded, refit_by
from exemplars.adapters.rows import Rows
from exemplars.adapters.wrapped import Wrapped
from exemplars.datasets import Dataset
from exemplars.errors import InputError, check_choice
from exemplars.experiments import options
from exemplars.experiments.features import features
from exemplars.experiments.model import Model
from exemplars.experiments.settings import Settings
from exemplars.models import Inputs, Trained, objective
from exemplars.models.modes import differentiating
from exemplars.models.registry import MODELS
from exemplars.support.arrays import as_array
from exemplars.support.cache import digest

_SMALL_ROWS = 500
_SEEDS_APART = 2**20  # between repeated retrainings, so that none has the seed of another study
_UNSEEN = float(np.log(1e-3))  # how far the logit of a class that a model never saw lies under its lowest logit
_TRAINED: WeakValueDictionary[tuple[Callable, str], Trained] = WeakValueDictionary()  # studies of one model share it


def registered_model(source: str | Dataset, settings: Settings) -> Model:
    """The model that `settings.model` names, on a data set or on the one of that name."""
    data = _loaded(source, settings)
    encoded = features(data, settings)
    l2 = settings.l2 or data.l2
    function = MODELS[settings.model]
    values = settings.flat() | {"l2": l2}
    taken = {name: values[check_choice(name, values, "setting in `takes`")] for name in options.listed(function)}
    trainer = Trainer(settings.model, function, settings.seed, taken)

    weights = None
    notes: tuple[str, ...] = ()
    if data.planted and trainer.takes_weights:
        weights = np.where(np.asarray(data.meets_rule), settings.rule_weight, 1)[data.train]
    elif data.planted and settings.rule_weight != 1:
        notes = (f"The model {settings.model!r} has no argument `weights`, so `rule_weight` has no effect on it.",)

    content = digest(encoded.x, data.labels, data.train, weights, settings.seed, taken)
    version = options.version(function)

    def train() -> Trained:
        trained = _TRAINED.get((function, content))
        if trained is None:
            trained = trainer.train(encoded.x[data.train], data.labels[data.train], weights)
            _TRAINED[function, content] = trained
        return trained

    return Model(
        data=data,
        source=source,
        features=encoded,
        l2=l2,
        train=train,
        inputs=lambda rows: encoded.x[rows],
        all_inputs=[encoded.x],
        key=None if version is None else digest(version, content),
        notes=notes,
    )


def _loaded(source: str | Dataset, settings: Settings) -> Dataset:
    if isinstance(source, Dataset):
        data = source
    else:
        data = datasets.load(source, settings.seed, settings.data_path, settings.breakers, settings.rule2)
    return datasets.shrunk(data, _SMALL_ROWS) if settings.small else data


@dataclass(frozen=True)
class Trainer:
    """Calls an entry of `MODELS`: once for the model, and again for each retraining."""

    name: str
    function: Callable[..., object]
    seed: int
    settings: dict[str, object]  # those that the function lists in `takes`

    @property
    def takes_weights(self) -> bool:
        """Whether the function can weigh the training rows."""
        return "weights" in signature(self.function).parameters

    def train(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Trained:
        """The model of these rows. A wrapped one is retrained by the same function, and one from `fit` by `fit`."""
        with all_seeded(self.seed), differentiating():
            trained = self._call(x, y, weights, self.seed)
        self._check_rows(trained, x, y)
        if not isinstance(trained, Wrapped):
            return trained
        # Relevance is measured on the features, so `knn` and `local` must see those, and not the model's last layer.
        trained.embed = _features_of  # type: ignore[method-assign]
        classes = trained.classes

        def retrain(rows: np.ndarray, labels: Tensor, row_weights: Tensor, repeat: int) -> nn.Module:
            new_y = classes[as_array(labels)]
            if len(set(new_y)) == 1:  # most libraries refuse to train on one class
                return _WithAllClasses(None, new_y[:1], classes)
            new_weights = None if weights is None else as_array(row_weights)
            other = self._call(x[rows], new_y, new_weights, self.seed + repeat * _SEEDS_APART)
            return _WithAllClasses(other, other.classes, classes)

        first_weights = torch.ones(len(y)) if weights is None else torch.as_tensor(weights)
        trained.refit = refit_by(retrain, trained.y, first_weights.to(trained.y.device))
        return trained

    def _call(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None, seed: int) -> Trained:
        keywords = self.settings | ({"weights": weights} if self.takes_weights else {})
        try:
            signature(self.function).bind(x, y, seed, **keywords)
        except TypeError as error:
            raise InputError(f"MODELS[{self.name!r}] must be a function of (x, y, seed): {error}.") from error
        trained = self.function(x.copy(), y.copy(), seed, **keywords)
        if not isinstance(trained, Trained):
            raise InputError(
                f"MODELS[{self.name!r}] must return the result of wrap or fit, not {type(trained).__name__}. "
                "End it with `return ex.wrap(model, x, y)`."
            )
        return trained

    def _check_rows(self, trained: Trained, x: np.ndarray, y: np.ndarray) -> None:
        """Refuse a model that holds other rows than it was given, since its scores would name the wrong examples."""
        same_labels = np.array_equal(trained.classes[as_array(trained.y)], y)
        try:
            same_rows = same_labels and torch.allclose(
                trained.logits(trained.inputs(x)), trained.logits(trained.x), rtol=1e-4, atol=1e-4
            )
        except InputError:  # it does not take rows of this shape
            same_rows = False
        if not same_rows:
            raise InputError(
                f"MODELS[{self.name!r}] must pass wrap or fit the `x` and `y` that it was given, in their order. "
                "Put any scaling or reshaping inside the model, as a step of a Pipeline or as a layer."
            )


def _features_of(x: Inputs) -> Tensor:
    (batch,) = x.arguments() if isinstance(x, Rows) else (x,)
    return torch.as_tensor(batch).double()


class _WithAllClasses(nn.Module):
    """A retrained model with a logit for each of the original's classes, though its rows may have lacked some.

    It keeps the module alone and lets the training rows go. With no model, it always predicts the one known class.
    """

    def __init__(self, trained: Trained | None, known: np.ndarray, classes: np.ndarray) -> None:
        super().__init__()
        self.module = None
        if trained is not None:
            self.module = trained.predictor if isinstance(trained, Wrapped) else trained.module
        self.columns = [classes.tolist().index(label) for label in known.tolist()]
        self.count = len(classes)

    def forward(self, x: Tensor | np.ndarray) -> Tensor:
        if self.module is None:
            known = torch.zeros(len(x), 1, dtype=torch.float64)
        else:
            known = objective.per_class(Wrapped.call(self.module, x))
        logits = (known.amin(1, keepdim=True) + _UNSEEN).repeat(1, self.count)
        logits[:, self.columns] = known
        return logits
