"""An explorer for anchors: pick or edit a row, move the threshold, and switch conditions on and off."""

from collections.abc import Callable
from itertools import compress

import ipywidgets as widgets
import pandas as pd
from matplotlib.figure import Figure

from exemplars.anchors import Anchor, AnchorExplainer, Condition
from exemplars.anchors.inputs import check_table
from exemplars.errors import InputError, check_number
from exemplars.plots.anchors import compare
from exemplars.plots.markup import as_text
from exemplars.plots.output import png
from exemplars.widgets.fields import LABEL_STYLE, Field

_LOWEST_THRESHOLD = 0.5
_HIGHEST_THRESHOLD = 0.99


class AnchorExplorer(widgets.VBox):
    """Explore the anchors of some rows in a notebook: edit a value, move the threshold, or untick a condition.

    A field takes only what a row could hold, going by the training rows and `people`: a known category, or a number
    or date within their range, which must be whole if all theirs are, and blank only if some of theirs are.

    Parameters
    ----------
    explainer : AnchorExplainer
        The explainer of your model.
    people : DataFrame
        The rows to choose from, with the explainer's columns. It opens on the first.
    threshold : float
        The precision that a rule must reach at first, from 0.5 to 0.99.

    Attributes
    ----------
    anchor : Anchor
        The anchor of the row that is shown.
    rules : dict of str to Anchor
        The rule with no condition, that of the ticked conditions, and the whole anchor.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.anchors import AnchorExplainer
    >>> from exemplars.widgets.anchors import AnchorExplorer
    >>> people = pd.DataFrame({"age": range(20, 60), "job": ["cook", "vet"] * 20})
    >>> explorer = AnchorExplorer(AnchorExplainer(lambda rows: rows["job"] == "vet", people), people)
    >>> explorer.anchor.rule
    "IF job = 'cook' THEN False"
    """

    anchor: Anchor
    rules: dict[str, Anchor]

    def __init__(self, explainer: AnchorExplainer, people: pd.DataFrame, threshold: float = 0.95) -> None:
        self._explainer = explainer
        self._people = check_table(people)
        self._first_threshold = check_number(threshold, "threshold", _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD)
        self._working = False
        self._fields = {}
        known = explainer.known_values
        for name, column in self._people.items():
            self._fields[name] = Field(name, pd.concat([column, known.get(name)], ignore_index=True))

        self.person = widgets.BoundedIntText(description="Person", max=len(people) - 1, style=LABEL_STYLE)
        self.threshold = widgets.FloatSlider(
            description="Threshold",
            min=_LOWEST_THRESHOLD,
            max=_HIGHEST_THRESHOLD,
            step=0.01,
            continuous_update=False,
            style=LABEL_STYLE,
        )
        self.reset = widgets.Button(description="Reset", tooltip="This person's own values, and the first threshold")
        self.fields = {name: field.control for name, field in self._fields.items()}
        self.prediction = widgets.HTML().add_class("anchor-prediction")
        self.switches = widgets.VBox()
        self.result = widgets.HTML().add_class("anchor-result")
        self.picture = widgets.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        settings = widgets.Box([self.person, self.threshold, self.reset], layout={"flex_flow": "row wrap"})
        values = widgets.Box(list(self.fields.values()), layout={"flex_flow": "row wrap"})
        super().__init__([self.prediction, settings, values, self.switches, self.result, self.picture])

        self.reset.on_click(lambda _: self._answer(self._reset))
        self.person.observe(lambda _: self._answer(self._explain_person), "value")
        for control in (self.threshold, *self.fields.values()):
            control.observe(lambda _: self._answer(self._explain), "value")
        self._answer(self._reset)

    def figure(self) -> Figure:
        """Draw what the explorer now shows, as a still picture.

        Returns
        -------
        Figure
            The precision and the coverage of each of its `rules`.
        """
        return compare(self.rules, self.threshold.value)

    def _answer(self, work: Callable[[], None]) -> None:
        """Take the old answer off the page, do the work, and put up the new answer or the reason why there is none."""
        if self._working:  # The work itself has set a control.
            return
        self._working = True
        self.picture.layout.display = "none"
        self.result.value = ""
        self._headline("Working…")
        try:
            work()
        except KeyboardInterrupt:
            self._headline("Stopped.", "Change a control to try again.")
        except InputError as error:
            self._headline("No prediction", str(error))
        except Exception as error:  # A callback's traceback would go to a log that nobody sees.
            self._headline("No prediction", f"The model refused this row. {error}")
        self._working = False

    def _reset(self) -> None:
        self.threshold.value = self._first_threshold
        self._explain_person()

    def _explain_person(self) -> None:
        for name, field in self._fields.items():
            field.show(self._people.at[self.person.value, name])
        self._explain()

    def _explain(self) -> None:
        self.switches.children = ()
        row = {name: field.read(self._people.at[self.person.value, name]) for name, field in self._fields.items()}
        self.anchor = self._explainer.explain(row, self.threshold.value)
        self._baseline = self._explainer.check(row, (), self.threshold.value)
        fixed = self._baseline.conditions  # Those that no perturbation varies.
        if fixed == self.anchor.conditions:  # One rule must not show two estimates.
            self._baseline = self.anchor
        self.switches.children = [self._switch(each, disabled=each in fixed) for each in self.anchor.conditions]
        self._measure_ticked()

    def _switch(self, condition: Condition, disabled: bool) -> widgets.Checkbox:
        switch = widgets.Checkbox(
            True,
            description=as_text(condition),
            description_allow_html=True,
            disabled=disabled,
            indent=False,
            layout={"width": "auto"},
        )
        switch.observe(lambda _: self._answer(self._measure_ticked), "value")
        return switch

    def _measure_ticked(self) -> None:
        conditions = tuple(compress(self.anchor.conditions, [switch.value for switch in self.switches.children]))
        if conditions == self.anchor.conditions:
            ticked = self.anchor
        elif conditions == self._baseline.conditions:
            ticked = self._baseline
        else:
            ticked = self._explainer.check(self.anchor.row, conditions, self.threshold.value)
        self.rules = {"no condition": self._baseline, "ticked conditions": ticked, "the whole anchor": self.anchor}
        self.picture.value = png(self.figure())
        self.picture.layout.display = None
        text = f"{ticked}\nThreshold: {self.threshold.value:.2f}"
        self.result.value = as_text(text, limit=len(text)).replace("\n", "<br>")
        self._headline(f"Prediction: {self.anchor.class_name}")

    def _headline(self, text: str, detail: str = "") -> None:
        self.prediction.value = f'<b style="font-size: 1.4em">{as_text(text)}</b> {as_text(detail)}'
