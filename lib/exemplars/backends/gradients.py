"""Products of per-example gradients, for a model with any number of parameters.

A linear layer's gradient is an outer product of its input and its output's gradient, so only those two are kept.
Rows are taken in runs that fit `_BYTES`, and a run that was let go is computed again.
"""

from collections import defaultdict
from collections.abc import Iterator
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
    inputs: Tensor  # (rows, positions, features in)
    outputs: Tensor  # (rows, directions, positions, features out)


Run = dict[str, list[Any]]  # for each parameter, batch by batch: _Factors, or (gradients, numbers)


class Gradients:
    """Gradients with respect to the parameters that the explainers work on.

    With labels, a row has one gradient: that of its margin. With None, it has one for each class but
    the first: that of the class's logit less the first class's.
    """

    def __init__(self, trained: Trained) -> None:
        self._trained, self._parameters = trained, trained.parameters
        owners = {name: trained.module.get_submodule(name.rpartition(".")[0]) for name in self._parameters}
        self._tables = {name for name, owner in owners.items() if isinstance(owner, nn.Embedding | nn.EmbeddingBag)}
        linear = {name: m for name, m in owners.items() if type(m) is nn.Linear and self._parameters[name] is m.weight}
        # A model may use a layer's weight directly, or reorder its batch. So the short cuts are tried in turn, and
        # the last resort is plain autograd on one row at a time.
        ways = [(linear, trained.batch_size)] if set(owners.values()) <= set(linear.values()) else []
        for self._linear, self._batch in [*ways, (linear, 1)]:
            if agrees_with_autograd(trained, self._among):
                return
        self._linear = {}

    def runs(self, x: Inputs, labels: Tensor | None) -> Iterator[tuple[int, Run]]:
        """The gradients of consecutive runs of rows, each with the position at which it ends."""
        run: Run = defaultdict(list)
        held: dict[int, int] = {}
        for block in progress(blocks(len(x), self._batch), "Gradients"):
            for name, part in self._of(x[block], None if labels is None else labels[block]).items():
                run[name].append(part)
                stored = part if isinstance(part, _Factors) else [part] if isinstance(part, Tensor) else []
                held |= {tensor.data_ptr(): tensor.nbytes for tensor in stored}
            if block.stop == len(x) or sum(held.values()) > _BYTES:
                yield block.stop, run
                run, held = defaultdict(list), {}

    def against(self, run: Run, x: Inputs, labels: Tensor | None) -> Tensor:
        """The products of a run's gradients with those of `x`."""
        return torch.cat(list(map(lambda other: self.products(run, other[1]), self.runs(x, labels))), 1)  # noqa: C417

    def products(self, a: Run, b: Run) -> Tensor:
        """The dot product of each gradient of one run with each of another, in double precision."""
        each = (product.to(self._trained.y.device) for name in a for product in _products(a[name], b[name]))
        return reduce(Tensor.add_, each, next(each).double())

    def _among(self, rows: Any) -> Tensor:
        x, labels = self._trained.x[rows], self._trained.y[rows]
        runs = [run for _, run in self.runs(x, labels)]
        return torch.cat([torch.cat([self.products(a, b) for b in runs], 1) for a in runs])

    def _of(self, x: Inputs, labels: Tensor | None) -> dict[str, Any]:
        inputs, taps = defaultdict(list), defaultdict(list)

        def tap(name: str, _: nn.Module, given: tuple, output: Tensor) -> Tensor:
            inputs[name].append(given[0].detach().reshape(len(x), -1, given[0].shape[-1]))
            taps[name].append(output.new_zeros(()).expand_as(output).requires_grad_())
            return output + taps[name][-1]  # its gradient is the output's, even if that is then changed in place

        with differentiating(), ExitStack() as hooks:
            for name, layer in self._linear.items():
                hooks.enter_context(layer.register_forward_hook(partial(tap, name)))
            logits = self._trained.call(self._trained.module, x)
            ends = objective.contrasts(logits) if labels is None else objective.margin(logits, labels.clone())[:, None]
            if len(x) > 1 and any(name not in taps or inputs[name][0].shape[1] > 1 for name in self._linear):
                raise RuntimeError("A batch needs every layer to take one vector from each row.")
            rest = {name: p for name, p in self._parameters.items() if name not in taps} if len(x) == 1 else {}
            sources = [*(t for each in taps.values() for t in each), *rest.values()]
            each = [torch.autograd.grad(e.sum(), sources, retain_graph=True, materialize_grads=True) for e in ends.T]
        found = (torch.stack(source) for source in zip(*each, strict=True))
        parts: dict[str, Any] = {}
        for name, layer in ((name, self._linear[name]) for name in taps):
            outputs = [next(found).reshape(len(each), len(x), -1, layer.out_features) for _ in taps[name]]
            given = inputs[name][0] if len(outputs) == 1 else torch.cat(inputs[name], 1)
            parts[name] = _Factors(given, torch.cat(outputs, 2).transpose(0, 1))
            if len(x) > 1 and (bias := name.removesuffix("weight") + "bias") in self._parameters:
                parts[bias] = parts[name].outputs.sum(2).flatten(0, 1)
        for name, gradient in zip(rest, found, strict=True):
            flat = gradient.reshape(len(each), -1)
            parts[name] = _sparse(flat) if name in self._tables else flat
        return parts


def _products(a: list[Any], b: list[Any]) -> Iterator[Tensor]:
    factored = [part for part in (*a, *b) if isinstance(part, _Factors)]
    if sparse.issparse(a[0]):
        yield torch.from_numpy((sparse.vstack(a) @ sparse.vstack(b).T).toarray())
    elif not factored:
        left = torch.cat(a)
        yield _times(left, left if a is b else torch.cat(b))
    elif len(factored) == len(a) + len(b) and all(part.inputs.shape[1] == 1 for part in factored):
        (x, g), (z, h) = ([torch.cat(side).squeeze(-2) for side in zip(*parts, strict=True)] for parts in (a, b))
        outputs = (g.flatten(0, 1) @ h.flatten(0, 1).T).view(*g.shape[:2], *h.shape[:2])
        yield outputs.mul_(_times(x, x if a is b else z)[:, None, :, None]).flatten(2).flatten(0, 1)
    else:
        width, height = factored[0].inputs.shape[-1], factored[0].outputs.shape[-1]
        count = max(len(a), len(b)) * factored[0].outputs.shape[:2].numel()
        for band in blocks(height, max(1, _CELLS // (count * width))):
            left = _dense(a, band, width)
            yield _times(left, left if a is b else _dense(b, band, width))


def _times(a: Tensor, b: Tensor) -> Tensor:
    """a b'. Of a symmetric product, little more than half is computed."""
    if a is not b or a.shape[1] < 256:
        return a @ b.T
    product = a.new_empty(len(a), len(a))
    for band in blocks(len(a), max(64, len(a) // 6)):
        part = a[band] @ a[: band.stop].T
        product[band, : band.stop], product[: band.start, band] = part, part[:, : band.start].T
    return product


def _dense(parts: list[Any], band: slice, width: int) -> Tensor:
    """The gradients of a band of a linear layer's outputs."""
    columns = slice(band.start * width, band.stop * width)
    return torch.cat(
        [
            (part.outputs[..., band].mT @ part.inputs[:, None]).flatten(2).flatten(0, 1)
            if isinstance(part, _Factors)
            else part[:, columns]
            for part in parts
        ]
    )


def _sparse(gradients: Tensor) -> sparse.csr_array:
    """An embedding table's gradient is zero but for the words of one row."""
    where = gradients.nonzero(as_tuple=True)
    return sparse.csr_array((as_array(gradients[where]), tuple(map(as_array, where))), shape=gradients.shape)


def network_products(model: Trained, x: Inputs, labels: Tensor, slopes: Tensor, pulls: Tensor, bias: bool) -> Tensor:
    """TracIn's `Products`, for any layers."""
    gradients = Gradients(model)
    products = torch.cat([gradients.against(run, model.x, model.y) for _, run in gradients.runs(x, labels)])
    return products.to(slopes).mul_(slopes).mul_(pulls.T)
