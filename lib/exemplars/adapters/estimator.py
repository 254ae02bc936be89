"""A user's scikit-learn classifier as a `Trained`."""

from dataclasses import dataclass

from torch import Tensor

from exemplars.adapters.rows import arguments_of
from exemplars.adapters.similarity import Similarity
from exemplars.adapters.wrapped import Wrapped
from exemplars.models import Inputs


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Wrapped):
    """Made by `wrap_estimator`. Its `module` gives the classifier's answers, and has no parameters."""

    similarity: Similarity

    def embed(self, x: Inputs) -> Tensor:
        return self.remembered("vectors", lambda rows: self.similarity.vectors(*arguments_of(rows)), x)
