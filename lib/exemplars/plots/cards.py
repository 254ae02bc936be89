"""Cards: which examples a gallery shows, and what it says under each."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from exemplars.metrics.explanations import is_outlier
from exemplars.plots.names import name_of

if TYPE_CHECKING:  # so that the anchors notebook can draw without importing torch
    from exemplars.experiments.study import Study

OUTLIER = "▲ class outlier"
Card = tuple[int, str]  # a position in the data set, and a caption
Cards = Mapping[str, Sequence[Card]]  # the cards under each title


class HeadedCards(dict[str, Sequence[Card]]):
    """Cards with a heading that says what they show."""

    def __init__(self, heading: str) -> None:
        self.heading = heading


def training_cards(study: "Study", examples: Iterable[int], notes: Sequence[str] = ()) -> list[Card]:
    """Make a card for each of some training examples, with its label and its loss.

    Parameters
    ----------
    study : Study
        The study that they belong to.
    examples : iterable of int
        Their positions among the training rows.
    notes : sequence of str
        A further line for each caption.

    Returns
    -------
    list of (int, str)
        Each example's position in the data set, and its caption. `gallery` shows a dict of such lists.

    Examples
    --------
    >>> import exemplars as ex
    >>> study = ex.Study("cats-dogs", ex.Settings(small=True))
    >>> [(position, caption)] = ex.plots.training_cards(study, [study.losses.argmax()], ["the hardest"])
    >>> print(caption)
    labelled ..., loss ...
    the hardest
    """
    cards = []
    for example, note in zip_longest(examples, notes):
        caption = f"labelled {study.data.classes[study.y_train[example]]}, loss {study.losses[example]:.2f}"
        cards.append((int(study.data.train[example]), f"{caption}\n{note}" if note else caption))
    return cards


def most_popular(study: "Study", count: int = 2) -> Cards:
    """Make the cards of the paper's Figure 1: the examples that each explainer shows most often.

    Parameters
    ----------
    study : Study
        A study of any kind of data, with any number of classes. Explanations have its middle size.
    count : int
        The number of examples for each explainer.

    Returns
    -------
    dict of str to list of (int, str)
        The cards under each explainer's name, for `gallery`.

    Examples
    --------
    >>> import exemplars as ex
    >>> study = ex.Study("cats-dogs", ex.Settings(small=True, explainers=["knn"]))
    >>> len(ex.plots.most_popular(study, count=3)["knn"])
    3
    """
    cards = HeadedCards(f"{study.data.name}: the most popular examples at N = {study.settings.middle_size}")
    for name in study.explainers:
        indices, scores = study.top(name)
        popularity = np.bincount(indices[scores != 0]) / len(indices)  # A score of zero is no reason.
        examples = [example for example in np.argsort(-popularity, kind="stable")[:count] if popularity[example]]
        notes = [_shown_for(popularity[example]) for example in examples]
        cards[name_of(name)] = training_cards(study, examples, notes)
    return cards


def explanations(study: "Study", explanandum: int, n: int = 3, names: Sequence[str] = ()) -> Cards:
    """Make the cards of one explanandum, and of each explainer's examples for it.

    Parameters
    ----------
    study : Study
        The study whose explainers are asked.
    explanandum : int
        Its position in `study.rows`.
    n : int
        The number of examples in each explanation.
    names : sequence of str
        The explainers to show. By default, all of the study's.

    Returns
    -------
    dict of str to list of (int, str)
        The cards under "Explanandum" and under each explainer's name, for `gallery`.

    Examples
    --------
    >>> import exemplars as ex
    >>> study = ex.Study("cats-dogs", ex.Settings(small=True, explainers=["knn"]))
    >>> list(ex.plots.explanations(study, 0))
    ['Explanandum', 'knn']
    """
    cards = HeadedCards(f"{study.data.name}: explanations at N = {n}")
    cards["Explanandum"] = [explanandum_card(study, study.rows[explanandum])]
    for name in names or study.explainers:
        indices, scores = study.top(name, n)
        cards[name_of(name)] = example_cards(study, indices[explanandum], scores[explanandum])
    return cards


def explanandum_card(study: "Study", row: int) -> Card:
    """The card of the explanandum at this position of the data set."""
    classes = study.data.classes
    label = study.data.labels[row]
    truth = f"labelled {classes[label]}" if label >= 0 else "no label"
    return row, f"predicted {classes[study.predictions[row]]}\n{truth}\nmargin {study.margins[row]:.1f}"


def example_cards(
    study: "Study", examples: np.ndarray, scores: np.ndarray, popularity: np.ndarray | None = None
) -> list[Card]:
    """Cards for one explanation: each example's side, and whether it is a class outlier. A zero score is no reason."""
    outliers = is_outlier(study.losses)
    reasons = scores != 0
    notes = []
    for example, score in zip(examples[reasons], scores[reasons], strict=True):
        lines = ["supports" if score > 0 else "opposes"]
        if popularity is not None:
            lines.append(_shown_for(popularity[example]))
        if outliers[example]:
            lines.append(OUTLIER)
        notes.append("\n".join(lines))
    return training_cards(study, examples[reasons], notes)


def _shown_for(popularity: float) -> str:
    return f"shown for {popularity:.1%}" if popularity < 0.01 else f"shown for {popularity:.0%}"
