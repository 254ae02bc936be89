"""The explanation explorer of notebook 08."""

from dataclasses import replace
from typing import Any

import ipywidgets as widgets
import numpy as np

from exemplars import metrics
from exemplars.errors import as_list, check_choice
from exemplars.experiments.study import Study
from exemplars.explainers import EXPLAINERS
from exemplars.plots.cards import Cards, example_cards, explanandum_card
from exemplars.plots.galleries import caption_html, item_html
from exemplars.plots.markup import as_text
from exemplars.plots.names import name_of
from exemplars.plots.style import BLUE, RED

_FIRST = ("if", "rif", "local")
_SIDES = {1: f"solid {BLUE}; background: {BLUE}22", -1: f"dashed {RED}; background: {RED}22"}


class ExplanationExplorer(widgets.VBox):
    """The examples of the ticked explainers for a test item or a typed message, with class outliers marked.

    `explainers` are ticked at first: by default IF, RIF and `local`. The button retrains without the supporters shown.
    """

    def __init__(self, study: Study, explainers: Any = None) -> None:
        self.study = study
        self._order = np.argsort(study.margins[study.rows], kind="stable")
        ticked = [name for name in study.explainers if name in _FIRST] or study.explainers[:3]
        if explainers is not None:
            ticked = [check_choice(e, study.explainers, "explainer") for e in as_list(explainers, "explainers", str)]
        look: dict[str, Any] = {
            "continuous_update": False,
            "style": {"description_width": "initial"},
            "layout": {"width": "22em", "max_width": "98%"},
        }
        most, dial = min(10, len(study.y_train)), study.settings.dial
        self.item = widgets.IntSlider(1, 1, len(study.rows), description="Ambiguous → clear", **look)
        self.n = widgets.IntSlider(min(3, most), 1, most, description="N", **look)
        self.dial = widgets.FloatSlider(dial, min=0, max=max(10, dial), step=0.5, description="local's dial", **look)
        self.message = widgets.Text(description="Or type a message", placeholder="and press Enter", **look)
        box = {"description_allow_html": True, "indent": False, "layout": {"width": "auto", "margin": "0 1em 0 0"}}
        self.ticks = {
            name: widgets.Checkbox(name in ticked, description=_title(name), **box) for name in study.explainers
        }
        self.what_if = widgets.Button(description="Retrain without the supporters", layout={"width": "auto"})
        self.what_if.on_click(lambda _: self._refresh(retrain=True))
        # Both keep their height, so that nothing on the page moves while an answer is on its way.
        self.status = widgets.HTML(layout={"height": "2.4em", "overflow": "auto"}).add_class("explanation-status")
        self.result = widgets.HTML(layout={"height": "35em", "overflow": "auto"}).add_class("explanation-result")
        controls = [self.item, *([self.message] if study.data.kind == "text" else []), self.n, self.dial]
        self.item.observe(lambda _: self.message.set_trait("value", ""), "value")
        for control in (*controls, *self.ticks.values()):
            control.observe(self._refresh, "value")
        panel = widgets.Box([*controls, *self.ticks.values(), self.what_if], layout={"flex_flow": "row wrap"})
        super().__init__([panel, self.status, self.result])
        self._refresh()

    def cards(self) -> Cards:
        """What the controls ask for now."""
        explanandum, explanations = self._explain()
        examples = {name_of(name): example_cards(self.study, *said) for name, said in explanations.items()}
        return {"Explanandum": [explanandum]} | examples

    def _explain(self) -> Any:
        """The explanandum's card, and each ticked explainer's examples, scores and popularities."""
        study, n, typed, chosen = self.study, self.n.value, self.message.value.strip(), self._order[self.item.value - 1]
        card, explanations = explanandum_card(study, study.rows[chosen]), {}
        if typed:
            model = study.trained
            x = model.inputs(study.features.encode(np.array([typed], dtype=object)) if model.texts is None else [typed])
            card = -1, f"predicted {study.data.classes[int(model.predicted(x))]}\nmargin {model.margins(x)[0]:.1f}"
        for name in (name for name, tick in self.ticks.items() if tick.value and (name in EXPLAINERS or not typed)):
            source = study.varied(dial=self.dial.value) if name == "local" else study
            top = source.top(name, n)
            shown, at = (source.explainer(name).top(x, n, study.settings.select), 0) if typed else (top, chosen)
            popularity = metrics.popularity(top.indices, len(study.y_train))
            explanations[name] = shown.indices[at], shown.scores[at], popularity
        return card, explanations

    def _html(self, retrain: bool) -> str:
        """A row for each explainer, with its supporters in one box and its opposers in another."""
        (row, caption), explanations = self._explain()
        data, pictures = self.study.data, self.study.data.kind == "image"
        explained = data if row >= 0 else replace(data, items=[self.message.value.strip()])
        page = _flow("<b>Explanandum</b>", *card_html(explained, row, caption, 48))
        for name, (examples, scores, popularity) in explanations.items():
            boxes = []
            for sign, look in _SIDES.items():
                cards = example_cards(self.study, examples, scores * (sign * scores > 0), popularity)
                shown = [card_html(data, i, text if pictures else text.replace("\n", " · "), 50) for i, text in cards]
                body = _flow(*map("<br>".join, shown), basis="auto" if pictures else "100%")
                boxes += [f'<div style="border: 2px {look}; padding: 2px; font-size: 91%">{body}</div>'] * bool(cards)
            after = self._without(row, examples[scores > 0]) if retrain and scores.max() > 0 else ""
            page += f"<b>{_title(name)}</b> {as_text(after)}"
            page += _flow(*boxes or ["Every example scores zero."], basis="auto" if pictures else "49%")
        return f'<div class="tex2jax_ignore mathjax_ignore" style="line-height: 1.05">{page}</div>'

    def _without(self, row: int, supporters: np.ndarray) -> str:
        data = self.study.data
        after = self.study.explaining(row).what_if(remove=data.origins[data.train[supporters]]).iloc[0]
        outcome = "stays" if after["predicted_after"] == after["predicted"] else "turns to"
        return (
            f"Without these supporters the prediction {outcome} {after['predicted_after']}: "
            f"the margin of {after['predicted']} goes from {after['margin']:.1f} to {after['margin_after']:.1f}."
        )

    def _refresh(self, change: Any = None, retrain: bool = False) -> None:
        typed = self.what_if.disabled = bool(self.message.value.strip())  # what_if knows only the data set's rows
        self.status.value = "Working…" + " The first message also loads the encoder." * typed
        status = f"Showing test item {self.item.value} of {self.item.max}, counted from the most ambiguous."
        if self.message.value:
            status = "Showing your message." if typed else f"The message is blank. {status}"
        if not any(tick.value for tick in self.ticks.values()):
            status = "Tick an explainer to see its examples."
        try:
            page = self._html(retrain)
        except KeyboardInterrupt:
            page, status = "", "Stopped before it finished. Change a control to try again."
        except Exception as error:  # a callback's traceback would go to a log that nobody sees
            page, status = as_text(error), "That could not be done."
        self.result.value, self.status.value = page, status


def card_html(data: Any, position: int, caption: str, width: int) -> tuple[str, str]:
    return item_html(data, position, width), caption_html(caption)


def _title(name: str) -> str:
    return as_text(name_of(name))


def _flow(*parts: str, basis: str = "auto") -> str:
    """Pieces of HTML side by side, wrapped to any width."""
    cells = "".join(f'<div style="flex: 0 1 {basis}; overflow-wrap: anywhere">{part}</div>' for part in parts)
    return f'<div style="display: flex; flex-wrap: wrap; gap: 3px; margin: 2px 0">{cells}</div>'
