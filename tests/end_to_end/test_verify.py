"""`make verify` passes on the code as it is, and fails when the code is wrong."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exemplars as ex
from exemplars.metrics import formulas

verify = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "verify.py"))


@pytest.fixture
def check(tmp_path, monkeypatch):
    """IF on one rule from an empty cache, as the columns that differ."""
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    return lambda: verify["protocol_job"]("sms-rule2", "authors", explainers=["if"], backend="closed_form")[1]


def test_the_code_gives_the_committed_rows(check):
    assert check() == []


def test_a_wrong_sign_is_found(check, monkeypatch):
    right = ex.Influence.score_block
    monkeypatch.setattr(ex.Influence, "score_block", lambda *arguments: -right(*arguments))
    assert check()[0].startswith("value in")


def test_a_wrong_damping_is_found(check, monkeypatch):
    right = ex.Settings.options
    monkeypatch.setattr(ex.Settings, "options", lambda *arguments: right(*arguments) | {"damping": 0.003})
    assert check()[0].startswith("value in")


def test_a_wrong_metric_is_found(check, monkeypatch):
    right = formulas.correctness_of_each
    monkeypatch.setattr(formulas, "correctness_of_each", lambda indices, meets: right(indices[:, 1:], meets))
    assert "correctness" in check()[0]


def test_tables_differ_beyond_the_tolerance_or_in_text_or_shape():
    table = pd.DataFrame({"explainer": ["if", "dm", "knn"], "value": [0.3, 0.3, np.nan]})
    differences = verify["differences"]
    assert differences(table.assign(value=[0.304, 0.315, np.nan]), table) == []
    for changed in ([0.306, 0.3, np.nan], [0.3, 0.33, np.nan], [0.3, 0.3, 0.3], [np.nan, 0.3, np.nan]):
        assert differences(table.assign(value=changed), table)
    assert differences(table.assign(explainer="if"), table) and differences(table[:2], table)
