"""TracIn (Pruthi, Liu, Kale and Sundararajan, 2020)."""

import torch
from torch import Tensor

from exemplars.errors import InputError, check_choice
from exemplars.explainers.base import Explainer
from exemplars.explainers.choice import tracin_products
from exemplars.models import Inputs, Trained, objective

_BCE_FLOOR = 1e-12  # of p (1 - p), in the gradient of torch's BCELoss


class TracIn(Explainer):
    """TracIn: how much the steps of training on an example lowered the explanandum's loss.

    For an explanandum t and a training example z, with g_c the gradient of `loss` at checkpoint c::

        TracIn(t, z) = sum over checkpoints c of  learning_rate_c * g_c(t) . g_c(z)

    The sum is made by `products`, which for a head hands the checkpoints to Captum: see ``explainer.products??``.

    Parameters
    ----------
    trained : Trained
        The model with its training rows and its checkpoints, from `fit` or `wrap`.
    backend : str, optional
        "captum", or any other back end's name for the same scores by a faster way of our own. The default is Captum
        for an output layer, and our own way for more layers.
    layers : {"all", "last"}, optional
        "last" reads only the output layer's weights, without its bias. The default, "all", reads the parameters that
        the other explainers work on.

    Examples
    --------
    >>> import exemplars as ex
    >>> trained = ex.fit([[-2.0], [-1.0], [1.0], [3.0]], [0, 0, 1, 1])
    >>> (ex.TracIn(trained).scores([[2.0]]) > 0).tolist()
    [[True, True, True, True]]
    """

    def __init__(self, trained: Trained, backend: str | None = None, layers: str | None = None) -> None:
        super().__init__(trained)
        if trained.influence_refusal:
            raise InputError(trained.influence_refusal)
        if not trained.checkpoints:
            raise InputError("TracIn needs `checkpoints`: pass wrap a list of (state_dict, learning rate) pairs.")
        self.layers = check_choice(layers or "all", ("last", "all"), "choice of TracIn's layers")
        if self.layers == "last" and trained.output is None:
            raise InputError("layers='last' needs a model whose logits are the output of a plain nn.Linear.")
        output_layer_only = self.layers == "last" or trained.head is not None
        self.products = tracin_products(backend, output_layer_only)  # a plain function, so it is passed `self`

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        excess = self._excess_margins(x, predicted)  # zero, unless g_c(t) would be too small for a float
        scores = self.products(self, x, predicted, excess)  # sum of learning_rate_c * g_c(t) . g_c(z)
        scores *= self.trained.weights  # 1, unless training weighted the loss of z, and so g_c(z)
        return scores

    def loss(self, logits: Tensor, targets: Tensor, excess: Tensor | float = 0) -> Tensor:
        """Give the loss whose gradient is g: the cross-entropy.

        Parameters
        ----------
        logits : Tensor of shape (rows, logits)
            The model's output at a checkpoint.
        targets : Tensor
            The labels of training examples, or those that the final model predicts for explananda.
        excess : Tensor of shape (rows,), optional
            What is taken off the margins of explananda, so that their gradients do not round to zero.

        Returns
        -------
        Tensor of shape (rows,)
            Each row's loss.
        """
        return objective.loss(logits, targets, excess)

    def _excess_margins(self, x: Inputs, predicted: Tensor) -> Tensor:
        """Each explanandum's least `objective.excess_margin` over the checkpoints.

        One number serves all the checkpoints, so that every term of the sum is scaled up alike.
        """
        least = self.trained.weights.new_full((len(x),), torch.inf)
        for checkpoint in self.trained.checkpoints:
            margins = objective.margin(self.trained.at(checkpoint.state).logits(x), predicted)
            least = least.minimum(objective.excess_margin(margins))
            if not least.any():  # all are zero, as is usual, and none can fall further
                break
        return least

    @classmethod
    def can_explain(cls, trained: Trained) -> bool:
        return bool(trained.checkpoints) and not trained.influence_refusal


class ProbabilityTracIn(TracIn):
    """TracIn as the code of the paper's first author has it: on the output layer, with gradients by the probability.

    Captum's `TracInCPFast` differentiates the loss by whatever a network returns. Theirs returns the probability p,
    so each gradient is divided by p (1 - p), and does not shrink once an example is learned.

    Parameters
    ----------
    trained : Trained
        The model with its training rows and its checkpoints, from `fit` or `wrap`.
    backend : str, optional
        As for `TracIn`.
    """

    def __init__(self, trained: Trained, backend: str | None = None) -> None:
        super().__init__(trained, backend, layers="last")

    def loss(self, logits: Tensor, targets: Tensor, excess: Tensor | float = 0) -> Tensor:
        # The authors' code does not scale up a confident explanandum, so `excess` is not used.
        labels = targets.argmax(-1) if targets.is_floating_point() else targets
        margins = objective.margin(logits.detach(), labels)  # detached, so that the divisor counts as a constant
        divisors = torch.sigmoid(margins) * torch.sigmoid(-margins)  # p (1 - p)
        return objective.loss(logits, targets) / divisors.clamp(min=_BCE_FLOOR)

    @classmethod
    def can_explain(cls, trained: Trained) -> bool:
        return super().can_explain(trained) and trained.output is not None
