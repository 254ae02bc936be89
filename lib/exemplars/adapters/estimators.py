"""A scikit-learn classifier as a module. A logistic regression becomes a linear layer, and so has gradients."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from exemplars import encoders
from exemplars.adapters.refitting import refit_by
from exemplars.adapters.rows import Rows, batches
from exemplars.adapters.training import likeliest_objective, refuse_misnamed_classes
from exemplars.adapters.wrapped import Wrapped
from exemplars.errors import InputError
from exemplars.models import checks, objective
from exemplars.models.optimum import CLOSE
from exemplars.support.arrays import as_array, dense, with_columns

_LEAST_PROBABILITY = 1e-3  # stands for zero, as when no tree of a forest votes for a class
_TOLERANCE = 1.5e-4  # by default scikit-learn stops once no entry of the mean gradient is over 1e-4
_NO_GRADIENTS = "This model has no gradients. Use 'dm', 'knn', 'hardest' or 'random', which need none."
_OFF_OPTIMUM = (
    "The logistic regression is not at its optimum on these rows, which influence assumes. Pass the rows and the "
    "`weights` (sample_weight) that it was fitted with, or let it converge: scale the features, raise max_iter or "
    "lower tol. After a step that resamples or cross-fits, such as TargetEncoder, wrap the last step with its own rows."
)


def wrap_estimator(model: Any, x: Any, y: Any, weights: Any, retrain: Callable | None) -> Wrapped:
    """`weights` are the `sample_weight` of its training."""
    if not hasattr(model, "predict"):
        raise InputError(
            f"wrap takes a torch.nn.Module or a scikit-learn classifier, not {type(model).__name__}. "
            "For arrays alone, use fit."
        )
    if not hasattr(model, "classes_") or np.ndim(model.classes_[0]):
        raise InputError(
            f"{type(model).__name__} has no list of `classes_`. Pass a classifier of one label that has been fitted: "
            "regression is not supported."
        )
    model, classes = _best(deepcopy(model)), np.asarray(model.classes_)
    read = partial(_read, model, checks.column_names(x))
    rows = read(x, "The training inputs")
    given = rows.arguments()[0]
    positions = checks.positions_in(classes, checks.as_labels(y, len(rows)))
    own = checks.as_weights(weights, classes, positions)
    steps, _, last = _steps(model)
    answers, features = _best_answers(model, classes, rows), _Features(steps, given, len(rows))
    trained = Wrapped(answers, rows, positions, classes, own, 0, [], read=read, vectors=features)
    trained.row_names, trained.obstacle = checks.row_names(x), _NO_GRADIENTS
    if getattr(given, "ndim", 1) == 1 and isinstance(next(iter(given)), str):
        trained.texts = np.array(given, dtype=object)
    refuse_misnamed_classes(trained)
    if (penalty := _l2_penalty(last)) is not None:
        own = own * _as_linear_layer(trained, last, features, penalty, weights is not None)
    if retrain or not any(_is_frozen(part) for part in _parts(model)):
        trained.refit = refit_by(_trainer(answers, rows, retrain), positions, own)
    return trained


@dataclass(eq=False, repr=False)
class _Answers(nn.Module):
    """An estimator's answers as logits, also for classes that a retrained one never saw."""

    estimator: Any
    classes: np.ndarray
    method: str
    threshold: float = 0
    strict: bool = False

    def __post_init__(self) -> None:
        super().__init__()

    def forward(self, x: Any) -> Tensor:
        known, floor = np.asarray(self.estimator.classes_), np.log(_LEAST_PROBABILITY)
        try:
            with np.errstate(divide="ignore"):
                values = np.asarray(getattr(self.estimator, self.method)(x))
        except ValueError as error:  # as from an encoder that was refitted without some category
            raise InputError(f"A retrained model cannot take these rows: {error}. Set its handle_unknown.") from error
        if self.method == "predict":
            values = values.reshape(-1, 1) == known
        if self.method in ("predict", "predict_proba"):
            values = np.log(values.astype(float).clip(_LEAST_PROBABILITY))
        own = torch.tensor(values.astype(float)).nan_to_num(neginf=floor)
        own = objective.per_class(own[:, None]) if own.ndim == 1 else own
        own[:, -1] -= self.threshold
        if self.strict:  # tied votes make `predict` differ from the largest output
            chosen = torch.tensor(np.reshape(self.estimator.predict(x), (-1, 1)) == known)
            own = (own.amax(1, keepdim=True) + 1e-9).where(chosen, own)
        logits = (own.amin(1, keepdim=True) + floor).repeat(1, len(self.classes))
        logits[:, pd.Index(self.classes).get_indexer(known).tolist()] = own
        return logits


class _Features(nn.Module):
    """What a pipeline's last step receives, as dense numbers, less a `centre`."""

    def __init__(self, steps: list[Any], train: Any, count: int) -> None:
        super().__init__()
        self.steps, self.count, self.centre = steps, count, torch.zeros(())
        made = self._transformed(train)
        if isinstance(made, pd.DataFrame) and made.select_dtypes(["number", "bool"]).shape != made.shape:
            steps.append(encoders.table_encoder(made))

    def forward(self, x: Any) -> Tensor:
        made = self._transformed(x)
        made = dense(made, self.count) if sparse.issparse(made) else made
        try:
            return torch.from_numpy(np.array(made, float, order="C")).nan_to_num() - self.centre
        except (TypeError, ValueError) as error:
            raise InputError(f"Similarity needs numbers, so encode the rows in a Pipeline ({error}).") from error

    def _transformed(self, x: Any) -> Any:
        return reduce(lambda rows, step: step.transform(rows), self.steps, x)


def _read(model: Any, columns: list | None, x: Any, what: str = "The explananda") -> Rows:
    from sklearn.utils import _safe_indexing  # in scikit-learn's public reference, despite its name

    if isinstance(x, str) or not (hasattr(x, "shape") or hasattr(x, "__len__")):
        raise InputError(f"{what} must be rows, such as a list of texts, not one {type(x).__name__}.")
    x = with_columns(x, columns)
    x = x.tocsr(copy=True) if sparse.issparse(x) else deepcopy(as_array(x) if isinstance(x, Tensor) else x)
    rows = Rows(
        lambda which: (_safe_indexing(x, which),), np.arange(x.shape[0] if hasattr(x, "shape") else len(x)), 512
    )
    try:
        for part in batches(rows) if len(rows) else [rows]:
            model.predict(*part.arguments())
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{what} are not what the model takes: {error}") from error
    return rows


def _steps(model: Any) -> tuple[list[Any], str, Any]:
    """A pipeline's transformers, the prefix that addresses its last step, and that step."""
    if not hasattr(model, "steps"):
        return [], "", model
    *steps, (name, last) = model.steps
    inner, prefix, last = _steps(last)
    return [step for _, step in steps if hasattr(step, "transform")] + inner, f"{name}__{prefix}", last


def _best(model: Any) -> Any:
    """With each search replaced by its best estimator."""
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        model.steps[-1] = model.steps[-1][0], _best(model.steps[-1][1])
    return model


def _parts(model: Any) -> list[Any]:
    return [model, *(model.get_params().values() if hasattr(model, "get_params") else ())]


def _is_frozen(part: Any) -> bool:
    """Whether this is a classifier that `fit` leaves as it is."""
    return (type(part).__name__ == "FrozenEstimator" and hasattr(part, "predict")) or getattr(part, "cv", 0) == "prefit"


def _best_answers(model: Any, classes: np.ndarray, rows: Rows) -> _Answers:
    """By the finest of the estimator's outputs that agrees with its predictions."""
    (x,) = rows[:: len(rows) // 2000 + 1].arguments()
    predicted = checks.positions_in(classes, np.ravel(model.predict(x)))
    for method in ("decision_function", "predict_log_proba", "predict_proba"):
        with suppress(AttributeError), np.errstate(divide="ignore"):
            values, answers = np.asarray(getattr(model, method)(x)), _Answers(model, classes, method)
            if values.shape[1:] not in ((), classes.shape) or not np.isfinite(values).all():
                continue
            if len(classes) == 2:  # a threshold that was moved lies between the odds of the two predictions
                odds = objective.contrasts(answers(x))[:, 0]
                low, high = odds.where(predicted == 0, -1e3).max(), odds.where(predicted == 1, 1e3).min()
                answers.threshold = min(max(0, float(low)), float(high)) if low < high else 0
            if (answers(x).argmax(1) == predicted).double().mean() > 0.9:
                return replace(answers, strict=True)
    return _Answers(model, classes, "predict")


def _l2_penalty(last: Any) -> float | None:
    """1 / C, if this is a logistic regression with an L2 penalty or none."""
    from sklearn.linear_model import LogisticRegression

    if not isinstance(last, LogisticRegression):
        return None
    penalty = getattr(last, "penalty", "deprecated")  # scikit-learn 1.8 replaced it by l1_ratio
    if penalty is None:
        return 0
    l1_ratio = np.ravel(getattr(last, "l1_ratio_", getattr(last, "l1_ratio", 0)))[0]
    if penalty == "l1" or (penalty != "l2" and l1_ratio):
        return None
    return 1 / float(np.ravel(last.C_ if hasattr(last, "C_") else last.C)[0])


def _as_linear_layer(trained: Wrapped, last: Any, features: _Features, penalty: float, weights_known: bool) -> Any:
    """Give the model gradients, and return the factor on its sample weights that the second check finds."""
    from sklearn.utils.class_weight import compute_sample_weight

    y, logits, x = trained.y, trained.logits(trained.x), trained.embed(trained.x)
    by_class = torch.tensor(compute_sample_weight(last.class_weight, trained.classes[y]))
    if last.class_weight == "balanced":  # which balances the sample weights, not the counts
        by_class = trained.weights.sum() / (len(trained.classes) * y.bincount(trained.weights)[y])
    weights = trained.weights * by_class
    features, constant = copy(features), float(last.intercept_scaling * last.fit_intercept)
    if free := last.fit_intercept and last.solver != "liblinear":
        # The intercept has no penalty. So its feature is made so large that the penalty on its weight is a
        # ten-millionth of its curvature, and the others are centred, which changes nothing but the intercept.
        p = logits.softmax(1)
        features.centre, curvature = x.mean(0), (weights @ (p * (1 - p))).min().clamp(1e-3)
        constant = max(1, float(1e7 * penalty / curvature) ** 0.5)
    slopes = torch.tensor(last.coef_.toarray() if sparse.issparse(last.coef_) else last.coef_).double()
    intercept = (torch.as_tensor(last.intercept_) + (slopes * features.centre).sum(1)) / (constant or 1)
    head = nn.Linear(x.shape[1] + 1, len(slopes), bias=False)
    head.weight.data = torch.column_stack([slopes, intercept])
    trained.module = nn.Sequential(features, nn.ConstantPad1d((0, 1), constant), head)
    trained.weights, trained.output_name, trained.obstacle = weights, "2", ""
    trained.l2 = trained.damping = penalty / len(y)
    trained.memo.clear()
    errors = objective.loss_by_logits(trained.logits(trained.x), y).T * weights
    gradient = torch.column_stack([errors @ x + penalty * slopes, errors.sum(1) * free])
    at_zero = (weights * (y - 0.5) @ x).norm() / 2 if last.solver == "liblinear" else 0  # its tolerance is relative
    if gradient.abs().max() < _TOLERANCE * max(weights.sum(), at_zero):
        return 1
    found = likeliest_objective(trained, weights_known, True).scaled_to(trained.l2)
    if found.step > min(CLOSE, 0.5 / len(y) ** 0.5):  # the step that unknown row weights leave shrinks with more rows
        trained.obstacle = _OFF_OPTIMUM
        return 1
    trained.weights = found.weights
    return (found.weights / weights).nan_to_num(1)


def _trainer(original: _Answers, x: Rows, retrain: Callable | None) -> Callable:
    from sklearn import config_context, get_config
    from sklearn.dummy import DummyClassifier

    config = get_config()  # which a worker would not have

    def train(rows: np.ndarray, labels: Tensor, weights: Tensor, repeat: int) -> nn.Module:
        (part,), y = x[rows].arguments(), original.classes[labels.numpy()]
        if len(set(y)) == 1:
            return _Answers(DummyClassifier().fit(part, y), original.classes, "predict")
        with config_context(**config):
            model = retrain(part, y) if retrain else _fitted_clone(original.estimator, part, y, weights, repeat)
        return replace(original, estimator=model, strict=False)

    return train


def _fitted_clone(original: Any, x: Any, y: np.ndarray, weights: Tensor, repeat: int) -> Any:
    import sklearn

    model = sklearn.clone(original, safe=False)
    for step in _parts(model):
        if repeat and hasattr(step, "random_state"):
            step.random_state = np.random.randint(2**31 - 1)
        if type(step).__name__ == "OneHotEncoder" and step.handle_unknown == "error":
            step.handle_unknown = "ignore"  # a subset may lack a category
    prefix = "" if sklearn.get_config()["enable_metadata_routing"] else _steps(model)[1]
    try:
        model.fit(x, y, **({f"{prefix}sample_weight": weights.numpy()} if (weights != 1).any() else {}))
    except (TypeError, ValueError) as error:
        raise InputError(f"The model cannot be refitted on part of its rows ({error}). Pass `retrain`.") from error
    return model
