"""Everything that a notebook's parameters can change about an experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from exemplars import encoders, plugins
from exemplars.datasets.rules import LABELS
from exemplars.errors import InputError, check_choice
from exemplars.experiments import options
from exemplars.experiments.protocols import PROTOCOLS, lissa_damping
from exemplars.experiments.setting_checks import (
    Check,
    checked_on_use,
    list_of_explainers,
    list_of_sizes,
    number,
    one_of,
    torch_device,
    true_or_false,
    whole_number,
)
from exemplars.explainers import EXPLAINERS
from exemplars.explainers.beyond.local import DIAL
from exemplars.explainers.choice import BACKENDS
from exemplars.explainers.datamodels import FRACTION
from exemplars.explainers.influence import DIVISORS, VARIANTS
from exemplars.explainers.ranking import SELECTIONS
from exemplars.models.heads import TRAININGS
from exemplars.models.registry import HEAD, MODELS

NO_EFFECT = {"explainers", "n_jobs", "scheduler"}  # the only settings that a cache key leaves out
AFTER_TRAINING = NO_EFFECT | {"sizes", "select", "explananda", "retrained", "backend", "variant", "dial", "damping"}
_SMALL = {"explananda": 40, "retrained": 10, "subsets": 100}  # the most that `small` allows


def _setting(default: object, check: Check) -> Any:
    """A field with its default and its check."""
    return field(default=default, metadata={"check": check})


def _by_protocol(check: Check) -> Any:
    """A field that the protocol fills in, unless the user gives it a value."""
    return _setting(None, check)


@dataclass(frozen=True)
class Settings:
    """A protocol, and whatever overrides it. Each value is checked when the settings are made.

    A setting whose default is "the protocol's" gets that protocol's value if it is left out or None.
    `docs/parameters.md` has the values of each protocol.

    Parameters
    ----------
    seed : int, default 0
        The random seed of the split and of every other random choice.
    sizes : list of int, default (2, 5, 10)
        The values of N, the number of examples in an explanation.
    explainers : list of str, default the protocol's
        Names in `EXPLAINERS`, each perhaps with an option, as in "if(damping=0.1)". A plugin's join the default ones.
    select : {"absolute", "supporters", "opposers", "both"}, default the protocol's
        Which N examples are shown.
    explananda : int, default 600
        The most test rows to explain.
    retrained : int, default 100
        The most explananda whose margin drop is measured.
    l2 : float, default the protocol's
        The head's weight decay.
    hidden : int, default the protocol's
        The width of the head's hidden layer, or 0 for logistic regression.
    rule_weight : float, default the protocol's
        The training weight of a row that meets a planted rule.
    breakers : float, default the protocol's
        The share of the rows that meet a planted rule and do not follow it.
    image_encoder, text_encoder : str, default ResNet-50 and BERT
        A name on the Hugging Face hub, or a folder.
    layer : int, default the protocol's
        The text encoder's layer; -1 is the last.
    recompute_embeddings : bool, default False
        Whether to ignore the embeddings that ship with the project.
    backend : str, optional
        How influence is computed. The default is chosen for the model.
    variant : str, default "l"
        What `rif` divides by.
    subsets : int, default 1000
        How many subsets Datamodels retrains on.
    fraction : float, default 0.3
        The share of the training rows in a subset, for Datamodels and the LDS.
    dial : float
        How far `local` favours closeness over influence.
    data_path : str, optional
        Where `dog-fish` or `koh-liang` is kept.
    device : str, default "cpu"
        "cuda" moves encoding, scoring and retraining to a GPU.
    n_jobs : int, default 1
        The number of processes for sweeps and retraining.
    scheduler : str, optional
        The address of a Dask scheduler to use instead.
    small : bool, default False
        Whether to shrink everything, for a quick look.
    protocol : {"authors", "paper", "exact", "tuned"}, default "tuned"
        What fills in the settings that are left to it.
    rule2 : {"ham", "spam"}, default the protocol's
        The label that Rule 2 plants.
    all_layers : bool, default the protocol's
        Whether a hidden layer is explained and retrained too, or frozen.
    training : {"adam", "cautious"}, default the protocol's
        The run whose checkpoints TracIn reads.
    lr : float, optional
        The learning rate of that run.
    tracin_layers : {"last", "all"}, default the protocol's
        The layers whose gradients TracIn uses.
    min_relevance, max_overlap : float, optional
        What `local` is asked for.
    damping : float, default the protocol's
        What stands for the weight decay in the Hessian.
    divisor : {"loss", "clipped", "error", "by_kind"}, default the protocol's
        What `rif_loss` divides by. "by_kind" is "error" for text, and "clipped" for other data.
    explainer_options : dict, optional
        The values of options that a plugin's explainers declare in `takes`.
    penalty_gradient : bool, default the protocol's
        Whether `rif_loss` adds the penalty's gradient to each example's own.
    model : str, default "head"
        The way to train, by its name in `MODELS`.

    Attributes
    ----------
    given : dict
        The settings that the user gave and that differ from their defaults, without all that the protocol filled in.

    Examples
    --------
    >>> import exemplars as ex
    >>> settings = ex.Settings(protocol="authors", hidden=8)
    >>> settings.select, settings.given
    ('both', {'hidden': 8, 'protocol': 'authors'})
    >>> tuned = settings.but(protocol="tuned")
    >>> tuned.select, tuned.hidden
    ('absolute', 8)
    """

    seed: int = _setting(0, whole_number(least=0))
    sizes: Sequence[int] = _setting((2, 5, 10), list_of_sizes)
    explainers: Sequence[str] = _by_protocol(list_of_explainers)
    select: str = _by_protocol(one_of(SELECTIONS))
    explananda: int = _setting(600, whole_number(least=2))
    retrained: int = _setting(100, whole_number(least=1))
    l2: float | None = _by_protocol(number(1e-12, 1e12))  # a protocol's None means the data set's own
    hidden: int = _by_protocol(whole_number(least=0))
    rule_weight: float = _by_protocol(number(0.01, 1000))
    breakers: float = _by_protocol(number(0, 0.5))
    image_encoder: str = _setting(encoders.IMAGE_ENCODER, checked_on_use)
    text_encoder: str = _setting(encoders.TEXT_ENCODER, checked_on_use)
    layer: int = _by_protocol(whole_number(least=-99))
    recompute_embeddings: bool = _setting(False, true_or_false)
    backend: str | None = _setting(None, one_of(BACKENDS))
    variant: str = _setting("l", one_of(VARIANTS))
    subsets: int = _setting(1000, whole_number(least=2))
    fraction: float = _setting(FRACTION, number(0.01, 0.99))
    dial: float = _setting(DIAL, number(0, 100))
    data_path: str | None = _setting(None, checked_on_use)
    device: str = _setting("cpu", torch_device)
    n_jobs: int = _setting(1, checked_on_use)
    scheduler: str | None = _setting(None, checked_on_use)
    small: bool = _setting(False, true_or_false)
    protocol: str = _setting("tuned", one_of(PROTOCOLS))
    rule2: str = _by_protocol(one_of(LABELS))
    all_layers: bool = _by_protocol(true_or_false)
    training: str = _by_protocol(one_of(TRAININGS))
    lr: float | None = _setting(None, number(1e-9, 10))
    tracin_layers: str = _by_protocol(one_of(("last", "all")))
    min_relevance: float | None = _setting(None, number(0, 1))
    max_overlap: float | None = _setting(None, number(1e-6, 1))
    damping: float | None = _by_protocol(number(1e-12, 1e12))  # a protocol's None means the model's own
    divisor: str = _by_protocol(one_of((*DIVISORS, "by_kind")))
    explainer_options: Mapping[str, object] = field(default_factory=dict, hash=False)
    penalty_gradient: bool = _by_protocol(true_or_false)
    model: str = _setting(HEAD, one_of(MODELS))
    given: Mapping[str, object] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        plugins.ensure()
        passed = _checked({name: getattr(self, name) for name in _FIELDS})
        given = {name: value for name, value in passed.items() if value != _FIELDS[name].default}
        values = passed | _checked(_from_protocol(self.protocol, given))
        if self.small:
            values |= {name: min(values[name], most) for name, most in _SMALL.items()}

        for explainer in values["explainers"]:
            _chosen_by_name(explainer)  # a bad value is refused now, and not after the other explainers have run

        own_options = dict(self.explainer_options or {})
        for name in own_options:
            check_choice(name, _plugin_options(), "option of an explainer")
        values["explainer_options"] = own_options
        values["given"] = given | own_options
        for name, value in values.items():
            object.__setattr__(self, name, value)  # the way in which a frozen dataclass sets its own fields

    def but(self, **changes: object) -> Self:
        """A copy with some settings changed. A change of protocol changes all that was left to the protocol.

        Parameters
        ----------
        **changes
            New values for any of the settings, or for an option that a plugin's explainer declares.

        Returns
        -------
        Settings
        """
        for name in changes:
            check_choice(name, parameters(), "setting")
        wanted: dict[str, Any] = {**self.given, **changes}
        settings = {name: value for name, value in wanted.items() if name in _FIELDS}
        own_options = {name: value for name, value in wanted.items() if name not in _FIELDS}
        return type(self)(**settings, explainer_options=own_options)

    def flat(self) -> dict[str, object]:
        """Every value by its name.

        Returns
        -------
        dict
            Every setting, and each option of a plugin's explainer that was given.
        """
        return {name: getattr(self, name) for name in _FIELDS} | dict(self.explainer_options)

    def options(self, name: str, kind: str | None = None) -> dict[str, object]:
        """The arguments of an explainer: the settings that its constructor names.

        Parameters
        ----------
        name : str
            The explainer.
        kind : {"image", "text", "table", "embedding"}, optional
            The kind of data, as in `Dataset.kind`. An explainer that takes the divisor "by_kind" needs it.

        Returns
        -------
        dict
        """
        values = self.flat()
        if self.model != HEAD and self.backend == "closed_form":
            values["backend"] = None  # several notebooks default to this short cut, which only an output layer has
        arguments = options.arguments(options.explainer_entry(name), values) | _chosen_by_name(name)
        if arguments.get("divisor") == "by_kind":
            if not kind:
                raise InputError(
                    f"Under these settings, what {name!r} divides by depends on the kind of data. "
                    f"Pass it, as in settings.options({name!r}, 'text'), or set `divisor`."
                )
            arguments["divisor"] = "error" if kind == "text" else "clipped"
        return arguments

    @property
    def two_layers(self) -> bool:
        """Whether the model is our head with a hidden layer that is explained and retrained too."""
        return bool(self.model == HEAD and self.hidden and self.all_layers)

    @property
    def middle_size(self) -> int:
        """The N of figures that show one size."""
        return self.sizes[len(self.sizes) // 2]


_FIELDS = {setting.name: setting for setting in fields(Settings) if "check" in setting.metadata}


def parameters() -> dict[str, object]:
    """All that `-p` can set, with the defaults: the settings, and the options that explainers declare."""
    plugins.ensure()
    return {name: setting.default for name, setting in _FIELDS.items()} | _plugin_options()


def _checked(values: dict[str, Any]) -> dict[str, Any]:
    """Each value after its setting's check. None needs no check where it is the default."""
    checked = {}
    for name, value in values.items():
        setting = _FIELDS[name]
        is_unset = value is None and setting.default is None
        checked[name] = None if is_unset else setting.metadata["check"](value, name)
    return checked


def _chosen_by_name(explainer: str) -> dict[str, Any]:
    """The option that an explainer's name chooses, if any, after the check of the setting with that name."""
    _, chosen = options.split_name(explainer)
    return chosen | _checked({name: value for name, value in chosen.items() if name in _FIELDS})


def _from_protocol(protocol: str, given: dict[str, Any]) -> dict[str, Any]:
    """The protocol's value of each of its settings that the user did not give."""
    values = dict(PROTOCOLS[protocol])
    values["explainers"] = (*values["explainers"], *plugins.added(EXPLAINERS))
    if values["damping"] is not None:  # it stands for the authors' LiSSA, and so follows the weight decay
        values["damping"] = lissa_damping(given.get("l2", values["l2"]))
    return {name: value for name, value in values.items() if name not in given}


def _plugin_options() -> dict[str, object]:
    """The options that explainers list in `takes` and that are no settings, with their defaults."""
    found = {}
    for entry in EXPLAINERS.values():
        for name in options.listed(entry):
            if name not in _FIELDS:
                found[name] = options.defaults(entry)[name]
    return found
