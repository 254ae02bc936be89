"""A scikit-learn classifier as a module. A logistic regression becomes a linear layer, and so has gradients."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from exemplars import encoders
from exemplars.errors import InputError
from exemplars.models import checks, objective
from exemplars.models.randomness import seeded
from exemplars.models.rows import Rows, batches, forward
from exemplars.models.trained import Refit, Trained
from exemplars.support.arrays import as_array, fingerprint

_LEAST_PROBABILITY = 1e-3  # stands for zero, as when no tree of a forest votes for a class


def wrap_estimator(model: Any, x: Any, y: Any, weights: Any, retrain: Callable | None) -> Trained:
    """`weights` are the `sample_weight` of its training."""
    if not hasattr(model, "predict"):
        raise InputError(
            f"wrap takes a torch.nn.Module or a scikit-learn classifier, not {type(model).__name__}. "
            "For arrays alone, use fit."
        )
    if not hasattr(model, "classes_"):
        raise InputError(f"{type(model).__name__} has no `classes_`. Pass a classifier that has been fitted.")
    model, classes = deepcopy(getattr(model, "best_estimator_", model)), np.asarray(model.classes_)
    read = partial(_read, model, checks.column_names(x))
    rows = read(x, "The training inputs")
    given = rows.arguments()[0]
    labels = checks.as_labels(y, len(rows))
    positions = torch.tensor(
        pd.Index(classes).get_indexer(labels.astype(classes.dtype) if labels.dtype == bool else labels)
    )
    if (positions < 0).any():
        raise InputError(f"The label {labels[int(positions.argmin())]!r} is not among the model's, {classes.tolist()}.")
    own = checks.as_weights(weights, classes, positions)
    steps, last = _steps(model)
    module = _Answers(model, classes, _best_method(model, rows), strict=True)
    features = _Features(steps, given, len(rows))
    refit = Refit(partial(_refit, module, rows, classes[positions], None if weights is None else own.numpy(), retrain))
    texts = (
        np.array(given, dtype=object) if getattr(given, "ndim", 1) == 1 and isinstance(next(iter(given)), str) else None
    )
    trained = Trained(module, rows, positions, classes, own, 0, None, [], read, refit, features.of_rows)
    trained.texts, trained.row_names = texts, checks.row_names(x)
    if (penalty := _l2_penalty(last)) is not None:
        _as_linear_layer(trained, last, features, penalty)
    return trained


class _Answers(nn.Module):
    """An estimator's answers as logits, also for classes that a retrained one never saw."""

    def __init__(self, estimator: Any, classes: np.ndarray, method: str, strict: bool = False) -> None:
        super().__init__()
        self.estimator, self.classes, self.method, self.strict = estimator, classes, method, strict

    def forward(self, x: Any) -> Tensor:
        known = np.asarray(self.estimator.classes_)
        with np.errstate(divide="ignore"):
            values = np.asarray(getattr(self.estimator, self.method)(x))
        if self.method == "predict":
            values = values.reshape(-1, 1) == known
        if self.method in ("predict", "predict_proba"):
            values = np.log(values.astype(float).clip(_LEAST_PROBABILITY))
        own = torch.tensor(values.astype(float)).nan_to_num(neginf=-745)
        own = objective.per_class(own[:, None]) if own.ndim == 1 else own
        if self.strict:  # tied votes and tuned thresholds make `predict` differ from the largest output
            chosen = torch.tensor(np.reshape(self.estimator.predict(x), (-1, 1)) == known)
            own = (own.amax(1, keepdim=True) + 1e-9).where(chosen, own)
        logits = (own.amin(1, keepdim=True) + np.log(_LEAST_PROBABILITY)).repeat(1, len(self.classes))
        logits[:, pd.Index(self.classes).get_indexer(known).tolist()] = own
        return logits


class _Features:
    """What a pipeline's last step receives, as dense numbers."""

    def __init__(self, steps: list[Any], train: Any, count: int) -> None:
        self.steps, self.count, self.table = steps, count, None
        made = self._transformed(train)
        if isinstance(made, pd.DataFrame) and made.select_dtypes(["number", "bool"]).shape != made.shape:
            self.table = encoders.table_encoder(made)

    def __call__(self, x: Any) -> Tensor:
        made = self._transformed(x)
        made = made if self.table is None else self.table.transform(made)
        if sparse.issparse(made):
            checks.check_dense(self.count, made.shape[1], "The features")
        try:
            values = np.array(made.toarray() if sparse.issparse(made) else made, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Similarity needs numbers, so encode the rows in a Pipeline ({error}).") from error
        return torch.from_numpy(np.ascontiguousarray(values)).nan_to_num()

    def of_rows(self, rows: Rows) -> Tensor:
        return self(*rows.arguments())

    def _transformed(self, x: Any) -> Any:
        for step in self.steps:
            x = step.transform(x)
        return x


class _Logistic(nn.Module):
    """The intercept is the weight of a constant feature."""

    def __init__(self, features: _Features, weight: Tensor, centre: Tensor, constant: float) -> None:
        super().__init__()
        self.features, self.centre, self.constant = features, centre, constant
        self.head = nn.utils.skip_init(nn.Linear, weight.shape[1], len(weight), bias=False)
        self.head.weight = nn.Parameter(weight)

    def forward(self, x: Any) -> Tensor:
        return self.head(nn.functional.pad(self.features(x) - self.centre, (0, 1), value=self.constant))


def _read(model: Any, columns: list | None, x: Any, what: str = "The explananda") -> Rows:
    if isinstance(x, str) or not (hasattr(x, "shape") or hasattr(x, "__len__")):
        raise InputError(f"{what} must be rows, such as a list of texts, not one {type(x).__name__}.")
    x = checks.with_columns(x, columns)
    x = x.tocsr(copy=True) if sparse.issparse(x) else deepcopy(as_array(x) if isinstance(x, Tensor) else x)
    rows = Rows(partial(_taken, x), np.arange(x.shape[0] if hasattr(x, "shape") else len(x)), 512)
    try:
        for part in batches(rows) if len(rows) else [rows]:
            model.predict(*part.arguments())
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{what} are not what the model takes: {error}") from error
    return rows


def _taken(x: Any, rows: np.ndarray) -> tuple:
    return (x.iloc[rows] if hasattr(x, "iloc") else x[rows] if hasattr(x, "shape") else [x[row] for row in rows],)


def _steps(model: Any) -> tuple[list[Any], Any]:
    """A pipeline's transformers and its last step."""
    if not hasattr(model, "steps"):
        return [], model
    inner, last = _steps(model.steps[-1][1])
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + inner, last


def _best_method(model: Any, rows: Rows) -> str:
    """The finest of the estimator's outputs that agrees with its predictions."""
    x, classes = rows[:512].arguments()[0], np.asarray(model.classes_)
    for method in ("decision_function", "predict_log_proba", "predict_proba"):
        with suppress(AttributeError), np.errstate(divide="ignore"):
            values = np.asarray(getattr(model, method)(x))
            if values.shape[1:] in ((), classes.shape) and np.isfinite(values).all():
                chosen = classes[values.argmax(1) if values.ndim > 1 else (values > 0).astype(int)]
                if (chosen == np.ravel(model.predict(x))).mean() > 0.9:
                    return method
    return "predict"


def _l2_penalty(last: Any) -> float | None:
    """1 / C, if this is a logistic regression with an L2 penalty or none."""
    from sklearn.linear_model import LogisticRegression

    if not isinstance(last, LogisticRegression):
        return None
    penalty = getattr(last, "penalty", "deprecated")  # scikit-learn 1.8 replaced it by l1_ratio
    if penalty is None:
        return 0
    l1_ratio = np.ravel(getattr(last, "l1_ratio_", getattr(last, "l1_ratio", 0)))[0]
    one_against_rest = len(last.classes_) > 2 and (
        last.solver == "liblinear" or getattr(last, "multi_class", "") == "ovr"
    )
    if penalty == "l1" or (penalty != "l2" and l1_ratio) or one_against_rest:
        return None
    return 1 / float(np.ravel(last.C_ if hasattr(last, "C_") else last.C)[0])


def _as_linear_layer(trained: Trained, last: Any, features: _Features, penalty: float) -> None:
    from sklearn.utils.class_weight import compute_sample_weight

    y, logits, x = trained.y, trained.logits(trained.x), trained.embed(trained.x)
    by_class = torch.tensor(compute_sample_weight(last.class_weight, trained.classes[y]))
    if last.class_weight == "balanced":  # which balances the sample weights, not the counts
        by_class = trained.weights.sum() / (len(trained.classes) * y.bincount(trained.weights)[y])
    weights = trained.weights * by_class
    centre, constant = torch.zeros_like(x[0]), float(last.intercept_scaling if last.fit_intercept else 0)
    if last.fit_intercept and last.solver != "liblinear":
        # The intercept has no penalty. So its feature is made so large that the penalty on its weight is a
        # ten-millionth of its curvature, and the others are centred, which changes nothing but the intercept.
        p = logits.softmax(1)
        centre, constant = x.mean(0), max(1, float(1e7 * penalty / (weights @ (p * (1 - p))).min().clamp(1e-3)) ** 0.5)
    slopes = torch.tensor(last.coef_.toarray() if sparse.issparse(last.coef_) else last.coef_).double()
    intercept = (torch.as_tensor(last.intercept_) + slopes @ centre) / (constant or 1)
    trained.module = _Logistic(features, torch.cat([slopes, intercept[:, None]], 1), centre, constant)
    trained.weights, trained.l2, trained.output_layer = weights, penalty / len(y), "head"
    trained.memo.pop("logits")
    own = forward(trained.module, trained.x)
    pulls = objective.direction(own, y) * (weights * (-objective.margin(own, y)).sigmoid())[:, None]
    x -= centre
    left = torch.cat([pulls.T @ x - penalty * slopes, pulls.sum(0)[:, None] * bool(centre.any())], 1).norm()
    if left > (pulls.square().sum(1) @ (x.norm(dim=1) ** 2 + 1)).sqrt() / 2 + 1e-3 * len(y):
        warnings.warn(
            "The logistic regression is not at its optimum on these rows, which influence assumes. Pass the rows and "
            "the `weights` (sample_weight) that it was fitted with, or let it converge.",
            stacklevel=5,
        )


def _refit(
    original: _Answers, x: Rows, labels: np.ndarray, weights: Any, retrain: Any, keep: np.ndarray, repeat: int
) -> list[nn.Module]:
    from sklearn.base import clone
    from sklearn.dummy import DummyClassifier

    rows, seed = np.flatnonzero(keep[0]), (fingerprint(keep.tobytes()) + repeat) % 2**31
    part, y = x[rows].arguments()[0], labels[rows]
    if len(set(y)) == 1:
        return [_Answers(DummyClassifier().fit(part, y), original.classes, "predict")]
    with seeded(seed):
        if retrain is not None:
            return [_Answers(retrain(part, y), original.classes, original.method)]
        model = last = clone(original.estimator, safe=False)
        if repeat and hasattr(model, "get_params"):
            model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
        path = ""
        while hasattr(last, "steps"):
            path, last = f"{path}{last.steps[-1][0]}__", last.steps[-1][1]
        model.fit(part, y, **({} if weights is None else {f"{path}sample_weight": weights[rows]}))
    return [_Answers(model, original.classes, original.method)]
