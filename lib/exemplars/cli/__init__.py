"""The `exemplars` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from exemplars import plugins
from exemplars.cli import book, cache, explain, run, sweep
from exemplars.errors import InputError
from exemplars.paths import FORMATS_VARIABLE
from exemplars.support.files import OVERWRITE_VARIABLE


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gives its message and the exit status 1."""
    _allow_any_script()
    parser = argparse.ArgumentParser(prog="exemplars", description="Run the notebooks without opening them.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, explain, sweep, book, cache):
        module.add_to(commands)
    arguments = parser.parse_args(argv)

    environment = dict(os.environ)
    try:
        _pass_on(arguments)
        arguments.command(arguments)
    except (InputError, OSError) as error:
        print(f"exemplars: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("exemplars: interrupted. Finished steps are cached, so the same command resumes.", file=sys.stderr)
        return 130
    finally:
        os.environ.clear()
        os.environ.update(environment)
    return 0


def _allow_any_script() -> None:
    """When it is redirected on Windows, the output would hold the letters of one code page only."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _pass_on(arguments: argparse.Namespace) -> None:
    """Some flags must reach kernels and workers too, so they go into the environment."""
    if getattr(arguments, "overwrite", False):
        os.environ[OVERWRITE_VARIABLE] = "1"
    for extra_format in ("pdf", "latex"):
        if getattr(arguments, extra_format, False):
            os.environ[FORMATS_VARIABLE] = f"{os.environ.get(FORMATS_VARIABLE, '')},{extra_format}"
    for path in getattr(arguments, "plugin", ()):
        plugins.load(path)
