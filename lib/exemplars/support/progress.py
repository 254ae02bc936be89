"""One progress bar for every long step."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

from exemplars.paths import LINK_VARIABLE

T = TypeVar("T")


def progress(steps: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Pass `steps` through, with a bar that appears after two seconds and clears itself."""
    # In a notebook, a bar on stderr leaves an empty red band. Our runner shows stderr in the terminal, and removes it.
    stream = sys.stdout if hasattr(sys.stdout, "pub_thread") and LINK_VARIABLE not in os.environ else None
    return tqdm(steps, what, total, file=stream, position=0, delay=2, leave=False, mininterval=1)
