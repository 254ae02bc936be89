"""Figures and tables. A figure function returns a matplotlib Figure, which `show` displays and saves."""

from exemplars.plots.cards import explanations, most_popular, training_cards
from exemplars.plots.distributions import (
    agreement,
    loss_curves,
    popularity_against_loss,
    popularity_density,
    rule_shift,
    toy,
)
from exemplars.plots.frontier import frontier
from exemplars.plots.galleries import gallery
from exemplars.plots.names import name_of, named
from exemplars.plots.output import save_figure, save_table, show
from exemplars.plots.results import bars, beside_paper, by_choice, curves
from exemplars.plots.tables import folded, say, table1, text_table, wide

__all__ = [
    "agreement",
    "bars",
    "beside_paper",
    "by_choice",
    "curves",
    "explanations",
    "folded",
    "frontier",
    "gallery",
    "loss_curves",
    "most_popular",
    "name_of",
    "named",
    "popularity_against_loss",
    "popularity_density",
    "rule_shift",
    "save_figure",
    "save_table",
    "say",
    "show",
    "table1",
    "text_table",
    "toy",
    "training_cards",
    "wide",
]
