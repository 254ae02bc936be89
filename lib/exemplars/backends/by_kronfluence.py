"""EK-FAC, an approximation of the Gauss-Newton matrix layer by layer, through kronfluence."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from torch import Tensor, nn

from exemplars.backends.base import Curvature
from exemplars.backends.gauss_newton import default_damping
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained, objective
from exemplars.models.gradients import differentiating
from exemplars.models.randomness import seeded
from exemplars.models.rows import batches, call

_GRADIENT_CELLS, _WIDEST = 100_000_000, 20_000


class Kronfluence(Curvature):
    """Serves any number of rows and classes, but only Linear and Conv2d layers."""

    name = "kronfluence"

    def __init__(self, trained: Trained, damping: float | None = None) -> None:
        from kronfluence.analyzer import Analyzer, prepare_model

        super().__init__(trained, default_damping(trained) if damping is None else damping)
        layers = _layers(trained)
        covered = sum(p.numel() for layer in layers.values() for p in layer.parameters())
        if covered < trained.n_parameters:
            warnings.warn(
                f"kronfluence leaves out {trained.n_parameters - covered:,} of {trained.n_parameters:,} parameters, "
                "which are not in Linear or Conv2d layers.",
                stacklevel=2,
            )
        self._folder = TemporaryDirectory()
        self._batch = max(1, min(len(next(batches(trained.x))), _GRADIENT_CELLS // covered))
        with self._running():
            self._task = _task(trained, [f"0.{name}".rstrip(".") for name in layers])
            model = prepare_model(_Holder(deepcopy(trained.module)), self._task).to(trained.weights.dtype)
            cpu = trained.y.device.type == "cpu"
            self._analyzer = Analyzer(
                "own", model, self._task, cpu, logging.ERROR, True, False, True, self._folder.name
            )
            self._analyzer.fit_all_factors("ekfac", range(len(trained.y)), self._batch)

    @classmethod
    def obstacle(cls, trained: Trained) -> str | None:
        if not (layers := _layers(trained)):
            return "it needs Linear or Conv2d layers"
        if (width := max(layer.weight[0].numel() for layer in layers.values())) > _WIDEST:
            return f"a layer has {width:,} inputs, past the limit, {_WIDEST:,}"
        return None if find_spec("kronfluence") else "it is not installed, and comes with the `kronfluence` extra"

    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        with self._running():
            self._task.explananda, count = (x, labels.clone()), len(self.trained.y)
            self._analyzer.compute_pairwise_scores(
                "scores", "ekfac", range(len(x)), range(count), self._batch, self._batch, **self._options()
            )
        return self._analyzer.load_pairwise_scores("scores")["all_modules"].to(self.trained.weights) / count

    def _own(self) -> Tensor:
        count = len(self.trained.y)
        with self._running():
            self._analyzer.compute_self_scores("own", "ekfac", range(count), self._batch, **self._options())
        return self._analyzer.load_self_scores("own")["all_modules"].to(self.trained.weights) / count

    def shifts(self) -> Tensor:
        raise InputError("kronfluence does not give the parameters' shift. Use RIF's variant 'l' or 'loss'.")

    def _options(self) -> dict[str, Any]:
        from kronfluence.arguments import ScoreArguments

        return {"score_args": ScoreArguments(damping_factor=self.damping), "overwrite_output_dir": True}

    @contextmanager
    def _running(self) -> Iterator[None]:
        with seeded(), differentiating(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*torch.cuda.amp", FutureWarning)  # of kronfluence's own calls
            yield


class _Holder(nn.Sequential):
    """kronfluence finds layers by name, and a model that is one layer has none."""

    def forward(self, x: Any) -> Tensor:
        return call(self[0], x)


def _layers(trained: Trained) -> dict[str, Any]:
    layers = trained.module.named_modules()
    return {name: m for name, m in layers if type(m) in (nn.Linear, nn.Conv2d) and m.weight.requires_grad}


def _task(trained: Trained, names: list[str]) -> Any:
    """A batch is positions among the rows. Scores are between margins, and the curvature is the loss's."""
    from kronfluence.task import Task

    class Margins(Task):
        explananda: tuple[Inputs, Tensor]

        def compute_train_loss(self, batch: Tensor, model: nn.Module, sample: bool = False) -> Tensor:
            logits = model(trained.x[batch])
            if not sample:
                return objective.margin(logits, trained.y[batch]).sum()
            drawn = objective.per_class(logits.detach()).softmax(1).multinomial(1)[:, 0]
            return trained.weights[batch].sqrt() @ objective.loss(logits, drawn)

        def compute_measurement(self, batch: Tensor, model: nn.Module) -> Tensor:
            x, labels = self.explananda
            return objective.margin(model(x[batch]), labels[batch]).sum()

        def get_influence_tracked_modules(self) -> list[str]:
            return names

    return Margins()
