"""`exemplars cache`."""

import argparse

from exemplars.cli import options
from exemplars.paths import cache_dir


def add_to(commands: options.Commands) -> None:
    """Add the command and its flag."""
    parser = options.command(commands, "cache", _cache)
    parser.add_argument("--clear", action="store_true", help="delete the cached results; downloads stay")


def _cache(arguments: argparse.Namespace) -> None:
    """Show where the cache is and what it holds, or clear it."""
    from exemplars.support import cache

    if arguments.clear:
        print(f"Clearing {sum(cache.entries().values()) / 1e6:,.1f} MB.")
        cache.clear()
    entries = cache.entries()
    downloads = cache_dir() / "downloads"
    downloaded = sum(path.stat().st_size for path in downloads.rglob("*") if path.is_file())
    print(f"Folder:    {cache_dir()}  (set by EXEMPLARS_CACHE)")
    print(f"Limit:     {cache.limit() / 1e6:,.0f} MB of results  (set by {cache.LIMIT_VARIABLE})")
    print(f"Results:   {sum(entries.values()) / 1e6:,.1f} MB in {len(entries):,} entries")
    print(f"Downloads: {downloaded / 1e6:,.1f} MB in {downloads}")
