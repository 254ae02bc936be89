"""`exemplars cache`."""

import argparse
from collections import Counter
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
    entries, sizes = cache.entries(), Counter[str]()
    for path, size in entries.items():
        sizes[path.name.partition("-")[0]] += size
    print(f"Folder:    {cache_dir()}  (set by EXEMPLARS_CACHE)")
    print(f"Limit:     {cache.limit() / 1e6:,.0f} MB of results  (set by {cache.LIMIT_VARIABLE})")
    print(f"Results:   {sizes.total() / 1e6:,.1f} MB in {len(entries):,} entries")
    for kind, size in sizes.most_common():
        print(f"  {kind:<24}{size / 1e6:>10,.1f} MB")
    downloads = sum(path.stat().st_size for path in (cache_dir() / "downloads").rglob("*") if path.is_file())
    print(f"Downloads: {downloads / 1e6:,.1f} MB in {cache_dir() / 'downloads'}")
