"""Which back end computes for which model. Each is imported only when it is asked for."""

from collections.abc import Callable
from pkgutil import resolve_name

from torch import Tensor

from exemplars.errors import InputError, check_choice, check_number
from exemplars.explainers.curvature import MAX_PARAMETERS, Curvature, Unsupported
from exemplars.models import Trained

BACKENDS = {
    "captum": "exemplars.explainers.by_captum:CaptumCurvature",
    "closed_form": "exemplars.backends.closed_form:ClosedForm",
    "gauss_newton": "exemplars.backends.gauss_newton:GaussNewton",
    "conjugate_gradients": "exemplars.backends.conjugate_gradients:ConjugateGradients",
    "kronfluence": "exemplars.backends.by_kronfluence:Kronfluence",
}


def curvature_of(trained: Trained, backend: str | None, damping: float | None) -> Curvature:
    """The curvature from the back end of that name, or else from the first that can compute it.

    It is made once, and shared by the explainers that ask for it.
    """
    if trained.influence_refusal:
        raise InputError(trained.influence_refusal)
    damping = trained.damping if damping is None else check_number(damping, "damping", 0)
    reasons = []
    for name in _candidates(trained, backend):
        try:
            if (name, damping) not in trained.memo:
                trained.memo[name, damping] = _checked_class(name, trained)(trained, damping)
            return trained.memo[name, damping]
        except Unsupported as reason:
            reasons.append(f"backend={name!r} cannot serve this model: {reason}.")
    advice = "Explain fewer layers or rows." if backend is None else "Leave `backend` out to have one chosen."
    raise InputError(" ".join([*reasons, advice]))


def has_curvature(trained: Trained) -> bool:
    """Whether the model is within the limits of some back end."""
    if trained.influence_refusal:
        return False
    if trained.n_parameters <= MAX_PARAMETERS:  # that is Captum's only limit, so nothing need be imported
        return True
    for name in _candidates(trained, None):
        try:
            _checked_class(name, trained)
        except Unsupported:
            continue
        return True
    return False


def tracin_products(backend: str | None, output_layer_only: bool) -> Callable[..., Tensor]:
    """The function that sums TracIn's products. Any back end but "captum" means our own short cuts."""
    default = "captum" if output_layer_only else "closed_form"
    by_captum = check_choice(backend or default, BACKENDS, "backend") == "captum"
    if output_layer_only:
        module = "explainers.by_captum" if by_captum else "backends.closed_form"
    else:
        module = "backends.captum_networks" if by_captum else "backends.gradients"
    return resolve_name(f"exemplars.{module}:tracin_products")


def _candidates(trained: Trained, backend: str | None) -> list[str]:
    """The names of the back ends to try, in order."""
    if backend == "closed_form" and trained.head is None and trained.damping:
        backend = None  # Gauss-Newton is all the closed form that a two-layer head from `fit` has
    if backend is not None:
        return [check_choice(backend, BACKENDS, "backend")]
    if trained.has_sparse_features:
        return ["gauss_newton", "conjugate_gradients"]
    if trained.n_parameters > MAX_PARAMETERS:
        return ["gauss_newton", "kronfluence"]
    if trained.head is not None:
        return ["captum"]
    # Training stops a network short of a minimum, where its Hessian curves down and is slow to make.
    return ["gauss_newton", "kronfluence", "captum"]


def _checked_class(name: str, trained: Trained) -> type[Curvature]:
    """Import a back end, and raise `Unsupported` if the model is past its limits."""
    path = BACKENDS[name]
    if name == "captum" and trained.head is None:
        path = "exemplars.backends.captum_networks:NetworkCurvature"
    try:
        curvature_class = resolve_name(path)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] != "kronfluence":
            raise
        raise Unsupported("it is not installed, and comes with the `kronfluence` extra") from error
    curvature_class.check(trained)
    return curvature_class
