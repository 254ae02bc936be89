"""EK-FAC, an approximation of the Gauss-Newton matrix layer by layer, through kronfluence."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from tempfile import TemporaryDirectory

import numpy as np
from kronfluence.analyzer import Analyzer, prepare_model
from kronfluence.arguments import ScoreArguments
from kronfluence.task import Task
from kronfluence.utils.state import State
from torch import Tensor, nn

from exemplars.backends.explained import Explained
from exemplars.backends.gauss_newton import measured_damping
from exemplars.explainers.curvature import Curvature, Unsupported
from exemplars.models import Inputs, Trained, objective
from exemplars.models.autograd import agrees_with_autograd, used_parameters
from exemplars.models.modes import differentiating, seeded

_GRADIENT_CELLS = 100_000_000
_MOST_INPUTS = 20_000  # of a layer
_SWAMPING = 1e12  # a damping that leaves nothing of the curvature, so that a score is a product of gradients
_WAY_OUT = "Leave the others out with `layers`, or pass fewer rows, which gauss_newton can serve"


class _Task(Task):
    """What kronfluence differentiates. A batch is positions among the training rows, or among the explananda."""

    explananda: Inputs
    explananda_labels: Tensor
    training_targets: Tensor

    def __init__(self, trained: Trained) -> None:
        self.trained = trained
        self.layer_names = [f"network.{name}".rstrip(".") for name in _tracked_layers(trained)]

    def compute_train_loss(self, batch: Tensor, model: nn.Module, sample: bool = False) -> Tensor:
        """With `sample`, the loss at labels that are drawn from the model, which gives the curvature. Else u(z)."""
        logits = model(self.trained.x[batch])
        if not sample:
            return objective.loss_over_error(logits, self.training_targets[batch]).sum()
        drawn = objective.per_class(logits.detach()).softmax(1).multinomial(1)[:, 0]
        return self.trained.weights[batch].sqrt() @ objective.loss(logits, drawn)

    def compute_measurement(self, batch: Tensor, model: nn.Module) -> Tensor:
        """What gives u(t)."""
        return objective.loss_over_error(model(self.explananda[batch]), self.explananda_labels[batch]).sum()

    def get_influence_tracked_modules(self) -> list[str]:
        return self.layer_names


class Kronfluence(Curvature):
    """Takes any number of rows and classes, but only plain Linear and Conv2d layers."""

    name = "kronfluence"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        self.trained = trained
        self.damping = measured_damping(trained) if damping is None else damping
        self._folder = TemporaryDirectory()  # kronfluence hands over its results as files
        self._rows = range(len(trained.y))
        self._batch_size = max(1, min(trained.batch_size, _GRADIENT_CELLS // trained.n_parameters))
        with self._running():
            self._task = _Task(trained)
            model = prepare_model(Explained(trained), self._task).to(trained.weights.dtype)
            for name in self._task.layer_names:
                model.get_submodule(name).register_forward_pre_hook(_by_position, with_kwargs=True)
            self._analyzer = Analyzer(
                "own", model, self._task, log_level=logging.ERROR, disable_tqdm=True, output_dir=self._folder.name
            )
            self._analyzer.fit_all_factors("ekfac", self._rows, self._batch_size)

        self._task.training_targets = trained.y  # the check is made at the plain labels
        if not agrees_with_autograd(trained, self._gradient_products):
            raise Unsupported(
                "kronfluence's gradients are not this model's. It needs layers that take the batch first, with no "
                f"frozen part, shared weight or padding other than zeros. {_WAY_OUT}"
            )
        self._task.training_targets = trained.targets

    @classmethod
    def check(cls, trained: Trained) -> None:
        layers = _tracked_layers(trained).values()
        others = used_parameters(trained) - {parameter for layer in layers for parameter in layer.parameters()}
        if others:
            raise Unsupported(
                f"it serves only Linear and Conv2d layers, not {len(others)} of the chosen tensors. {_WAY_OUT}"
            )
        width = max((layer.weight[0].numel() for layer in layers), default=0)
        if width > _MOST_INPUTS:
            raise Unsupported(f"a layer has {width:,} inputs, past the limit, {_MOST_INPUTS:,}")

    def products(self, x: Inputs, labels: Tensor) -> Tensor:
        # kronfluence's curvature is that of the mean loss, and ours is that of the sum.
        return self._pairwise(x, labels, self._rows, self.damping) / len(self._rows)

    def self_products(self) -> Tensor:
        return self._self_products

    @cached_property
    def _self_products(self) -> Tensor:
        with self._running():
            self._analyzer.compute_self_scores(
                "self",
                "ekfac",
                train_dataset=self._rows,
                per_device_train_batch_size=self._batch_size,
                score_args=ScoreArguments(damping_factor=self.damping),
                overwrite_output_dir=True,
            )
        return self._analyzer.load_self_scores("self")["all_modules"].to(self.trained.weights) / len(self._rows)

    def _gradient_products(self, rows: np.ndarray) -> Tensor:
        return self._pairwise(self.trained.x[rows], self.trained.y[rows], rows.tolist(), _SWAMPING) * _SWAMPING

    def _pairwise(self, x: Inputs, labels: Tensor, rows: Sequence[int], damping: float) -> Tensor:
        with self._running():
            self._task.explananda = x
            self._task.explananda_labels = labels
            self._analyzer.compute_pairwise_scores(
                "pairs",
                "ekfac",
                query_dataset=range(len(x)),
                train_dataset=rows,
                per_device_query_batch_size=self._batch_size,
                per_device_train_batch_size=self._batch_size,
                score_args=ScoreArguments(damping_factor=damping),
                overwrite_output_dir=True,
            )
        return self._analyzer.load_pairwise_scores("pairs")["all_modules"].to(self.trained.weights)

    @contextmanager
    def _running(self) -> Iterator[None]:
        State().device = self.trained.y.device  # kronfluence has one for the whole process: by default, the first GPU
        with seeded(), differentiating(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*torch.cuda.amp", FutureWarning)  # of kronfluence's own calls
            try:
                yield
            except RuntimeError as error:
                raise Unsupported(f"kronfluence cannot follow some of these layers ({error}). {_WAY_OUT}") from error


def _tracked_layers(trained: Trained) -> dict[str, nn.Linear | nn.Conv2d]:
    """The plain layers, by name. One that the output never uses has no gradient for kronfluence to record."""
    used = used_parameters(trained)
    return {
        name: layer
        for name, layer in trained.module.named_modules()
        if (type(layer) is nn.Linear or type(layer) is nn.Conv2d) and layer.weight in used
    }


def _by_position(layer: nn.Module, arguments: tuple, keywords: dict) -> tuple[tuple, dict]:
    """A hook for a layer that is called by keyword, since kronfluence's wrapper gives its input another name."""
    return (*arguments, *keywords.values()), {}
