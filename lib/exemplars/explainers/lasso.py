"""Many Lassos with one design matrix, all at once, by accelerated proximal gradient with restarts (FISTA)."""

import torch
from torch import Tensor


class Lasso:
    """`design` is shaped (observations, weights). Its columns are centred, which stands for an intercept."""

    def __init__(self, design: Tensor) -> None:
        self._design = design = design - design.mean(0)
        gram = design @ design.T if len(design) < design.shape[1] else design.T @ design
        self._step = 1 / max(float(torch.linalg.eigvalsh(gram)[-1]), 1e-6)

    def weights(self, outcomes: Tensor, sparsity: float) -> Tensor:
        """A row for each column of `outcomes`. The penalty is `sparsity` times the least that zeroes every weight."""
        design = self._design
        targets = (outcomes - outcomes.mean(0)).T.to(design)
        correlations = targets @ design
        threshold = self._step * sparsity * correlations.abs().amax(1, keepdim=True)
        weights = ahead = torch.zeros_like(correlations)
        result, age = weights.clone(), torch.zeros_like(threshold)
        todo = torch.arange(len(targets), device=design.device)
        for _ in range(5000):
            moved = ahead.addmm(targets - ahead @ design.T, design, alpha=self._step)
            result[todo] = new = moved - moved.clamp(-threshold, threshold)
            change, shortfall = new - weights, ahead - new
            age = (age + 1) * ((shortfall * change).sum(1, keepdim=True) <= 0)
            # The optimality conditions then hold to within about this share of the penalty.
            going = shortfall.abs().amax(1) > 0.01 * threshold[:, 0]
            if not going.any():
                break
            state = todo, targets, threshold, age, new, new.addcmul(age / (age + 3), change)
            todo, targets, threshold, age, weights, ahead = (part[going] for part in state)
        return result.double()
