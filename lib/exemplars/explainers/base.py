"""The interface that every explainer shares."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from exemplars.errors import InputError
from exemplars.explainers.ranking import TopN, check_size, top_n
from exemplars.models import Data, Inputs, Trained
from exemplars.support.arrays import as_array, blocks
from exemplars.support.progress import progress

_BLOCK_CELLS = 8_000_000  # of the score matrix, at a time


class Explainer(ABC):
    """Scores training examples for the model's prediction on an explanandum. A positive score supports it.

    To write an explainer, subclass this and define `score_block`.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.

    Examples
    --------
    >>> import exemplars as ex
    >>> class DotProduct(ex.Explainer):
    ...     def score_block(self, x, predicted):
    ...         return x @ self.trained.x.T
    >>> trained = ex.fit([[-2.0], [-1.0], [1.0], [3.0]], [0, 0, 1, 1])
    >>> DotProduct(trained).top([[2.0]], n=2).indices.tolist()
    [[3, 0]]
    """

    def __init__(self, trained: Trained) -> None:
        if not isinstance(trained, Trained):
            raise InputError(f"An explainer takes the result of fit or wrap, not {type(trained).__name__}.")
        self.trained = trained

    @abstractmethod
    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor | np.ndarray:
        """Score every training example for a few explananda. This is what a subclass defines.

        Parameters
        ----------
        x : Tensor
            The explananda, stored like `trained.x`.
        predicted : Tensor of shape (explananda,)
            The position of each one's predicted class.

        Returns
        -------
        Tensor or ndarray of shape (explananda, training examples)
            The scores.
        """

    def scores(self, x: Data) -> np.ndarray:
        """Score every training example for each explanandum.

        Parameters
        ----------
        x : array-like
            The explananda, in the form of the training rows.

        Returns
        -------
        ndarray of shape (explananda, training examples)
            The score matrix.
        """
        return np.concatenate([as_array(block) for block in self._blocks(x)])

    def score_blocks(self, x: Data) -> Iterator[np.ndarray]:
        """Give the score matrix a few rows at a time, for one that is too large to hold.

        Parameters
        ----------
        x : array-like
            The explananda, in the form of the training rows.

        Yields
        ------
        ndarray of shape (a few explananda, training examples)
            The next rows of the score matrix.
        """
        for block in self._blocks(x):
            yield as_array(block)

    def top(self, x: Data, n: int, select: str = "absolute") -> TopN:
        """Find the top N examples for each explanandum, without ever holding the whole score matrix.

        Parameters
        ----------
        x : array-like
            The explananda, in the form of the training rows.
        n : int
            How many examples to show for each.
        select : {"absolute", "supporters", "opposers", "both"}, default "absolute"
            Which examples to show, as for `top_n`.

        Returns
        -------
        TopN
            The examples' `indices` and `scores`, both shaped (explananda, n), strongest first.
        """
        check_size(n, len(self.trained.x))
        parts = [top_n(block, n, select) for block in self._blocks(x)]
        indices = np.concatenate([part.indices for part in parts])
        scores = np.concatenate([part.scores for part in parts])
        unexplained = (scores == 0).all(axis=1).sum()
        if unexplained:
            warnings.warn(
                f"The best scores are zero for {unexplained} of {len(scores)} explananda, so no example explains them.",
                stacklevel=2,
            )
        return TopN(indices, scores)

    @classmethod
    def can_explain(cls, trained: Trained) -> bool:
        """Say whether a model has what this explainer needs, such as gradients, checkpoints or a way to retrain.

        Parameters
        ----------
        trained : Trained
            The model.

        Returns
        -------
        bool
            False if a study should leave this explainer out.
        """
        return True

    @staticmethod
    def why(score: float) -> str:
        """Say why an example is shown.

        Parameters
        ----------
        score : float
            The example's score.

        Returns
        -------
        str
            A few words, such as "supports" or "opposes".
        """
        return "supports" if score > 0 else "opposes"

    def _blocks(self, x: Data) -> Iterator[Tensor | np.ndarray]:
        """The scores of a few explananda at a time, still on the model's device."""
        rows = self.trained.inputs(x)
        parts = blocks(len(rows), max(1, _BLOCK_CELLS // len(self.trained.y)))
        for part in progress(parts, f"Scoring with {type(self).__name__}") if len(parts) > 1 else parts:
            explananda = rows[part]
            yield self.score_block(explananda, self.trained.predicted(explananda))
