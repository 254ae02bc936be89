"""Products of per-example gradients, for a model with any number of parameters.

A linear layer's gradient is an outer product of its input and its output's gradient, so only those two are kept.
Rows are taken in runs that fit `_BYTES`, and a run that was let go is computed again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial, reduce
from typing import Any, NamedTuple

import torch
from scipy import sparse
from torch import Tensor, nn

from exemplars.backends import agrees_with_autograd
from exemplars.models import Inputs, Trained, objective
from exemplars.models.modes import differentiating
from exemplars.support.arrays import as_array, blocks
from exemplars.support.progress import progress

_BYTES, _CELLS = 2**30, 2**23


class _Factors(NamedTuple):
    """Gradients as sums over positions of outer products. Those of any other parameter have an input of 1."""

    inputs: Tensor  # (rows, positions, features in)
    outputs: Tensor  # (rows, directions, positions, features out)


class Gradients:
    """Gradients with respect to the parameters that the explainers work on.

    With labels, a row has one gradient: that of its margin. With None, it has one for each class but
    the first: that of the class's logit less the first class's. Products are in double precision.
    """

    def __init__(self, trained: Trained) -> None:
        self._trained, modules = trained, [*trained.module.modules()]
        self._tables = {layer.weight for layer in modules if isinstance(layer, nn.Embedding | nn.EmbeddingBag)}
        self._held: list = []  # the training rows' run, if one holds them all
        linear = [layer for layer in modules if type(layer) is nn.Linear and layer.weight.requires_grad]
        # A model may use a layer's weight directly, or reorder its batch. So the short cuts are tried in turn, and
        # the last resort is plain autograd on one row at a time.
        for self._linear, self._batch in (linear, trained.batch_size), (linear, 1), ([], 1):
            factored = {parameter for layer in self._linear for parameter in layer.parameters()}
            self._rest = [parameter for parameter in trained.parameters.values() if parameter not in factored]
            if (self._batch == 1 or not self._rest) and agrees_with_autograd(trained, self._among):
                break

    def between(self, x: Inputs, labels: Tensor, z: Inputs, theirs: Tensor | None) -> Tensor:
        """The dot product of each gradient of `x` with each of `z`, which after `among_training` is those rows."""
        return torch.cat([self._against(run, z, theirs) for _, run in self._runs(x, labels)]).to(labels.device)

    def among_training(self) -> Tensor:
        """The same among the training rows, with no labels. Only half is computed, since it is symmetric."""
        x, each, start = self._trained.x, len(self._trained.classes) - 1, 0
        kernel = self._trained.weights.new_empty(len(x) * each, len(x) * each, dtype=torch.float64)
        for stop, run in self._runs(x, None):
            rows, later = slice(start * each, stop * each), slice(stop * each, None)
            kernel[rows, rows] = _products(run, run)
            if stop < len(x):
                kernel[rows, later] = self._against(run, x[stop:], None)
                kernel[later, rows] = kernel[rows, later].T
            elif not start:
                self._held = [(stop, run)]
            start = stop
        return kernel

    def _among(self, rows: Any) -> Tensor:
        x, labels = self._trained.x[rows], self._trained.y[rows]
        return self.between(x, labels, x, labels)

    def _against(self, run: list, z: Inputs, labels: Tensor | None) -> Tensor:
        return torch.cat([_products(run, other) for _, other in self._held or self._runs(z, labels)], 1)

    def _runs(self, x: Inputs, labels: Tensor | None) -> Iterator[tuple[int, list]]:
        """The gradients of consecutive rows, batch by batch, and where they end. Each run replaces the one before."""
        run: list = []
        size = 0
        for block in progress(blocks(len(x), self._batch), "Gradients"):
            if size > _BYTES:
                yield block.start, run
                run[:], size = [], 0
            run.append(self._of(x[block], None if labels is None else labels[block]))
            size += sum(factor.nbytes for part in run[-1] if isinstance(part, _Factors) for factor in part)
        yield len(x), run

    def _of(self, x: Inputs, labels: Tensor | None) -> list:
        """A part for each linear layer, and then one for each other parameter."""
        inputs, taps = defaultdict(list), defaultdict(list)

        def tap(layer: Any, given: tuple, output: Tensor) -> Tensor:
            inputs[layer].append(given[0].detach().reshape(len(x), -1, layer.in_features))
            taps[layer].append(output.new_zeros(()).expand_as(output).requires_grad_())
            return output + taps[layer][-1]  # its gradient is the output's, even if that is then changed in place

        with differentiating(), ExitStack() as hooks:
            for layer in self._linear:
                hooks.enter_context(layer.register_forward_hook(tap))
                tap(layer, (layer.weight[:0],), layer.weight.T[:0])  # an empty call, as rows may be routed past it
            logits = self._trained.call(self._trained.module, x)
            ends = objective.contrasts(logits) if labels is None else objective.margin(logits, labels.clone())[:, None]
            sources = [*(t for each in taps.values() for t in each), *self._rest]
            each = [torch.autograd.grad(e.sum(), sources, retain_graph=True, materialize_grads=True) for e in ends.T]
        found = map(torch.stack, zip(*each, strict=True))
        parts: list = []
        for layer in self._linear:
            outputs = [next(found).reshape(len(each), len(x), -1, layer.out_features) for _ in taps[layer]]
            ones = int(layer.bias is not None and layer.bias.requires_grad)  # the input whose weight is the bias
            given = nn.functional.pad(torch.cat(inputs[layer], 1), (0, ones), value=1)
            parts.append(_Factors(given, torch.cat(outputs, 2).transpose(0, 1)))
        for parameter, gradient in zip(self._rest, found, strict=True):
            flat = gradient.reshape(len(each), -1)
            if parameter in self._tables:  # an embedding's gradient is zero but for the words of one row
                parts.append(sparse.csr_array(as_array(flat)))
            else:
                parts.append(_Factors(flat.new_ones(1, 1, 1), flat[None, :, None]))
        return parts


def _products(a: list, b: list) -> Tensor:
    parts = zip(zip(*a, strict=True), zip(*b, strict=True), strict=True)
    each = (product for left, right in parts for product in _terms(left, left if a is b else right))
    return reduce(lambda total, product: total.add_(product.to(total.device)), each, next(each).double())


def _terms(a: tuple, b: tuple) -> Iterator[Tensor]:
    """What one part adds to the products of two runs."""
    if sparse.issparse(a[0]):
        yield torch.from_numpy((sparse.vstack(a) @ sparse.vstack(b).T).toarray())
    elif all(part.inputs.shape[1] == 1 for part in (*a, *b)):
        inputs = _times(a, b, lambda part: part.inputs[:, 0])
        outputs = _times(a, b, lambda part: part.outputs.flatten(0, 2))
        outputs.view(len(inputs), -1, inputs.shape[1], b[0].outputs.shape[1]).mul_(inputs[:, None, :, None])
        yield outputs
    else:
        inputs, outputs = b[0]
        cells = max(len(a), len(b)) * outputs.shape[:2].numel() * inputs.shape[-1]
        for band in blocks(outputs.shape[-1], _CELLS // cells or 1):
            yield _times(a, b, partial(_written_out, band))


def _times(a: tuple, b: tuple, matrix: Callable) -> Tensor:
    """The products of the rows of two runs' matrices. Of a symmetric product, NumPy computes only half."""
    left = torch.cat([*map(matrix, a)])
    right = left if a is b else torch.cat([*map(matrix, b)])
    return torch.from_numpy(left.numpy() @ right.numpy().T) if left.is_cpu else left @ right.T


def _written_out(band: slice, part: _Factors) -> Tensor:
    """The gradients of a band of a linear layer's outputs."""
    return (part.outputs[..., band].mT @ part.inputs[:, None]).flatten(2).flatten(0, 1)


def network_products(model: Trained, x: Inputs, labels: Tensor, slopes: Tensor, pulls: Tensor, bias: bool) -> Tensor:
    """TracIn's `Products`, for any layers."""
    return Gradients(model).between(x, labels, model.x, model.y).to(slopes).mul_(slopes).mul_(pulls.T)
