"""The `device` parameter."""

import torch

from exemplars.errors import InputError


def check_device(name: str | torch.device) -> torch.device:
    """The torch device of that name, if it is present and can work in double precision."""
    try:
        return torch.zeros(1, dtype=torch.float64, device=name).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(f"device {name!r} cannot be used here ({error}). Pass 'cpu' or 'cuda'.") from error
