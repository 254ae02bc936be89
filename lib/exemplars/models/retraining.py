"""Real retraining on subsets of the training rows."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from exemplars.errors import InputError, check_count, check_number
from exemplars.models import objective
from exemplars.models.checks import MAX_CELLS
from exemplars.models.heads import head_problem
from exemplars.models.rows import Inputs, forward
from exemplars.models.solver import Problem
from exemplars.models.trained import Refit, Trained
from exemplars.support.arrays import as_array, blocks
from exemplars.support.jobs import run_jobs

_HEADS_PER_JOB, _CELLS_PER_JOB = 250, 8_000_000  # fixed, so that the results do not depend on the number of workers
_SCOUTS = 8
MAX_SUBSETS, MAX_BYTES = 100_000, 8 * 10**9


@dataclass(frozen=True)
class Retrained:
    """One model per subset."""

    trained: Trained
    models: Tensor | list[nn.Module]  # output layers shaped (models, logits, features), or whole modules

    def margins(self, x: Any) -> np.ndarray:
        """(models, rows): each model's log-odds of the class that the original model predicts."""
        return as_array(objective.margin(self.logits(x), self.trained.predicted(self.trained.inputs(x))))

    def logits(self, x: Any) -> Tensor:
        """Shaped (models, rows, logits)."""
        rows = self.trained.inputs(x)
        if isinstance(self.models, list):
            return torch.stack([forward(module.to(self.trained.y.device), rows) for module in self.models]).double()
        return (self.models.double() @ self.trained.head_inputs(self.trained.module, rows).double().T).mT


def retrain(
    trained: Trained, keep: Any, *, tolerance: float = 0.015, n_jobs: int = 1, scheduler: str | None = None
) -> Retrained:
    """Train one model per row of `keep`, a true/false array shaped (models, training examples).

    For a model from `fit`, a dropped example's loss gets weight zero and the penalty stays as it was,
    which is the experiment that influence estimates. A `tolerance` under 1e-4 uses double precision.
    Where training is random, each repeat of a row of `keep` is trained from another seed.
    """
    masks = _masks(keep, trained)
    if trained.refit is not None:
        size = sum(p.nbytes for p in trained.module.parameters()) // (2 if trained.fitted else 1)
        if len(masks) * size > MAX_BYTES:
            raise InputError(
                f"{len(masks):,} such models would take over 8 GB. Lower `subsets` to {MAX_BYTES // size:,}."
            )
        return Retrained(trained, _refitted(trained.refit, None, masks, n_jobs, scheduler))
    if not trained.convex:
        raise InputError(
            "This needs to retrain your model: pass `retrain`, a function from (x, y) to a model, to wrap."
        )
    problem = head_problem(trained, torch.float32 if tolerance >= 1e-4 else torch.float64)
    if tolerance >= 1e-4 and _unevenly_scaled(problem.features):
        problem, tolerance = head_problem(trained), 1e-5
    weights = trained.weights.to(problem.features)
    # A few roughly trained heads show where the others will land, which makes a better start for all.
    scouts = weights * torch.as_tensor(masks[:_SCOUTS]).to(weights)
    problem = problem.centred_on(problem.solve(scouts, 0.3), scouts)
    solve: Callable[[np.ndarray], Tensor] = partial(_solve, problem, weights, tolerance)
    size = min(_HEADS_PER_JOB, max(1, _CELLS_PER_JOB // problem.targets.numel()))
    batches = [masks[block] for block in blocks(len(masks), size)]
    return Retrained(trained, torch.cat(run_jobs(solve, batches, "Retraining", n_jobs, scheduler)))


def retrained_margins(
    trained: Trained, keep: Any, x: Any, *, tolerance: float = 0.015, n_jobs: int = 1, scheduler: str | None = None
) -> np.ndarray:
    """`retrain(trained, keep).margins(x)`, letting each model go as soon as it has answered."""
    if trained.refit is None:
        return retrain(trained, keep, tolerance=tolerance, n_jobs=n_jobs, scheduler=scheduler).margins(x)
    rows = trained.inputs(x)
    logits = torch.stack(_refitted(trained.refit, rows, _masks(keep, trained), n_jobs, scheduler)).double()
    return as_array(objective.margin(logits, trained.predicted(rows).to(logits.device)))


def random_subsets(n_train: int, count: int, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """`count` true/false rows, each keeping a random `fraction` of the training examples."""
    size = min(max(1, round(check_number(fraction, "fraction", 0.01, 0.99) * n_train)), n_train - 1)
    most = min(MAX_SUBSETS, MAX_CELLS // n_train)
    if check_count(count, "subsets", 2) > most:
        raise InputError(f"subsets is {count:,}; with {n_train:,} training examples the limit is {most:,}.")
    return rng.permuted(np.tile(np.arange(n_train) < size, (count, 1)), axis=1)


def _masks(keep: Any, trained: Trained) -> np.ndarray:
    masks = as_array(keep).astype(bool)
    if masks.ndim != 2 or masks.shape[1] != len(trained.y) or not len(masks):
        raise InputError(f"keep is shaped {masks.shape}; pass (models, {len(trained.y)}).")
    return masks


def _unevenly_scaled(features: Tensor) -> bool:
    """Whether steps along some columns are so short that they would pass for convergence in single precision."""
    sizes = features.square().mean(0).sqrt()
    return bool(sizes.max() > 30)  # beside the bias, whose column is 1


def _refitted(refit: Refit, x: Inputs | None, masks: np.ndarray, n_jobs: int, scheduler: str | None) -> list[Any]:
    """A module for each mask, or its logits for `x`."""
    seen: Counter[bytes] = Counter()
    by_repeat = defaultdict(list)
    for position, mask in enumerate(masks):
        by_repeat[seen[mask.tobytes()]].append(position)
        seen[mask.tobytes()] += 1
    groups = [(rows[part], repeat) for repeat, rows in by_repeat.items() for part in blocks(len(rows), refit.at_once)]
    jobs = [(masks[rows], repeat) for rows, repeat in groups]
    done = run_jobs(partial(_train, refit, x), jobs, "Retraining", n_jobs, scheduler)
    modules = [module for part in done for module in part]
    return [modules[i] for i in np.argsort([row for rows, _ in groups for row in rows])]


def _train(refit: Refit, x: Inputs | None, job: tuple[np.ndarray, int]) -> list[Any]:
    return [module if x is None else forward(module, x) for module in refit.train(*job)]


def _solve(problem: Problem, weights: Tensor, tolerance: float, masks: np.ndarray) -> Tensor:
    return problem.solve(weights * torch.tensor(masks).to(weights), tolerance)
