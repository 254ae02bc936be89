"""Train many small heads at once with Adam, from the same initial weights and in the same batch order."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from exemplars.models import objective

EPOCHS = 26
BATCH = 128


def epochs(start: nn.Module, x: Tensor, y: Tensor, weights: Tensor, l2: float, lr: float) -> Iterator[list[Tensor]]:
    """After each epoch, the parameters of `start`, stacked: one head for each row of `weights`."""
    stacked = [_repeated(parameter, len(weights)).to(x).requires_grad_() for parameter in start.parameters()]
    optimiser = _Adam(stacked, lr, l2)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).to(x.device).split(BATCH):
            rows = _rows_of_each_head(batch, weights)
            logits = _forward(stacked, nn.functional.embedding(rows, x))  # x[rows], but faster
            losses = weights.gather(1, rows) * objective.loss(logits, y[rows])
            optimiser.step(torch.autograd.grad(losses.sum() / min(BATCH, len(x)), stacked))
        yield [parameter.detach() for parameter in stacked]


def _repeated(parameter: Tensor, count: int) -> Tensor:
    return parameter.detach().expand(count, *parameter.shape).clone()


def _rows_of_each_head(batch: Tensor, weights: Tensor) -> Tensor:
    """The rows of the batch that each head keeps, shaped (heads, rows), so no time goes on those that it leaves out.

    A head that keeps fewer than another is filled up with rows whose weight is zero.
    """
    kept = weights[:, batch] > 0
    kept_first = (~kept).byte().argsort(stable=True)
    most_kept = max(1, int(kept.sum(1).max()))
    return batch[kept_first[:, :most_kept]]


def _forward(stacked: list[Tensor], x: Tensor) -> Tensor:
    """The logits of each head on its own rows: linear layers, with a ReLU between them."""
    values = x.mT
    layers = zip(stacked[::2], stacked[1::2], strict=True)
    for depth, (weight, bias) in enumerate(layers):
        if depth > 0:
            values = values.relu()
        values = torch.baddbmm(bias[..., None], weight, values)
    return values.mT


class _Adam:
    """torch's fused Adam with its default settings. Making a `torch.optim.Adam` would import torch's compiler."""

    def __init__(self, parameters: list[Tensor], lr: float, l2: float) -> None:
        self.parameters = parameters
        self.lr = lr
        self.l2 = l2
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.steps = [torch.zeros((), dtype=torch.float32, device=parameter.device) for parameter in parameters]

    @torch.no_grad()
    def step(self, gradients: tuple[Tensor, ...]) -> None:
        adam(
            self.parameters,
            grads=[gradient.contiguous() for gradient in gradients],
            exp_avgs=self.means,
            exp_avg_sqs=self.squares,
            max_exp_avg_sqs=[],
            state_steps=self.steps,
            lr=self.lr,
            weight_decay=self.l2,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            fused=True,
        )
