"""IF's Hessian and TracIn's gradients, from Captum. No other file calls it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from exemplars.backends import Curvature, too_many_parameters
from exemplars.backends.networks import Explained, inverse_root
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained, objective
from exemplars.models.modes import differentiating, seeded
from exemplars.support.arrays import blocks

_GRADIENT_CELLS = 100_000_000
_AS_IT_IS: dict[str, Any] = {"checkpoints_load_func": lambda *_: 1.0}  # nothing to load, and a learning rate of 1


class Captum(Curvature):
    """m(t)' H^-1 m(z) by Captum's `NaiveInfluenceFunction`, where m is a margin's gradient and H the exact Hessian.

    With H^-1 = R R', Captum gives m R for any rows, and the rest is one product. An output layer is shown to it
    alone, with its features as the rows. Captum's fast per-example gradients skip every layer but Linear and
    Conv2d, so anything else gets one backward pass per example.
    """

    name, obstacle = "captum", staticmethod(too_many_parameters)

    def __init__(self, trained: Trained, damping: Any) -> None:
        from captum.influence import NaiveInfluenceFunction
        from captum.influence._core.influence_function import _compute_dataset_func

        self.trained, self.damping, linear, root = trained, damping, bool(trained.head), self._inverse_root

        class Symmetric(NaiveInfluenceFunction):
            # The only private names of Captum's that we use. Its own eigen-solver is one for any matrix. Where
            # eigenvalues repeat, as they do with more features than rows, scores come out up to 1% wrong.
            def _retrieve_projections_naive_influence_function(self, batches: Any, *_: Any) -> Tensor:
                given: Any = batches, self.model, self.loss_fn, self.reduction_type, None
                return root(_compute_dataset_func(*given, torch.autograd.functional.hessian, False, vectorize=linear))

        with _calling_captum():
            self._captum = Symmetric(
                deepcopy(trained.head) or Explained(trained),
                self._loader(trained.x, trained.y, trained.weights, trained.batch_size),
                checkpoint="",
                loss_fn=_criterion(objective.loss, linear),
                test_loss_fn=_criterion(objective.margin, linear),
                sample_wise_grads_per_batch=linear,
                seed=torch.initial_seed(),  # Captum passes it on to any GPU that starts later
                **_AS_IT_IS,
            )
        self._train = self._whitened(trained.x, trained.y)

    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        return self._whitened(x, labels) @ self._train.T

    @cached_property
    def own(self) -> Tensor:
        return self._train.norm(dim=1) ** 2

    def shifts(self) -> Tensor:
        return torch.cat([(part @ self._captum.R.T).norm(dim=1) for part in self._train.split(2048)])

    def with_parameters(self, x: Inputs, labels: Tensor) -> Tensor:
        theta = nn.utils.parameters_to_vector(self._captum.model.parameters()).detach()
        return self._whitened(x, labels) @ (theta @ self._captum.R)

    def _whitened(self, x: Inputs, labels: Tensor) -> Tensor:
        with _calling_captum():
            batches = self._loader(x, labels, torch.ones_like(labels), 8)
            return self._captum.compute_intermediate_quantities(batches, return_on_cpu=False, test=True).detach()

    def _loader(self, x: Inputs, labels: Tensor, weights: Tensor, size: int) -> DataLoader:
        if self.trained.head:
            x, size = self.trained.features(x), 1024
        return _loader(x, labels, weights, size)

    def _inverse_root(self, hessian: Tensor) -> Tensor:
        if self.trained.head and self.damping:  # then it is positive definite, but for rounding
            identity = torch.eye(len(hessian), dtype=torch.float64, device=hessian.device)
            factor, failed = torch.linalg.cholesky_ex(hessian + len(self.trained.y) * self.damping * identity)
            if not failed:
                return torch.linalg.solve_triangular(factor.T, identity, upper=True).to(hessian)
        root, self.damping = inverse_root(hessian, self.trained, self.damping)
        return root


def layer_products(model: Trained, x: Inputs, labels: Tensor, slopes: Tensor, pulls: Tensor, bias: bool) -> Tensor:
    """The sum over checkpoints c of  slopes[t, c] * pulls[z, c] * m_c(t) . m_c(z),  by Captum's `TracInCPFast`.

    m is a margin's gradient in the output layer. Captum reads only that layer's weight, so a feature of ones,
    with a weight of zero, brings in the gradient of the `bias`.
    """
    from captum.influence import TracInCPFast

    with _calling_captum():
        train, rows = map(model.padded_features if bias else model.features, (model.x, x))
        layer = deepcopy(model.output)
        layer.weight.data = nn.functional.pad(layer.weight.data, (0, rows.shape[1] - layer.in_features))
        batches, margins = _loader(train, model.y, pulls, 8192), _criterion(objective.margin, True)
        tracin = TracInCPFast(layer, layer, batches, iter([""]), loss_fn=margins, **_AS_IT_IS)
        return tracin.influence((rows.clone(), torch.column_stack([labels, slopes]))).detach()


def network_products(model: Trained, x: Inputs, labels: Tensor, slopes: Tensor, pulls: Tensor, bias: bool) -> Tensor:
    """The same through any layers, by `TracInCP`. It holds each explanandum's gradient, so it gets a few at a time."""
    from captum.influence import TracInCP

    with _calling_captum():
        batches, margins = _loader(model.x, model.y, pulls, 8), _criterion(objective.margin, False)
        tracin = TracInCP(Explained(model), batches, iter([""]), loss_fn=margins, **_AS_IT_IS)
        parts = blocks(len(x), _GRADIENT_CELLS // model.n_parameters or 1)
        return torch.cat([tracin.influence(_loader(x[p], labels[p], slopes[p], 8)) for p in parts]).detach()


@contextmanager
def _calling_captum() -> Iterator[None]:
    """Captum reseeds torch, needs gradients on, and remarks on the inputs' gradients, which we never read."""
    with seeded(), differentiating(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input Tensor")
        try:
            yield
        except RuntimeError as error:
            said = f"Captum could not differentiate a chosen layer twice, or at all ({error})."
            raise InputError(f"{said} Pass backend='gauss_newton'.") from error


def _loader(x: Inputs, labels: Tensor, weights: Tensor, size: int) -> DataLoader:
    """Unshuffled batches. A target is a label, and then a weight for each checkpoint."""
    targets = torch.column_stack([labels, weights])
    batches: Any = [(x[block], targets[block]) for block in blocks(len(x), size)]
    return DataLoader(batches, batch_size=None)


def _criterion(function: Callable, summed: bool) -> Any:
    """A weighted function of logits and labels, in the form of torch's losses."""

    def criterion(logits: Tensor, targets: Tensor) -> Tensor:
        labels, weights = targets[:, :1].long(), targets[:, 1:]
        values = (weights * function(logits.unflatten(1, (weights.shape[1], -1)), labels)).sum(1)
        return values.sum() if summed else values

    criterion.reduction = "sum" if summed else "none"  # type: ignore[attr-defined]
    return criterion
