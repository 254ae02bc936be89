"""What several commands share: their flags, and the folder that they write to."""

import argparse
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias
from uuid import uuid4

from exemplars.errors import check_choice
from exemplars.experiments.parameters import setting_parameters
from exemplars.support import run_folder

if TYPE_CHECKING:
    from exemplars.experiments.settings import Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"  # what `add_subparsers` returns


def command(commands: Commands, name: str, function: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
    """Add a sub-command, described by its function's docstring."""
    parser = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
    parser.set_defaults(command=function)
    return parser


def add_parameters(parser: argparse.ArgumentParser) -> None:
    """-p and --plugin."""
    parser.add_argument("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter")
    parser.add_argument(
        "--plugin", action="append", default=[], type=Path, metavar="FILE.py", help="run this file of yours first"
    )


def settings(arguments: argparse.Namespace, **defaults: object) -> "Settings":
    """The Settings that -p gives, over the command's own defaults."""
    from exemplars.experiments.settings import Settings

    known = setting_parameters()
    given = {}
    for name, text in arguments.p:
        check_choice(name, known, "parameter")
        given[name] = known[name].typed(text)
    return Settings().but(**(defaults | given))


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """--overwrite, which `main` passes on to `files.write`."""
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that are not ours, keeping a copy in replaced/"
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    """--out, --overwrite, --pdf and --latex."""
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to write (default: a new folder in runs/)")
    add_overwrite(parser)
    parser.add_argument("--pdf", action="store_true", help="also save each figure as PDF")
    parser.add_argument("--latex", action="store_true", help="also save each table as LaTeX")


@contextmanager
def output_folder(chosen: Path | None) -> Iterator[Path]:
    """Make the run's folder, and keep other runs out of it."""
    new_folder = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:6]}")
    out = (chosen or new_folder).expanduser()
    with run_folder.locked(out), _tidying_up_on_sigterm():
        yield out


@contextmanager
def _tidying_up_on_sigterm() -> Iterator[None]:
    """`kill`, `timeout` and Slurm send SIGTERM. As an exception, it lets kernels end and staged files be deleted."""
    if threading.current_thread() is not threading.main_thread():  # no other thread may handle signals
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
