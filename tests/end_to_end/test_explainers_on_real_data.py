"""The explainers on real data sets, against retraining and against each other's back ends."""

import numpy as np
import torch
from sklearn.datasets import load_breast_cancer
from torch import nn

import exemplars as ex
from exemplars import metrics
from exemplars.experiments.faithfulness import faithfulness
from exemplars.models import objective, random_subsets, retrain

BACKENDS = ["captum", "closed_form"]


def test_influence_predicts_leave_one_out_on_cats_dogs_which_has_more_features_than_rows():
    study = ex.Study("cats-dogs")
    trained, t = study.trained, study.x[:20]
    margins = retrain(trained, ~np.eye(len(trained.x), dtype=bool)[:250], tolerance=1e-4).margins(t).T
    actual = np.logaddexp(0, -margins) - np.logaddexp(0, -trained.margins(t))[:, None]
    scores = ex.EXPLAINERS["if"](trained, "closed_form").scores(t)[:, :250]
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(scores, actual, strict=True)) > 0.95


def test_the_backends_agree_on_real_embeddings_with_more_features_than_rows():
    study = ex.Study("sms")
    trained = ex.fit(study.x_train[:300], study.y_train[:300])
    captum, closed = (ex.EXPLAINERS["rif"](trained, backend).top(study.x[:50], 10) for backend in BACKENDS)
    np.testing.assert_array_equal(captum.indices, closed.indices)
    np.testing.assert_allclose(captum.scores, closed.scores, rtol=1e-4)


def test_datamodels_predict_held_out_subsets_of_cats_dogs():
    study = ex.Study("cats-dogs", ex.Settings(explainers=["dm", "random"], explananda=50, retrained=10))
    lds = faithfulness(study).query("metric == 'lds'").set_index("explainer")["value"]
    assert 0.6 < lds["dm"] < 0.99
    assert abs(lds["random"]) < 0.05


def test_the_default_damping_predicts_retraining_better_than_too_little_or_too_much():
    def train(x, y):
        model = nn.Sequential(nn.Linear(30, 300), nn.ReLU(), nn.Linear(300, 1))
        optimiser = torch.optim.Adam(model.parameters(), 3e-3, weight_decay=1e-5, fused=True)
        for _ in range(30):
            optimiser.zero_grad()
            objective.loss(model(x), y).mean().backward()
            optimiser.step()
        return model

    x, y = load_breast_cancer(return_X_y=True)
    x, y = torch.tensor((x - x.mean(0)) / x.std(0)).float()[::3], torch.tensor(y[::3] ^ (np.arange(190) % 9 == 0))
    torch.manual_seed(0)
    trained, t = ex.wrap(train(x[:150], y[:150]), x[:150], y[:150], l2=1e-5, retrain=train), x[150:]
    keep = random_subsets(150, 40, 0.5, np.random.default_rng(0))
    actual, chosen = retrain(trained, keep).margins(t).T, ex.EXPLAINERS["if"](trained).curvature.damping
    low, default, high = (
        metrics.rank_correlations(ex.EXPLAINERS["if"](trained, damping=d).scores(t) @ keep.T, actual).mean()
        for d in (1e-5, None, 1000 * chosen)
    )
    assert default > max(low, high) + 0.1
