"""`exemplars list`, `run` and `copy`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from exemplars.cli import book, notebooks, options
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
    options.command(commands, "copy", _copy).add_argument(
        "folder", nargs="?", type=Path, default=Path("notebooks"), metavar="DIR", help="default: notebooks"
    )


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
    options.load_plugins(arguments)
    out = options.output_folder(arguments.out)
    runner.check(list(plan), out)
    html = _clear_pages(list(plan), out / "html", arguments.html)
    earlier = {path: path.stat().st_mtime_ns for path in (out / "figures").glob("*") if files.is_ours(path)}
    try:
        runner.execute(plan, out, jobs)
    finally:
        if left := sorted(path.name for path in earlier if path.exists() and path.stat().st_mtime_ns == earlier[path]):
            listed = ", ".join(left[:8]) + ", …" * (len(left) > 8)
            print(f"{out / 'figures'} also holds {len(left)} file(s) of an earlier run: {listed}", file=sys.stderr)
    print(f"Notebooks: {out / 'notebooks'}\nFigures and tables: {out / 'figures'}")
    if html:
        print(f"Pages: {book.write_pages(out)}")


def _clear_pages(paths: list[Path], folder: Path, wanted: bool) -> bool:
    """Let no page of an earlier run pass for this run's. Returns whether pages are to be built."""
    pages = [folder / f"{book.page_name(path)}.html" for path in paths]
    had_pages = files.is_ours(folder / "index.html")
    if wanted or had_pages:
        for page in (*pages, folder / "index.html"):
            files.check(page)
    if had_pages:
        print(f"The pages in {folder} are out of date. They are built again if this run finishes.", file=sys.stderr)
        book.remove(folder)
    elif not wanted and (stale := [page.name for page in pages if page.exists()]):
        print(f"These pages in {folder} show an earlier run: {', '.join(stale)}", file=sys.stderr)
    return wanted or had_pages


def _copy(arguments: argparse.Namespace) -> None:
    """Copy the notebooks out for editing. Files that are there already are left alone."""
    for path in notebooks.find([]):
        target = arguments.folder / path.name
        if target.exists() or target.is_symlink():
            print(f"Kept your {target}")
        else:
            files.write_whole(target, path.read_bytes())  # not recorded: a copy is the user's from the start
            print(f"Copied {target}")
