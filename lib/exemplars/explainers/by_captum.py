"""The calls to Captum, for IF and TracIn on an output layer. `backends/captum_networks.py` adds whole networks."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace

import torch
from captum.influence import NaiveInfluenceFunction, TracInCPFast
from captum.influence._core.influence_function import _compute_dataset_func
from torch import Tensor, nn
from torch.utils.data import DataLoader

from exemplars.explainers.curvature import Curvature, Unsupported
from exemplars.explainers.tracin import TracIn
from exemplars.models import Inputs, Trained, objective
from exemplars.models.modes import copied, differentiating, seeded
from exemplars.models.trained import Checkpoint
from exemplars.support.arrays import blocks

_BATCH = 1024
_FLAT = 1e-8  # an eigenvalue below this counts as zero


class SymmetricInfluenceFunction(NaiveInfluenceFunction):
    """Captum's influence function, mended to treat the Hessian as the symmetric matrix that it is.

    Captum's own eigen-solver is one for any matrix. Where eigenvalues repeat, as they do with more features than
    rows, its scores come out up to 1% wrong. This class holds the only two private names of Captum's that we use.
    """

    def _retrieve_projections_naive_influence_function(
        self, dataloader: DataLoader, projection_on_cpu: bool, show_progress: bool
    ) -> Tensor:
        hessian = _compute_dataset_func(
            dataloader,
            self.model,
            self.loss_fn,
            self.reduction_type,
            self.layer_modules,
            torch.autograd.functional.hessian,
            show_progress,
            vectorize=self.sample_wise_grads_per_batch,
        )
        return self.inverse_root(hessian.double()).to(hessian)

    def inverse_root(self, hessian: Tensor) -> Tensor:
        """R with R R' = H^-1, where H is the Hessian of the summed loss with `hessian_reg` added to its diagonal."""
        identity = torch.eye(len(hessian), dtype=hessian.dtype, device=hessian.device)
        factor, failed = torch.linalg.cholesky_ex(hessian + self.hessian_reg * identity)  # H = factor factor'
        if self.hessian_reg and not failed:
            return torch.linalg.solve_triangular(factor.T, identity, upper=True)
        eigenvalues, eigenvectors = torch.linalg.eigh(hessian)
        return root_of_pseudo_inverse(eigenvalues.clamp(min=0) + self.hessian_reg, eigenvectors)


class CaptumCurvature(Curvature):
    """u(t)' H^-1 u(z) by Captum's `NaiveInfluenceFunction`, with the exact Hessian H.

    Captum finds a square root of H^-1, a matrix R with H^-1 = R R'. For any row it gives the vector u' R, and the
    dot product of two such vectors is u(t)' R R' u(z) = u(t)' H^-1 u(z).

    `SymmetricInfluenceFunction` is `NaiveInfluenceFunction` with a more exact way to find R. It is shown the output
    layer alone, `trained.head`, with that layer's features as the rows.
    """

    name = "captum"

    def __init__(self, trained: Trained, damping: float | None) -> None:
        self.trained = trained
        with calling_captum():
            self.captum = self._influence_function(damping)
        self._training_u_times_r = self._u_times_r(trained.x, trained.targets)

    def _influence_function(self, damping: float | None) -> NaiveInfluenceFunction:
        trained = self.trained
        self.damping = trained.l2 if damping is None else damping
        return SymmetricInfluenceFunction(
            model=deepcopy(trained.head),
            train_dataset=self._loader(trained.x, trained.targets, trained.weights),
            checkpoint="",
            checkpoints_load_func=keep_weights,  # loads nothing, since the head has its trained weights already
            loss_fn=Loss(weighted_loss, "sum"),  # whose Hessian is H, but for the penalty
            hessian_reg=self.penalty,  # n * damping, which is added to the diagonal of H
            test_loss_fn=Loss(objective.loss_over_error, "sum"),  # whose gradient is u
            sample_wise_grads_per_batch=True,  # for speed: every row's gradient from one pass over a batch
            seed=torch.initial_seed(),  # Captum passes it on to any GPU that starts later
        )

    def _u_times_r(self, x: Inputs, targets: Tensor) -> Tensor:
        """u' R of each row. With `test=True`, Captum differentiates `test_loss_fn`, and so gets u and not g."""
        with calling_captum():
            batches = self._loader(x, targets)
            return self.captum.compute_intermediate_quantities(batches, return_on_cpu=False, test=True).detach()

    def _loader(self, x: Inputs, *targets: Tensor) -> DataLoader:
        return loader(self.trained.features(x), *targets, batch_size=_BATCH)

    def products(self, x: Inputs, labels: Tensor) -> Tensor:
        return self._u_times_r(x, labels) @ self._training_u_times_r.T  # u(t)' R R' u(z)

    def self_products(self) -> Tensor:
        return self._training_u_times_r.norm(dim=1) ** 2  # u(z)' R R' u(z)

    def shift_lengths(self) -> Tensor:
        shifts = (part @ self.captum.R.T for part in self._training_u_times_r.split(_BATCH))  # R R' u(z)
        return torch.cat([part.norm(dim=1) for part in shifts])

    def parameter_products(self, x: Inputs, labels: Tensor) -> Tensor:
        theta = nn.utils.parameters_to_vector(self.captum.model.parameters()).detach()
        return self._u_times_r(x, labels) @ (theta @ self.captum.R)  # u(t)' R R' theta


def tracin_products(tracin: TracIn, x: Inputs, predicted: Tensor, excess: Tensor) -> Tensor:
    """The sum over checkpoints of learning_rate * g(t) . g(z) in the output layer, by Captum's `TracInCPFast`.

    Captum calls `load` for each checkpoint, differentiates the loss of the explananda t and of the training examples
    z, and adds up their products times the learning rate that `load` returns. A batch's entries after its rows go
    to `tracin.loss`: the labels, and for explananda their `excess` too. `WithFinalLayer` is a copy of the model that
    can pass the bias off as one more weight, since Captum would leave it out.
    """
    trained = tracin.trained

    def load(model: WithFinalLayer, checkpoint: Checkpoint) -> float:
        model.network.load_state_dict(checkpoint.state)
        return checkpoint.learning_rate

    with calling_captum():
        model = WithFinalLayer(trained, bias=tracin.layers == "all")
        captum = TracInCPFast(
            model,
            final_fc_layer=model.final_layer,
            train_dataset=loader(trained.x, trained.targets, batch_size=len(trained.y)),
            checkpoints=iter(trained.checkpoints),
            checkpoints_load_func=load,
            loss_fn=Loss(tracin.loss, "sum"),
        )
        (explananda,) = loader(x, predicted, excess, batch_size=len(x))  # as one batch
        return captum.influence(explananda)


class WithFinalLayer(nn.Module):
    """A copy of the model in the shape that `TracInCPFast` needs: one row of features goes into a final layer.

    Captum leaves out a layer's bias. With `bias`, the features end in a one, whose weight is the bias.
    """

    def __init__(self, trained: Trained, bias: bool) -> None:
        super().__init__()
        self.network = copied(trained.module)
        copy = replace(trained, module=self.network)
        assert copy.output is not None
        self.features = copy.padded_features if bias else copy.features
        self.final_layer = _BiasAsWeight(copy.output) if bias else copy.output

    def forward(self, x: Inputs) -> Tensor:
        return self.final_layer(self.features(x).clone())  # autograd takes no tensor that was made in inference mode


class _BiasAsWeight(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, padded_features: Tensor) -> Tensor:
        return padded_features @ torch.column_stack(list(self.layer.parameters())).T


class Loss(nn.Module):
    """A loss of each row in the form of torch's losses, whose `reduction` Captum reads: "sum" or "none"."""

    def __init__(self, function: Callable[..., Tensor], reduction: str) -> None:
        super().__init__()
        self.function = function
        self.reduction = reduction

    def forward(self, logits: Tensor, targets: list[Tensor]) -> Tensor:
        losses = self.function(logits, *targets)
        return losses.sum() if self.reduction == "sum" else losses


def weighted_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Each training example's loss, as the objective counts it."""
    return weights * objective.loss(logits, targets)


def loader(x: Inputs, *targets: Tensor, batch_size: int) -> DataLoader:
    """Unshuffled batches, each a pair: the rows, and a list of all that a `Loss` takes after the logits."""
    # The clones are for autograd, which takes no tensor that was made in inference mode.
    batches = [(x[block], [values[block].clone() for values in targets]) for block in blocks(len(x), batch_size)]
    return DataLoader(batches, batch_size=None)  # type: ignore[arg-type]  # a list will do as a Dataset


def keep_weights(model: nn.Module, checkpoint: str) -> None:
    """Load nothing, since influence is taken at the trained weights, which the model has already."""


def root_of_pseudo_inverse(eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    """R with R R' = H^-1, but for the directions in which H is flat. No training gradient points that way."""
    return eigenvectors * eigenvalues.rsqrt().where(eigenvalues > _FLAT, 0)


@contextmanager
def calling_captum() -> Iterator[None]:
    """Captum reseeds torch, needs gradients on, and remarks on the inputs' gradients, which we never read."""
    with seeded(), differentiating(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input Tensor")
        try:
            yield
        except RuntimeError as error:
            raise Unsupported(
                f"Captum could not differentiate a chosen layer twice, or at all ({error}), which "
                "backend='gauss_newton' does not need"
            ) from error
