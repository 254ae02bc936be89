"""Any scikit-learn classifier's answers as logits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from exemplars.adapters.pipelines import Classifier
from exemplars.adapters.rows import Rows
from exemplars.errors import InputError
from exemplars.models import checks, objective
from exemplars.models.trained import Data

_LEAST_PROBABILITY = 1e-3  # stands for zero, as when no tree of a forest votes for a class
_LOG_OF_ZERO = float(np.log(_LEAST_PROBABILITY))
_FINEST_FIRST = ("decision_function", "predict_log_proba", "predict_proba")
_COMPARED_ROWS = 2000


@dataclass(eq=False, repr=False)
class Answers(nn.Module):
    """A module with a logit for each of `classes`, also for those that a retrained estimator never saw."""

    estimator: Classifier
    classes: np.ndarray
    method: str  # of the estimator, which gives the logits
    threshold: float = 0  # the log-odds from which the second of two classes is predicted
    follows_predict: bool = False  # whether the estimator's own prediction gets the largest logit

    def __post_init__(self) -> None:
        super().__init__()

    def forward(self, x: Data) -> Tensor:
        known = np.asarray(self.estimator.classes_)
        logits = self._logits_of_known_classes(x, known)
        logits[:, -1] -= self.threshold
        if self.follows_predict:  # tied votes make `predict` differ from the largest output
            is_predicted = torch.tensor(np.reshape(self.estimator.predict(x), (-1, 1)) == known)
            logits = torch.where(is_predicted, logits.amax(1, keepdim=True) + 1e-9, logits)
        of_unseen_class = logits.amin(1, keepdim=True) + _LOG_OF_ZERO
        all_logits = of_unseen_class.repeat(1, len(self.classes))
        all_logits[:, pd.Index(self.classes).get_indexer(known).tolist()] = logits
        return all_logits

    def _logits_of_known_classes(self, x: Data, known: np.ndarray) -> Tensor:
        try:
            outputs = _outputs(self.estimator, self.method, x)
        except ValueError as error:  # as from an encoder that was refitted without some category
            raise InputError(f"A retrained model cannot take these rows: {error}. Set its handle_unknown.") from error
        if self.method == "predict":
            outputs = outputs.reshape(-1, 1) == known
        if self.method in ("predict", "predict_proba"):
            outputs = np.log(outputs.astype(float).clip(_LEAST_PROBABILITY))
        logits = torch.tensor(outputs.astype(float)).nan_to_num(neginf=_LOG_OF_ZERO)
        return objective.per_class(logits[:, None]) if logits.ndim == 1 else logits


def best_answers(model: Classifier, classes: np.ndarray, rows: Rows) -> Answers:
    """By the finest of the estimator's outputs that agrees with its predictions."""
    (x,) = rows[:: len(rows) // _COMPARED_ROWS + 1].arguments()
    predicted = checks.positions_in(classes, np.ravel(model.predict(x)))
    for method in _FINEST_FIRST:
        try:
            outputs = _outputs(model, method, x)
        except AttributeError:
            continue
        if outputs.shape[1:] not in ((), classes.shape) or not np.isfinite(outputs).all():
            continue
        answers = Answers(model, classes, method)
        if len(classes) == 2:
            answers.threshold = _threshold(objective.contrasts(answers(x))[:, 0], predicted)
        agreement = (answers(x).argmax(1) == predicted).double().mean()
        if agreement > 0.9:
            return replace(answers, follows_predict=True)
    return Answers(model, classes, "predict")


def _outputs(estimator: Classifier, method: str, x: Data) -> np.ndarray:
    with np.errstate(divide="ignore"):  # the log of a probability of zero
        return np.asarray(getattr(estimator, method)(x))


def _threshold(log_odds: Tensor, predicted: Tensor) -> float:
    """Of the thresholds that separate the two predictions, the nearest to 0. It is 0 unless it was moved."""
    highest_of_first = float(log_odds.where(predicted == 0, -1e3).max())
    lowest_of_second = float(log_odds.where(predicted == 1, 1e3).min())
    if highest_of_first >= lowest_of_second:
        return 0
    return float(np.clip(0, highest_of_first, lowest_of_second))
