"""A scikit-learn logistic regression as a linear layer, which has gradients."""

from dataclasses import dataclass, field
from typing import Self, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from exemplars.adapters import rows
from exemplars.adapters.answers import Answers
from exemplars.adapters.estimator import Estimator
from exemplars.adapters.pipelines import Classifier
from exemplars.adapters.rows import Rows
from exemplars.adapters.similarity import SMALL_CELLS, as_matrix
from exemplars.models import Inputs, objective
from exemplars.models.trained import Data, Matrix
from exemplars.support.arrays import MAX_CELLS, as_array, dense

_FEW_COLUMNS = 1000
_INTERCEPT_PENALTY = 1e-7  # as a share of the intercept's curvature


def l2_penalty(classifier: Classifier) -> float | None:
    """1 / C, if this is a logistic regression with an L2 penalty or none."""
    from sklearn.linear_model import LogisticRegression

    if not isinstance(classifier, LogisticRegression):
        return None
    penalty = getattr(classifier, "penalty", "deprecated")  # scikit-learn 1.8 replaced it by l1_ratio
    if penalty is None:
        return 0
    l1_ratio = np.ravel(getattr(classifier, "l1_ratio_", getattr(classifier, "l1_ratio", 0)))[0]
    if penalty == "l1" or (penalty != "l2" and l1_ratio):
        return None
    inverse_penalty = classifier.C_ if hasattr(classifier, "C_") else classifier.C
    return 1 / float(np.ravel(inverse_penalty)[0])


@dataclass(frozen=True, eq=False)
class Design:
    """Makes the intercept the weight of one more feature, so that one penalty serves all the parameters.

    Most solvers do not penalise the intercept. Its feature is then made so large that the penalty on its weight does
    not matter, and dense features are centred, which changes nothing but the intercept.
    """

    is_sparse: bool
    centre: np.ndarray
    constant: float

    @classmethod
    def of(cls, regression: Classifier, features: Data, weights: np.ndarray, penalty: float) -> Self:
        """For a regression's training features, and the weights of their rows."""
        matrix = as_matrix(features)
        is_sparse = sparse.issparse(matrix) and _too_large_to_write_out(*matrix.shape)
        no_centre = np.zeros(matrix.shape[1])
        if not regression.fit_intercept:
            return cls(is_sparse, no_centre, 0)
        if regression.solver == "liblinear":
            return cls(is_sparse, no_centre, float(regression.intercept_scaling))
        p = regression.predict_proba(features)
        curvature = max((weights @ (p * (1 - p))).min(), 1e-3)
        constant = max(1, float(penalty / curvature / _INTERCEPT_PENALTY) ** 0.5)
        return cls(is_sparse, no_centre if is_sparse else matrix.mean(axis=0), constant)

    def matrix(self, features: Data) -> Matrix:
        """What the layer receives in place of the regression's features."""
        matrix = as_matrix(features)
        constants = np.full((matrix.shape[0], 1), self.constant, dtype=float)
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(matrix), sparse.csr_array(constants)], format="csr")
        return np.hstack([_written_out(matrix) - self.centre, constants])

    def theta(self, regression: Classifier) -> np.ndarray:
        """The weights with which the layer has the regression's logits."""
        slopes = _written_out(as_matrix(regression.coef_))
        intercepts = regression.intercept_ + slopes @ self.centre
        return np.column_stack([slopes, intercepts / (self.constant or 1)])


@dataclass(frozen=True, eq=False)
class FeatureRows(Rows):
    """Rows that keep their features. A pipeline makes them once, and may have made others for its training rows."""

    all_features: Matrix = field(kw_only=True)


@dataclass(eq=False, repr=False, kw_only=True)
class Logistic(Estimator):
    """`module` is the layer at the minimum of the regression's objective, where influence is exact.

    A solver stops a little short of that. Predictions, margins and losses are those of the layer where it stopped.
    """

    answers: Answers
    as_fitted: nn.Linear

    def margins(self, x: Data) -> np.ndarray:
        checked = self.inputs(x)
        return as_array(objective.margin(self.forward(self.as_fitted, checked), self.predicted(checked)))

    def losses(self) -> np.ndarray:
        return as_array(objective.loss(self.forward(self.as_fitted, self.x), self.y))

    def predicted(self, x: Inputs) -> Tensor:
        return objective.per_class(self.forward(self.as_fitted, x)).argmax(1)

    def features(self, x: Inputs) -> Tensor:
        return torch.from_numpy(_written_out(_features_of(x)))

    def feature_matrix(self, x: Inputs) -> Matrix:
        return _features_of(x)

    @staticmethod
    def call(module: nn.Module, x: Inputs) -> Tensor:
        return module(torch.from_numpy(_written_out(_features_of(x))))

    @staticmethod
    def forward(module: nn.Module, x: Inputs) -> Tensor:
        if isinstance(module, nn.Linear):
            return torch.from_numpy(_features_of(x) @ as_array(module.weight).T)
        return rows.forward(module, x)  # a retrained pipeline makes features of its own

    @property
    def has_sparse_features(self) -> bool:  # type: ignore[override]
        return sparse.issparse(cast(FeatureRows, self.x).all_features)

    @property
    def predictor(self) -> nn.Module:
        return self.answers

    @property
    def output(self) -> nn.Linear:
        return cast(nn.Linear, self.module)


def linear_layer(theta: np.ndarray) -> nn.Linear:
    """A layer with these weights, and no bias."""
    outputs, width = theta.shape
    layer = nn.Linear(width, outputs, bias=False)
    layer.weight.data = torch.tensor(theta)
    return layer


def _too_large_to_write_out(rows: int, columns: int) -> bool:
    """With few columns the Hessian is small, and the back ends for dense features are the faster."""
    return rows * columns > (SMALL_CELLS if columns > _FEW_COLUMNS else MAX_CELLS // 2)


def _features_of(x: Inputs) -> Matrix:
    x = cast(FeatureRows, x)
    return x.all_features[x.positions]


def _written_out(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else dense(matrix)
