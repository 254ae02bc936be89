"""Notebook 13 on folders of other people's scores: its values against plain loops, and its refusals."""

from itertools import combinations

import numpy as np
import pytest
from cells import run_cells

from exemplars import InputError, plots

TEST, TRAIN = 30, 2100  # more columns than one piece holds


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Saving the figures takes most of a run. test_notebooks.py draws them."""
    monkeypatch.setattr(plots, "show", lambda *_, **__: None)


def arrays():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(TEST, TRAIN))
    scores[:, -2:] += 3
    return {
        "scores/a": scores,
        "train": rng.normal(size=(TRAIN, 4)),
        "test": rng.normal(size=(TEST, 4)),
        "losses": np.arange(TRAIN) / TRAIN,
        "train_rule": rng.random(TRAIN) < 0.3,
        "test_rule": np.arange(TEST) % 3 == 0,
    }


def run(folder, files, **parameters):
    (folder / "scores").mkdir(parents=True)
    for name, values in files.items():
        np.save(folder / name, values)
    return run_cells("13", folder=str(folder), sizes=[4], **parameters)


def values_of(variables, name):
    return variables["table"].query("explainer == @name").set_index("metric")["value"].to_dict()


def test_each_value_is_what_a_plain_loop_gives_also_in_half_precision_and_saved_as_a_transpose(tmp_path):
    given = arrays()
    given["scores/a"] = np.asfortranarray(given["scores/a"], np.float16)
    shown = [sorted(range(TRAIN), key=lambda i: -abs(row[i]))[:4] for row in given["scores/a"].tolist()]
    train, test = (given[part] / np.linalg.norm(given[part], axis=1, keepdims=True) for part in ("train", "test"))
    meeting = np.array([given["train_rule"][examples].mean() for examples in shown])
    correct, control = meeting[given["test_rule"]].mean(), meeting[~given["test_rule"]].mean()
    expected = {
        "relevance": np.mean([max(0, test[t] @ train[i]) for t in range(TEST) for i in shown[t]]),
        "active_domain": len(np.unique(shown)) / TRAIN,
        "active_domain_per_slot": len(np.unique(shown)) / (4 * TEST),
        "overlap": np.mean([len(a & b) / len(a | b) for a, b in combinations(map(set, shown), 2)]),
        "outlier_share": (np.array(shown) >= 0.9 * TRAIN).mean(),
        "correctness": correct,
        "correctness_control": control,
        "net_correctness": correct - control,
    }
    assert values_of(run(tmp_path, given), "a") == pytest.approx(expected)


def test_a_flipped_explainer_ties_with_its_original_and_a_better_one_leads(tmp_path):
    given = arrays()
    given["scores/minus a"] = -given["scores/a"]
    given["scores/nearest"] = given["test"] @ given["train"].T
    found = run(tmp_path, given, flip="[minus a]", select="supporters")
    paired = found["paired"].set_index(["explainer", "metric"])
    assert not paired.loc["minus a", ["difference", "low", "high", "clear"]].to_numpy().any()
    assert paired.loc[("nearest", "relevance"), "low"] > 0.3
    assert found["findings"][0].startswith("On relevance, nearest (") and ") leads " in found["findings"][0]


def test_scores_alone_give_what_they_can_and_the_rest_is_named(tmp_path):
    found = run(tmp_path, {name: arrays()[name] for name in ("scores/a", "train")})
    assert set(values_of(found, "a")) == {"active_domain", "active_domain_per_slot", "overlap"}
    assert found["notes"] == [
        "With test.npy you would also get relevance.",
        "With losses.npy you would also get Figure 3 and the share of class outliers.",
        "With train_rule.npy and test_rule.npy you would also get correctness.",
    ]


def with_nan(values):
    values.flat[-1] = np.nan
    return values


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("scores/a", np.transpose, "transposed"),
        ("scores/a", lambda values: values[:, 1:], "2,099 training examples"),
        ("scores/a", np.ravel, "must be shaped"),
        ("scores/a", with_nan, "NaN"),
        ("scores/a", lambda values: values.astype(object), "not an array of numbers"),
        ("train", with_nan, "NaN"),
        ("test", lambda values: values[:, 1:], "3 numbers in an embedding"),
        ("losses", with_nan, "NaN"),
        ("losses", lambda values: values[1:], "2,099 training examples"),
        ("test_rule", lambda values: 2 * values, "true or false"),
        ("train_rule", lambda values: values.astype(str), "must hold numbers"),
    ],
)
def test_a_fault_names_its_file(tmp_path, name, spoil, message):
    given = arrays()
    given[name] = spoil(given[name])
    with pytest.raises(InputError, match=f"{name}.npy.*{message}"):
        run(tmp_path, given)


def test_a_lone_matrix_with_more_rows_than_columns_is_taken_only_when_confirmed(tmp_path):
    tall = {"scores/a": arrays()["scores/a"][:, :20]}
    with pytest.raises(InputError, match="scores/a.npy seems to be transposed"):
        run(tmp_path / "first", tall)
    assert values_of(run(tmp_path / "second", tall, more_explananda=True), "a")["active_domain"] == 1
