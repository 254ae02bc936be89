"""How unusual is each label among rows like it, and how likely is it to be wrong?

Models that never saw a row predict its class. Each class is taken to be mislabelled as each other class at some rate,
and those rates are fitted to the labels. Bayes' rule then gives each row's chance of being among the mistakes.

That chance assumes that the features decide the true class. An outcome that is partly chance, such as who buys, gives
the same labels as mistakes would, and no method can tell the two apart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from exemplars.support.progress import progress

_WIDTH = 300  # the most directions, or landmarks of the kernel, that a model uses
_PENALTIES = np.logspace(-5, 1, 7)


def judge_labels(x: np.ndarray, y: np.ndarray, copies: np.ndarray) -> dict[str, np.ndarray]:
    """Judge each label of `y` (0, 1, ...) by a linear and a kernel model of `x`, fitted without the row and its copies.

    The result holds the `share` of rows like each one that have its label, the `chance` that the label is wrong, and
    the class that is `suggested` in its place.
    """
    from sklearn.kernel_approximation import Nystroem

    x = x.astype(float)  # the kernel's root magnifies the rounding of single precision
    x = (x - x.mean(axis=0)) / (np.sqrt(x.var(axis=0).sum()) or 1)
    kernel = Nystroem(gamma=0.5, n_components=min(_WIDTH, len(x)), random_state=0)
    one_hot = np.eye(y.max() + 1)[y]
    _, groups = np.unique(copies, return_inverse=True)
    scores = np.array([leave_one_out(view, one_hot, groups) for view in (x, kernel.fit_transform(x))])

    posterior, share = true_classes(scores, y)
    is_label = one_hot == 1
    return {
        "share": share,
        "chance": np.where(is_label, 0, posterior).sum(axis=1),
        "suggested": np.where(is_label, -1, posterior).argmax(axis=1),
    }


def leave_one_out(x: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's prediction by ridge regression without its group of copies, at the penalty that predicts best.

    One decomposition of `x` gives all of them in closed form. They lack the intercept, which without a row leans away
    from that row's own class.
    """
    from sklearn.utils.extmath import randomized_svd

    count = len(x)
    u, singular_values, _ = randomized_svd(x - x.mean(axis=0), _WIDTH, n_iter=2, random_state=0)
    targets = targets - targets.mean(axis=0)
    sums = np.zeros_like(targets)
    np.add.at(sums, groups, targets)
    group_targets = sums[groups]
    group_sizes = np.bincount(groups)[groups, None]

    predictions = []
    for penalty in progress(_PENALTIES, "Predicting held-out rows"):
        shrunk = u * singular_values**2 / (singular_values**2 + penalty * count)
        fitted = shrunk @ (u.T @ targets)
        leverage = (shrunk * u).sum(axis=1, keepdims=True) + 1 / count
        predictions.append((fitted - leverage * group_targets) / (1 - group_sizes * leverage).clip(min=1e-9))
    best = min(predictions, key=lambda prediction: ((prediction - targets) ** 2).sum())
    intercept = -group_targets / (count - group_sizes).clip(min=1)
    return best - intercept


def true_classes(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of truly being of each class, and the share of rows like it that have its label.

    `scores` are held-out predictions, shaped (models, rows, classes).
    """
    model = _NoiseModel(scores, y)
    best = minimize(model.loss_and_gradient, model.start(), jac=True, bounds=model.bounds(), options={"maxiter": 60})
    fit = model.at(best.x)

    # Useless features gain some likelihood by luck. Unless these gain more, the labels stand as they are.
    luck = min(3 + 500 / len(y), 8)
    trust = expit(model.gain(fit) - luck)
    posterior = trust * fit.posterior + (1 - trust) * model.one_hot
    share = trust * fit.likelihood + (1 - trust) * model.shares[y]
    return posterior, share


@dataclass(frozen=True)
class _Fit:
    """What the noise model says at one value of its parameters."""

    prior: np.ndarray  # p[i, k], the chance that row i is of class k, from its features alone
    transition: np.ndarray  # T[k, j], the chance that a row of class k is labelled j
    likelihood: np.ndarray  # the chance that row i gets the label that it has: the sum of p[i, k] T[k, y[i]] over k
    posterior: np.ndarray  # the chance that row i is of class k, given its label too
    common_rate: float  # the log-odds of a mistake, in general
    deviations: np.ndarray  # how far the log-odds of each kind of mistake lie from the common rate's


class _NoiseModel:
    """Scores become the probabilities of the true classes, and a true class becomes a label.

    Its parameters, in one vector, are a weight for each model's scores, an offset for each class, the common rate of
    mistakes, and the log-odds that each class gets each other label.
    """

    def __init__(self, scores: np.ndarray, y: np.ndarray) -> None:
        self.scores = scores / (scores.std(axis=1, keepdims=True) + 1e-9)
        self.y = y
        self.models = scores.shape[0]
        self.classes = scores.shape[2]
        self.one_hot = np.eye(self.classes)[y]
        self.shares = self.one_hot.mean(axis=0) + 1e-9
        self.is_mistake = 1 - np.eye(self.classes)

    def start(self) -> np.ndarray:
        common_rate = -2
        log_odds = np.full(self.classes**2, common_rate - np.log(self.classes - 1))
        return np.concatenate([np.ones(self.models), np.log(self.shares), [common_rate], log_odds])

    def bounds(self) -> list[tuple[float, float]]:
        weights = [(0.0, 4.0)] * self.models
        offsets_and_rate = [(-30.0, 30.0)] * (self.classes + 1)
        log_odds = [(-30.0, -0.2)] * self.classes**2  # no mistake is as common as the right label
        return weights + offsets_and_rate + log_odds

    def at(self, parameters: np.ndarray) -> _Fit:
        weights, offsets, (common_rate,), log_odds = np.split(parameters, np.cumsum([self.models, self.classes, 1]))
        log_odds = log_odds.reshape(self.classes, self.classes)
        prior = softmax(np.tensordot(weights, self.scores, axes=1) + offsets, axis=1) + 1e-12
        transition = softmax(log_odds * self.is_mistake, axis=1)
        joint = prior * transition.T[self.y]
        likelihood = joint.sum(axis=1)
        deviations = (log_odds - common_rate + np.log(self.classes - 1)) * self.is_mistake
        return _Fit(prior, transition, likelihood, joint / likelihood[:, None], common_rate, deviations)

    def gain(self, fit: _Fit) -> float:
        """The log-likelihood of the labels, above that of guessing by the classes' shares."""
        return np.log(fit.likelihood / self.shares[self.y]).sum()

    def loss_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log-likelihood and the logarithms of three weak priors."""
        fit = self.at(parameters)
        ratio = fit.prior.mean(axis=0) / self.shares
        shares_prior = 2 * (np.log(ratio) - ratio).sum()  # the true classes are about as common as their labels
        deviations_prior = -(fit.deviations**2).sum() / 2  # each kind of mistake is about as common as the others
        rate_prior = 2 * fit.common_rate - 6 * np.logaddexp(0, fit.common_rate)  # mistakes are a minority
        log_posterior = self.gain(fit) + shares_prior + deviations_prior + rate_prior

        by_shares = fit.prior * 2 * (1 / ratio - 1) / self.shares / len(self.y)
        by_logits = fit.posterior - fit.prior + by_shares - fit.prior * by_shares.sum(axis=1, keepdims=True)
        observed = fit.posterior.T @ self.one_hot  # how many rows of class k are labelled j
        expected = fit.posterior.sum(axis=0)[:, None] * fit.transition
        by_weights = np.tensordot(self.scores, by_logits)
        by_offsets = by_logits.sum(axis=0)
        by_rate = fit.deviations.sum() + 2 - 6 * expit(fit.common_rate)
        by_log_odds = (observed - expected) * self.is_mistake - fit.deviations
        gradient = np.concatenate([by_weights, by_offsets, [by_rate], by_log_odds.ravel()])
        return -log_posterior, -gradient
