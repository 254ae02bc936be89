"""TracIn (Pruthi, Liu, Kale and Sundararajan, 2020)."""

from collections.abc import Iterator
from copy import deepcopy

import torch
from torch import Tensor, nn

from exemplars.backends import BACKENDS, MAX_PARAMETERS
from exemplars.backends.captum_calls import arguments, calling_captum, loader
from exemplars.errors import InputError, check_choice
from exemplars.explainers.base import Explainer
from exemplars.models import Inputs, Trained, objective
from exemplars.models.gradients import Gradients
from exemplars.models.rows import forward
from exemplars.support.arrays import blocks

_GRADIENT_CELLS = 100_000_000


class TracIn(Explainer):
    """The sum over checkpoints of learning rate x g(t) . g(z): how much steps on z lowered the explanandum's loss.

    g is a loss gradient; for t it is taken at the label that the final model predicts.

    layers: None for the parameters that the other explainers work on. "last" is Captum's `TracInCPFast`,
        which reads the output layer's weights and leaves out its bias.
    backend: "captum", or any other for the same scores in closed form. The default is Captum, up to the
        number of parameters at which influence leaves it too.
    """

    def __init__(self, trained: Trained, backend: str | None = None, layers: str | None = None) -> None:
        super().__init__(trained)
        if not trained.checkpoints:
            raise InputError("TracIn needs `checkpoints`: pass wrap a list of (state_dict, learning rate) pairs.")
        self._fast = layers is not None and bool(check_choice(layers, ["last"], "choice of TracIn's layers"))
        if self._fast and trained.output_layer is None:
            raise InputError("layers='last' needs a model that ends in nn.Linear.")
        self._linear = self._fast or trained.head is not None
        if backend is None:
            backend = "captum" if self._fast or trained.n_parameters <= MAX_PARAMETERS else "closed_form"
        self.backend = "captum" if check_choice(backend, BACKENDS, "backend") == "captum" else "closed_form"

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        return bool(trained.checkpoints)

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        trained = self.trained
        own, theirs = self._logits(x), self._logits(trained.x)
        rates = own.new_tensor([rate for _, rate in trained.checkpoints])
        slopes, pulls = self._slopes(
            objective.margin(own, predicted[:, None]), objective.margin(theirs, trained.y[:, None])
        )
        slopes, pulls = slopes * rates, pulls * trained.weights[:, None]
        if trained.bare and self.backend == "closed_form":  # the features never change, so one product serves all
            own = objective.direction(own, predicted[:, None]) * slopes[..., None]
            theirs = objective.direction(theirs, trained.y[:, None]) * pulls[..., None]
            return (x @ trained.x.T).add_(int(not self._fast)).mul_(own.flatten(1) @ theirs.flatten(1).T)
        scores = own.new_zeros(len(x), len(trained.y))
        for module, slope, pull in zip(self._modules(), slopes.T, pulls.T, strict=True):
            scores.addcmul_(self._products(module, x, predicted).to(scores).mul_(pull), slope[:, None])
        return scores

    def _slopes(self, own: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        """How fast the loss falls with the margins of the explananda, and with those of the training examples."""
        return objective.slopes(own), (-theirs).sigmoid()

    def _modules(self) -> Iterator[nn.Module]:
        """The model at each checkpoint in turn."""
        with torch.inference_mode(False):
            module = deepcopy(self.trained.module)
        for state, _ in self.trained.checkpoints:
            module.load_state_dict(state)
            yield module

    def _logits(self, x: Inputs) -> Tensor:
        """Shaped (rows, checkpoints, logits)."""
        if self.trained.bare and isinstance(x, Tensor):
            states = [state for state, _ in self.trained.checkpoints]
            weight, bias = (torch.cat([state[f"0.{part}"] for state in states]).to(x) for part in ("weight", "bias"))
            return nn.functional.linear(x, weight, bias).unflatten(1, (len(states), -1))
        return torch.stack([forward(module, x) for module in self._modules()], 1)

    def _products(self, module: nn.Module, x: Inputs, labels: Tensor) -> Tensor:
        """The products of the margins' gradients at one checkpoint."""
        trained, train = self.trained, self.trained.x
        if self._linear:  # then the output layer stands alone, with its inputs as the rows
            x, train = (trained.head_inputs(module, rows, ones=False) for rows in (x, train))
            with torch.inference_mode(False):
                module = deepcopy(module.get_submodule(trained.output_layer or ""))
                for name, parameter in module.named_parameters():
                    parameter.requires_grad_(not (self._fast and name == "bias"))
        if self.backend == "closed_form":
            gradients = Gradients(module, train)
            return torch.cat([gradients.against(run, train, trained.y) for _, run in gradients.runs(x, labels)])
        from captum.influence import TracInCP, TracInCPFast

        with calling_captum():
            shared = {**arguments(module, self._linear), "checkpoints": iter([""])}
            if self._fast:
                del shared["sample_wise_grads_per_batch"]
                fast = TracInCPFast(final_fc_layer=module, train_dataset=loader(train, trained.y, 8192), **shared)
                return fast.influence(next(iter(loader(x, labels, len(x))))).detach()
            batch = 512 if self._linear else 8
            x, train = (rows.clone() if isinstance(rows, Tensor) else rows for rows in (x, train))
            tracin = TracInCP(train_dataset=loader(train, trained.y, batch), **shared)
            # Captum holds each explanandum's gradient, so a large model gets few at a time.
            parts = blocks(len(x), max(1, _GRADIENT_CELLS // trained.n_parameters))
            return torch.cat([tracin.influence(loader(x[part], labels[part], batch)) for part in parts]).detach()


class ProbabilityTracIn(TracIn):
    """TracIn as the code of the paper's first author has it: on the output layer, with gradients by the probability.

    Captum's `TracInCPFast` differentiates the loss by whatever a network returns. Theirs returns the probability p,
    so each gradient is divided by p (1 - p), and does not shrink once an example is learned.
    """

    def __init__(self, trained: Trained, backend: str | None = None) -> None:
        super().__init__(trained, backend, "last")

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        return bool(trained.checkpoints) and trained.output_layer is not None

    def _slopes(self, own: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        return _slope_by_probability(own), _slope_by_probability(theirs)


def _slope_by_probability(margins: Tensor) -> Tensor:
    p, error = margins.sigmoid(), (-margins).sigmoid()
    return error / (p * error).clamp(min=1e-12)  # the floor of torch's BCELoss
