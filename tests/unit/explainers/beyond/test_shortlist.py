import numpy as np
import pytest

import exemplars as ex
from exemplars.explainers.beyond.shortlist import Shortlist


@pytest.mark.parametrize("classes", [2, 3])
def test_it_shows_eight_weighted_supporters_and_the_nearest_of_each_side(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(130, 5))
    y = (x[:, :classes] + rng.normal(size=(130, classes))).argmax(1)
    model, test = ex.fit(x[:120], y[:120], l2=0.01), x[120:]
    weighted = ex.EXPLAINERS["if"](model, "closed_form").scores(test) * (1 - np.exp(-model.losses()))
    shown = Shortlist(model, "closed_form").top(test, 10)
    for t, predicted in enumerate(model.predict(test)):
        supporters = list(np.argsort(-weighted[t])[:8])
        by_nearness = [i for i in np.argsort(-ex.metrics.cosine(test, x[:120])[t]) if i not in supporters]
        reasons = {example: Shortlist.why(score) for example, score in zip(*(part[t] for part in shown), strict=True)}
        assert list(shown.indices[t, :8]) == supporters
        assert reasons == dict.fromkeys(supporters, "influential supporter") | {
            next(i for i in by_nearness if y[i] == predicted): "nearest with the predicted label",
            next(i for i in by_nearness if y[i] != predicted): "nearest with another label",
        }


def test_with_few_rows_no_opposer_is_called_a_supporter():
    x, y = np.array([[1, 0.1], [1, 0.3], [0.9, 0], [0.2, 1], [0.1, 1]]), [0, 0, 0, 1, 1]
    model = ex.fit(x, y, l2=0.1)
    influence, scores = (kind(model, "closed_form").scores(x[:1])[0] for kind in (ex.EXPLAINERS["if"], Shortlist))
    assert (influence < 0).any()
    assert [Shortlist.why(score) == "influential supporter" for score in scores] == list(influence > 0)
