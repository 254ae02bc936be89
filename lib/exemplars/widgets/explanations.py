"""The explanation explorer of notebook 08."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import ipywidgets as widgets
import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.errors import as_list, check_choice
from exemplars.experiments.study import Study
from exemplars.explainers import EXPLAINERS
from exemplars.models import Inputs
from exemplars.plots.cards import Card, Cards, example_cards, explanandum_card
from exemplars.plots.galleries import caption_html, item_html
from exemplars.plots.markup import LITERAL, as_text
from exemplars.plots.names import name_of
from exemplars.plots.style import BLUE, RED

_TICKED_AT_FIRST = ("if", "rif", "local")
_TYPED = -1  # A typed message is not in the data set. Its card points to the end of a list that holds only it.
_SUPPORTERS = f"border: 2px solid {BLUE}; background: {BLUE}18"
_OPPOSERS = f"border: 2px dashed {RED}; background: {RED}18"
_CONTROL = {
    "continuous_update": False,
    "style": {"description_width": "initial"},
    "layout": {"width": "23em", "max_width": "98%", "margin": "4px 1.5em 4px 0"},
}
_BUTTON = {"width": "auto", "margin": "4px 1.5em 4px 0"}


class _Explanation(NamedTuple):
    examples: np.ndarray  # positions among the training rows
    scores: np.ndarray
    popularity: np.ndarray  # of every training example


class ExplanationExplorer(widgets.VBox):
    """Compare the explainers' examples in a notebook, for a test item or a typed message.

    One button goes to the model's next mistake. The other retrains without the supporters shown, and says whether
    the prediction is then right.

    Parameters
    ----------
    study : Study
        The study whose explananda and explainers are offered.
    explainers : list of str, optional
        Those that are ticked at first. By default they are IF, RIF and `local`.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.widgets.explanations import ExplanationExplorer
    >>> study = ex.Study("cats-dogs", ex.Settings(small=True, explainers=["knn", "random"]))
    >>> list(ExplanationExplorer(study, ["knn"]).cards())
    ['Explanandum', 'knn']
    """

    def __init__(self, study: Study, explainers: str | Sequence[str] | None = None) -> None:
        self.study = study
        self._ambiguous_first = np.argsort(study.margins[study.rows], kind="stable")
        rows = study.rows[self._ambiguous_first]
        labels = study.data.labels[rows]
        wrong = (labels >= 0) & (labels != study.predictions[rows])
        self._mistakes = (np.flatnonzero(wrong) + 1).tolist()  # as places of the slider, which counts from 1

        self._make_controls(_first_ticks(study, explainers))
        # The status keeps its height, and the old result stays, so that nothing moves while an answer is on its way.
        self.status = widgets.HTML(layout={"min_height": "2.4em"}).add_class("explanation-status")
        self.result = widgets.HTML().add_class("explanation-result")
        message = [self.message] if study.data.kind == "text" else []
        dial = [self.dial] if "local" in study.explainers else []
        lines = [[self.item, self.next_mistake, *message], [self.n, *dial, self.what_if], list(self.ticks.values())]
        boxes = [widgets.Box(line, layout={"flex_flow": "row wrap"}) for line in lines]
        super().__init__([*boxes, self.status, self.result])

        self.item.observe(lambda _: self.message.set_trait("value", ""), "value")
        for control in (self.item, self.message, self.n, self.dial, *self.ticks.values()):
            control.observe(lambda _: self._refresh(), "value")
        self.next_mistake.on_click(lambda _: self._go_to_next_mistake())
        self.what_if.on_click(lambda _: self._refresh(retrain=True))
        self._refresh()

    def cards(self) -> Cards:
        """Make the cards that the controls ask for now.

        Returns
        -------
        dict of str to list of (int, str)
            The explanandum and each ticked explainer's examples, for `plots.gallery`.
        """
        explanandum, explanations = self._explain()
        examples = {name_of(name): example_cards(self.study, *each) for name, each in explanations.items()}
        return {"Explanandum": [explanandum]} | examples

    def _make_controls(self, ticked: list[str]) -> None:
        largest_n = min(10, len(self.study.y_train))
        dial = self.study.settings.dial
        self.item = widgets.IntSlider(1, min=1, max=len(self.study.rows), description="Ambiguous → clear", **_CONTROL)
        self.n = widgets.IntSlider(min(3, largest_n), min=1, max=largest_n, description="N", **_CONTROL)
        self.dial = widgets.FloatSlider(dial, max=max(10, dial), step=0.5, description="local's dial", **_CONTROL)
        self.message = widgets.Text(description="Or type a message", placeholder="and press Enter", **_CONTROL)
        self.next_mistake = widgets.Button(
            description="Go to the next mistake" if self._mistakes else "No known mistakes",
            disabled=not self._mistakes,
            layout=_BUTTON,
        )
        self.what_if = widgets.Button(description="Retrain without the supporters", layout=_BUTTON)
        self.ticks = {}
        for name in self.study.explainers:
            self.ticks[name] = widgets.Checkbox(
                name in ticked,
                description=as_text(name_of(name)),
                description_allow_html=True,
                indent=False,
                layout=_BUTTON,
            )

    def _go_to_next_mistake(self) -> None:
        later = [place for place in self._mistakes if place > self.item.value]
        self.item.value = (later or self._mistakes)[0]
        self.message.value = ""  # The slider may not have moved.

    def _refresh(self, retrain: bool = False) -> None:
        typed = bool(self.message.value.strip())
        self.what_if.disabled = typed  # `what_if` knows only the data set's rows
        self.status.value = "Working… The first message also loads the encoder." if typed else "Working…"
        try:
            self.result.value = self._page(retrain)
            self.status.value = self._status()
        except KeyboardInterrupt:
            self.result.value = ""
            self.status.value = "Stopped before it finished. Change a control to try again."
        except Exception as error:  # A callback's traceback would go to a log that nobody sees.
            self.result.value = as_text(error)
            self.status.value = "That could not be done."

    def _status(self) -> str:
        if not any(tick.value for tick in self.ticks.values()):
            return "Tick an explainer to see its examples."
        if self.message.value.strip():
            return "Showing your message."
        status = f"Showing test item {self.item.value} of {self.item.max}, counted from the most ambiguous."
        if self.item.value in self._mistakes:
            status += f" It is mistake {self._mistakes.index(self.item.value) + 1} of {len(self._mistakes)}."
        return f"The message is blank. {status}" if self.message.value else status

    def _explain(self) -> tuple[Card, dict[str, _Explanation]]:
        """The explanandum's card, and each ticked explainer's explanation."""
        ticked = [name for name, tick in self.ticks.items() if tick.value]
        message = self.message.value.strip()
        if not message:
            explanandum = self._ambiguous_first[self.item.value - 1]
            card = explanandum_card(self.study, self.study.rows[explanandum])
            return card, {name: self._explain_item(name, explanandum) for name in ticked}

        model = self.study.trained
        takes_text = model.texts is not None
        x = model.inputs([message] if takes_text else self.study.features.encode(np.array([message], dtype=object)))
        caption = f"predicted {self.study.data.classes[int(model.predicted(x))]}\nmargin {model.margins(x)[0]:.1f}"
        # Scores that were added from elsewhere say nothing of a new message.
        return (_TYPED, caption), {name: self._explain_new(name, x) for name in ticked if name in EXPLAINERS}

    def _explain_item(self, name: str, explanandum: int) -> _Explanation:
        indices, scores = self._study_for(name).top(name, self.n.value)
        popularity = metrics.popularity(indices, len(self.study.y_train))
        return _Explanation(indices[explanandum], scores[explanandum], popularity)

    def _explain_new(self, name: str, x: Inputs) -> _Explanation:
        study = self._study_for(name)
        indices, scores = study.explainer(name).top(x, self.n.value, study.settings.select)
        popularity = metrics.popularity(study.top(name, self.n.value).indices, len(study.y_train))
        return _Explanation(indices[0], scores[0], popularity)

    def _study_for(self, name: str) -> Study:
        return self.study.varied(dial=self.dial.value) if name == "local" else self.study

    def _page(self, retrain: bool) -> str:
        """The explanandum, and then a section for each explainer."""
        (row, caption), explanations = self._explain()
        data = replace(self.study.data, items=[self.message.value.strip()]) if row == _TYPED else self.study.data
        page = _side_by_side(["<b>Explanandum</b>", item_html(data, row, width=96), caption_html(caption)], gap=16)
        for name, explanation in explanations.items():
            supporters = explanation.examples[explanation.scores > 0]
            outcome = self._without(row, supporters) if retrain else ""
            page += f'<div style="margin: 16px 0 6px"><b>{as_text(name_of(name))}</b>{outcome}</div>'
            page += self._boxes(explanation)
        return f'<div class="{LITERAL}" style="line-height: 1.3">{page}</div>'

    def _boxes(self, explanation: _Explanation) -> str:
        """The supporters in one box, and the opposers in another."""
        examples, scores, popularity = explanation
        pictures = self.study.data.kind == "image"
        boxes = []
        for style, side in ((_SUPPORTERS, scores > 0), (_OPPOSERS, scores < 0)):
            cards = example_cards(self.study, examples[side], scores[side], popularity)
            if cards:
                inside = _side_by_side([self._card_html(card) for card in cards], "auto" if pictures else "100%")
                boxes.append(f'<div style="{style}; border-radius: 6px; padding: 10px">{inside}</div>')
        return _side_by_side(boxes or ["Every example scores zero."], "auto" if pictures else "max(47%, 18em)")

    def _card_html(self, card: Card) -> str:
        position, caption = card
        if self.study.data.kind != "image":
            caption = caption.replace("\n", " · ")
        return f"{item_html(self.study.data, position)}<br>{caption_html(caption)}"

    def _without(self, row: int, supporters: np.ndarray) -> str:
        """Retrain without these training examples, and say what becomes of the prediction for this row."""
        if len(supporters) == 0:
            return "<br>It shows no supporter to remove."
        data = self.study.data
        outcome = self.study.explaining(row).what_if(remove=data.origins[data.train[supporters]]).iloc[0]
        label = data.classes[data.labels[row]] if data.labels[row] >= 0 else None
        return f"<br><b>{as_text(_right_or_wrong(outcome, label))}</b> {as_text(_change(outcome))}"


def _first_ticks(study: Study, explainers: str | Sequence[str] | None) -> list[str]:
    if explainers is None:
        return [name for name in study.explainers if name in _TICKED_AT_FIRST] or study.explainers[:3]
    return [check_choice(name, study.explainers, "explainer") for name in as_list(explainers, "explainers", str)]


def _right_or_wrong(outcome: pd.Series, label: str | None) -> str:
    if label is None:
        return "It has no label, so nobody can say whether the prediction is right."
    was_right = str(outcome["predicted"]) == str(label)
    is_right = str(outcome["predicted_after"]) == str(label)
    return f"The prediction is {'still' if is_right == was_right else 'now'} {'right' if is_right else 'wrong'}."


def _change(outcome: pd.Series) -> str:
    verb = "stays" if outcome["predicted_after"] == outcome["predicted"] else "turns to"
    text = (
        f"Without these supporters the prediction {verb} {outcome['predicted_after']}: "
        f"the margin of {outcome['predicted']} goes from {outcome['margin']:.1f} to {outcome['margin_after']:.1f}."
    )
    if not outcome.get("beyond_noise", True):
        control = f"{outcome['margin_control']:.1f} ± {outcome['margin_spread']:.1f}"
        text += f" That may be chance: retraining with nothing removed gives {control}."
    return text


def _side_by_side(parts: Sequence[str], width: str = "auto", gap: int = 12) -> str:
    """Pieces of HTML in a row that wraps to any screen."""
    cells = "".join(f'<div style="flex: 0 1 {width}; overflow-wrap: anywhere">{part}</div>' for part in parts)
    return f'<div style="display: flex; flex-wrap: wrap; gap: {gap}px">{cells}</div>'
