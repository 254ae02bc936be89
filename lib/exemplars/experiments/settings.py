"""Everything that a notebook's parameters can change about an experiment."""

from collections.abc import Mapping
from dataclasses import InitVar, dataclass, fields, replace
from inspect import signature
from typing import Any, Self

from exemplars import encoders, plugins
from exemplars.backends import BACKENDS
from exemplars.datasets.rules import LABELS
from exemplars.errors import InputError, check_choice, check_count, check_number
from exemplars.errors import as_list as as_list
from exemplars.experiments.protocols import PROTOCOLS
from exemplars.explainers import EXPLAINERS
from exemplars.explainers.datamodels import FRACTION
from exemplars.explainers.local import DIAL
from exemplars.explainers.ranking import SELECTIONS
from exemplars.explainers.relative import DIVISORS, VARIANTS
from exemplars.models.heads import TRAININGS
from exemplars.support.devices import check_device

_SMALL = {"explananda": 40, "retrained": 10, "subsets": 100}
_LEAST = {"seed": 0, "hidden": 0, "explananda": 2, "retrained": 1, "subsets": 2, "layer": -99}
_RANGES = {"breakers": (0, 0.5), "fraction": (0.01, 0.99), "dial": (0, 100), "rule_weight": (0.01, 1000)}
_OPTIONAL = {"l2": (1e-12, 1e12), "lr": (1e-9, 10), "min_relevance": (0, 1), "max_overlap": (1e-6, 1)}
_OPTIONAL |= {"damping": (1e-12, 1e12)}
_CHOICES = {"select": SELECTIONS, "variant": VARIANTS, "rule2": LABELS, "backend": BACKENDS}
_CHOICES |= {"training": TRAININGS, "tracin_layers": ("last", "all"), "divisor": (*DIVISORS, "by_kind")}
_UNSET: Any = None  # the protocol decides


def is_ours(explainer: Any) -> bool:
    """Whether an entry of `EXPLAINERS` comes with this library."""
    return getattr(explainer, "__module__", "").startswith("exemplars.")


@dataclass(frozen=True)
class Settings:
    """A protocol, and whatever overrides it. Checked when made; `docs/parameters.md` describes each one."""

    seed: int = 0
    sizes: Any = (2, 5, 10)
    explainers: Any = _UNSET
    select: str = _UNSET
    explananda: int = 600
    retrained: int = 100
    l2: float | None = _UNSET
    hidden: int = _UNSET
    rule_weight: float = _UNSET
    breakers: float = _UNSET
    image_encoder: str = encoders.IMAGE_ENCODER
    text_encoder: str = encoders.TEXT_ENCODER
    layer: int = _UNSET
    recompute_embeddings: bool = False
    backend: str | None = None
    variant: str = "l"
    subsets: int = 1000
    fraction: float = FRACTION
    dial: float = DIAL
    data_path: str | None = None
    device: str = "cpu"
    n_jobs: int = 1
    scheduler: str | None = None
    small: bool = False
    protocol: str = "tuned"
    rule2: str = _UNSET
    all_layers: bool = _UNSET
    training: str = _UNSET
    lr: float | None = None
    tracin_layers: str = _UNSET
    min_relevance: float | None = None
    max_overlap: float | None = None
    damping: float | None = _UNSET
    divisor: str = _UNSET
    filled: InitVar[Mapping[str, Any]] = _UNSET  # what was left unset, so that a copy can change protocol

    def __post_init__(self, filled: Mapping[str, Any] | None) -> None:
        plugins.ensure()
        unset = {name for name, value in vars(self).items() if value is None or value is (filled or {}).get(name)}
        usual = PROTOCOLS[check_choice(self.protocol, PROTOCOLS, "protocol")]
        usual = usual | {"explainers": (*usual["explainers"], *plugins.added(EXPLAINERS))}
        s = vars(self) | {name: value for name, value in usual.items() if name in unset}
        s["sizes"] = tuple(sorted({check_count(n, "Each of sizes") for n in as_list(s["sizes"], "sizes")}))
        names = as_list(s["explainers"], "explainers", str)
        s["explainers"] = tuple(dict.fromkeys(check_choice(name, EXPLAINERS, "explainer") for name in names))
        s |= {name: check_count(s[name], name, least) for name, least in _LEAST.items()}
        s |= {name: check_number(s[name], name, *limits) for name, limits in _RANGES.items()}
        s |= {name: check_number(s[name], name, *limits) for name, limits in _OPTIONAL.items() if s[name] is not None}
        s |= {name: check_choice(s[name], choices, name) for name, choices in _CHOICES.items() if s[name] is not None}
        for name in ("small", "recompute_embeddings", "all_layers"):
            if s[name] not in (True, False):
                raise InputError(f"{name} must be True or False, not {s[name]!r}.")
        check_device(self.device)
        s |= {name: min(s[name], most) for name, most in _SMALL.items() if self.small}
        vars(self).update(s, filled={name: s[name] for name in usual if name in unset})

    @classmethod
    def pick(cls, variables: Mapping[str, Any]) -> Self:
        """The settings among these variables."""
        return cls(**{field.name: variables[field.name] for field in fields(cls) if field.name in variables})

    def but(self, **changes: Any) -> Self:
        """A copy with some settings changed. A change of protocol changes all that was left to the protocol."""
        for name in changes:
            check_choice(name, [field.name for field in fields(self)], "setting")
        return replace(self, filled={k: v for k, v in vars(self)["filled"].items() if k not in changes}, **changes)

    def options(self, name: str) -> dict[str, Any]:
        """The arguments of an explainer. A class from elsewhere lists the settings that it wants in `takes`."""
        kind = EXPLAINERS[name]
        exact: dict[str, Any] = {
            "backend": "gauss_newton" if self.two_layers and self.backend != "captum" else self.backend
        }
        exact |= {"damping": self.damping}
        if not is_ours(kind):
            first_release = [field.name for field in fields(self)][:24]  # which went to any argument of their name
            takes = getattr(kind, "takes", set(first_release) & set(signature(kind).parameters))
            return {key: vars(self)[check_choice(key, vars(self), "setting")] for key in as_list(takes, "", str, True)}
        return {
            "if": exact,
            "rif": exact | {"variant": self.variant},
            "rif_loss": exact | {"divisor": self.divisor},
            "tracin_p": {"backend": self.backend},
            "tracin": {"backend": self.backend, "layers": "last" if self.tracin_layers == "last" else None},
            "dm": {key: vars(self)[key] for key in ("subsets", "fraction", "seed", "n_jobs", "scheduler")},
            "random": {"seed": self.seed},
            "local": exact | {key: vars(self)[key] for key in ("dial", "min_relevance", "max_overlap", "select")},
            "if_knn": exact,
        }.get(name, {})

    @property
    def two_layers(self) -> bool:
        """Whether the head has a hidden layer that is explained and retrained too."""
        return bool(self.hidden and self.all_layers)

    @property
    def middle_size(self) -> int:
        """The N of figures that show one size."""
        return self.sizes[len(self.sizes) // 2]
