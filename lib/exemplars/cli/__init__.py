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

_VARIABLES = {"overwrite": OVERWRITE_VARIABLE, "pdf": FORMATS_VARIABLE, "latex": FORMATS_VARIABLE}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gives its message and the exit status 1."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it would hold one code page only
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="exemplars", description="Run the notebooks without opening them.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, explain, sweep, book, cache):
        module.add_to(commands)
    arguments, before = parser.parse_args(argv), dict(os.environ)
    for flag, variable in _VARIABLES.items():
        if getattr(arguments, flag, False):  # these must reach kernels and workers
            os.environ[variable] = f"{os.environ.get(variable, '')},{flag}"
    try:
        for path in getattr(arguments, "plugin", ()):  # kernels and workers then load them too
            plugins.load(path)
        arguments.command(arguments)
    except (InputError, OSError) as error:
        print(f"exemplars: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("exemplars: interrupted. Finished steps are cached, so the same command resumes.", file=sys.stderr)
        return 130
    finally:
        os.environ.clear()
        os.environ.update(before)
    return 0
