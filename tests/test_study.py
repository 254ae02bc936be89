"""A study of one's own model, its explanations as a table, and the registries."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import exemplars as ex
from exemplars import datasets
from exemplars.experiments.faithfulness import faithfulness
from exemplars.explainers import ranking

QUICK = ex.Settings(small=True, explainers=["if", "knn"])


def train(x, y, seed=None):
    torch.manual_seed(torch.seed() if seed is None else seed)
    model = nn.Sequential(nn.Linear(x.shape[1], 4), nn.Tanh(), nn.Linear(4, 2)).double()
    optimiser = torch.optim.Adam(model.parameters(), 0.05, weight_decay=0.01)
    for _ in range(25):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(torch.as_tensor(x).double()), torch.as_tensor(y)).backward()
        optimiser.step()
    return model


def test_a_study_of_a_model_and_evaluate_give_one_table(blobs):
    x, y, t = blobs(classes=3)
    trained = ex.fit(x, np.array(["ant", "bee", "cat"])[y], 1e-2)
    study = ex.Study.from_model(trained, t, trained.predict(t), QUICK)
    alone = ex.evaluate(trained, t, {name: ex.EXPLAINERS[name](trained) for name in study.explainers})
    pd.testing.assert_frame_equal(alone, alone[[]].join(alone.iloc[:, :5].merge(study.table())))
    assert study.accuracy == 1 and np.isnan(ex.Study.from_model(trained, t).accuracy)
    with pytest.raises(ex.InputError, match="each one of"):
        ex.Study.from_model(trained, t, ["dog"] * len(t))


def test_explanations_name_rows_as_their_table_does(blobs):
    x, y, t = blobs()
    frame, test = pd.DataFrame(x, index=[f"r{i}" for i in range(80)]), pd.DataFrame(t, index=list("abcdefghijkl"))
    trained = ex.fit(frame, np.array(["no", "yes"])[y], 1e-2)
    table = ex.Study.from_model(trained, test, settings=QUICK).explanations(n=3, explainers="if")
    assert " ".join(table) == "explainer explanandum predicted rank example label score similarity loss outlier"
    scores, losses = ex.EXPLAINERS["if"](trained).scores(t), trained.losses()
    assert len(table) == 36
    for row in table.itertuples():
        a, b = test.index.get_loc(row.explanandum), frame.index.get_loc(row.example)
        assert b == np.argsort(-np.abs(scores[a]))[row.rank - 1]
        cosine = max(0, t[a] @ x[b] / np.linalg.norm(t[a]) / np.linalg.norm(x[b]))
        assert (row.score, row.similarity, row.loss) == pytest.approx((scores[a, b], cosine, losses[b]))
        assert (row.predicted, row.label) == (trained.predict(t)[a], ["no", "yes"][y[b]])
        assert row.outlier == ((losses >= row.loss).sum() <= 8)


def test_a_sample_is_reported_and_any_row_can_be_explained():
    study = ex.Study("sms", ex.Settings(explainers=["knn"]))
    assert "600 of 1,293" in study.notes[-1]
    last = study.explaining(study.data.test[-1])
    table = last.explanations(2)
    assert last.notes == [] and set(table["explanandum_text"]) == {study.data.items[study.data.test[-1]]}
    assert list(table["text"]) == list(study.data.items[study.data.train[last.top("knn", 2).indices[0]]])
    with pytest.raises(ex.InputError, match="positions in the data set"):
        study.explaining([len(study.data.labels)])


def test_a_model_without_checkpoints_or_retraining_gets_the_explainers_that_can_serve_it(blobs):
    x, y, t = blobs()
    study = ex.Study.from_model(ex.wrap(train(x, y, 0), x, y, l2=0.1), t)
    assert not {"dm", "tracin"} & set(study.explainers) and "dm, tracin" in study.notes[0]
    with pytest.raises(ex.InputError, match="retrain"):
        faithfulness(study.varied(explainers=["knn"]))


def test_the_spread_of_the_margin_is_that_between_retrainings(blobs):
    x, y, t = blobs()
    settings = ex.Settings(explainers=["random"], retrained=4)
    spreads = []
    for seeds in ([0] * 99, range(99)):
        seeds = iter(seeds)
        trained = ex.wrap(train(x, y, 0), x, y, retrain=lambda x, y, seeds=seeds: train(x, y, next(seeds)))
        table = faithfulness(ex.Study.from_model(trained, t, settings=settings), lds=False).set_index("metric")
        spreads.append(table.loc["margin_spread", "value"])
    margins = [train(x, y, seed)(torch.tensor(t[:4])).diff().detach().numpy() for seed in range(4, 12)]
    assert spreads == pytest.approx([0, np.std(margins, axis=0, ddof=1).mean()], abs=1e-9)


def test_a_changed_model_is_not_served_the_earlier_ones_results(blobs):
    x, y, t = blobs()
    for seed in (0, 1):
        trained = ex.wrap(train(x, y, seed), x, y, layers="last", l2=0.1)
        top = ex.Study.from_model(trained, t, settings=QUICK).top("if", 3)
        np.testing.assert_allclose(top.scores, ex.EXPLAINERS["if"](trained).top(t, 3).scores)


def test_outside_scores_are_ranked_once(monkeypatch):
    study, calls = ex.Study("sms", QUICK.but(explainers=["knn"])), []
    study.table()
    monkeypatch.setattr(ranking, "top_n", lambda *given, real=ranking.top_n: calls.append(given[2]) or real(*given))
    study.add("mine", study.x @ study.x_train.T)
    study.table(), study.table("both"), study.popularity(), study.explanations()
    assert sorted(calls) == sorted(ranking.SELECTIONS)


def test_an_outside_explainer_gets_only_the_settings_that_it_asks_for(monkeypatch):
    class Old(ex.EXPLAINERS["knn"]):
        def __init__(self, trained, seed=None, lr="mine"):
            pass

    class New(Old):
        takes = ("lr",)

    monkeypatch.setitem(ex.EXPLAINERS, "old", Old)
    monkeypatch.setitem(ex.EXPLAINERS, "new", New)
    settings = ex.Settings(seed=3, lr=0.5)
    assert (settings.options("old"), settings.options("new")) == ({"seed": 3}, {"lr": 0.5})


def test_ones_own_metric_and_data_set_join_the_table(monkeypatch, blobs):
    x, y, _ = blobs()
    made = datasets.Dataset("", "embedding", x, y, ("a", "b"), np.arange(80), *datasets.split(y, 0))
    monkeypatch.setitem(ex.DATASETS, "blobs", lambda seed: made)
    monkeypatch.setitem(ex.METRICS, "agrees", lambda e: (e.labels[e.indices] == e.predicted[:, None]).mean(1))
    study = ex.Study("blobs", QUICK.but(explainers=["knn"], select="supporters"))
    assert study.table().query("metric == 'agrees'")[["dataset", "value"]].to_numpy().tolist() == [["blobs", 1]] * 3
    monkeypatch.setitem(ex.METRICS, "agrees", lambda e: e.scores)
    with pytest.raises(ex.InputError, match="'agrees' must give one finite number"):
        study.table()
