"""Find how a torch model can be called on its training rows, and read explananda in the same way.

A model does not say whether it runs in double precision, whether whole numbers are token ids to it, or whether it takes
a dict as keywords. So the likely ways are tried in turn.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from exemplars.adapters.copies import private_copy
from exemplars.adapters.probing import CannotRun, checked_logits
from exemplars.adapters.rows import Arguments, Rows, arguments_of
from exemplars.adapters.sources import Source, source
from exemplars.errors import InputError
from exemplars.models import Inputs
from exemplars.models.trained import Data
from exemplars.support.arrays import with_columns

Passing: TypeAlias = Callable[[Arguments], Arguments]  # a way to pass the parts of a batch to a model

_FEW_TRAINING_ROWS = 8
_FEW_EXPLANANDA = 4


def _part_by_part(arguments: Arguments) -> Arguments:
    return arguments


def _as_one_argument(arguments: Arguments) -> Arguments:
    return (arguments,)


def _without_its_name(arguments: Arguments) -> Arguments:
    """For rows such as {"image": ...}. Several arrays are never passed so, since their order could be wrong."""
    return tuple(arguments.values()) if isinstance(arguments, dict) and len(arguments) == 1 else arguments


class Running(NamedTuple):
    """A copy of a model, with the training rows in a form that it takes."""

    module: nn.Module
    rows: Inputs
    logits: Tensor
    dtype: torch.dtype
    passing: Passing


def running_copy(model: nn.Module, given: Source, dtype: torch.dtype, device: torch.device) -> Running:
    """A copy in the first precision, and the rows in the first form, for which the model runs and passes the check."""
    few = given.few(_FEW_TRAINING_ROWS)
    advice = "Give a model of several inputs a tuple or a dict of them."
    errors: dict[torch.dtype, CannotRun] = {}
    for precision in dict.fromkeys([dtype, torch.float32, torch.float64]):
        module = private_copy(model, precision, device)
        for rows, passing in _forms(given.rows, module, precision, device):
            try:
                return Running(module, rows, checked_logits(module, rows, few, advice), precision, passing)
            except CannotRun as error:
                errors.setdefault(precision, error)
    raise errors[torch.float32]  # the likeliest to be the error that the user would get


def _forms(
    rows: Tensor | Rows, module: nn.Module, dtype: torch.dtype, device: torch.device
) -> list[tuple[Inputs, Passing]]:
    if isinstance(rows, Rows):
        return [(_passed(rows, passing), passing) for passing in (_part_by_part, _as_one_argument, _without_its_name)]
    dtypes = [dtype]
    if not rows.is_floating_point():
        looks_up = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in module.modules())
        dtypes = [rows.dtype, dtype] if looks_up else [dtype, rows.dtype]
    return [(rows.to(device, each), _part_by_part) for each in dtypes]


def _passed(rows: Rows, passing: Passing) -> Rows:
    return replace(rows, fetch=lambda positions: passing(rows.fetch(positions)))


@dataclass(frozen=True, eq=False)
class ExplanandaReader:
    """Reads explananda as the training rows were read, and holds them to the same check."""

    module: nn.Module
    example: Inputs  # a training row, as it was given
    passing: Passing
    columns: list[Hashable] | None
    encode: Callable | None

    def __call__(self, x: Data) -> Inputs:
        like = arguments_of(self.example)
        given = source(with_columns(x, self.columns), "The explananda", self.encode, like)
        if isinstance(given.rows, Tensor) and isinstance(self.example, Tensor):
            return given.rows
        rows = _passed(given.rows, self.passing) if isinstance(given.rows, Rows) else given.rows
        few = rows[given.few(_FEW_EXPLANANDA)]
        checked_logits(self.module, few, range(len(few)), "The explananda must be in the form of the training inputs.")
        if isinstance(like, dict):
            arguments = arguments_of(given.rows[:1])
            missing = [name for name in like if not isinstance(arguments, dict) or name not in arguments]
            if missing:
                raise InputError(f"The explananda lack the training inputs {missing}.")
        return rows
