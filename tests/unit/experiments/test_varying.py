"""An explainer with an option in its name, and `exemplars sweep --vary`, against runs that set the option plainly."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import exemplars as ex
from exemplars import datasets
from exemplars.cli import main
from exemplars.experiments.sweep import results, varying

QUICK = ex.Settings(protocol="authors", backend="closed_form", sizes=[3], subsets=6, retrained=3)


@pytest.fixture
def made(monkeypatch, blobs, tmp_path):
    """Registers a data set and two explainers, and lists the options of each explainer that is made."""
    x, y, _ = blobs()
    made = []

    class Powered(ex.Influence):
        takes = ("power",)

        def __init__(self, trained, power=1.0, **options):
            super().__init__(trained, **options)
            made.append(power)
            self.power = power

        def score_block(self, x, predicted):
            return np.asarray(super().score_block(x, predicted)) * self.trained.losses() ** self.power

    class Plain(ex.EXPLAINERS["knn"]):
        def __init__(self, trained):
            super().__init__(trained)
            made.append("plain")

    def load(seed):
        return ex.Dataset("", "embedding", x, y, ("a", "b"), np.arange(80), *datasets.split(y, seed))

    monkeypatch.setitem(ex.DATASETS, "blobs", load)
    monkeypatch.setitem(ex.EXPLAINERS, "powered", Powered)
    monkeypatch.setitem(ex.EXPLAINERS, "plain", Plain)
    monkeypatch.setenv("EXEMPLARS_OUT", str(tmp_path))
    return made


def test_each_value_gets_the_rows_of_a_plain_run_and_the_others_run_once(made, tmp_path, capsys):
    given = "-p explainers plain,powered -p sizes [3] -p subsets 6 -p retrained 3 -p model head"
    command = f"sweep blobs --seeds 0 1 --vary power -1 2.0 2.00 --against powered(power=-1) {given}"
    assert main([*command.split(), "--out", str(tmp_path / "out")]) == 0
    assert made == ["plain", -1, 2.0] * 4  # two seeds, of the default model and of the hidden variant
    figures = tmp_path / "out" / "figures"
    assert "below powered(power=-1)" in capsys.readouterr().out and (figures / "sweep_vary.png").exists()

    table = pd.read_csv(figures / "sweep.csv").query("seed == 1").set_index(["explainer", "metric"])["value"]
    for power in (-1, 2.0):
        plain = results("blobs", QUICK.but(seed=1, explainers=["powered"], power=power)).set_index("metric")["value"]
        varied = table[f"powered(power={power})"]
        np.testing.assert_allclose(varied, plain[varied.index], atol=1e-5)
    assert not np.allclose(table["powered(power=-1)"], table["powered(power=2.0)"])
    summary = pd.read_csv(figures / "sweep_summary.csv")
    assert list(summary["explainer"]) == ["plain", "powered(power=-1)", "powered(power=2.0)"]
    for path in figures.glob("*.csv"):
        assert pd.read_csv(path)[["sizes", "subsets"]].drop_duplicates().to_numpy().tolist() == [["[3]", 6]]


@pytest.mark.parametrize(
    ("explainer", "option", "text", "expected"),
    [
        ("if", "damping", "1e-2", {"damping": 0.01}),
        ("dm", "sparsity", "0.1", {"sparsity": 0.1}),
        ("tracin", "tracin_layers", "all", {"layers": "all"}),
        ("rif_loss", "penalty_gradient", "false", {"penalty_gradient": False}),
        ("rif_loss", "divisor", "by_kind", {"divisor": "error"}),
    ],
)
def test_any_option_of_ours_can_be_varied(explainer, option, text, expected):
    settings = varying(QUICK.but(explainers=[explainer, "knn"]), option, [text])
    name, untouched = settings.explainers
    assert untouched == "knn" and settings.options(name, "text") == QUICK.options(explainer, "text") | expected


def test_an_option_that_a_partial_fixes_stays_fixed(monkeypatch):
    monkeypatch.setitem(ex.EXPLAINERS, "theta", partial(ex.RelativeInfluence, variant="theta"))
    settings = varying(QUICK.but(explainers=["theta", "rif"]), "variant", ["loss"])
    assert settings.explainers == ("theta", "rif(variant=loss)")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary dampnig 1", "Did you mean 'damping'"),
        ("--vary l2 0.1 1", "Unknown option of the chosen explainers 'l2'"),
        ("--vary damping", "an option and its values"),
        ("--vary damping 1 much", "damping must be a number"),
        ("--vary damping 1 -p damping 2", "Leave one out"),
        ("--vary damping 1 --vary dial 2", "one option"),
        ("--vary damping 1 --against if", "if(damping=1)"),
    ],
)
def test_a_mistake_is_refused_before_any_work(flags, message, tmp_path, capsys):
    assert main(["sweep", "sms", *flags.split(), "--out", str(tmp_path / "out")]) != 0
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()
