"""How likely is each label to be wrong?

Each class is taken to be mislabelled as each other class at some rate. The rates are estimated from held-out
predictions, and Bayes' rule then gives each row's chance of being among the mistakes.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from exemplars.support.progress import progress

_WIDTH = 300  # the most directions, or landmarks of the kernel, that a model uses


def doubts(x: np.ndarray, y: np.ndarray, copies: np.ndarray) -> dict[str, np.ndarray]:
    """The `chance` that each label of `y` (0, 1, ...) is wrong, and the class `suggested` in its place.

    A linear and a kernel model of `x` judge each row, without it and the rows that have its value in `copies`.
    """
    from sklearn.kernel_approximation import Nystroem

    x = (x - x.mean(0)) / (np.sqrt(x.var(0).sum()) or 1)
    kernel = Nystroem(gamma=0.5, n_components=min(_WIDTH, len(x)), random_state=0)
    given, copies = np.eye(y.max() + 1)[y], np.unique(copies, return_inverse=True)[1]
    other = weigh(np.array([held_out(view, given, copies) for view in (x, kernel.fit_transform(x))]), y) * (1 - given)
    return {"chance": other.sum(1), "suggested": (other - given).argmax(1)}


def held_out(x: np.ndarray, targets: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Leave-one-out predictions of ridge regression, in closed form, at the penalty that predicts best.

    They lack the intercept, which without a row leans away from that row's own class.
    """
    from sklearn.utils.extmath import randomized_svd

    directions, lengths, _ = randomized_svd(x - x.mean(0), _WIDTH, n_iter=2, random_state=0)
    targets, sums, sizes = targets - targets.mean(0), np.zeros_like(targets), np.bincount(copies)[copies, None]
    np.add.at(sums, copies, targets)
    own, guesses = sums[copies], []
    for penalty in progress(np.logspace(-5, 1, 7), "Predicting held-out rows"):
        shrunk = directions * lengths**2 / (lengths**2 + penalty * len(x))
        leverage = (shrunk * directions).sum(1, keepdims=True) + 1 / len(x)
        guesses.append((shrunk @ (directions.T @ targets) - leverage * own) / (1 - sizes * leverage).clip(1e-9))
    return min(guesses, key=lambda guess: ((guess - targets) ** 2).sum()) + own / (len(x) - sizes).clip(1)


def weigh(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's chance of truly being of each class, from `scores` shaped (models, rows, classes).

    It fits the weights and offsets that turn scores into probabilities, with the odds of each kind of mistake. Weak
    priors hold those odds near a common rate, and the true classes' shares near those of the labels.
    """
    models, count, classes = scores.shape
    scores = scores / (scores.std(1, keepdims=True) + 1e-9)
    given, mistake = np.eye(classes)[y], 1 - np.eye(classes)
    shares = given.mean(0) + 1e-9

    def cost(theta: np.ndarray) -> tuple:
        weights, offsets, rate, odds = np.split(theta, np.cumsum([models, classes, 1]))
        p, odds = softmax(np.tensordot(weights, scores, 1) + offsets, axis=1) + 1e-12, odds.reshape(classes, -1)
        labelled = softmax(odds * mistake, axis=1)  # the chance that class k is labelled j
        joint = p * labelled.T[y]
        true, apart = joint / joint.sum(1, keepdims=True), (odds - rate + np.log(classes - 1)) * mistake
        gain, ratio = np.log(joint.sum(1) / shares[y]).sum(), p.mean(0) / shares
        prior = 2 * (np.log(ratio) - ratio).sum() - (apart**2).sum() / 2 + 2 * rate - 6 * np.logaddexp(0, rate)
        pull = p * 2 * (1 / ratio - 1) / shares / count
        by_logit = true - p + pull - p * pull.sum(1, keepdims=True)
        by_odds = (true.T @ given - true.sum(0)[:, None] * labelled) * mistake - apart
        by_rate = apart.sum() + 2 - 6 * expit(rate)
        return (
            -(gain + prior),
            -np.r_[np.tensordot(scores, by_logit), by_logit.sum(0), by_rate, by_odds.flat],
            true,
            gain,
        )

    start = np.r_[np.ones(models), np.log(shares), -2, np.full(classes**2, -2 - np.log(classes - 1))]
    bounds = [(0, 4)] * models + [(-30, 30)] * (classes + 1) + [(-30, -0.2)] * classes**2  # most labels are right
    best = minimize(lambda theta: cost(theta)[:2], start, jac=True, bounds=bounds, options={"maxiter": 60})
    true, gain = cost(best.x)[2:]
    luck = min(3 + 500 / count, 8)  # the log-likelihood that useless features may gain over the classes' shares
    return given + (true - given) * expit(gain - luck)
