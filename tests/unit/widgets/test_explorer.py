from dataclasses import replace

import numpy as np
import pytest

import exemplars as ex
from exemplars import plots
from exemplars.plots.cards import OUTLIER
from exemplars.widgets.explanations import ExplanationExplorer, _change, _right_or_wrong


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
    right = refit.predict(x)[0] == study.data.labels[study.rows[chosen]]
    assert f" {'right' if right else 'wrong'}.</b>" in explorer.result.value
    assert ("stays" if stays else "turns to") in explorer.result.value
    assert f"to {refit.margins(x)[0] * (1 if stays else -1):.1f}." in explorer.result.value


def test_it_goes_round_the_mistakes(study):
    explorer = ExplanationExplorer(study.explaining(study.data.test), "knn")
    wrong = {row for row in study.data.test if study.predictions[row] != study.data.labels[row]}
    explorer.item.value, visited = explorer.item.max, []
    for _ in range(len(wrong) + 1):
        explorer.next_mistake.click()
        visited.append(explorer.cards()["Explanandum"][0][0])
    assert set(visited) == wrong and visited[-1] == visited[0] and len(wrong) > 1
    assert f"mistake 1 of {len(wrong)}" in explorer.status.value

    right = [row for row in study.rows if row not in wrong]
    assert ExplanationExplorer(study.explaining(right), "knn").next_mistake.disabled


@pytest.mark.parametrize(
    ("before", "after", "label", "words"),
    [
        ("ham", "spam", "spam", "is now right."),
        ("ham", "ham", "spam", "is still wrong."),
        ("ham", "eggs", "spam", "is still wrong."),
        ("spam", "ham", "spam", "is now wrong."),
        ("spam", "spam", "spam", "is still right."),
        ("spam", "ham", None, "has no label"),
    ],
)
def test_it_says_whether_the_prediction_is_right_after_retraining(before, after, label, words):
    assert words in _right_or_wrong({"predicted": before, "predicted_after": after}, label)


def test_a_change_that_retraining_alone_could_make_is_called_chance():
    outcome = {"predicted": "a", "predicted_after": "b", "margin": 0.1, "margin_after": -0.1}
    outcome |= {"margin_control": 0.0, "margin_spread": 0.3}
    assert "may be chance: retraining with nothing removed gives 0.0 ± 0.3" in _change(
        outcome | {"beyond_noise": False}
    )
    assert "chance" not in _change(outcome | {"beyond_noise": True})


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
