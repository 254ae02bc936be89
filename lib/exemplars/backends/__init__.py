"""Ways to apply the inverse of the objective's curvature to gradients. IF and its relatives hold one."""

from exemplars.backends.base import MAX_PARAMETERS, Curvature
from exemplars.backends.by_captum import Captum
from exemplars.backends.by_kronfluence import Kronfluence
from exemplars.backends.closed_form import ClosedForm
from exemplars.backends.gauss_newton import GaussNewton
from exemplars.errors import InputError, check_choice, check_number
from exemplars.models import Trained

__all__ = ["BACKENDS", "MAX_PARAMETERS", "Curvature", "choose", "curvature_of"]

BACKENDS: dict[str, type[Curvature]] = {kind.name: kind for kind in (Captum, ClosedForm, GaussNewton, Kronfluence)}
_PREFERRED = ("captum", "gauss_newton", "kronfluence")


def choose(trained: Trained, backend: str | None = None) -> type[Curvature]:
    """The curvature of that name, or else the first that can serve the model."""
    if not trained.n_parameters:
        raise InputError("This model has no gradients. Use 'dm', 'knn', 'hardest' or 'random', which need none.")
    obstacles = []
    # Adam stops a two-layer head short of a minimum, where the Hessian has no use. The protocols take Gauss-Newton.
    preferred = _PREFERRED[1:] if trained.fitted and trained.head is None else _PREFERRED
    for name in preferred if backend is None else [check_choice(backend, BACKENDS, "backend")]:
        if (obstacle := BACKENDS[name].obstacle(trained)) is None:
            return BACKENDS[name]
        obstacles.append(f"backend={name!r} cannot serve this model: {obstacle}.")
    advice = "Explain fewer layers or rows." if backend is None else "Leave `backend` out to have one chosen."
    raise InputError(" ".join([*obstacles, advice]))


def curvature_of(trained: Trained, backend: str | None = None, damping: float | None = None) -> Curvature:
    """The model's curvature. It is made once, and shared by the explainers that ask for it."""
    kind, damping = choose(trained, backend), None if damping is None else check_number(damping, "damping", 0)
    if (kind.name, damping) not in trained.memo:
        trained.memo[kind.name, damping] = kind(trained, damping)
    return trained.memo[kind.name, damping]
