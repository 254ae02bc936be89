"""A study of one's own model, its explanations as a table, and the registries."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from torch import nn

import exemplars as ex
from exemplars import datasets
from exemplars.experiments.faithfulness import faithfulness
from exemplars.experiments.settings import parameters
from exemplars.explainers import ranking
from exemplars.metrics import formulas
from exemplars.support import cache

QUICK = ex.Settings(small=True, explainers=["if", "knn"])


def made_up(x, y):
    names = np.array([f"r{row}" for row in range(len(y))])
    return datasets.Dataset("made-up", "embedding", x, y, tuple("abc"[: y.max() + 1]), names, *datasets.split(y, 0))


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
    assert not {"dm", "tracin"} & set(study.explainers) and list(study.left_out) == ["dm", "tracin"]
    assert "dm" in study.notes[0] and "`retrain`" in study.notes[0] and "`checkpoints`" in study.notes[1]
    with pytest.raises(ex.InputError, match="retrain"):
        faithfulness(study.varied(explainers=["knn"]))


def test_the_spread_of_the_margin_is_that_between_retrainings(blobs):
    x, y, t = blobs()
    settings = ex.Settings(explainers=["random"], retrained=4)
    spreads = []
    for seeds in ([0] * 99, range(99)):
        seeds = iter(seeds)
        trained = ex.wrap(train(x, y, 0), x, y, retrain=lambda x, y, seeds=seeds: train(x, y, next(seeds)))
        study = ex.Study.from_model(trained, t, settings=settings)
        spreads.append(faithfulness(study, lds=False).set_index("metric").loc["margin_spread", "value"])
    margins = [train(x, y, seed)(torch.tensor(t[study.sample(4)])).diff().detach().numpy() for seed in range(8)]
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


def test_an_explainer_gets_the_settings_that_it_names_and_keeps_what_it_fixes(monkeypatch):
    class Named(ex.EXPLAINERS["knn"]):
        def __init__(self, trained, seed=None, lr="mine", other=2):
            pass

    class Listed(Named):
        takes = ("lr",)

    class Child(ex.EXPLAINERS["tracin"]):
        def __init__(self, trained, **options):
            pass

    entries = {
        "named": Named,
        "listed": Listed,
        "child": Child,
        "fixed": partial(ex.EXPLAINERS["rif"], variant="theta"),
    }
    for name, entry in entries.items():
        monkeypatch.setitem(ex.EXPLAINERS, name, entry)
    settings = ex.Settings(seed=3, protocol="authors", backend="captum")
    assert settings.options("named") == {"seed": 3, "lr": "mine"}
    assert settings.but(lr=0.5).options("listed") == {"lr": 0.5}
    assert settings.options("child") == settings.options("tracin") == {"backend": "captum", "layers": "last"}
    assert settings.options("fixed") == {"backend": "captum", "damping": 0.0062}


@pytest.mark.parametrize("protocol", ["authors", "paper", "exact", "tuned"])
def test_a_protocols_options_make_its_explainers_without_a_study(protocol, blobs):
    x, y, t = blobs()
    settings, trained = ex.Settings(protocol=protocol, small=True), ex.fit(x, y, 0.05)
    for name in settings.explainers:
        assert ex.EXPLAINERS[name](trained, **settings.options(name, "table")).scores(t).shape == (len(t), len(x))


def test_the_divisor_that_depends_on_the_kind_of_data_is_never_guessed():
    authors = ex.Settings(protocol="authors")
    assert [authors.options("rif_loss", kind)["divisor"] for kind in ("text", "image")] == ["error", "clipped"]
    assert authors.but(divisor="error").options("rif_loss")["divisor"] == "error"
    with pytest.raises(ex.InputError, match="depends on the kind of data"):
        authors.options("rif_loss")


def test_settings_keep_what_was_given_apart_from_what_was_filled_in():
    settings = ex.Settings(protocol="authors", select="both", small=True)
    assert settings.given == {"select": "both", "small": True, "protocol": "authors"}
    assert (settings.explananda, settings.but(small=False).explananda) == (40, 600)
    assert settings.but(protocol="tuned", select=None).select == "absolute"


def test_an_explainer_declares_an_option_of_its_own(monkeypatch, blobs):
    class Scaled(ex.Explainer):
        takes, version = ("scale",), 1

        def __init__(self, trained, scale=1.0):
            super().__init__(trained)
            self.scale = scale

        def score_block(self, x, predicted):
            return self.scale * x @ self.trained.x.T

    monkeypatch.setitem(ex.EXPLAINERS, "scaled", Scaled)
    study = ex.Study(made_up(*blobs()[:2]), ex.Settings(explainers="scaled").but(scale=1e-3))
    assert study.varied(scale=2e-3).top("scaled").scores == pytest.approx(2 * study.top("scaled").scores)
    assert parameters()["scale"] == 1
    with pytest.raises(ex.InputError, match="Did you mean 'scale'"):
        ex.Settings(explainer_options={"scael": 2})


def test_numbers_that_yaml_left_as_text_are_numbers_and_the_authors_damping_follows_l2():
    settings = ex.Settings(l2="1e-2", sizes=["2", 5], seed="3", protocol="authors")
    assert (settings.l2, settings.sizes, settings.seed) == (0.01, (2, 5), 3)
    assert settings.damping > 0.01 and settings.but(l2=1e-4).damping == 0.0062
    assert settings.but(damping=0.5).but(l2=1e-4).damping == 0.5


def test_ones_own_model_is_cached_on_disk_only_under_a_version(blobs, tmp_path, monkeypatch):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    x, y, t = blobs()

    def lds(version, seed=0):
        settings = ex.Settings(explainers=["if"], seed=seed, subsets=10, retrained=2, backend="closed_form")
        study = ex.Study.from_model(ex.fit(x, y, 0.05), t, settings=settings, version=version)
        return faithfulness(study).query("metric == 'lds'")["value"].item(), len(study._live)

    (first, _), (second, _) = lds(None), lds(None, seed=1)
    assert not cache.entries() and first != second
    assert [lds("1"), lds("1"), lds("1", seed=1), lds("2")] == [(first, 1), (first, 0), (second, 1), (first, 1)]


def test_a_versioned_partial_is_known_by_its_options(blobs, monkeypatch):
    data, found = made_up(*blobs()[:2]), []
    for variant in ("l", "theta"):
        monkeypatch.setitem(ex.EXPLAINERS, "mine", entry := partial(ex.RelativeInfluence, variant=variant))
        entry.version = 1
        found.append(ex.Study(data, QUICK.but(backend="closed_form")).top("mine").scores)
    assert not np.allclose(*found)


def test_studies_of_one_model_share_their_retrainings(blobs, monkeypatch, tmp_path):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    study = ex.Study(made_up(*blobs()[:2]), QUICK.but(explainers=["knn"], subsets=10))
    first = faithfulness(study)
    assert not faithfulness(study.varied(sizes=[3], fraction=0.6))["value"].isin(first["value"]).any()
    monkeypatch.setattr("exemplars.experiments.faithfulness.retrained_margins", None)
    assert faithfulness(study.varied(damping=0.5)).equals(first)


def test_a_varied_study_keeps_its_explananda_and_added_scores(blobs):
    study = ex.Study(made_up(*blobs()[:2]), QUICK.but(explainers=["knn"])).explaining([5, 3, 9])
    study.add("mine", study.x @ study.x_train.T)
    assert study.varied(sizes=[3]).explainers == ["knn", "mine"] and study.varied(l2=1).explainers == ["knn"]
    assert list(study.varied(sizes=[3]).rows) == list(study.varied(l2=1).rows) == [5, 3, 9]
    with pytest.raises(ex.InputError, match="other rows"):
        study.varied(made_up(*blobs(60)[:2]))


def test_added_scores_serve_any_study_of_some_of_their_explananda(blobs):
    x, y, _ = blobs()
    study = ex.Study(replace(made_up(x, y), meets_rule=x[:, 0] > 0), QUICK.but(explainers=["knn"], sizes=[3]))
    scores = study.explainer("knn").scores(study.x)
    study.add("mine", scores)
    few = study.explaining(study.rows[[4, 1]])
    assert few.top("mine").indices.tolist() == np.argsort(-abs(scores[[4, 1]]))[:, :3].tolist()
    on_rule = study.for_rule().table().pivot_table("value", "metric", "explainer")
    assert "net_correctness" in on_rule.index and list(on_rule["mine"]) == list(on_rule["knn"])

    study.add("mine", -scores)
    assert (few.top("mine").scores == -study.explaining(few.rows).top("mine").scores).all()
    elsewhere = study.explaining(study.data.train[:2])
    assert elsewhere.explainers == ["knn"] and "Left out: mine" in elsewhere.notes[0]
    with pytest.raises(ex.InputError, match="cover only the"):
        elsewhere.top("mine")


def test_a_score_of_zero_is_no_reason_and_rows_have_names(blobs):
    data = made_up(*blobs()[:2])
    study = ex.Study(data, QUICK.but(explainers=["knn"])).explaining([0, 1])
    scores = np.zeros((2, len(data.train)))
    scores[1, 7] = -1
    study.add("mine", scores)
    assert study.explanations(3, "mine")[["explanandum", "example"]].to_numpy().tolist() == [
        ["r1", f"r{data.train[7]}"]
    ]
    assert study.top("mine", 3).names[1, 0] == f"r{data.train[7]}"


@pytest.mark.parametrize("classes", [2, 3])
def test_what_if_equals_a_refit_by_scikit_learn(blobs, classes):
    x, y, _ = blobs(classes=classes)
    data = made_up(x, y)
    study, gone, turned = ex.Study(data, QUICK.but(l2=1e-2)), data.train[:12], data.train[12:20]
    new = y.copy()
    new[turned] = (y[turned] + 1) % classes
    table = study.what_if(remove=data.origins[gone], relabel={f"r{row}": "abc"[new[row]] for row in turned})
    ones, kept = np.c_[x, np.ones(len(x))], data.train[12:]
    refit = LogisticRegression(C=1 / (1e-2 * len(data.train)), fit_intercept=False, tol=1e-10, max_iter=999)
    after, before = refit.fit(ones[kept], new[kept]).predict_proba(ones[study.rows]), study.predictions[study.rows]
    assert " ".join(table) == "explanandum predicted margin predicted_after margin_after"
    assert list(table["predicted_after"]) == ["abc"[c] for c in after.argmax(1)] != list(table["predicted"])
    np.testing.assert_allclose(table["margin_after"], logit(after[range(len(after)), before]), atol=1e-4)
    np.testing.assert_allclose(study.what_if()["margin_after"], table["margin"], atol=1e-5)
    for change, message in [
        ({"remove": f"r{data.test[0]}"}, "No training rows"),
        ({"relabel": {f"r{gone[0]}": "z"}}, "label 'z'"),
    ]:
        with pytest.raises(ex.InputError, match=message):
            study.what_if(**change)


def test_ones_own_metric_and_data_set_join_the_table(monkeypatch, blobs):
    x, y, _ = blobs()
    made = datasets.Dataset("", "embedding", x, y, ("a", "b"), np.arange(80), *datasets.split(y, 0))
    monkeypatch.setitem(ex.DATASETS, "blobs", lambda seed: made)
    monkeypatch.setitem(ex.METRICS, "agrees", lambda e: (e.labels[e.indices] == e.predicted[:, None]).mean(1))
    study = ex.Study("blobs", QUICK.but(explainers=["knn"], select="supporters"))
    assert study.table().query("metric == 'agrees'")[["dataset", "value"]].to_numpy().tolist() == [["blobs", 1]] * 3
    monkeypatch.setitem(ex.METRICS, "relevance", lambda e: 7)
    assert list(study.table().query("metric == 'relevance'")["value"]) == [7] * 3
    monkeypatch.setitem(ex.METRICS, "agrees", lambda e: e.scores)
    with pytest.raises(ex.InputError, match="'agrees' must give one finite number"):
        study.table()


@pytest.mark.parametrize("name", ["relevance", "overlap", "correctness"])
def test_a_studys_metrics_come_from_the_plain_formulas(name, monkeypatch, blobs, tmp_path):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    if name == "overlap":
        monkeypatch.setattr(formulas, name, lambda *_: 0.125)
    else:
        monkeypatch.setattr(formulas, f"{name}_of_each", lambda indices, _: np.full(len(indices), 0.125))
    x, y, _ = blobs()
    study = ex.Study(replace(made_up(x, y), meets_rule=x[:, 0] > 0), QUICK.but(explainers=["knn"], sizes=[40]))
    assert pd.concat([study.table(), study.for_rule().table()]).set_index("metric").at[name, "value"] == 0.125


def test_the_ceiling_tells_retraining_that_follows_its_rows_from_noise(blobs):
    x, y, t = blobs()

    def ceiling(retrain, subsets):
        trained = ex.wrap(train(x, y, 0), x, y, retrain=retrain)
        settings = ex.Settings(explainers=["random"], retrained=1, subsets=subsets)
        return (
            faithfulness(ex.Study.from_model(trained, t, settings=settings))
            .set_index("metric")
            .at["lds_ceiling", "low"]
        )

    def by_means(x, y):
        model = nn.Linear(6, 2, bias=False).double()
        model.weight.data = torch.stack([torch.as_tensor(x)[y == label].mean(0) for label in (0, 1)]).double()
        return model

    assert ceiling(by_means, 10) == pytest.approx(1)
    with pytest.warns(UserWarning, match="too noisy to judge"):
        assert ceiling(lambda x, y: nn.Linear(6, 2), 60) < 0.2


def test_the_explananda_of_sorted_rows_are_a_seeded_sample_in_their_order(blobs):
    x, y, _ = blobs(400)
    trained, order = ex.fit(x[:80], y[:80], 1e-2), 80 + np.argsort(y[80:], kind="stable")
    study = ex.Study.from_model(trained, x[order], y[order], ex.Settings(explainers=["knn"], explananda=100))
    labels = study.data.labels[study.rows]
    assert 0.35 < labels.mean() < 0.65 and 0.3 < labels[study.sample(40)].mean() < 0.7
    assert (
        list(study.rows) == sorted(study.rows) == list(study.varied(sizes=[2]).rows) != list(study.varied(seed=1).rows)
    )
    bundled = ex.Study("cats-dogs", QUICK)
    assert list(bundled.rows) == list(bundled.data.test[:40]) and list(bundled.sample(3)) == [0, 1, 2]


def test_an_option_of_its_own_does_not_cost_an_explainer_its_parents_settings(monkeypatch):
    class Powered(ex.Influence):
        takes = ("power",)

        def __init__(self, trained, power=1, seed=7, **options):
            super().__init__(trained, **options)

    monkeypatch.setitem(ex.EXPLAINERS, "powered", Powered)
    settings = ex.Settings(protocol="authors").but(power=2)
    assert settings.options("powered") == settings.options("if") | {"power": 2}
    assert settings.options("powered")["damping"] == 0.0062
