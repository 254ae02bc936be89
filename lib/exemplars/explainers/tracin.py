"""TracIn (Pruthi, Liu, Kale and Sundararajan, 2020)."""

import torch
from torch import Tensor

from exemplars.errors import InputError, check_choice
from exemplars.explainers.base import Explainer
from exemplars.explainers.choice import products_of
from exemplars.models import Inputs, Trained, objective


class TracIn(Explainer):
    """TracIn(t, z) = sum over checkpoints of rate * g(t) . g(z): how much steps on z lowered the explanandum's loss.

    g is a loss gradient, for t at the label that the final model predicts. As in `Influence`, g = -slope * m.
    `products` sums slope(t) * m(t) . m(z) * slope(z), for a head through Captum: see `tracin.products??`.
    `backend` is "captum", or any other for the same scores in closed form. `layers="last"` reads only the output
    layer's weights, without its bias; the default, None or "all", is the parameters of the other explainers.
    """

    def __init__(self, trained: Trained, backend: str | None = None, layers: str | None = None) -> None:
        super().__init__(trained)
        if not trained.checkpoints:
            raise InputError("TracIn needs `checkpoints`: pass wrap a list of (state_dict, learning rate) pairs.")
        self._all = not layers or check_choice(layers, ("last", "all"), "choice of TracIn's layers") == "all"
        if not (self._all or trained.output):
            raise InputError("layers='last' needs a model whose logits are the output of a plain nn.Linear.")
        self.products = products_of(trained, backend, bool(trained.head) or not self._all)
        self._rates = trained.weights.new_tensor([rate for _, rate in trained.checkpoints])
        self._training_margins = self._margins(trained.x, trained.y)

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        own, theirs = self._slopes(self._margins(x, predicted), self._training_margins)
        own, theirs = own * self._rates, theirs * self.trained.weights[:, None]
        scores = own.new_zeros(len(own), len(theirs))
        for these, model in self.trained.history():
            scores += self.products(model, x, predicted, own[:, these], theirs[:, these], self._all)
        return scores

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        return bool(trained.checkpoints)

    def _margins(self, x: Inputs, labels: Tensor) -> Tensor:
        """Shaped (rows, checkpoints)."""
        logits = [model.logits(x).unflatten(1, (len(these), -1)) for these, model in self.trained.history()]
        return objective.margin(torch.cat(logits, 1), labels[:, None])

    def _slopes(self, own: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        """How fast the loss falls with the margins of the explananda, and with those of the training examples."""
        return objective.slopes(own), (-theirs).sigmoid()


class ProbabilityTracIn(TracIn):
    """TracIn as the code of the paper's first author has it: on the output layer, with gradients by the probability.

    Captum's `TracInCPFast` differentiates the loss by whatever a network returns. Theirs returns the probability p,
    so each gradient is divided by p (1 - p), and does not shrink once an example is learned.
    """

    def __init__(self, trained: Trained, backend: str | None = None) -> None:
        super().__init__(trained, backend, "last")

    @classmethod
    def serves(cls, trained: Trained) -> bool:
        return bool(trained.checkpoints and trained.output)

    def _slopes(self, own: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        return _slope_by_probability(own), _slope_by_probability(theirs)


def _slope_by_probability(margins: Tensor) -> Tensor:
    p, error = margins.sigmoid(), (-margins).sigmoid()
    return error / (p * error).clamp(min=1e-12)  # the floor of torch's BCELoss
