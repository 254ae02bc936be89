"""The interface that every explainer shares."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from exemplars.errors import InputError
from exemplars.explainers.ranking import TopN, check_size, top_n
from exemplars.models import Trained
from exemplars.support.arrays import as_array
from exemplars.support.progress import progress

_BLOCK_CELLS = 8_000_000


class Explainer(ABC):
    """Scores training examples for the model's prediction on an explanandum. A positive score supports it."""

    def __init__(self, trained: Trained) -> None:
        if not isinstance(trained, Trained):
            raise InputError(f"An explainer takes the result of fit or wrap, not {type(trained).__name__}.")
        self.trained = trained

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        """Whether the model has what this explainer needs, such as gradients, checkpoints or a way to retrain."""
        return True

    @staticmethod
    def why(score: float) -> str:
        """Why an example with this score is shown, in a few words."""
        return "supports" if score > 0 else "opposes"

    @abstractmethod
    def score_block(self, x: Any, predicted: Tensor) -> Tensor | np.ndarray:
        """The scores for a few explananda, given the position of each one's predicted class."""

    def score_blocks(self, x: Any) -> Iterator[np.ndarray]:
        """The score matrix, a few rows at a time."""
        return map(as_array, self._blocks(x))

    def scores(self, x: Any) -> np.ndarray:
        """The score matrix, shaped (explananda, training examples)."""
        return np.concatenate([*map(as_array, self._blocks(x))])

    def top(self, x: Any, n: int, select: str = "absolute") -> TopN:
        """`top_n` of the scores, found on the model's device without ever holding the whole matrix."""
        check_size(n, len(self.trained.x))
        parts = [top_n(block, n, select) for block in self._blocks(x)]
        top = TopN(*map(np.concatenate, zip(*parts, strict=True)))
        if blank := (~top.scores.any(1)).sum():
            said = f"The best scores are zero for {blank} of {len(top.scores)} explananda, so no example explains them."
            warnings.warn(said, stacklevel=2)
        return top

    def _blocks(self, x: Any) -> Iterator[Tensor | np.ndarray]:
        rows, size = self.trained.inputs(x), _BLOCK_CELLS // len(self.trained.y) or 1
        starts = range(0, len(rows), size)
        for start in progress(starts, f"Scoring with {type(self).__name__}") if len(starts) > 1 else starts:
            block = rows[start : start + size]
            yield self.score_block(block, self.trained.predicted(block))
