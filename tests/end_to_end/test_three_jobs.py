"""Notebook 08c on other data, classes, models and explainers, and the coverage of its intervals."""

import ast
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

from exemplars import plugins
from exemplars.cli import main

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "08c_three_jobs.ipynb"
TRIALS = 300
PLUGIN = """
import exemplars as ex
from sklearn.tree import DecisionTreeClassifier

class Mine(ex.EXPLAINERS["knn"]):
    pass

def tree(x, y, seed):
    return ex.wrap(DecisionTreeClassifier(max_features=1, random_state=seed).fit(x, y), x, y)

ex.EXPLAINERS["mine"] = Mine
ex.MODELS["tree"] = tree
"""


@pytest.fixture(scope="module")
def cells():
    """The notebook's imports and functions, and nothing that computes."""
    namespace = {"NO_LISTS": ["margin"]}
    for cell in nbformat.read(NOTEBOOK, 4).cells:
        for node in ast.parse(cell.source).body if cell.cell_type == "code" else ():
            if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef):
                exec(ast.unparse(node), namespace)
    return namespace


@pytest.fixture
def three_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = make_blobs(400, 3, centers=2.5 * np.eye(3), random_state=0)
    frame = pd.DataFrame(x, columns=list("uvw")).assign(kind=np.array(["ant", "bee", "cat"])[y])
    frame.to_csv("animals.csv", index=False)
    Path("mine.py").write_text(PLUGIN)
    yield frame
    plugins.unload()


def test_a_run_on_your_file_model_and_explainer_describes_that_run_alone(three_classes):
    command = "run 08c --plugin mine.py -p data animals.csv -p label kind -p model tree -p seeds [0,1] --out out"
    assert main(command.split()) == 0
    jobs, summary = (pd.read_csv(f"out/figures/{name}.csv") for name in ("jobs", "jobs_summary"))
    lists = {"knn", "random", "mine", "mine_supporters", "margin", "one at random"}
    assert set(jobs["explainer"]) == set(summary["explainer"]) == lists
    assert set(jobs["dataset"]) == set(summary["dataset"]) and jobs["dataset"].str.contains("animals").all()

    fixing = (
        jobs[jobs["job"].str.startswith("fix")].groupby(["explainer", "seed"])["value"].mean().unstack().mean(axis=1)
    )
    stated = summary.query("metric == 'fix'").set_index("explainer")["value"]
    np.testing.assert_allclose(stated, fixing[stated.index], atol=1e-5)
    assert stated["mine"] == stated["knn"] and stated["mine_supporters"] > stated["random"]


def test_retraining_all_at_once_equals_retraining_one_by_one_with_three_classes(cells, three_classes):
    ex = cells["ex"]
    clean = ex.Study(ex.Dataset.from_frame(three_classes, "kind"), ex.Settings(l2=0.01))
    noisy = cells["flipped_in_clusters"](clean, 0.3)
    flipped = noisy.y_train != clean.y_train
    corrections = flipped & (np.random.default_rng(0).random((3, len(flipped))) < [[0], [0.5], [1]])
    at_once, one_by_one = (cells[way](clean, noisy, corrections) for way in ("all_at_once", "one_by_one"))
    assert flipped.sum() == 90 and (at_once == one_by_one).mean() > 0.99
    for after, study in zip(one_by_one[[0, 2]], (noisy, clean), strict=True):
        assert (after == study.predictions[study.rows]).all()
    assert (one_by_one[0] != one_by_one[2]).mean() > 0.03


def coverage(estimates, truth):
    _, low, high = np.array(estimates).T
    covered = np.mean((low <= truth) & (truth <= high))
    print(f"covered {covered:.3f}, median width {np.median(high - low):.2f}")
    return covered


@pytest.mark.parametrize("shift", [0, 1.5, 3])
def test_the_auroc_is_scikit_learns_and_its_interval_covers(cells, shift):
    rng = np.random.default_rng(0)
    wrong, right = rng.normal(shift, 1, 30).round(), rng.normal(0, 1, 200).round()
    assert cells["auroc"](wrong, right).value == pytest.approx(roc_auc_score([1] * 30 + [0] * 200, [*wrong, *right]))
    estimates = [cells["auroc"](rng.normal(shift, 1, 30), rng.normal(0, 1, 200)) for _ in range(TRIALS)]
    assert coverage(estimates, ndtr(shift / np.sqrt(2))) >= 0.9


@pytest.mark.parametrize(("seeds", "datasets"), [(1, 1), (2, 3), (3, 1), (3, 3)])
@pytest.mark.parametrize("truth", [0.05, 0.5, 0.95])
def test_the_summarys_intervals_cover(cells, seeds, datasets, truth):
    """Each trial is a list of its own. With several seeds, a seed moves the chances of all its cases together."""
    rng = np.random.default_rng(0)
    rows = []
    for trial, seed, dataset in np.ndindex(TRIALS, seeds, datasets):
        chance = truth if seeds == 1 else rng.beta(30 * truth, 30 * (1 - truth))
        for job in ("fix", "fix_clustered"):
            fixed = rng.random(rng.choice([10, 30])) < chance
            score = cells["metrics"].mean_estimate(fixed) if seeds == 1 else (fixed.mean(), np.nan, np.nan)
            rows.append((job, dataset, seed, trial, *score))
    results = pd.DataFrame(rows, columns=["job", "dataset", "seed", "explainer", "value", "low", "high"])
    summary = cells["summarised"](results, "all")
    assert coverage(summary[["value", "low", "high"]], truth) >= 0.9
