"""Gradients that are kept as factors, and their dot products.

A linear layer's gradient is a sum, over the positions at which the layer is applied, of an outer product: its input,
times the gradient by its output. The two factors are far smaller than the gradient.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias, cast

import torch
from scipy import sparse
from torch import Tensor

from exemplars.support.arrays import blocks

_CELLS = 2**23  # of gradients that are written out at a time


class Factors(NamedTuple):
    """The gradients of a batch by one layer. Those by any other parameter have a single input of 1."""

    inputs: Tensor  # (rows, positions, features in)
    outputs: Tensor  # (rows, directions, positions, features out)


Part: TypeAlias = Factors | sparse.csr_array  # an embedding's gradient is zero but for the words of its row
Batch: TypeAlias = list[Part]  # a part for each layer or parameter
Run: TypeAlias = list[Batch]  # consecutive batches


def dot_products(left: Run, right: Run) -> Tensor:
    """The dot product of each gradient of one run with each of another, in double precision."""
    terms = _terms(left, right)
    total = next(terms).double()
    for term in terms:
        total += term.to(total.device)
    return total


def _terms(left: Run, right: Run) -> Iterator[Tensor]:
    """What each layer or parameter adds to the products."""
    for part in range(len(left[0])):
        a = [batch[part] for batch in left]
        b = a if right is left else [batch[part] for batch in right]
        if isinstance(a[0], Factors):
            yield from _factored_terms(cast(list[Factors], a), cast(list[Factors], b))
        else:
            yield torch.from_numpy((sparse.vstack(a) @ sparse.vstack(b).T).toarray())


def _factored_terms(a: Sequence[Factors], b: Sequence[Factors]) -> Iterator[Tensor]:
    if all(factors.inputs.shape[1] == 1 for factors in (*a, *b)):
        # At one position, the product of two gradients is that of the inputs times that of the outputs' gradients.
        inputs = _row_products(a, b, lambda factors: factors.inputs[:, 0])
        outputs = _row_products(a, b, lambda factors: factors.outputs.flatten(0, 2))
        by_row_and_direction = outputs.view(inputs.shape[0], -1, inputs.shape[1], b[0].outputs.shape[1])
        by_row_and_direction *= inputs[:, None, :, None]
        yield outputs
        return
    # At several, it is quicker to write the gradients out, a band of the layer's outputs at a time.
    n_rows, n_directions, _, n_outputs = b[0].outputs.shape
    cells_per_output = max(len(a), len(b)) * n_rows * n_directions * b[0].inputs.shape[-1]
    for band in blocks(n_outputs, max(1, _CELLS // cells_per_output)):
        yield _row_products(a, b, partial(_written_out, band))


def _row_products(a: Sequence[Factors], b: Sequence[Factors], matrix_of: Callable[[Factors], Tensor]) -> Tensor:
    """The products of the rows of two runs' matrices. Of a symmetric product, NumPy computes only half."""
    left = torch.cat([matrix_of(factors) for factors in a])
    right = left if a is b else torch.cat([matrix_of(factors) for factors in b])
    return torch.from_numpy(left.numpy() @ right.numpy().T) if left.is_cpu else left @ right.T


def _written_out(band: slice, factors: Factors) -> Tensor:
    """The gradients by the weights of a band of the layer's outputs, one for each row and direction."""
    gradients = factors.outputs[..., band].mT @ factors.inputs[:, None]
    return gradients.flatten(2).flatten(0, 1)
