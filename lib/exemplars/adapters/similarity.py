"""The vectors whose cosine is the similarity of two rows, for a scikit-learn model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy import linalg, sparse
from torch import Tensor

from exemplars import encoders
from exemplars.adapters import pipelines
from exemplars.adapters.pipelines import Classifier, Transformer
from exemplars.errors import InputError
from exemplars.models.trained import Data, Matrix
from exemplars.support.arrays import MAX_CELLS, blocks, dense

SMALL_CELLS = 10_000_000  # a sparse matrix up to this size is simply made dense

# The modules of scikit-learn whose classifiers measure with their features as they are, by distances or by a penalty.
_USE_SCALES = ("gaussian_process", "linear_model", "neighbors", "neural_network", "semi_supervised", "svm")


@dataclass(eq=False)
class Similarity:
    """What a model's last step receives, with the columns on one scale unless that step makes use of their scales.

    A tree splits one column at a time, so its predictions do not depend on a column's unit. Nor should similarity.
    """

    model: Classifier
    train: Data

    def vectors(self, x: Data) -> Tensor:
        """Shaped (rows, dimensions)."""
        matrix = as_matrix(pipelines.transformed(self._steps, x))
        if sparse.issparse(matrix):
            matrix = self._as_dense(matrix)
        return torch.from_numpy(np.nan_to_num(matrix))

    @cached_property
    def _steps(self) -> list[Transformer]:
        from sklearn.preprocessing import FunctionTransformer, StandardScaler

        steps = pipelines.transformers(self.model)
        features = pipelines.transformed(steps, self.train)
        if isinstance(features, pd.DataFrame) and features.select_dtypes(["number", "bool"]).shape != features.shape:
            return [*steps, encoders.table_encoder(features)]
        if _uses_scales(pipelines.last_step(self.model)):
            return steps
        matrix = as_matrix(features)
        scaler = _SparseScaler(matrix) if sparse.issparse(matrix) else StandardScaler().fit(matrix)
        return [*steps, FunctionTransformer(as_matrix), scaler]

    @cached_property
    def _training_matrix(self) -> Matrix:
        return as_matrix(pipelines.transformed(self._steps, self.train))

    @cached_property
    def _span(self) -> "_Span":
        return _Span(self._training_matrix)

    def _as_dense(self, matrix: sparse.csr_array) -> np.ndarray:
        rows, columns = self._training_matrix.shape
        if rows < columns and rows * columns > SMALL_CELLS and rows**2 <= MAX_CELLS:
            return self._span.coordinates(matrix)
        return dense(matrix, rows)


def as_matrix(features: object) -> Matrix:
    """A copy in double precision, which is sparse if the features are."""
    if sparse.issparse(features):
        return sparse.csr_array(features, dtype=float, copy=True)
    try:
        return np.array(features, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"Similarity needs numbers, so encode the rows in a Pipeline ({error}).") from error


def _uses_scales(classifier: Classifier) -> bool:
    modules = tuple(f"sklearn.{name}" for name in _USE_SCALES)
    return any(kind.__module__.startswith(modules) and hasattr(kind, "predict") for kind in type(classifier).__mro__)


class _SparseScaler:
    """Brings the columns that reach past 1 down to that. TF-IDF and one-hot columns stay as they are."""

    def __init__(self, train: sparse.csr_array) -> None:
        largest = abs(train).nanmax(axis=0).toarray().ravel()
        self._factors = sparse.diags_array(1 / np.fmax(largest, 1))

    def transform(self, x: sparse.csr_array) -> sparse.csr_array:
        return x @ self._factors


class _Span:
    """Wide sparse rows as short dense ones, which have the same lengths and the same products with the training rows.

    The coordinates are those of an orthonormal basis of the training rows, which the Cholesky factor of their products
    gives. One more coordinate holds the length of what lies outside that span.
    """

    def __init__(self, train: sparse.csr_array) -> None:
        products = np.concatenate([(train[block] @ train.T).toarray() for block in blocks(train.shape[0], 1024)])
        factor, pivots, rank, _ = linalg.lapack.dpstrf(products.T, lower=True, overwrite_a=True)
        self._factor = np.asfortranarray(factor[:rank, :rank])
        self._independent_rows = train[pivots[:rank] - 1]  # LAPACK counts from 1

    def coordinates(self, x: sparse.csr_array) -> np.ndarray:
        return np.concatenate([self._of_block(x[block]) for block in blocks(x.shape[0], 1024)])

    def _of_block(self, x: sparse.csr_array) -> np.ndarray:
        products = (self._independent_rows @ x.T).toarray()
        inside = linalg.solve_triangular(self._factor, products, lower=True, check_finite=False).T
        outside_squared = (x * x).sum(axis=1) - np.square(inside).sum(axis=1)
        return np.column_stack([inside, np.sqrt(outside_squared.clip(0))])
