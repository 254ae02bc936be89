"""Everything that a notebook's parameters can change about an experiment."""

from dataclasses import InitVar, dataclass, field, fields, replace
from typing import Any, Self

from exemplars import encoders, plugins
from exemplars.datasets.rules import LABELS
from exemplars.errors import InputError, as_list, as_number, check_choice, check_count, check_number
from exemplars.experiments import options
from exemplars.experiments.protocols import PROTOCOLS, lissa_damping
from exemplars.explainers import EXPLAINERS
from exemplars.explainers.choice import BACKENDS
from exemplars.explainers.datamodels import FRACTION
from exemplars.explainers.influence import DIVISORS, VARIANTS
from exemplars.explainers.local import DIAL
from exemplars.explainers.ranking import SELECTIONS
from exemplars.models.heads import TRAININGS
from exemplars.support.devices import check_device

_SMALL = {"explananda": 40, "retrained": 10, "subsets": 100}
_LEAST = {"seed": 0, "hidden": 0, "explananda": 2, "retrained": 1, "subsets": 2, "layer": -99}
_RANGES = {"breakers": (0, 0.5), "fraction": (0.01, 0.99), "dial": (0, 100), "rule_weight": (0.01, 1000)}
_RANGES |= {"l2": (1e-12, 1e12), "damping": (1e-12, 1e12), "lr": (1e-9, 10)}
_RANGES |= {"min_relevance": (0, 1), "max_overlap": (1e-6, 1)}
_CHOICES = {"select": SELECTIONS, "variant": VARIANTS, "rule2": LABELS, "backend": BACKENDS}
_CHOICES |= {"training": TRAININGS, "tracin_layers": ("last", "all"), "divisor": (*DIVISORS, "by_kind")}
_UNSET: Any = None  # the protocol decides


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
    penalty_gradient: bool = _UNSET
    explainer_options: Any = field(default=None, hash=False)  # those that explainers declare in `takes`, by name
    filled: InitVar[dict] = _UNSET  # what was left unset, so that a copy can change protocol

    def __post_init__(self, filled: dict | None) -> None:
        plugins.ensure()
        unset = {name for name, value in vars(self).items() if value is None or value is (filled or {}).get(name)}
        usual = PROTOCOLS[check_choice(self.protocol, PROTOCOLS, "protocol")]
        usual = usual | {"explainers": (*usual["explainers"], *plugins.added(EXPLAINERS))}
        s = vars(self) | {name: value for name, value in usual.items() if name in unset}
        s["sizes"] = tuple(sorted({check_count(n, "Each of sizes") for n in as_list(s["sizes"], "sizes")}))
        names = as_list(s["explainers"], "explainers", str)
        s["explainers"] = tuple(dict.fromkeys(check_choice(name, EXPLAINERS, "explainer") for name in names))
        for name in _DEFAULTS:
            if s[name] is not None or _DEFAULTS[name] is not None:
                s[name] = _checked(name, s[name])
        if "damping" in unset and s["damping"]:
            s["damping"] = lissa_damping(s["l2"])
        s["device"] = str(check_device(self.device))
        s["explainer_options"] = dict(self.explainer_options or {})
        for name in s["explainer_options"]:
            check_choice(name, _own_options(), "option of an explainer")
        s |= {name: min(s[name], most) for name, most in _SMALL.items() if self.small}
        vars(self).update(s, filled={name: s[name] for name in usual if name in unset})

    def but(self, **changes: Any) -> Self:
        """A copy with some settings changed. A change of protocol changes all that was left to the protocol."""
        for name in changes:
            check_choice(name, parameters(), "setting")
        if own := {name: changes.pop(name) for name in _own_options() if name in changes}:
            changes["explainer_options"] = self.explainer_options | own
        return replace(self, filled={k: v for k, v in vars(self)["filled"].items() if k not in changes}, **changes)

    def flat(self) -> dict[str, Any]:
        """The value of every setting, and of each explainer's option that was given."""
        return {name: getattr(self, name) for name in _DEFAULTS} | self.explainer_options

    def options(self, name: str, kind: str = "") -> dict[str, Any]:
        """The arguments of an explainer for this kind of data: the settings that its constructor names."""
        values = self.flat()
        if self.divisor == "by_kind":
            values["divisor"] = "error" if kind == "text" else "clipped"
        return options.arguments(EXPLAINERS[name], values)

    @property
    def two_layers(self) -> bool:
        """Whether the head has a hidden layer that is explained and retrained too."""
        return bool(self.hidden and self.all_layers)

    @property
    def middle_size(self) -> int:
        """The N of figures that show one size."""
        return self.sizes[len(self.sizes) // 2]


_DEFAULTS = {setting.name: setting.default for setting in fields(Settings) if setting.name != "explainer_options"}


def parameters() -> dict[str, Any]:
    """All that `-p` can set, with the defaults: the settings, and the options that explainers declare."""
    plugins.ensure()
    return _DEFAULTS | _own_options()


def _checked(name: str, value: Any) -> Any:
    if name in _LEAST:
        return check_count(as_number(value), name, _LEAST[name])
    if name in _RANGES:
        return check_number(as_number(value), name, *_RANGES[name])
    if name in ("small", "recompute_embeddings", "all_layers", "penalty_gradient") and value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return check_choice(value, _CHOICES[name], name) if name in _CHOICES else value


def _own_options() -> dict[str, Any]:
    declared = (option for kind in EXPLAINERS.values() for option in options.declared(kind).items())
    return {name: default for name, default in declared if name not in _DEFAULTS}
