"""Which back end computes for which model. An output layer goes through Captum unless another is named."""

from typing import Any

from exemplars.backends import MAX_PARAMETERS, Curvature, Products, closed_form, gradients
from exemplars.backends.by_kronfluence import Kronfluence
from exemplars.backends.gauss_newton import GaussNewton
from exemplars.errors import InputError, check_choice, check_number
from exemplars.explainers import by_captum
from exemplars.explainers.by_captum import Captum
from exemplars.models import Trained

BACKENDS: dict[str, Any] = {kind.name: kind for kind in (Captum, closed_form.ClosedForm, GaussNewton, Kronfluence)}
_IN_TURN = ("gauss_newton", "kronfluence")


def curvature_of(trained: Trained, backend: str | None, damping: float | None) -> Curvature:
    """The model's curvature. It is made once, and shared by the explainers that ask for it."""
    kind = choose(trained, backend)
    damping = trained.damping if damping is None else check_number(damping, "damping", 0)
    if (kind, damping) not in trained.memo:
        trained.memo[kind, damping] = kind(trained, damping)
    return trained.memo[kind, damping]


def choose(trained: Trained, backend: str | None = None) -> Any:
    """The curvature of that name, or else the default."""
    if trained.obstacle:
        raise InputError(trained.obstacle)
    if backend is None and trained.head and trained.n_parameters <= MAX_PARAMETERS:
        return Captum
    return _past_captum(trained, backend)


def products_of(trained: Trained, backend: str | None, linear: bool) -> Products:
    """TracIn's products of gradients: in the output layer if `linear`, or else through all the chosen layers."""
    if check_choice(backend, BACKENDS, "backend") == "captum" if backend else linear:
        return by_captum.layer_products if linear else by_captum.network_products
    return closed_form.layer_products if linear else gradients.network_products


def _past_captum(trained: Trained, backend: str | None) -> Any:
    # Training stops a network short of a minimum, where its Hessian curves down and is slow to make. So it takes
    # Gauss-Newton, which is also all the closed form that a two-layer head from `fit` has.
    if backend == "closed_form" and not trained.head and trained.damping:
        backend = None
    obstacles = []
    for name in _IN_TURN if backend is None else [check_choice(backend, BACKENDS, "backend")]:
        if not (obstacle := BACKENDS[name].obstacle(trained)):
            return BACKENDS[name]
        obstacles.append(f"backend={name!r} cannot serve this model: {obstacle}.")
    advice = "Explain fewer layers or rows." if backend is None else "Leave `backend` out to have one chosen."
    raise InputError(" ".join([*obstacles, advice]))
