"""One progress bar for every long step."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(steps: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Pass `steps` through, with a bar that appears after two seconds and clears itself."""
    return tqdm(steps, desc=what, total=total, delay=2, leave=False, mininterval=1)
