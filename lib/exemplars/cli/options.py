"""What several commands share: their flags, and the folder that they write to."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from exemplars import plugins
from exemplars.errors import check_choice
from exemplars.experiments.parameters import setting_parameters
from exemplars.paths import FORMATS_VARIABLE, OUT_VARIABLE
from exemplars.support.files import OVERWRITE_VARIABLE


def command(commands: Any, name: str, function: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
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


def load_plugins(arguments: argparse.Namespace) -> None:
    """Run the files of --plugin here. Kernels and workers then load them too."""
    for path in arguments.plugin:
        plugins.load(path)


def settings(arguments: argparse.Namespace, **defaults: Any) -> Any:
    """Load the plugins, and make the Settings that -p gives."""
    from exemplars.experiments.settings import Settings

    load_plugins(arguments)
    known = setting_parameters()
    given = {name: known[check_choice(name, known, "parameter")].typed(text) for name, text in arguments.p}
    return Settings(**defaults | given)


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


def environment(arguments: argparse.Namespace) -> dict[str, str]:
    """The flags that must reach kernels and workers, as environment variables."""
    flags = vars(arguments)
    chosen = {
        OVERWRITE_VARIABLE: "1" if flags.get("overwrite") else "",
        FORMATS_VARIABLE: ",".join(name for name in ("pdf", "latex") if flags.get(name)),
    }
    return {name: value for name, value in chosen.items() if value}


def output_folder(chosen: Path | None) -> Path:
    """Make the run's folder, and tell the notebooks about it."""
    chosen = chosen and chosen.expanduser()
    (chosen or Path("runs")).mkdir(parents=True, exist_ok=True)
    out = chosen or Path("runs", Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir="runs")).name)
    os.environ[OUT_VARIABLE] = str(out.resolve())
    return out
