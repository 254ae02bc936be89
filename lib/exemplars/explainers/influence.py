"""Influence functions (Koh and Liang, 2017), and relative influence (Barshan, Brunet and Dziugaite, 2020)."""

import torch
from torch import Tensor

from exemplars.errors import check_choice
from exemplars.explainers.base import Explainer
from exemplars.explainers.choice import curvature_of, has_curvature
from exemplars.models import Inputs, Trained, objective

DIVISORS = ("loss", "clipped", "error")
VARIANTS = ("l", "theta", *DIVISORS)
_CLIP = 1e-7
_NEGLIGIBLE = 1e-20  # a loss this small equals its error


class Influence(Explainer):
    """Influence functions (IF): how much the explanandum's loss would rise if an example were left out of training.

    For an explanandum t and a training example z, with g a loss gradient and H the Hessian of the summed objective::

        IF(t, z) = g(t)' H^-1 g(z)
                 = e(t) * u(t)' H^-1 u(z) * e(z)

    A prime (') is a transpose. The second line splits each gradient, g = e * u, into the row's error e = ``|p - y|``
    and a direction u. The middle term comes from `curvature`, which for a head calls Captum: see
    ``explainer.curvature??``. If training gave an example a weight other than 1, that multiplies its e(z).

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    backend : {"captum", "closed_form", "gauss_newton", "conjugate_gradients", "kronfluence"}, optional
        What computes the products through H^-1. By default one is chosen for the model.
    damping : float, optional
        What stands in H in place of the weight decay. The default is the weight decay for a head, and is measured
        for a network.

    Examples
    --------
    >>> import exemplars as ex
    >>> trained = ex.fit([[-2.0], [-1.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1, 0])
    >>> ex.Influence(trained).top([[-1.5]], n=1, select="opposers").indices.tolist()
    [[2]]
    """

    def __init__(self, trained: Trained, backend: str | None = None, *, damping: float | None = None) -> None:
        super().__init__(trained)
        self.curvature = curvature_of(trained, backend, damping)  # makes H, and gives products through H^-1
        self._training_logits = trained.logits(trained.x)
        errors = objective.error(self._training_logits, trained.targets)  # the targets are y, after any smoothing
        self.errors = trained.weights * errors  # e(z)

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        scores = self.curvature.products(x, predicted)  # u(t)' H^-1 u(z), with a row for each t in x
        scores *= self.errors  # e(z)
        scores *= self._explanandum_errors(x, predicted)  # e(t)
        return scores

    def _explanandum_errors(self, x: Inputs, predicted: Tensor) -> Tensor:
        """e(t) = 1 - p(predicted class), as a column."""
        margins = objective.margin(self.trained.logits(x), predicted)
        excess = objective.excess_margin(margins)  # zero, unless e(t) would be too small for a float
        errors = torch.sigmoid(-(margins - excess))  # p = sigmoid(margin), so 1 - p = sigmoid(-margin)
        return errors[:, None]

    def self_influence(self) -> Tensor:
        """Give each training example's influence on its own loss.

        Returns
        -------
        Tensor of shape (training examples,)
            IF(z, z) = g(z)' H^-1 g(z).
        """
        return self.errors**2 * self.curvature.self_products()

    def leverage(self) -> Tensor:
        """Give each training example's own share of the curvature that resists its removal.

        IF's scores do not use it. They count the example's own curvature in H, so they underrate the removal of an
        example whose leverage is high.

        Returns
        -------
        Tensor of shape (training examples,)
            From 0 to 1. In logistic regression it is p (1 - p) x' H^-1 x.
        """
        own_curvature = self.trained.weights * objective.curvature_along(self._training_logits, self.trained.targets)
        return own_curvature * self.curvature.self_products()

    @classmethod
    def can_explain(cls, trained: Trained) -> bool:
        return has_curvature(trained)


class RelativeInfluence(Influence):
    """Relative influence (RIF): an example's influence, over its effect on the model as a whole.

    In the symbols of `Influence`::

        RIF(t, z) = IF(t, z) / sqrt(IF(z, z))
                  = e(t) * u(t)' H^-1 u(z) / sqrt(u(z)' H^-1 u(z))

    The example's error e(z) stands above and below the line, and may round to zero. The second line cancels it.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    backend : str, optional
        As for `Influence`.
    variant : {"l", "theta", "loss", "clipped", "error"}, default "l"
        What IF is divided by. The letter "l" is the formula above, "theta" the length of the parameters' shift
        H^-1 g(z), and "loss" the example's training loss. The code of the paper's first author has "clipped" for
        pictures, which is that loss kept between 1e-7 and 1 - 1e-7, and "error", e(z), for text.
    damping : float, optional
        As for `Influence`.

    Examples
    --------
    >>> import exemplars as ex
    >>> trained = ex.fit([[-2.0], [-1.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1, 0])
    >>> ex.RelativeInfluence(trained).top([[-1.1]], n=1).indices.tolist()
    [[1]]
    """

    def __init__(
        self, trained: Trained, backend: str | None = None, variant: str = "l", *, damping: float | None = None
    ) -> None:
        super().__init__(trained, backend, damping=damping)
        self.variant = check_choice(variant, VARIANTS, "RIF variant")
        divisors = self._divisors_over_error()
        # An example without a gradient, or with weight zero, is divided by infinity, and so scores zero.
        has_gradient = (divisors > 0) & (trained.weights > 0)
        self.divisors = torch.where(has_gradient, divisors, torch.inf)

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        scores = self.curvature.products(x, predicted)  # u(t)' H^-1 u(z)
        scores /= self.divisors  # by default sqrt(u(z)' H^-1 u(z))
        scores *= self._explanandum_errors(x, predicted)  # e(t)
        return scores

    def _divisors_over_error(self) -> Tensor:
        """The variant's divisor of each training example, divided by e(z), since `score_block` leaves e(z) out."""
        if self.variant == "l":
            return self.curvature.self_products().sqrt()  # sqrt(u(z)' H^-1 u(z))
        if self.variant == "theta":
            return self.curvature.shift_lengths()  # |H^-1 u(z)|
        losses = objective.loss(self._training_logits, self.trained.targets)
        errors = objective.error(self._training_logits, self.trained.targets)
        if self.variant == "loss":
            return losses.clamp(min=_NEGLIGIBLE) / errors.clamp(min=_NEGLIGIBLE)  # 1 where both round to zero
        if self.variant == "clipped":
            return losses.clamp(_CLIP, 1 - _CLIP) / errors
        return torch.ones_like(errors)  # "error": e(z) / e(z)


class InfluenceOverLoss(RelativeInfluence):
    """RIF as the code of the paper's first author has it: IF over the example's training loss or error.

    Parameters
    ----------
    trained : Trained
        The model with its training rows, from `fit` or `wrap`.
    backend : str, optional
        As for `Influence`.
    divisor : {"loss", "clipped", "error"}, default "loss"
        As the `variant` of `RelativeInfluence`.
    damping : float, optional
        As for `Influence`.
    penalty_gradient : bool, default False
        The authors' library counts the whole penalty, l2 times the squared length of theta, as part of each
        example's loss. With True so does this: g(z) becomes g(z) + 2 l2 theta. For an example that the model fits
        well, that term is nearly all there is to divide.
    """

    def __init__(
        self,
        trained: Trained,
        backend: str | None = None,
        *,
        divisor: str = "loss",
        damping: float | None = None,
        penalty_gradient: bool = False,
    ) -> None:
        super().__init__(trained, backend, check_choice(divisor, DIVISORS, "divisor"), damping=damping)
        self.penalty_gradient = penalty_gradient

    def score_block(self, x: Inputs, predicted: Tensor) -> Tensor:
        scores = super().score_block(x, predicted)
        if not self.penalty_gradient or not self.trained.l2:
            return scores
        products = self.curvature.parameter_products(x, predicted)[:, None]  # u(t)' H^-1 theta
        penalty_influence = self._explanandum_errors(x, predicted) * 2 * self.trained.l2 * products
        penalty_scores = penalty_influence / self._whole_divisors()
        was_trained_on = self.trained.weights > 0
        return scores + torch.where(was_trained_on, penalty_scores, 0)

    def _whole_divisors(self) -> Tensor:
        """Each example's weighted loss or error. The penalty's gradient has no factor e(z) to cancel."""
        losses = objective.loss(self._training_logits, self.trained.targets)
        errors = objective.error(self._training_logits, self.trained.targets)
        divisors = {"loss": losses, "clipped": losses.clamp(_CLIP, 1 - _CLIP), "error": errors}[self.variant]
        least = torch.finfo(losses.dtype).tiny ** 0.5  # so that the quotient stays finite
        return (self.trained.weights * divisors).clamp(min=least)
