"""Products of per-example gradients, for a model with any number of parameters.

The gradient of a row along a direction d among its logits is that of d . logits. Rows are taken in runs that fit
`_BYTES`, and a run that was let go is computed again.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from exemplars.backends.factors import Batch, Factors, Part, Run, dot_products
from exemplars.explainers.tracin import TracIn
from exemplars.models import Inputs, Trained, objective
from exemplars.models.autograd import agrees_with_autograd
from exemplars.models.modes import differentiating
from exemplars.support.arrays import as_array, blocks
from exemplars.support.progress import progress

_BYTES = 2**30


class Gradients:
    """Gradients with respect to the parameters that the explainers work on. Products are in double precision.

    `factored` holds the linear layers whose gradients are kept as factors, and `batch_size` says how many rows one
    backward pass takes.
    """

    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        self._training_run: Run | None = None  # kept, if one run holds all the training rows
        layers = list(trained.module.modules())
        self._embeddings = {layer.weight for layer in layers if isinstance(layer, nn.Embedding | nn.EmbeddingBag)}

        # A model may use a layer's weight directly, or reorder its batch. So each short cut is checked, and the last
        # resort is plain autograd on one row at a time.
        linear = [layer for layer in layers if type(layer) is nn.Linear and layer.weight.requires_grad]
        self._take_short_cut(linear, trained.batch_size)
        if self._unfactored or not self._is_exact():  # only factors tell the rows of a batch apart
            self._take_short_cut(linear, batch_size=1)
            if not self._is_exact():
                self._take_short_cut([], batch_size=1)

    def products(self, x: Inputs, x_directions: Tensor, z: Inputs, z_directions: Tensor) -> Tensor:
        """The product of the gradient of each row of `x` with that of each row of `z`, each along its direction."""
        parts = [self._against(run, z, z_directions[:, None]) for _, run in self._runs(x, x_directions[:, None])]
        return torch.cat(parts).to(x_directions.device)

    def with_training(self, x: Inputs, directions: Tensor) -> Tensor:
        """The products with J, the gradients of the training rows' `objective.contrasts`."""
        parts = []
        for _, run in self._runs(x, directions[:, None]):
            if self._training_run is None:
                parts.append(self._against(run, self._trained.x, self._contrast_directions()))
            else:
                parts.append(dot_products(run, self._training_run))
        return torch.cat(parts).to(directions.device)

    def among_training(self) -> Tensor:
        """J J'. Only half is computed, since it is symmetric."""
        x = self._trained.x
        directions = self._contrast_directions()
        per_row = directions.shape[1]
        kernel = directions.new_empty(len(x) * per_row, len(x) * per_row, dtype=torch.float64)
        for rows, run in self._runs(x, directions):
            these = slice(rows.start * per_row, rows.stop * per_row)
            later = slice(these.stop, None)
            kernel[these, these] = dot_products(run, run)
            if rows.stop < len(x):
                kernel[these, later] = self._against(run, x[rows.stop :], directions[rows.stop :])
                kernel[later, these] = kernel[these, later].T
            elif rows.start == 0:
                self._training_run = run
        return kernel

    def _take_short_cut(self, factored: list[nn.Linear], batch_size: int) -> None:
        self.factored = factored
        self.batch_size = batch_size
        covered = {parameter for layer in factored for parameter in layer.parameters()}
        self._unfactored = [parameter for parameter in self._trained.parameters.values() if parameter not in covered]

    def _is_exact(self) -> bool:
        def products_among(rows: np.ndarray) -> Tensor:
            x = self._trained.x[rows]
            directions = objective.direction(self._trained.logits(x), self._trained.y[rows])
            return self.products(x, directions, x, directions)

        return agrees_with_autograd(self._trained, products_among)

    def _contrast_directions(self) -> Tensor:
        """Shaped (training rows, classes - 1, logits): each class's logit less the first class's."""
        trained = self._trained
        n_logits = trained.logits(trained.x[:1]).shape[1]
        directions = objective.contrasts(torch.eye(n_logits).to(trained.weights)).T
        return directions.expand(len(trained.y), -1, -1)

    def _against(self, run: Run, z: Inputs, directions: Tensor) -> Tensor:
        return torch.cat([dot_products(run, other) for _, other in self._runs(z, directions)], 1)

    def _runs(self, x: Inputs, directions: Tensor) -> Iterator[tuple[slice, Run]]:
        """Consecutive rows, and their gradients along `directions`, which is shaped (rows, directions, logits)."""
        run: Run = []
        start = 0
        size = 0
        for block in progress(blocks(len(x), self.batch_size), "Gradients"):
            if size > _BYTES:
                yield slice(start, block.start), run
                run.clear()  # in place, to free the memory while the caller still holds the list
                start = block.start
                size = 0
            run.append(self._batch(x[block], directions[block]))
            size += sum(part.inputs.nbytes + part.outputs.nbytes for part in run[-1] if isinstance(part, Factors))
        yield slice(start, len(x)), run

    @differentiating()
    def _batch(self, x: Inputs, directions: Tensor) -> Batch:
        """A part for each factored layer, and then one for each other parameter."""
        taps = [_Tap(layer, len(x)) for layer in self.factored]
        with ExitStack() as hooks:
            for tap in taps:
                hooks.enter_context(tap.layer.register_forward_hook(tap.record, with_kwargs=True))
            logits = self._trained.call(self._trained.module, x)

        sources = [probe for tap in taps for probe in tap.probes] + self._unfactored
        by_direction = [
            torch.autograd.grad(logits, sources, direction, retain_graph=True, materialize_grads=True)
            for direction in directions.to(logits, copy=True).unbind(1)
        ]
        by_source = (torch.stack(gradients) for gradients in zip(*by_direction, strict=True))
        parts: Batch = [tap.factors([next(by_source) for _ in tap.probes]) for tap in taps]
        return parts + [self._written_out(parameter, next(by_source)) for parameter in self._unfactored]

    def _written_out(self, parameter: nn.Parameter, gradients: Tensor) -> Part:
        """The part of a parameter that has no factors, from one row's gradient along each direction."""
        flat = gradients.reshape(len(gradients), -1)
        if parameter in self._embeddings:
            return sparse.csr_array(as_array(flat))
        return Factors(flat.new_ones(1, 1, 1), flat[None, :, None])


class _Tap:
    """Records each call of a linear layer: its input, and a probe whose gradient is that of its output."""

    def __init__(self, layer: nn.Linear, n_rows: int) -> None:
        self.layer = layer
        self.n_rows = n_rows
        # It starts with a call at no positions, since the rows may never reach the layer.
        self.inputs = [layer.weight.new_zeros(n_rows, 0, layer.in_features)]
        self.probes = [layer.weight.new_zeros(n_rows, 0, layer.out_features, requires_grad=True)]

    def record(self, layer: nn.Module, arguments: tuple, keywords: dict, output: Tensor) -> Tensor:
        """A forward hook. The probe is a zero that is added to the output, which may then be changed in place."""
        (given,) = (*arguments, *keywords.values())
        self.inputs.append(given.detach().reshape(self.n_rows, -1, self.layer.in_features))
        self.probes.append(output.new_zeros(()).expand_as(output).requires_grad_())
        return output + self.probes[-1]

    def factors(self, probe_gradients: list[Tensor]) -> Factors:
        """All calls side by side as positions. Each probe's gradients have the directions along their first axis."""
        inputs = torch.cat(self.inputs, 1)
        if self.layer.bias is not None and self.layer.bias.requires_grad:
            inputs = nn.functional.pad(inputs, (0, 1), value=1)  # the input whose weight is the bias
        outputs = [each.reshape(len(each), self.n_rows, -1, self.layer.out_features) for each in probe_gradients]
        return Factors(inputs, torch.cat(outputs, 2).transpose(0, 1))


def tracin_products(tracin: TracIn, x: Inputs, predicted: Tensor, excess: Tensor) -> Tensor:
    """The sum over checkpoints of learning_rate * g(t) . g(z), through any layers."""
    trained = tracin.trained
    scores = trained.weights.new_zeros(len(x), len(trained.y))
    for checkpoint in trained.checkpoints:
        model = trained.at(checkpoint.state)
        t_sizes, t_directions = _split(gradient_by_logits(tracin.loss, model.logits(x), predicted, excess))
        z_sizes, z_directions = _split(gradient_by_logits(tracin.loss, model.logits(model.x), model.targets))
        products = Gradients(model).products(x, t_directions, model.x, z_directions)
        products *= t_sizes
        products *= z_sizes.T
        scores.add_(products.to(scores), alpha=checkpoint.learning_rate)
    return scores


@differentiating()
def gradient_by_logits(loss: Callable[..., Tensor], logits: Tensor, *targets: Tensor) -> Tensor:
    """The gradient of each row's loss with respect to its logits."""
    logits = logits.clone().requires_grad_()  # autograd takes no tensor that was made in inference mode
    losses = loss(logits, *(values.clone() for values in targets))
    return torch.autograd.grad(losses.sum(), logits)[0]


def _split(gradients: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's size, and the row over its size. A backward pass of tiny numbers is slow, and loses their digits."""
    sizes = gradients.abs().amax(1, keepdim=True)
    return sizes, (gradients / sizes).nan_to_num(0)
