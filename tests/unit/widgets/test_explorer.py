from dataclasses import replace

import numpy as np
import pytest

import exemplars as ex
from exemplars import plots
from exemplars.plots.cards import OUTLIER
from exemplars.widgets.explanations import ExplanationExplorer


@pytest.fixture(scope="module")
def study():
    return ex.Study("sms", ex.Settings(small=True, backend="closed_form"))


def test_it_follows_its_controls(study):
    explorer = ExplanationExplorer(study)
    explorer.item.value, explorer.n.value = len(study.rows), 4
    clearest, before = study.margins[study.rows].argmax(), explorer.cards()
    assert list(before) == ["Explanandum", "IF", "RIF", "local"]
    assert [row for row, _ in before["IF"]] == list(study.data.train[study.top("if", 4).indices[clearest]])
    explorer.dial.value = 0
    assert explorer.cards()["IF"] == before["IF"] and explorer.cards()["local"] != before["local"]
    explorer.ticks["if"].value, explorer.ticks["knn"].value = False, True
    assert list(explorer.cards()) == ["Explanandum", "RIF", "knn", "local"]
    for tick in explorer.ticks.values():
        tick.value = False
    assert "Tick an explainer" in explorer.status.value


def test_it_marks_the_class_outliers_and_gives_the_true_label(study):
    cards = ExplanationExplorer(study, ["if", "knn", "random"]).cards()
    ((row, caption),) = cards.pop("Explanandum")
    assert f"labelled {study.data.classes[study.data.labels[row]]}" in caption
    worst = study.data.train[np.argsort(-study.losses)[: len(study.losses) // 10]]
    marks = [(OUTLIER in caption, row in worst) for column in cards.values() for row, caption in column]
    assert set(marks) == {(True, True), (False, False)}

    labels = study.data.labels.copy()
    labels[study.data.test] = -1
    assert "no label" in ExplanationExplorer(study.varied(replace(study.data, labels=labels)), "knn").result.value


def test_a_typed_message_is_explained_as_text_and_a_blank_one_says_so(study):
    explorer = ExplanationExplorer(study, ["knn"])
    known = next(row for row in study.data.train if study.data.items[row] == study.data.items[row].strip())
    explorer.message.value = study.data.items[known]
    assert explorer.cards()["knn"][0][0] == known
    explorer.message.value = "<b>WIN</b> a prize"
    assert "&lt;b&gt;WIN" in explorer.result.value and "your message" in explorer.status.value
    explorer.item.value = 2
    assert "WIN&lt;" not in explorer.result.value and explorer.status.value.startswith("Showing test item 2 of")
    explorer.message.value = "   "
    assert explorer.status.value.startswith("The message is blank. Showing test item 2")


def test_the_button_retrains_without_the_supporters_shown(study):
    explorer = ExplanationExplorer(study, "if")
    explorer.n.value = 6
    chosen = study.margins[study.rows].argmin()
    examples, scores = (part[chosen] for part in study.top("if", 6))
    assert (scores > 0).any() and (scores < 0).any() and "Without" not in explorer.result.value
    weights = np.ones(len(study.y_train))
    weights[examples[scores > 0]] = 0
    refit, x = ex.fit(study.x_train, study.y_train, study.l2, weights=weights), study.x[[chosen]]
    stays = refit.predict(x)[0] == study.predictions[study.rows[chosen]]
    explorer.what_if.click()
    assert ("stays" if stays else "turns to") in explorer.result.value
    assert f"to {refit.margins(x)[0] * (1 if stays else -1):.1f}." in explorer.result.value


def test_no_example_is_shown_for_a_score_of_zero_and_names_stay_text(study):
    study, name = study.varied(explainers="knn"), r"<i>\(x\)"
    scores = np.zeros((len(study.rows), len(study.y_train)))
    study.add("nothing", scores.copy())
    scores[:, 7] = -1
    study.add(name, scores)
    explorer = ExplanationExplorer(study, ["nothing", name])
    for cards in (explorer.cards(), plots.explanations(study, 0), plots.most_popular(study)):
        assert cards["nothing"] == [] and [row for row, _ in cards[name]] == [study.data.train[7]]
    for page in (explorer.result.value, explorer.ticks[name].description):
        assert "&lt;i&gt;" in page and r"\(x" not in page
    assert "Every example scores zero" in explorer.result.value


def test_figure_1_names_its_data_set_and_n(study):
    study = study.varied(explainers="knn", sizes=4)
    assert plots.most_popular(study).heading == "sms: the most popular examples at N = 4"
