"""The chance that a label is wrong."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

from exemplars.experiments.label_noise import judge_labels, leave_one_out, true_classes


def test_the_chances_are_those_of_the_process_that_made_the_labels():
    rng = np.random.default_rng(0)
    logit = rng.normal(0, 6, 20_000)
    true, rates = rng.random(20_000) < expit(logit), np.array([0.02, 0.15])  # of mistakes in each class
    y = (true ^ (rng.random(20_000) < rates[true * 1])).astype(int)
    joint = np.c_[expit(-logit), expit(logit)] * np.where(np.eye(2)[y], 1 - rates, rates)
    miscalibrated = np.c_[-0.3 * logit, 0.3 * logit + 5]
    posterior, share = true_classes(miscalibrated[None], y)
    assert np.abs(posterior - joint / joint.sum(1, keepdims=True)).max() < 0.06
    assert np.abs(share - joint.sum(1)).max() < 0.03


def test_where_outcomes_are_partly_chance_the_share_is_how_often_such_rows_have_the_label():
    rng = np.random.default_rng(3)
    member = rng.random(800) < 0.4
    bought = (rng.random(800) < np.where(member, 0.85, 0.25)).astype(int)
    share = judge_labels(np.c_[member, rng.normal(0, 0.1, 800)], bought, np.arange(800))["share"]
    for group in (member, ~member):
        for label in (0, 1):
            assert share[group & (bought == label)].mean() == pytest.approx((bought[group] == label).mean(), abs=0.03)


@pytest.mark.parametrize("planted", [0, 1, 16])
def test_the_list_is_as_long_as_the_number_of_wrong_labels(planted):
    true = np.arange(240) % 3
    x = np.random.default_rng(1).normal(size=(240, 5)) + 5 * np.eye(5)[true]
    found = judge_labels(x, np.where(np.arange(240) < planted, (true + 1) % 3, true), np.arange(240))
    assert np.flatnonzero(found["chance"] > 0.5).tolist() == list(range(planted))
    assert found["suggested"][:planted].tolist() == true[:planted].tolist()


def test_a_rare_class_that_the_features_do_not_predict_is_not_called_wrong():
    rng = np.random.default_rng(0)
    assert not listed(rng.normal(size=(200, 4)), (rng.random(200) < 0.1).astype(int))


def listed(x, y):
    return set(np.flatnonzero(judge_labels(x, y, np.arange(len(y)))["chance"] > 0.5))


@pytest.mark.parametrize("kind", ["one way", "two in five", "beside a class of one"])
def test_kinds_of_mistake_that_a_common_rate_would_miss(kind):
    rng, true = np.random.default_rng(2), np.r_[np.arange(360) % 3, [3] * (kind == "beside a class of one")].astype(int)
    x, y = rng.normal(size=(len(true), 4)) + 7 * np.eye(4)[true], true.copy()
    wrong = {"one way": np.arange(0, 90, 3), "two in five": np.arange(144)}.get(kind, np.arange(9))
    y[wrong] = (y[wrong] + (1 if kind == "one way" else rng.integers(1, 3, len(wrong)))) % 3
    found = listed(x, y) - {360}
    assert found <= set(wrong) and len(found) >= 2 / 3 * len(wrong)


def test_random_labels_accuse_nobody():
    generators = map(np.random.default_rng, range(10, 20))
    assert sum(bool(listed(rng.normal(size=(150, 5)), rng.integers(0, 2, 150))) for rng in generators) <= 1


def test_held_out_predictions_are_those_of_real_refits_without_the_row_and_its_copies():
    rng = np.random.default_rng(0)
    copies = np.r_[np.arange(30), 0, 0, 7]
    x = rng.normal(size=(30, 4))[copies]
    targets = np.eye(2)[(x[:, 0] + rng.normal(size=33) > 0).astype(int)]

    def refit(row, penalty):
        others = copies != copies[row]
        model = Ridge(penalty * 33).fit(x[others], targets[others])
        return model.predict(x[[row]])[0] - targets[others].mean(0)

    errors = [
        abs(leave_one_out(x, targets, copies) - [refit(i, p) for i in range(33)]).max() for p in np.logspace(-5, 1, 7)
    ]
    assert min(errors) < 1e-9


def test_copies_may_be_numbered_as_in_a_larger_table():
    rng = np.random.default_rng(0)
    x, y, copies = rng.normal(size=(40, 3)), np.arange(40) % 2, np.arange(40) // 4
    np.testing.assert_array_equal(judge_labels(x, y, 100 * copies)["chance"], judge_labels(x, y, copies)["chance"])


def test_features_in_single_precision_are_judged_as_in_double():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    x = (rng.normal(size=(200, 5)) + y[:, None]).astype(np.float32)
    single, double = (judge_labels(rows, y, np.arange(200))["share"] for rows in (x, x.astype(float)))
    np.testing.assert_allclose(single, double, atol=1e-9)
