"""Figures. Each function returns a matplotlib Figure, which `show` displays and saves."""

from exemplars.plots.output import save_table, show

__all__ = ["save_table", "show"]
