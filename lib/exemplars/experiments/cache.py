"""Another import path for `exemplars.support.cache`."""

from exemplars.support.cache import cached_arrays, cached_table, digest

__all__ = ["cached_arrays", "cached_table", "digest"]
