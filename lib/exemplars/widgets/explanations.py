"""The explanation explorer of notebook 08."""

from dataclasses import replace
from typing import Any

import ipywidgets as widgets
import numpy as np

from exemplars import metrics
from exemplars.errors import InputError
from exemplars.experiments.study import Study
from exemplars.plots.galleries import Cards, gallery_html, stance, training_cards
from exemplars.plots.style import TITLES
from exemplars.plots.tables import as_text


class ExplanationExplorer(widgets.VBox):
    """Every explainer's examples for a test item, or for a typed message, with label, loss and popularity."""

    def __init__(self, study: Study) -> None:
        self.study = self._turned = study
        if "local" in study.settings.explainers:
            study.explainer("local")  # trains the head and factorises its Hessian now, so that the dial answers at once
        self._order = np.argsort(study.margins[study.rows], kind="stable")
        look: dict[str, Any] = {
            "continuous_update": False,
            "style": {"description_width": "12em"},
            "layout": {"width": "40em"},
        }
        self.item = widgets.IntSlider(1, 1, len(study.rows), description="Ambiguous → clear", **look)
        self.n = widgets.IntSlider(min(3, len(study.x_train)), 1, min(10, len(study.x_train)), description="N", **look)
        self.dial = widgets.FloatSlider(
            study.settings.dial, min=0, max=max(10, study.settings.dial), step=0.5, description="local's dial", **look
        )
        self.message = widgets.Text(description="Or type a message", placeholder="and press Enter", **look)
        self.result = widgets.HTML(layout={"overflow": "auto"}).add_class("explanation-result")
        controls = [self.item, *([self.message] if study.data.kind == "text" else []), self.n, self.dial]
        for control in controls:
            control.observe(self._refresh, "value")
        super().__init__([*controls, self.result])
        self._refresh()

    def cards(self) -> Cards:
        """What the controls ask for now."""
        study, n, typed = self.study, self.n.value, self.message.value.strip()
        if self._turned.settings.dial != self.dial.value:
            self._turned = study.varied(dial=self.dial.value)
        chosen = self._order[self.item.value - 1]
        row, margin = study.rows[chosen], study.margins[study.rows[chosen]]
        predicted = study.predictions[row]
        if typed:
            x = study.features.encode(np.array([typed], dtype=object))
            row, margin, predicted = len(study.data.labels), study.trained.margins(x)[0], study.trained.predict(x)[0]
        cards = {"Explanandum": [(row, f"predicted {study.data.classes[predicted]}\nmargin {margin:.1f}")]}
        for name in study.settings.explainers:
            source = self._turned if name == "local" else study
            top = source.top(name, n)
            popularity = metrics.popularity(top.indices, len(study.x_train))
            shown, position = (source.explainer(name).top(x, n, study.settings.select), 0) if typed else (top, chosen)
            examples, scores = shown.indices[position], shown.scores[position]
            notes = [
                f"{stance(score)}\npopularity {popularity[i]:.1%}" for i, score in zip(examples, scores, strict=True)
            ]
            cards[TITLES.get(name, name)] = training_cards(study, examples, notes)
        return cards

    def _refresh(self, change: Any = None) -> None:
        if change is not None and change.owner is self.item and self.message.value:
            self.message.value = ""  # which refreshes
            return
        data, typed = self.study.data, self.message.value.strip()
        if typed:
            self.result.value = "Working… The first message loads the encoder and retrains Datamodels."
            data = replace(data, items=np.append(data.items, np.array([typed], dtype=object)))
        try:
            self.result.value = gallery_html(data, self.cards())
        except InputError as error:
            self.result.value = as_text(error)
