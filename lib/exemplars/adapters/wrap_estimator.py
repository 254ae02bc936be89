"""`wrap`, for a scikit-learn classifier."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from torch import Tensor, nn

from exemplars.adapters import convergence, pipelines
from exemplars.adapters.answers import Answers, best_answers
from exemplars.adapters.estimator import Estimator
from exemplars.adapters.logistic import FeatureRows, Logistic, l2_penalty, linear_layer
from exemplars.adapters.pipelines import Classifier
from exemplars.adapters.refitting import Train, refit_by
from exemplars.adapters.rows import Rows, arguments_of, batches
from exemplars.adapters.similarity import Similarity
from exemplars.adapters.training import Objective, refuse_misnamed_classes
from exemplars.errors import InputError
from exemplars.models import checks
from exemplars.models.trained import Data
from exemplars.support.arrays import as_array, with_columns

_BATCH_SIZE = 512
_NO_GRADIENTS = "This model has no gradients. Use 'dm', 'knn', 'hardest' or 'random', which need none."


def wrap_estimator(
    model: Classifier, x: Data, y: ArrayLike | None, weights: checks.Weights, retrain: Callable | None
) -> Estimator:
    """The arguments are those of `wrap`, and `weights` are the `sample_weight` of training."""
    if not hasattr(model, "classes_") or np.ndim(model.classes_[0]):
        raise InputError(
            f"{type(model).__name__} has no list of `classes_`. Pass a classifier of one label that has been fitted: "
            "regression is not supported."
        )
    if y is None:
        raise InputError("wrap needs the training labels: pass `y`.")
    classes = np.asarray(model.classes_)
    model = pipelines.without_searches(deepcopy(model))
    read = partial(_read, model, checks.column_names(x))
    rows = read(x, "The training inputs")
    (given,) = rows.arguments()
    positions = checks.positions_in(classes, checks.as_labels(y, len(rows)))
    sample_weights = checks.as_weights(weights, classes, positions)
    answers = best_answers(model, classes, rows)
    trained = Estimator(
        answers,
        rows,
        positions,
        classes,
        sample_weights,
        l2=0,
        checkpoints=[],
        row_names=checks.row_names(x),
        read=read,
        texts=_texts(given),
        influence_refusal=_NO_GRADIENTS,
        similarity=Similarity(model, given),
    )
    refuse_misnamed_classes(trained)

    penalty = l2_penalty(pipelines.last_step(model))
    if penalty is not None:
        try:
            trained, sample_weights = _with_gradients(trained, answers, penalty, weights is not None)
        except InputError as error:  # the explainers that need no gradient can still serve it
            trained.influence_refusal = str(error)
    if retrain is not None or pipelines.can_be_refitted(model):
        trained.refit = refit_by(_trainer(answers, rows, retrain), positions, sample_weights)
    return trained


def _read(model: Classifier, columns: list[Hashable] | None, x: Any, what: str = "The explananda") -> Rows:
    """A copy of some rows, if the model takes them."""
    from sklearn.utils import _safe_indexing  # in scikit-learn's public reference, despite its name

    if isinstance(x, str) or not (hasattr(x, "shape") or hasattr(x, "__len__")):
        raise InputError(f"{what} must be rows, such as a list of texts, not one {type(x).__name__}.")
    x = with_columns(x, columns)
    if sparse.issparse(x):
        x = x.tocsr()
    elif isinstance(x, Tensor):
        x = as_array(x)
    x = deepcopy(x)
    count = x.shape[0] if hasattr(x, "shape") else len(x)
    if not count:
        raise InputError(f"{what} are empty.")
    rows = Rows(lambda positions: (_safe_indexing(x, positions),), np.arange(count), _BATCH_SIZE)
    try:
        for batch in batches(rows):
            model.predict(*arguments_of(batch))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{what} are not what the model takes: {error}") from error
    return rows


def _texts(given: Any) -> np.ndarray | None:
    are_texts = getattr(given, "ndim", 1) == 1 and isinstance(next(iter(given)), str)
    return np.array(given, dtype=object) if are_texts else None


def _with_gradients(
    trained: Estimator, answers: Answers, penalty: float, weights_known: bool
) -> tuple[Logistic, Tensor]:
    """A logistic regression as a linear layer at its minimum, and the sample weights that it was fitted with."""
    model = answers.estimator
    steps = pipelines.transformers(model)
    labels = as_array(trained.y)
    sample_weights = as_array(trained.weights)
    class_weights = _class_weights(pipelines.last_step(model), labels, sample_weights)
    stated = Objective(labels, sample_weights, class_weights, l2=penalty / len(labels))

    (given,) = arguments_of(trained.x)
    fit, found = convergence.fit_and_objective(model, given, sample_weights, stated, weights_known)
    minimum = convergence.minimum(found.on(fit.layer))
    design = fit.design
    read_rows = trained.read

    def read(x: Data) -> FeatureRows:
        rows = read_rows(x)
        features = pipelines.transformed(steps, *arguments_of(rows))
        return FeatureRows(**vars(rows), all_features=design.matrix(features))

    logistic = Logistic(
        linear_layer(minimum.theta),
        FeatureRows(**vars(trained.x), all_features=minimum.features),
        trained.y,
        trained.classes,
        torch.tensor(found.weights),
        found.l2,
        checkpoints=[],
        row_names=trained.row_names,
        read=read,
        texts=trained.texts,
        damping=found.l2,
        similarity=trained.similarity,
        answers=answers,
        as_fitted=linear_layer(fit.layer.theta),
    )
    found_factors = torch.tensor(found.weights) / torch.tensor(stated.weights)
    return logistic, trained.weights * found_factors.nan_to_num(1)


def _class_weights(regression: Classifier, labels: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
    """What its `class_weight` amounts to. "balanced" balances the sample weights, and not the counts."""
    from sklearn.utils.class_weight import compute_class_weight

    classes = regression.classes_
    try:
        return compute_class_weight(
            regression.class_weight, classes=classes, y=classes[labels], sample_weight=sample_weights
        )
    except ValueError as error:  # some class has no row
        raise InputError(convergence.OFF_OPTIMUM) from error


def _trainer(original: Answers, x: Rows, retrain: Callable | None) -> Train:
    from sklearn import config_context, get_config
    from sklearn.dummy import DummyClassifier

    config = get_config()  # which a worker would not have

    def train(rows: np.ndarray, labels: Tensor, weights: Tensor, repeat: int) -> nn.Module:
        (part,) = x[rows].arguments()
        y = original.classes[as_array(labels)]
        if len(set(y)) == 1:  # which most estimators refuse
            return Answers(DummyClassifier().fit(part, y), original.classes, "predict")
        with config_context(**config):
            if retrain is None:
                model = pipelines.fitted_clone(original.estimator, part, y, as_array(weights), new_seeds=repeat > 0)
            else:
                model = retrain(part, y)
        return replace(original, estimator=model, follows_predict=False)

    return train
