"""Train a model again on subsets of its training rows, as Datamodels, `what_if` and faithfulness do."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from exemplars.errors import InputError, check_count, check_number
from exemplars.models import objective
from exemplars.models.checks import as_positions, following_labels
from exemplars.models.modes import differentiating
from exemplars.models.solver import Problem, head_problem
from exemplars.models.trained import Data, Refit, Trained
from exemplars.support.arrays import MAX_CELLS, as_array, blocks
from exemplars.support.jobs import run_jobs

MAX_SUBSETS = 100_000
MAX_BYTES = 8 * 10**9  # of the retrained modules that are kept
TOLERANCE = 0.015

_HEADS_PER_JOB = 250  # this and the next are fixed, so that the results do not depend on the number of workers
_CELLS_PER_JOB = 8_000_000
_PILOT_HEADS = 8
_PILOT_TOLERANCE = 0.3
_WIDEST_SQUARE = 900  # the largest mean square of a feature that single precision can take

Result = TypeVar("Result")


@dataclass(frozen=True)
class Retrained:
    """One model for each subset: output layers shaped (models, logits, features), or else a list of whole modules."""

    trained: Trained
    models: Tensor | list[nn.Module]

    def logits(self, x: Data) -> Tensor:
        """Each model's logits, shaped (models, rows, logits)."""
        rows = self.trained.inputs(x)
        if isinstance(self.models, Tensor):
            features = self.trained.padded_features(rows)
            return (self.models.double() @ features.double().T).mT
        device = self.trained.y.device
        return torch.stack([self.trained.forward(module.to(device), rows) for module in self.models]).double()

    def margins(self, x: Data) -> np.ndarray:
        """Each model's log-odds of the class that the original model predicts, shaped (models, rows)."""
        predicted = self.trained.predicted(self.trained.inputs(x))
        return as_array(objective.margin(self.logits(x), predicted))


def random_subsets(n_train: int, count: int, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Draw random subsets of the training examples, all of one size.

    Parameters
    ----------
    n_train : int
        The number of training examples.
    count : int
        The number of subsets, from 2 to 100,000.
    fraction : float
        The share of the examples that each subset keeps, from 0.01 to 0.99.
    rng : numpy.random.Generator
        The source of the random choices.

    Returns
    -------
    ndarray of bool, of shape (count, n_train)
        True where a subset keeps an example.

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars.models import random_subsets
    >>> random_subsets(10, 3, 0.4, np.random.default_rng(0)).sum(axis=1).tolist()
    [4, 4, 4]
    """
    size = round(check_number(fraction, "fraction", 0.01, 0.99) * n_train)
    size = np.clip(size, 1, n_train - 1)
    most = min(MAX_SUBSETS, MAX_CELLS // n_train)
    if check_count(count, "subsets", 2) > most:
        raise InputError(f"subsets is {count:,}; with {n_train:,} training examples the limit is {most:,}.")
    first_rows = np.arange(n_train) < size
    return rng.permuted(np.tile(first_rows, (count, 1)), axis=1)


def retrain(
    trained: Trained,
    keep: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    tolerance: float = TOLERANCE,
    n_jobs: int = 1,
    scheduler: str | None = None,
) -> Retrained:
    """Train one model on each of several subsets of the training examples.

    For a model from `fit`, a dropped example's loss gets weight zero and the penalty stays as it was, which is the
    experiment that influence estimates. Where training is random, each repeat of a subset gets another seed.

    Parameters
    ----------
    trained : Trained
        The model, from `fit`, or from `wrap` with a way to retrain it.
    keep : array-like of bool, of shape (models, training examples)
        True where a model is to be trained on an example.
    labels : array-like of shape (training examples,), optional
        Positions in `trained.classes`, which replace the training labels.
    tolerance : float, default 0.015
        An output layer is trained until its logits move by less than this. Under 1e-4 it takes double precision.
    n_jobs : int, default 1
        The number of processes, or -1 for one on every core.
    scheduler : str, optional
        The address of a Dask scheduler to train on.

    Returns
    -------
    Retrained
        The models. Its `margins(x)` is shaped (models, rows), and its `logits(x)` (models, rows, logits).

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.models import retrain
    >>> trained = ex.fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1], l2=0.1)
    >>> keep = [[True, True, True, True], [True, True, False, False]]
    >>> (retrain(trained, keep).margins([[4.0]]) > 0).tolist()
    [[True], [False]]
    """
    if labels is not None:
        trained = _relabelled(trained, labels)
    return train_on(trained, _as_masks(keep, trained), n_jobs, scheduler, tolerance)


def retrained_margins(
    trained: Trained,
    keep: ArrayLike,
    x: Data,
    *,
    tolerance: float = TOLERANCE,
    n_jobs: int = 1,
    scheduler: str | None = None,
) -> np.ndarray:
    """Give ``retrain(trained, keep).margins(x)``, but let each model go as soon as it has answered.

    Parameters
    ----------
    trained : Trained
        The model, from `fit`, or from `wrap` with a way to retrain it.
    keep : array-like of bool, of shape (models, training examples)
        True where a model is to be trained on an example.
    x : array-like
        The rows to ask each model about.
    tolerance, n_jobs, scheduler
        As for `retrain`.

    Returns
    -------
    ndarray of shape (models, rows)
        Each model's log-odds of the class that the original model predicts.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.models import retrained_margins
    >>> trained = ex.fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1], l2=0.1)
    >>> retrained_margins(trained, [[True, False, True, True]], [[0.5], [4.0]]).shape
    (1, 2)
    """
    masks = _as_masks(keep, trained)
    if trained.refit is None:  # output layers are small enough to keep
        return train_on(trained, masks, n_jobs, scheduler, tolerance).margins(x)
    rows = trained.inputs(x)
    answers = _refit_each(trained.refit, trained.y, masks, partial(trained.forward, x=rows), n_jobs, scheduler)
    logits = torch.stack(answers).to(trained.y.device).double()
    return as_array(objective.margin(logits, trained.predicted(rows)))


def train_on(
    trained: Trained, masks: np.ndarray, n_jobs: int = 1, scheduler: str | None = None, tolerance: float = TOLERANCE
) -> Retrained:
    """Train one model for each row of `masks`, on the examples where that row is true.

    This is `retrain` without the checks of its input. An output layer's objective has one minimum, which a solver
    finds for many masks at once, by giving each dropped example's loss a weight of zero. Any other model comes with
    a `refit`, the function that trains it, and that is run for each mask.
    """
    if not trained.can_retrain:
        raise InputError(
            "This needs to retrain your model: pass `retrain`, a function from (x, y) to a model, to wrap."
        )
    if trained.refit is None:  # an output layer, such as logistic regression
        return Retrained(trained, _train_output_layers(trained, masks, tolerance, n_jobs, scheduler))
    _check_memory(trained.module, len(masks))
    modules = _refit_each(trained.refit, trained.y, masks, lambda module: module, n_jobs, scheduler)
    return Retrained(trained, modules)


def _train_output_layers(
    trained: Trained, masks: np.ndarray, tolerance: float, n_jobs: int, scheduler: str | None
) -> Tensor:
    """Solve the output layer's convex problem for each mask, a few hundred at a time."""
    problem, tolerance = _in_enough_precision(trained, tolerance)
    weights = trained.weights.to(problem.features)
    problem = _warm_started(problem, weights * weights.new_tensor(masks[:_PILOT_HEADS]))

    def solve(some_masks: np.ndarray) -> Tensor:
        return problem.solve(weights * weights.new_tensor(some_masks), tolerance)

    per_job = min(_HEADS_PER_JOB, max(1, _CELLS_PER_JOB // problem.targets.numel()))
    jobs = [masks[block] for block in blocks(len(masks), per_job)]
    return torch.cat(run_jobs(solve, jobs, "Retraining", n_jobs, scheduler))


def _in_enough_precision(trained: Trained, tolerance: float) -> tuple[Problem, float]:
    """The problem in single precision, which is faster, or else in double precision with a tolerance to match.

    Beside a very large feature, steps along the others are so short that in float32 they pass for convergence.
    """
    single = head_problem(trained, torch.float32)
    if tolerance >= 1e-4 and single.features.square().mean(0).max() <= _WIDEST_SQUARE:
        return single, tolerance
    return head_problem(trained, torch.float64), min(tolerance, 1e-5)


def _warm_started(problem: Problem, pilot_weights: Tensor) -> Problem:
    """A few roughly trained heads show where the others will land, which makes a better start for all."""
    pilots = problem.solve(pilot_weights, _PILOT_TOLERANCE)
    return problem.centred_on(pilots, pilot_weights)


class _Job(NamedTuple):
    """Masks that one call of `Refit.train` gets, with their positions among all the masks."""

    positions: list[int]
    masks: np.ndarray
    repeat: int


def _refit_each(
    refit: Refit,
    y: Tensor,
    masks: np.ndarray,
    result_of: Callable[[nn.Module], Result],
    n_jobs: int,
    scheduler: str | None,
) -> list[Result]:
    """Train a whole module for each mask, and keep what `result_of` makes of it."""

    def train(job: _Job) -> list[Result]:
        return [result_of(module) for module in refit.train(y, job.masks, job.repeat)]

    jobs = _as_jobs(masks, refit.at_once)
    by_position: dict[int, Result] = {}
    for job, results in zip(jobs, run_jobs(train, jobs, "Retraining", n_jobs, scheduler), strict=True):
        by_position.update(zip(job.positions, results, strict=True))
    return [by_position[position] for position in range(len(masks))]


def _as_jobs(masks: np.ndarray, at_once: int) -> list[_Job]:
    """Group the masks by how often each has come before, since a repeat is trained from another seed."""
    times_seen: Counter[bytes] = Counter()
    by_repeat = defaultdict(list)
    for position, mask in enumerate(masks):
        by_repeat[times_seen[mask.tobytes()]].append(position)
        times_seen[mask.tobytes()] += 1
    return [
        _Job(positions[block], masks[positions[block]], repeat)
        for repeat, positions in by_repeat.items()
        for block in blocks(len(positions), at_once)
    ]


def _check_memory(module: nn.Module, count: int) -> None:
    size = sum(parameter.nbytes for parameter in module.parameters())
    if count * size > MAX_BYTES:
        raise InputError(f"{count:,} such models would take over 8 GB. Lower `subsets` to {MAX_BYTES // size:,}.")


@differentiating()
def _relabelled(trained: Trained, labels: ArrayLike) -> Trained:
    y = as_positions(labels, trained.classes, len(trained.y)).to(trained.y)
    return replace(trained, y=y, weights=following_labels(trained.weights, trained.y, y))


def _as_masks(keep: ArrayLike, trained: Trained) -> np.ndarray:
    masks = as_array(keep).astype(bool)
    if masks.shape[1:] != trained.y.shape or not len(masks):
        raise InputError(f"keep is shaped {masks.shape}; pass (models, {len(trained.y)}).")
    return masks
