"""An explorer for anchors: pick or edit a row, move the threshold, and switch conditions on and off."""

from collections.abc import Hashable
from html import escape
from typing import Any

import ipywidgets as widgets
import pandas as pd
from matplotlib.figure import Figure

from exemplars.anchors import Anchor, AnchorExplainer
from exemplars.anchors.inputs import check_table, is_numeric, plain
from exemplars.errors import InputError, check_number
from exemplars.plots.anchors import compare
from exemplars.plots.output import png
from exemplars.plots.style import literal

_LABELS = {"description_width": "110px"}


class AnchorExplorer(widgets.VBox):
    """Explores the anchors of the rows of `people`, which has the explainer's columns. It opens on the first."""

    def __init__(self, explainer: AnchorExplainer, people: pd.DataFrame, threshold: float = 0.95) -> None:
        self._explainer, self._people = explainer, check_table(people)
        self._loading = False
        self._rules: dict[str, Anchor] = {}
        self.person = widgets.BoundedIntText(0, min=0, max=len(people) - 1, description="Person", style=_LABELS)
        self.threshold = widgets.FloatSlider(
            check_number(threshold, "threshold", 0.5, 0.99),
            min=0.5,
            max=0.99,
            step=0.01,
            description="Threshold",
            continuous_update=False,
            style=_LABELS,
        )
        self.fields = {name: _field(name, column) for name, column in self._people.items()}
        self.switches, self.result = widgets.VBox(), widgets.HTML()
        self.result.add_class("anchor-result")
        self.picture = widgets.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
        rows = ([self.person, self.threshold], list(self.fields.values()))
        controls = [widgets.Box(row, layout={"flex_flow": "row wrap"}) for row in rows]
        super().__init__([*controls, self.switches, self.result, self.picture])
        self.person.observe(self._load, "value")
        for control in (self.threshold, *self.fields.values()):
            control.observe(self._explain, "value")
        self._load()

    def figure(self) -> Figure:
        """What the explorer now shows, as a still picture."""
        return compare(self._rules, self.threshold.value)

    def _load(self, _: Any = None) -> None:
        """Copy the chosen person into the fields, and explain once rather than once a field."""
        self._loading = True
        for name, field in self.fields.items():
            value = self._people[name].iloc[self.person.value]
            blank = "" if isinstance(field, widgets.Text) else None
            field.value = blank if pd.isna(value) else str(value) if blank == "" else plain(value)
        self._loading = False
        self._explain()

    def _explain(self, _: Any = None) -> None:
        if self._loading:
            return
        try:
            row = {name: _value(name, field) for name, field in self.fields.items()}
            self._anchor = self._explainer.explain(row, self.threshold.value)
        except ValueError as error:  # Bad input, or the model's own refusal of an edited row.
            self.switches.children, self.picture.layout.display = (), "none"
            self.result.value = f"<b>No anchor:</b> {escape(str(error))}"
            return
        self._baseline = self._explainer.check(row, (), self.threshold.value)
        # Descriptions are not read as HTML, but dollar signs in them would start maths.
        self.switches.children = [
            widgets.Checkbox(True, description=literal(condition), indent=False, layout={"width": "auto"})
            for condition in self._anchor.conditions
        ]
        for switch in self.switches.children:
            switch.observe(self._measure, "value")
        self._measure()

    def _measure(self, _: Any = None) -> None:
        anchor = chosen = self._anchor
        on = [c for c, switch in zip(anchor.conditions, self.switches.children, strict=True) if switch.value]
        if len(on) < len(anchor.conditions):
            chosen = self._explainer.check(anchor.row, on, self.threshold.value)
        self._rules = {"no condition": self._baseline, "ticked conditions": chosen, "the whole anchor": anchor}
        lines = [*str(chosen).splitlines(), f"Threshold: {self.threshold.value:.2f}"]
        self.result.value = "<br>".join(map(escape, lines))
        self.picture.value, self.picture.layout.display = png(self.figure()), None


def _field(name: Hashable, column: pd.Series) -> Any:
    """A text box for a number, since it can be left blank for a missing one; a menu for a category."""
    if is_numeric(column):
        return widgets.Text(description=literal(name), continuous_update=False, style=_LABELS)
    options = [(str(value), plain(value)) for value in sorted(column.dropna().unique(), key=str)]
    return widgets.Dropdown(options=options, description=literal(name), style=_LABELS)


def _value(name: Hashable, field: Any) -> Any:
    if not isinstance(field, widgets.Text):
        return field.value
    try:
        return plain(pd.to_numeric(field.value.strip()))
    except ValueError:
        raise InputError(f"{name} must be a number, or blank if it is missing; not {field.value!r}.") from None
