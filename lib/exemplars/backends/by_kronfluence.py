"""EK-FAC, an approximation of the Gauss-Newton matrix layer by layer, through kronfluence."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from torch import Tensor, nn

from exemplars.backends import Curvature, agrees_with_autograd
from exemplars.backends.gauss_newton import measured_damping
from exemplars.backends.networks import Explained
from exemplars.errors import InputError
from exemplars.models import Inputs, Trained, objective
from exemplars.models.modes import differentiating, seeded

_GRADIENT_CELLS, _WIDEST = 100_000_000, 20_000
_SWAMPING = 1e12  # a damping that leaves nothing of the curvature, so that a score is a product of gradients
_WAY_OUT = "Leave the others out with `layers`, or pass fewer rows, which gauss_newton can serve"


class Kronfluence(Curvature):
    """Serves any number of rows and classes, but only plain Linear and Conv2d layers."""

    name = "kronfluence"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        from kronfluence.analyzer import Analyzer, prepare_model

        self.trained, self.damping = trained, measured_damping(trained) if damping is None else damping
        self._folder, self._rows = TemporaryDirectory(), range(len(trained.y))
        self._batch = max(1, min(trained.batch_size, _GRADIENT_CELLS // trained.n_parameters))
        with self._running():
            self._task = _task(trained, [f"module.{name}".rstrip(".") for name in _layers(trained)])
            model = prepare_model(Explained(trained), self._task).to(trained.weights.dtype)
            self._analyzer = Analyzer(
                "own", model, self._task, log_level=logging.ERROR, disable_tqdm=True, output_dir=self._folder.name
            )
            self._analyzer.fit_all_factors("ekfac", self._rows, self._batch)
        if not agrees_with_autograd(trained, self._undamped):
            raise InputError(
                "kronfluence's gradients are not this model's. It needs layers that take the batch first, with no "
                f"frozen part, shared weight or padding other than zeros. {_WAY_OUT}."
            )

    @staticmethod
    def obstacle(trained: Trained) -> str | None:
        layers = _layers(trained).values()
        if others := set(trained.parameters.values()) - {p for layer in layers for p in layer.parameters()}:
            return f"it serves only Linear and Conv2d layers, not {len(others)} of the chosen tensors. {_WAY_OUT}"
        if (width := max(layer.weight[0].numel() for layer in layers)) > _WIDEST:
            return f"a layer has {width:,} inputs, past the limit, {_WIDEST:,}"
        return None if find_spec("kronfluence") else "it is not installed, and comes with the `kronfluence` extra"

    def between(self, x: Inputs, labels: Tensor) -> Tensor:
        return self._pairwise(x, labels, self._rows, self.damping) / len(self._rows)

    @cached_property
    def own(self) -> Tensor:
        with self._running():
            self._analyzer.compute_self_scores("own", "ekfac", self._rows, self._batch, **_options(self.damping))
        return self._analyzer.load_self_scores("own")["all_modules"].to(self.trained.weights) / len(self._rows)

    def shifts(self) -> Tensor:
        raise InputError("kronfluence does not give the parameters' shift. Use RIF's variant 'l' or 'loss'.")

    def _undamped(self, rows: Any) -> Tensor:
        return self._pairwise(self.trained.x[rows], self.trained.y[rows], rows.tolist(), _SWAMPING) * _SWAMPING

    def _pairwise(self, x: Inputs, labels: Tensor, rows: Any, damping: float) -> Tensor:
        with self._running():
            self._task.explananda = x, labels.clone()
            self._analyzer.compute_pairwise_scores(
                "scores", "ekfac", range(len(x)), rows, self._batch, self._batch, **_options(damping)
            )
        return self._analyzer.load_pairwise_scores("scores")["all_modules"].to(self.trained.weights)

    @contextmanager
    def _running(self) -> Iterator[None]:
        from kronfluence.utils.state import State

        State().device = self.trained.y.device  # kronfluence has one for the whole process: by default, the first GPU
        with seeded(), differentiating(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*torch.cuda.amp", FutureWarning)  # of kronfluence's own calls
            try:
                yield
            except RuntimeError as error:
                raise InputError(f"kronfluence cannot follow some of these layers ({error}). {_WAY_OUT}.") from error


def _options(damping: float) -> dict[str, Any]:
    from kronfluence.arguments import ScoreArguments

    return {"score_args": ScoreArguments(damping_factor=damping), "overwrite_output_dir": True}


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
