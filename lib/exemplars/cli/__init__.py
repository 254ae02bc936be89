"""The `exemplars` command."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from exemplars.cli import notebooks
from exemplars.errors import InputError, check_choice
from exemplars.paths import OUT_VARIABLE


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gives its message and the exit status 1."""
    arguments = _parser().parse_args(argv)
    try:
        arguments.command(arguments)
    except (InputError, OSError) as error:
        print(f"exemplars: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("exemplars: interrupted. Finished steps are cached, so the same command resumes.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="exemplars", description="Run the notebooks without opening them.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    listing, run, sweep, copy = (
        commands.add_parser(command.__name__[1:], help=command.__doc__, description=command.__doc__)
        for command in (_list, _run, _sweep, _copy)
    )
    for subparser, command in ((listing, _list), (run, _run), (sweep, _sweep), (copy, _copy)):
        subparser.set_defaults(command=command)
    for subparser in (listing, run):
        subparser.add_argument(
            "notebooks", nargs="*", metavar="NOTEBOOK", help="05, a full name or a path (default: all)"
        )
    for subparser in (run, sweep):
        subparser.add_argument(
            "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter"
        )
        subparser.add_argument(
            "--out", type=Path, metavar="DIR", help="where to write (default: a new folder in runs/)"
        )
    run.add_argument("--html", action="store_true", help="also write linked pages to DIR/html/")
    sweep.add_argument("datasets", nargs="*", metavar="DATASET", help="default: all that are present")
    sweep.add_argument("--seeds", nargs="+", type=int, default=range(5), metavar="SEED", help="default: 0 to 4")
    copy.add_argument(
        "folder", nargs="?", type=Path, default=Path("notebooks"), metavar="DIR", help="default: notebooks"
    )
    return parser


def _list(arguments: argparse.Namespace) -> None:
    """Show the notebooks, with their parameters and defaults."""
    for path in notebooks.find(arguments.notebooks):
        print(path.stem)
        for name, (default, meaning) in notebooks.parameters(path).items():
            print(f"  {f'{name} = {default!r}':<44}  {meaning}".rstrip())
        print()


def _run(arguments: argparse.Namespace) -> None:
    """Run notebooks through papermill, into DIR/notebooks/ and DIR/figures/."""
    from exemplars.cli.pages import write_pages
    from exemplars.cli.runner import execute

    plan = notebooks.assign(notebooks.find(arguments.notebooks), dict(arguments.p))
    out = _output_folder(arguments.out)
    execute(plan, out)
    print(f"Notebooks: {out / 'notebooks'}\nFigures and tables: {out / 'figures'}")
    if arguments.html:
        print(f"Pages: {write_pages(out)}")


def _sweep(arguments: argparse.Namespace) -> None:
    """Measure every metric over several seeds, into DIR/figures/sweep.csv and sweep_full.csv."""
    from exemplars import datasets, plots
    from exemplars.experiments.settings import Settings
    from exemplars.experiments.sweep import default_variant, sweep

    defaults = {field.name: field.default for field in fields(Settings) if field.name != "seed"}
    given = {
        name: notebooks.parse(text, defaults[check_choice(name, defaults, "parameter")]) for name, text in arguments.p
    }
    settings = Settings(**{"backend": "closed_form", **given})
    out = _output_folder(arguments.out)
    table = sweep(arguments.datasets or datasets.present(), list(dict.fromkeys(arguments.seeds)), settings)
    plots.save_table(table.round(5), "sweep_full")
    plots.save_table(default_variant(table).round(5), "sweep")
    print(f"Tables: {out / 'figures'}")


def _copy(arguments: argparse.Namespace) -> None:
    """Copy the notebooks out for editing. Files that are there already are left alone."""
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for path in notebooks.find([]):
        target = arguments.folder / path.name
        try:
            with target.open("xb") as file:
                file.write(path.read_bytes())
            print(f"Copied {target}")
        except FileExistsError:
            print(f"Kept your {target}")


def _output_folder(chosen: Path | None) -> Path:
    """Make the run's folder, and tell the notebooks about it."""
    (chosen or Path("runs")).mkdir(parents=True, exist_ok=True)
    out = chosen or Path("runs", Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir="runs")).name)
    os.environ[OUT_VARIABLE] = str(out.resolve())
    return out
