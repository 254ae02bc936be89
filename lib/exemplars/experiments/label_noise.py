"""How likely is each label to be wrong?

Some share of the labels is taken to have been changed at random. That share is estimated from held-out predictions,
and Bayes' rule then gives each row's chance of being among them.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

_PENALTIES = (1, 0.1, 0.01, 0.001, 0.0001)  # for features whose variances sum to 1
_FOLDS, _LANDMARKS = 10, 200
_MOST_WRONG = 0.3
_EVIDENCE = 2  # the log-likelihood that wrong labels must add before any are believed in
_SHARPNESS = 3  # the power of a prior that favours a sharp boundary with mistakes over a vague one without
_LUCK = 4  # the log-likelihood by which one model can beat another by luck
_MODEST = 0.15  # the largest share of wrong labels that is believed on that prior alone


class Doubts(NamedTuple):
    """What the held-out predictions say of the labels."""

    chance: np.ndarray  # that each row's label is wrong
    suggested: np.ndarray  # each row's likeliest class, judged by its features alone
    likelihood: float  # of all the labels, as a logarithm
    posterior: float  # the same, with the prior


def doubts(x: np.ndarray, y: np.ndarray) -> Doubts:
    """Judge the labels `y` (0, 1, ...) by the linear and kernel models of `x` that best predict them, held out.

    A second round trains without the first one's suspects. Every chance is 0 if overlap between the classes explains
    the labels as well as mistakes do.
    """
    from sklearn.kernel_approximation import Nystroem

    x = x - x.mean(0, dtype=float)
    x /= np.sqrt(x.var(0).sum()) or 1
    views = [x, Nystroem(gamma=0.5, n_components=min(_LANDMARKS, len(x)), random_state=0).fit_transform(x)]
    trusted = np.ones(len(y), dtype=bool)
    for first in (True, False):
        guesses = [logits for view in views for logits in _held_out(view, y, trusted)]
        found = _best(guesses, y, _MOST_WRONG)
        if first and not _believed(found, clean := _best(guesses, y, 0), y):
            return clean
        trusted = found.chance <= 0.5
    return found


def _believed(found: Doubts, clean: Doubts, y: np.ndarray) -> bool:
    """Stray labels in well-parted clusters fit a vague boundary just as well, so there the prior must decide.

    It may not where many labels would be wrong, or most of a sizeable class's.
    """
    wrong, sizes = found.chance > 0.5, np.bincount(y)
    modest = bool(wrong.mean() <= _MODEST and (np.bincount(y, wrong) <= np.maximum(sizes / 2, 2)).all())
    return found.likelihood - clean.likelihood > _EVIDENCE or (modest and found.posterior - clean.posterior > _EVIDENCE)


def _best(guesses: list[np.ndarray], y: np.ndarray, most: float) -> Doubts:
    """The best model's verdict, with its chances averaged over the models that do about as well."""
    verdicts = [weigh(logits, y, most) for logits in guesses]
    weights = softmax([verdict.posterior / _LUCK for verdict in verdicts])
    return verdicts[weights.argmax()]._replace(chance=weights @ [verdict.chance for verdict in verdicts])


def weigh(logits: np.ndarray, y: np.ndarray, most: float = _MOST_WRONG) -> Doubts:
    """Fit the share of wrong labels, up to `most`, together with a scale and offsets that calibrate the logits."""
    others, given, z = logits.shape[1] - 1, np.eye(logits.shape[1])[y], logits - logits.mean(0)
    z /= z.std() or 1

    def model(theta: np.ndarray) -> tuple:
        share, p = most * expit(theta[0]), softmax(theta[1] * z + theta[2:], axis=1)
        own = p[np.arange(len(y)), y].clip(1e-300)
        return share, p, own, (1 - share) * own + share * (1 - own) / others

    def cost(theta: np.ndarray) -> tuple[float, np.ndarray]:
        share, p, own, seen = model(theta)
        by_share = (((1 - own) / others - own) / seen).sum() * share * expit(-theta[0])
        by_logit = ((1 - share - share / others) * own / seen)[:, None] * (given - p)
        gradient = np.r_[by_share, (by_logit * z).sum() + _SHARPNESS / (1 + theta[1]), by_logit.sum(0)]
        return -(np.log(seen).sum() + _SHARPNESS * np.log1p(theta[1])) / len(y), -gradient / len(y)

    start, bounds = np.r_[-2.5, 2, np.log(given.mean(0) + 1e-9)], [(-12, 6), (0, 30), *[(-30, 30)] * (others + 1)]
    best = minimize(cost, start, jac=True, bounds=bounds, options={"gtol": 1e-7, "ftol": 1e-12})
    share, p, own, seen = model(best.x)
    return Doubts(share * (1 - own) / others / seen, p.argmax(1), np.log(seen).sum(), -best.fun * len(y))


def _held_out(x: np.ndarray, y: np.ndarray, trusted: np.ndarray) -> Iterator[np.ndarray]:
    """For each penalty, every row's logits under a logistic regression on the `trusted` rows of the other folds."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    fold = np.argsort(np.argsort(y, kind="stable")) % _FOLDS
    logits = np.zeros((len(_PENALTIES), len(y), y.max() + 1))
    for k in np.unique(fold):
        train, held, model = trusted & (fold != k), fold == k, LogisticRegression(warm_start=True, max_iter=200)
        x_train = x[train]
        for i, penalty in enumerate(_PENALTIES if len(np.unique(y[train])) > 1 else ()):
            # A rough fit only predicts worse, and scikit-learn's doubt about many small classes is no matter here.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                warnings.filterwarnings("ignore", "The number of unique classes")
                model.set_params(C=1 / (penalty * len(x_train))).fit(x_train, y[train])
            scores = model.decision_function(x[held])
            scores = np.c_[-scores, scores] / 2 if scores.ndim == 1 else scores
            logits[i, held] = scores.min(1, keepdims=True)  # for a class that this fold's model never saw
            logits[i][np.ix_(held, model.classes_)] = scores
    yield from logits
