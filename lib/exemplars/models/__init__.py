"""A classifier with its training rows (`trained.py`), and how a head is trained (`heads.py`).

This file retrains a model on subsets of its rows.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from exemplars.errors import InputError, check_count, check_number
from exemplars.models import objective
from exemplars.models.checks import as_positions, following_labels
from exemplars.models.heads import head_problem
from exemplars.models.modes import differentiating
from exemplars.models.trained import Inputs, Trained
from exemplars.support.arrays import MAX_CELLS, as_array, blocks
from exemplars.support.jobs import run_jobs

_HEADS_PER_JOB, _CELLS_PER_JOB = 250, 8_000_000  # fixed, so that the results do not depend on the number of workers
_SCOUTS, _TOLERANCE = 8, 0.015
_WIDEST_SQUARE = 900  # past it, steps along the other columns are so short that they pass for convergence in float32
MAX_SUBSETS, MAX_BYTES = 100_000, 8 * 10**9


@dataclass(frozen=True)
class Retrained:
    """One output layer per subset, shaped (models, logits, features)."""

    trained: Trained
    models: Any

    def margins(self, x: Any) -> np.ndarray:
        """(models, rows): each model's log-odds of the class that the original model predicts."""
        return as_array(objective.margin(self.logits(x), self.trained.predicted(self.trained.inputs(x))))

    def logits(self, x: Any) -> Tensor:
        """Shaped (models, rows, logits)."""
        return (self.models.double() @ self.trained.padded_features(self.trained.inputs(x)).double().T).mT


class _Modules(Retrained):
    """One whole module per subset."""

    def logits(self, x: Any) -> Tensor:
        rows, device = self.trained.inputs(x), self.trained.y.device
        return torch.stack([self.trained.forward(module.to(device), rows) for module in self.models]).double()


def retrain(
    trained: Trained, keep: Any, *, labels: Any = None, tolerance: float = _TOLERANCE, **jobs: Any
) -> Retrained:
    """Train one model per row of `keep`, a true/false array shaped (models, training examples).

    For a model from `fit`, a dropped example's loss gets weight zero and the penalty stays as it was,
    which is the experiment that influence estimates. A `tolerance` under 1e-4 uses double precision.
    Where training is random, each repeat of a row of `keep` is trained from another seed.
    `labels` replace the training labels: a position in `trained.classes` for every row.
    `jobs` are `n_jobs` and `scheduler`.
    """
    if labels is not None:
        with differentiating():
            y = as_positions(labels, trained.classes, len(trained.y)).to(trained.y)
            trained = replace(trained, y=y, weights=following_labels(trained.weights, trained.y, y))
    return train_on(trained, _masks(keep, trained), tolerance=tolerance, **jobs)


def retrained_margins(trained: Trained, keep: Any, x: Any, *, tolerance: float = _TOLERANCE, **jobs: Any) -> np.ndarray:
    """`retrain(trained, keep).margins(x)`, letting each model go as soon as it has answered."""
    if not trained.refit:
        return retrain(trained, keep, tolerance=tolerance, **jobs).margins(x)
    rows = trained.inputs(x)
    logits = torch.stack(_refitted(trained, _masks(keep, trained), rows, **jobs)).double()
    return as_array(objective.margin(logits, trained.predicted(rows).to(logits.device)))


def train_on(
    trained: Trained, masks: np.ndarray, n_jobs: int = 1, scheduler: str | None = None, tolerance: float = _TOLERANCE
) -> Retrained:
    """`retrain`, for masks that need no checking."""
    if trained.refit or not trained.can_retrain:
        return _Modules(trained, _refitted(trained, masks, n_jobs=n_jobs, scheduler=scheduler))
    problem = head_problem(trained, torch.float32)
    if tolerance < 1e-4 or problem.features.square().mean(0).max() > _WIDEST_SQUARE:
        problem, tolerance = head_problem(trained), min(tolerance, 1e-5)
    weights = trained.weights.to(problem.features)
    # A few roughly trained heads show where the others will land, which makes a better start for all.
    scouts = weights * weights.new_tensor(masks[:_SCOUTS])
    problem = problem.centred_on(problem.solve(scouts, 0.3), scouts)
    size = min(_HEADS_PER_JOB, _CELLS_PER_JOB // problem.targets.numel() or 1)
    parts = np.split(masks, range(size, len(masks), size))
    heads = run_jobs(
        lambda part: problem.solve(weights * weights.new_tensor(part), tolerance),
        parts,
        "Retraining",
        n_jobs,
        scheduler,
    )
    return Retrained(trained, torch.cat(heads))


def random_subsets(n_train: int, count: int, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """`count` true/false rows, each keeping a random `fraction` of the training examples."""
    size = np.clip(round(check_number(fraction, "fraction", 0.01, 0.99) * n_train), 1, n_train - 1)
    most = min(MAX_SUBSETS, MAX_CELLS // n_train)
    if check_count(count, "subsets", 2) > most:
        raise InputError(f"subsets is {count:,}; with {n_train:,} training examples the limit is {most:,}.")
    return rng.permuted(np.tile(np.arange(n_train) < size, (count, 1)), axis=1)


def _masks(keep: Any, trained: Trained) -> np.ndarray:
    masks = as_array(keep).astype(bool)
    if masks.shape[1:] != trained.y.shape or not len(masks):
        raise InputError(f"keep is shaped {masks.shape}; pass (models, {len(trained.y)}).")
    return masks


def _refitted(trained: Any, masks: np.ndarray, x: Inputs = None, **jobs: Any) -> list[Any]:
    """A module for each mask, or its logits for `x`."""
    if not trained.refit:
        raise InputError(
            "This needs to retrain your model: pass `retrain`, a function from (x, y) to a model, to wrap."
        )
    size = sum(p.nbytes for p in trained.module.parameters())
    if x is None and len(masks) * size > MAX_BYTES:
        raise InputError(f"{len(masks):,} such models would take over 8 GB. Lower `subsets` to {MAX_BYTES // size:,}.")
    seen: Counter[bytes] = Counter()
    by_repeat = defaultdict(list)
    for position, mask in enumerate(masks):
        by_repeat[seen[mask.tobytes()]].append(position)
        seen[mask.tobytes()] += 1
    (train, at_once), y, forward = trained.refit, trained.y, trained.forward  # all that a worker is sent
    groups = [(rows[part], repeat) for repeat, rows in by_repeat.items() for part in blocks(len(rows), at_once)]
    done = run_jobs(
        lambda job: [module if x is None else forward(module, x) for module in train(y, *job)],
        [(masks[rows], repeat) for rows, repeat in groups],
        "Retraining",
        **jobs,
    )
    modules = [module for part in done for module in part]
    return [modules[i] for i in np.argsort([row for rows, _ in groups for row in rows])]
