"""A message typed into the explorer, which loads the text encoder."""

import exemplars as ex
from exemplars.widgets.explanations import ExplanationExplorer


def test_a_typed_message_is_explained_as_text_and_a_blank_one_says_so():
    study = ex.Study("sms", ex.Settings(small=True, explainers=["knn"]))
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
