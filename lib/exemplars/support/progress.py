"""One progress bar for every long step."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

from exemplars.paths import LINK_VARIABLE

T = TypeVar("T")


class _InNotebook(tqdm):
    """One line of output that is updated in place. A bar on stderr would leave an empty red band behind."""

    shown = False

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        from IPython.display import display

        line = {"text/plain": str(self) if msg is None else msg}
        display(line, raw=True, display_id=f"progress-{self.start_t}", update=self.shown)
        self.shown = True


def progress(steps: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Pass `steps` through, with a bar that appears after two seconds and clears itself."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel") and LINK_VARIABLE not in os.environ
    return (_InNotebook if in_notebook else tqdm)(steps, desc=what, total=total, delay=2, leave=False, mininterval=1)
