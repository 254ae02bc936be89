"""Look inside a scikit-learn Pipeline or search, and fit a clone of it on some of its rows."""

from typing import Any, Protocol

import numpy as np

from exemplars.errors import InputError
from exemplars.models.trained import Data


class Classifier(Protocol):
    """A fitted classifier with scikit-learn's interface. What else it has depends on its kind."""

    classes_: np.ndarray

    def predict(self, x: Any, /) -> np.ndarray: ...

    def __getattr__(self, name: str, /) -> Any: ...


class Transformer(Protocol):
    """A fitted step of a Pipeline."""

    def transform(self, x: Any, /) -> Any: ...


def without_searches(model: Classifier) -> Classifier:
    """The model with each search, such as GridSearchCV, replaced in place by its best estimator."""
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        model.steps[-1] = (name, without_searches(last))
    return model


def transformers(model: Classifier) -> list[Transformer]:
    """The steps that make the last step's features, also those of a pipeline that ends another."""
    if not hasattr(model, "steps"):
        return []
    *earlier, last = (step for _, step in model.steps)
    return [step for step in earlier if hasattr(step, "transform")] + transformers(last)


def last_step(model: Classifier) -> Classifier:
    """The classifier that ends a pipeline, or else the model itself."""
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def transformed(steps: list[Transformer], x: Data) -> Any:
    """The rows after each step in turn."""
    for step in steps:
        x = step.transform(x)
    return x


def can_be_refitted(model: Classifier) -> bool:
    """Whether the model is free of classifiers that `fit` leaves as they are."""
    for part in _parts(model):
        is_frozen = type(part).__name__ == "FrozenEstimator" and hasattr(part, "predict")
        if is_frozen or getattr(part, "cv", None) == "prefit":
            return False
    return True


def fitted_clone(original: Classifier, x: Data, y: np.ndarray, weights: np.ndarray, new_seeds: bool) -> Classifier:
    """A clone of the whole model, fitted on these rows."""
    from sklearn import clone
    from sklearn.preprocessing import OneHotEncoder

    model = clone(original, safe=False)
    for part in _parts(model):
        if new_seeds and hasattr(part, "random_state"):
            part.random_state = np.random.randint(2**31 - 1)
        if isinstance(part, OneHotEncoder) and part.handle_unknown == "error":
            part.handle_unknown = "ignore"  # a subset may lack a category
    keywords = {_weights_keyword(model): weights} if (weights != 1).any() else {}
    try:
        model.fit(x, y, **keywords)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model cannot be refitted on part of its rows ({error}). Pass `retrain`.") from error
    return model


def _parts(model: Classifier) -> list[Any]:
    """The model and all its settings, among which are the estimators inside it."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    return [model, *settings.values()]


def _weights_keyword(model: Classifier) -> str:
    """The argument of `fit` that reaches the last step's `sample_weight`."""
    from sklearn import get_config

    if not hasattr(model, "steps") or get_config()["enable_metadata_routing"]:
        return "sample_weight"
    name, last = model.steps[-1]
    return f"{name}__{_weights_keyword(last)}"
