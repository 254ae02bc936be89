"""Many Lassos with one design matrix, all at once, by accelerated proximal gradient with restarts (FISTA)."""

import torch
from torch import Tensor


class Lasso:
    """`design` is shaped (observations, weights). Its columns are centred, which stands for an intercept."""

    def __init__(self, design: Tensor) -> None:
        self._design = design = design - design.mean(0)
        gram = design @ design.T if len(design) < design.shape[1] else design.T @ design
        self._step = 1 / max(float(torch.linalg.eigvalsh(gram)[-1]), 1e-6)

    def weights(self, targets: Tensor, sparsity: float) -> Tensor:
        """For each row of centred `targets`. The penalty is `sparsity` times the least that zeroes every weight."""
        design, targets = self._design, targets.to(self._design)
        correlations = targets @ design
        threshold = self._step * sparsity * correlations.abs().amax(1, keepdim=True)
        weights = ahead = torch.zeros_like(correlations)
        result, age, todo = (
            weights.clone(),
            torch.zeros_like(threshold),
            torch.arange(len(targets), device=design.device),
        )
        for _ in range(5000):
            moved = torch.addmm(ahead, targets - ahead @ design.T, design, alpha=self._step)
            new = moved - moved.clamp(-threshold, threshold)
            change, shortfall = new - weights, ahead - new
            age = (age + 1).where((shortfall * change).sum(1, keepdim=True) <= 0, 0)
            weights, ahead = new, torch.addcmul(new, age / (age + 3), change)
            # The optimality conditions then hold to within about this share of the penalty.
            going = shortfall.abs().amax(1) > 0.01 * threshold[:, 0]
            if not going.all():
                result[todo] = weights
                state = (todo, targets, threshold, weights, ahead, age)
                todo, targets, threshold, weights, ahead, age = (part[going] for part in state)
                if not len(todo):
                    break
        result[todo] = weights
        return result.double()
