"""`exemplars list`, `run` and `copy`."""

import argparse
import os
from pathlib import Path
from typing import Any

from exemplars.cli import book, handout, notebooks, options
from exemplars.errors import check_count
from exemplars.support import files


def add_to(commands: Any) -> None:
    """Add the commands and their flags."""
    listing, run = options.command(commands, "list", _list), options.command(commands, "run", _run)
    for parser in (listing, run):
        parser.add_argument(
            "notebooks", nargs="*", metavar="NOTEBOOK", help="05, 07b, a full name or a path (default: all)"
        )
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
        for name, (default, meaning, _) in notebooks.parameters(path).items():
            print(f"  {f'{name} = {default!r}':<44}  {meaning}".rstrip())
        print("  and every setting of docs/parameters.md\n" if notebooks.takes_settings(path) else "")


def _run(arguments: argparse.Namespace) -> None:
    """Run notebooks through papermill, into DIR/notebooks/ and DIR/figures/."""
    from exemplars.cli import runner

    jobs = check_count((1 if arguments.notebooks else 2) if arguments.jobs is None else arguments.jobs, "--jobs")
    plan = notebooks.assign(notebooks.find(arguments.notebooks), dict(arguments.p))
    with options.output_folder(arguments.out) as out:
        html = arguments.html or files.is_ours(out / "html/index.html")
        runner.execute(plan, out, jobs)
        print(f"Notebooks: {out / 'notebooks'}\nFigures and tables: {out / 'figures'}")
        if html:
            print(f"Pages: {book.write_pages(out)}")


def _copy(arguments: argparse.Namespace) -> None:
    """Copy the notebooks out for editing, with the docs that they link to. Files that are there are left alone."""
    for name, data in handout.lay_out(notebooks.find([]), solutions=arguments.solutions).items():
        target = arguments.folder.expanduser() / name
        if os.path.lexists(target):
            print(f"Kept your {target}")
        else:
            files.write_whole(target, data)  # not recorded: a copy is the user's from the start
    print(f"The notebooks are in {arguments.folder}, {'with' if arguments.solutions else 'without'} their solutions.")
