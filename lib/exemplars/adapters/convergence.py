"""The second check, for a logistic regression: find the objective that it was fitted on, and its real minimum.

A solver's tolerance can leave the logits several units from the minimum, so we take the remaining Newton steps. That is
right only if the gap is the solver's doing. If it comes from other rows, features or weights than ours, those steps
would lead to another model. Fitting a clone tells the two apart: on the right rows, it stops where the model did.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exemplars.adapters import pipelines, training
from exemplars.adapters.logistic import Design
from exemplars.adapters.pipelines import Classifier
from exemplars.adapters.training import Objective
from exemplars.errors import InputError
from exemplars.models.optimum import LayerObjective
from exemplars.models.trained import Data

_NEWTON_STEPS = 100
_UNPENALISED_STEPS = 20  # where there is no minimum, rounding would pass for one after about 30
_MOST_PROBABILITY_MOVED = 0.02  # on average, by the steps to the minimum; past it that is another model

OFF_OPTIMUM = (
    "The logistic regression is not at its optimum on these rows, which influence assumes. Pass the rows and the "
    "`weights` (sample_weight) that it was fitted with, or let it converge: scale the features, raise max_iter or "
    "lower tol. Seed a step that cross-fits, such as TargetEncoder. After one that resamples, wrap the last step with "
    "its own rows."
)
_NO_OPTIMUM = (
    "The logistic regression has no optimum, which influence assumes: nothing penalises it, and its features separate "
    "some of the classes, so its coefficients could grow for ever. Fit it with a finite C."
)


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted regression, with features that it may have been fitted on."""

    regression: Classifier
    features: Data
    sample_weights: np.ndarray
    stated: Objective

    @cached_property
    def design(self) -> Design:
        """How those features reach a layer."""
        penalty = self.stated.l2 * len(self.stated.labels)
        return Design.of(self.regression, self.features, self.stated.weights, penalty)

    @cached_property
    def layer(self) -> LayerObjective:
        """The stated objective, where the solver stopped."""
        theta = self.design.theta(self.regression)
        return LayerObjective(self.design.matrix(self.features), theta, self.stated.targets, self.stated.l2)

    def is_confirmed(self) -> bool:
        """Whether the regression is at the minimum of this objective, or where its solver stops on the way there."""
        rows = np.arange(len(self.stated.labels))
        negligible = training.negligible_step(len(rows))
        if self.layer.step_size() < negligible:
            return True
        again = self._fitted_again(rows)
        gap = self.layer.size_of(again - self.layer.theta)
        if gap < negligible:
            return True
        if hasattr(self.regression, "C_"):  # another order would give other folds, and maybe another C
            return False
        # A solver may be random, or may magnify rounding. The same rows in another order show by how much.
        scatter = self.layer.size_of(again - self._fitted_again(rows[::-1]))
        return gap < training.CLEARLY * scatter

    def _fitted_again(self, order: np.ndarray) -> np.ndarray:
        from sklearn import clone
        from sklearn.utils import _safe_indexing  # in scikit-learn's public reference, despite its name

        features = self.features.tocsr() if hasattr(self.features, "tocsr") else self.features
        labels = self.regression.classes_[self.stated.labels[order]]
        keywords = {"sample_weight": self.sample_weights[order]} if (self.sample_weights != 1).any() else {}
        try:
            with warnings.catch_warnings(action="ignore"):  # the user has had them from their own fit
                again = (
                    clone(self.regression)
                    .set_params(verbose=0)
                    .fit(_safe_indexing(features, order), labels, **keywords)
                )
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(OFF_OPTIMUM) from error
        if len(again.classes_) != len(self.regression.classes_):
            raise InputError(OFF_OPTIMUM)
        return self.design.theta(again)


def fit_and_objective(
    model: Classifier, x: Data, sample_weights: np.ndarray, stated: Objective, weights_known: bool
) -> tuple[Fit, Objective]:
    """The features that a model's last step was fitted on, and its objective. Sample weights by class are found."""
    fits = []
    for features in _possible_features(model, x, model.classes_[stated.labels]):
        fits.append(Fit(pipelines.last_step(model), features, sample_weights, stated))
        if fits[-1].is_confirmed():
            return fits[-1], stated
    for fit in fits:
        found = training.likeliest_objective(fit.layer, stated, weights_known, l2_known=False)
        if found.step < training.negligible_step(len(stated.labels)):
            return fit, replace(found.scaled_to(stated.l2), l2=stated.l2)
    raise InputError(OFF_OPTIMUM)


def minimum(layer: LayerObjective) -> LayerObjective:
    """The layer at its minimum, if it has one and is nearly the same model there."""
    found = layer.minimum(_NEWTON_STEPS if layer.l2 else _UNPENALISED_STEPS)
    if found is None:
        raise InputError(OFF_OPTIMUM if layer.l2 else _NO_OPTIMUM)
    moved = np.abs(np.exp(found.log_p) - np.exp(layer.log_p)).sum(axis=1) / 2
    if moved.mean() > _MOST_PROBABILITY_MOVED:
        raise InputError(OFF_OPTIMUM)
    return found


def _possible_features(model: Classifier, x: Data, y: np.ndarray) -> Iterator[Data]:
    """What the steps make of the training rows now, and then what they made while they were fitted.

    The two differ for a step that cross-fits, such as TargetEncoder, or that solves for its output, such as NMF.
    """
    from sklearn import clone
    from sklearn.pipeline import make_pipeline

    steps = pipelines.transformers(model)
    yield pipelines.transformed(steps, x)
    if not steps:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            features = clone(make_pipeline(*steps)).fit_transform(x, y)
    except (TypeError, ValueError):
        return
    if features.shape[1] == pipelines.last_step(model).n_features_in_:
        yield features
