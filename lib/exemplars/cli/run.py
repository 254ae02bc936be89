"""`exemplars list`, `run` and `copy`."""

import argparse
import os
from pathlib import Path

from exemplars.cli import book, handout, notebooks, options
from exemplars.errors import check_count
from exemplars.support import files


def add_to(commands: options.Commands) -> None:
    """Add the commands and their flags."""
    which = "05, 07b, a full name or a path (default: all)"
    listing = options.command(commands, "list", _list)
    listing.add_argument("notebooks", nargs="*", metavar="NOTEBOOK", help=which)

    run = options.command(commands, "run", _run)
    run.add_argument("notebooks", nargs="*", metavar="NOTEBOOK", help=which)
    options.add_parameters(run)
    options.add_output(run)
    run.add_argument("--jobs", type=int, metavar="N", help="notebooks at once (default: 1 if any is named, else 2)")
    run.add_argument("--html", action="store_true", help="also write linked pages to DIR/html/")

    copy = options.command(commands, "copy", _copy)
    copy.add_argument("folder", nargs="?", type=Path, default="notebooks", metavar="DIR", help="default: notebooks")
    copy.add_argument("--solutions", action="store_true", help="keep the solutions of the exercises")


def _list(arguments: argparse.Namespace) -> None:
    """Show the notebooks, with their parameters and defaults."""
    for path in notebooks.find(arguments.notebooks):
        print(path.stem)
        for name, parameter in notebooks.parameters(path).items():
            assignment = f"{name} = {parameter.default!r}"
            print(f"  {assignment:<44}  {parameter.meaning}".rstrip())
        if notebooks.takes_settings(path):
            print("  and every setting of docs/parameters.md")
        print()


def _run(arguments: argparse.Namespace) -> None:
    """Run notebooks through papermill, into DIR/notebooks/ and DIR/figures/."""
    from exemplars.cli import runner

    default_jobs = 1 if arguments.notebooks else 2
    jobs = default_jobs if arguments.jobs is None else check_count(arguments.jobs, "--jobs")
    plan = notebooks.assign(notebooks.find(arguments.notebooks), dict(arguments.p))
    with options.output_folder(arguments.out) as out:
        had_pages = files.is_ours(out / "html/index.html")
        runner.execute(plan, out, jobs)
        print(f"Notebooks: {out / 'notebooks'}\nFigures and tables: {out / 'figures'}")
        if arguments.html or had_pages:
            print(f"Pages: {book.write_pages(out)}")


def _copy(arguments: argparse.Namespace) -> None:
    """Copy the notebooks out for editing, with the docs that they link to. Files that are there are left alone."""
    for name, data in handout.of_project(arguments.solutions).contents().items():
        target = arguments.folder.expanduser() / name
        if os.path.lexists(target):
            print(f"Kept your {target}")
        else:
            files.write_whole(target, data)  # not recorded: a copy is the user's from the start
    print(f"The notebooks are in {arguments.folder}, {'with' if arguments.solutions else 'without'} their solutions.")
