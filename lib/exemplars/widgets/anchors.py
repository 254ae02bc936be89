"""An explorer for anchors: pick or edit a row, move the threshold, and switch conditions on and off."""

from typing import Any

import ipywidgets as widgets
import pandas as pd
from matplotlib.figure import Figure

from exemplars.anchors import AnchorExplainer
from exemplars.anchors.columns import Column
from exemplars.anchors.inputs import check_table
from exemplars.errors import InputError, check_number
from exemplars.plots.anchors import compare
from exemplars.plots.markup import as_text
from exemplars.plots.output import png

_LARGEST = 1e18  # A whole number beyond this overflows a column of integers.


class AnchorExplorer(widgets.VBox):
    """Explores the anchors of the rows of `people`, which has the explainer's columns. It opens on the first."""

    def __init__(self, explainer: AnchorExplainer, people: pd.DataFrame, threshold: float = 0.95) -> None:
        self._explainer, self._people = explainer, check_table(people)
        self._first_threshold = check_number(threshold, "threshold", 0.5, 0.99)
        self.person = _control(widgets.BoundedIntText, "Person", max=len(people) - 1)
        self.threshold = _control(
            widgets.FloatSlider, "Threshold", min=0.5, max=0.99, step=0.01, continuous_update=False
        )
        self.reset = widgets.Button(description="Reset", tooltip="This person's own values, and the first threshold")
        self.fields = {name: _field(values) for name, values in self._people.items()}
        self.prediction, self.switches = widgets.HTML().add_class("anchor-prediction"), widgets.VBox()
        self.result = widgets.HTML().add_class("anchor-result")
        self.picture = widgets.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        rows = ([self.person, self.threshold, self.reset], list(self.fields.values()))
        controls = [widgets.Box(row, layout={"flex_flow": "row wrap"}) for row in rows]
        super().__init__([self.prediction, *controls, self.switches, self.result, self.picture])
        self.reset.on_click(self._update)
        for control in (self.person, self.threshold, *self.fields.values()):
            control.observe(self._update, "value")
        self._working = False
        self._update(self.reset)

    def figure(self) -> Figure:
        """What the explorer now shows, as a still picture."""
        return compare(self.rules, self.threshold.value)

    def _update(self, event: Any) -> None:
        """Take the old answer off the page, and then put up the new one or the reason why there is none."""
        if self._working:  # The work itself has set a control.
            return
        moved = getattr(event, "owner", event)
        self._working, self.picture.layout.display, self.result.value = True, "none", ""
        self._headline("Working…")
        try:
            if moved is self.reset:
                self.threshold.value = self._first_threshold
            if moved in (self.reset, self.person):
                for name, field in self.fields.items():
                    field.value = _shown(self._people.at[self.person.value, name], field)
            if moved not in self.switches.children:
                self._explain()
            self._measure()
        except KeyboardInterrupt:
            self._headline("Stopped.", "Change a control to try again.")
        except Exception as error:  # Bad input, or whatever the model raises at an edited row.
            cause = error if isinstance(error, InputError) else f"The model refused this row. {error}"
            self._headline("No prediction", cause)
        self._working = False

    def _explain(self) -> None:
        self.switches.children = ()
        row = {name: self._value(name, field) for name, field in self.fields.items()}
        self.anchor = anchor = self._explainer.explain(row, self.threshold.value)
        self._baseline = self._explainer.check(row, (), self.threshold.value)
        fixed = self._baseline.conditions  # Those that no perturbation varies.
        if fixed == anchor.conditions:  # One rule must not show two estimates.
            self._baseline = anchor
        for each in anchor.conditions:
            switch = _control(widgets.Checkbox, each, value=True, disabled=each in fixed, indent=False)
            switch.layout.width = "auto"
            switch.observe(self._update, "value")
            self.switches.children += (switch,)

    def _measure(self) -> None:
        anchor = self.anchor
        on = tuple(c for c, switch in zip(anchor.conditions, self.switches.children, strict=True) if switch.value)
        known = {rule.conditions: rule for rule in (self._baseline, anchor)}
        chosen = known.get(on) or self._explainer.check(anchor.row, on, self.threshold.value)
        self.rules = {"no condition": self._baseline, "ticked conditions": chosen, "the whole anchor": anchor}
        self.picture.value, self.picture.layout.display = png(self.figure()), None
        text = f"{chosen}\nThreshold: {self.threshold.value:.2f}"
        self.result.value = as_text(text, len(text)).replace("\n", "<br>")
        self._headline(f"Prediction: {anchor.class_name}")

    def _headline(self, text: str, detail: object = "") -> None:
        self.prediction.value = f'<b style="font-size: 1.4em">{as_text(text)}</b> {as_text(detail)}'

    def _value(self, name: Any, field: Any) -> Any:
        """What a field holds. The explainer itself reads a date that is given as text."""
        own = self._people.at[self.person.value, name]
        if field.value == _shown(own, field):
            return own
        if not isinstance(field, widgets.Text):
            return field.value
        if not (typed := field.value.strip()) or not Column(self._people[name]).numeric:
            return typed or None
        if not abs(number := pd.to_numeric(typed, errors="coerce")) <= _LARGEST:
            raise InputError(f"{name} must be a number within ±{_LARGEST:g}, or blank if it is missing; not {typed!r}.")
        return number


def _control(kind: type, label: object, **options: Any) -> Any:
    return kind(
        description=as_text(label), description_allow_html=True, style={"description_width": "110px"}, **options
    )


def _field(values: pd.Series) -> Any:
    """A text box for a number or a date, since it can be left blank for a missing one; a menu for a category."""
    if Column(values).ordered and values.dtype != "category":
        return _control(widgets.Text, values.name, continuous_update=False)
    options = [(str(value), value) for value in sorted(values.dropna().unique(), key=str)]
    return _control(widgets.Dropdown, values.name, options=options)


def _shown(value: Any, field: Any) -> Any:
    """A value of the table, as this field holds it."""
    if isinstance(field, widgets.Text):
        return "" if pd.isna(value) else str(value)
    return None if pd.isna(value) else value
