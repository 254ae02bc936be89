"""One progress bar for every long step."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
TERMINAL_VARIABLE = "EXEMPLARS_TERMINAL"  # set by our runner, which shows a kernel's stderr in the terminal


def progress(steps: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Pass `steps` through, with a bar that appears after two seconds and clears itself."""
    in_kernel = hasattr(sys.stdout, "pub_thread")
    read_in_notebook = in_kernel and TERMINAL_VARIABLE not in os.environ
    stream = sys.stdout if read_in_notebook else sys.stderr  # in a notebook, stderr would leave an empty red band
    return tqdm(steps, desc=what, total=total, file=stream, position=0, delay=2, leave=False, mininterval=1)
