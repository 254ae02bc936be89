"""What several commands share: their flags, and the folder that they write to."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

from filelock import FileLock, Timeout

from exemplars.errors import InputError, check_choice
from exemplars.experiments.parameters import setting_parameters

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


def settings(arguments: argparse.Namespace, **defaults: Any) -> Any:
    """The Settings that -p gives."""
    from exemplars.experiments.settings import Settings

    known = setting_parameters()
    given = {name: known[check_choice(name, known, "parameter")].typed(text) for name, text in arguments.p}
    return Settings().but(**defaults | given)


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
    out = (chosen or Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:6]}")).expanduser()
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".exemplars-lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from error
    with held:
        yield out
