"""`exemplars cache`."""

import argparse
from typing import Any

from exemplars.cli import options
from exemplars.paths import cache_dir


def add_to(commands: Any) -> None:
    """Add the command and its flag."""
    options.command(commands, "cache", _cache).add_argument(
        "--clear", action="store_true", help="delete the cached results; downloads stay"
    )


def _cache(arguments: argparse.Namespace) -> None:
    """Show where the cache is and what it holds, or clear it."""
    from exemplars.support import cache

    if arguments.clear:
        print(f"Clearing {sum(cache.entries().values()) / 1e6:,.1f} MB.")
        cache.shrink(-1)
    entries = cache.entries()
    print(f"Folder:    {cache_dir()}  (set by EXEMPLARS_CACHE)")
    print(f"Limit:     {cache.limit() / 1e6:,.0f} MB of results  (set by {cache.LIMIT_VARIABLE})")
    print(f"Results:   {sum(entries.values()) / 1e6:,.1f} MB in {len(entries):,} entries")
    downloads = sum(path.stat().st_size for path in (cache_dir() / "downloads").rglob("*") if path.is_file())
    print(f"Downloads: {downloads / 1e6:,.1f} MB in {cache_dir() / 'downloads'}")
