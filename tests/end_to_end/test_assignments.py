"""The students' copies give nothing away, and the marks are right."""

import csv
import os
import sys
from contextlib import chdir
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import nbformat
import numpy as np
import pytest
from matplotlib import pyplot
from nbformat.v4 import new_code_cell, new_notebook

from exemplars import metrics

ROOT = Path(__file__).parents[2]
NAMES = ["1_influence", "2_metrics", "3_planted_rule", "4_anchors"]
pytestmark = pytest.mark.xdist_group("assignments")

# Assignment, right code, wrong code, the question that it fails, and part of the hint.
MISTAKES = [
    ("1_influence", "+ penalty * np.eye(len(theta))", "+ penalty", "hessian", "diagonal"),
    ("1_influence", "sign = 2 * y - 1", "sign = y", "losses", "-1 for y = 0"),
    ("1_influence", "without, x_test, predicted", "without, x_test, predict(without, x_test)", "leave_one_out", "FULL"),
    ("1_influence", "(sigmoid(x @ theta) - y)", "(y - sigmoid(x @ theta))", "gradients", "reversed"),
    ("1_influence", "(p * (1 - p))[:, None]", "(p * (1 - p) / len(x))[:, None]", "hessian", "a sum"),
    ("1_influence", "@ steps\n", "@ -steps\n", "influence", "reversed"),
    ("1_influence", "solve(hessian(theta, x_train", "solve(hessian(theta, x_test", "influence", "training rows"),
    ("1_influence", "x_test, predict(theta, x_test)) @", "x_test, sigmoid(x_test @ theta)) @", "influence", "zero"),
    ("1_influence", "hessian(theta, x_train, penalty), grad", "hessian(theta, x_train, 0), grad", "influence", "both"),
    ("1_influence", "np.sqrt(", "(", "relative_influence", "square root"),
    ("2_metrics", "sets[:t]", "sets", "overlap", "itself"),
    ("2_metrics", "np.maximum(0, a @ b.T)", "a @ b.T", "similarity", "Opposite"),
    ("2_metrics", "np.take_along_axis(similarities, shown, axis=1)", "similarities[:, shown]", "relevance", "Row t"),
    ("2_metrics", "/ len(shown)", "/ shown.size", "popularity", "not by the slots"),
    ("2_metrics", "/ shown.size", "/ len(shown)", "active_domain", "slots"),
    ("2_metrics", "left[:, shown[t]] = -1", "pass", "cheat", "twice"),
    ("2_metrics", "np.sign(before[t]) * ", "", "margin_drop", "class 0"),
    ("3_planted_rule", "train_meets, ~test_meets", "~train_meets, ~test_meets", "control", "MEET"),
    ("3_planted_rule", 're.findall(r"\\w+", text.lower())', "text.lower()", "meets_rule", "book"),
    ("3_planted_rule", ", replace=False", "", "plant", "different"),
    ("3_planted_rule", "(predicted == labels)[~meets]", "(predicted == labels)", "rule_learning", "other messages"),
    ("3_planted_rule", "shown[test_meets]", "shown", "correctness", "Leave out"),
    ("3_planted_rule", "-errors", "errors", "hardest", "LARGEST"),
    ("4_anchors", "np.less_equal", "np.less", "meets", "35 is <= 35"),
    ("4_anchors", "meets(rule, rows).mean()", "meets(rule, rows).sum()", "coverage", "not a count"),
    ("4_anchors", "= data.sample", "= data[meets(rule, data)].sample", "perturb", "ALL the rows"),
    ("4_anchors", "perturb(rule, data, n, rng))", "data[meets(rule, data)])", "precision", "perturbations"),
    ("4_anchors", "person[column] <= point", "person[column] < point", "candidates", "exactly at a cut"),
    ("4_anchors", "[*rule, condition]", "[condition]", "greedy", "together"),
]


def source(name):
    return nbformat.read(ROOT / "assignments" / f"{name}.ipynb", 4)


def code(notebook, kind=None):
    """The code cells, or those that nbgrader knows as a "solution" or a "grade"."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell for cell in cells if kind is None or cell.metadata.get("nbgrader", {}).get(kind)]


def mistaken(name, right, wrong):
    notebook = source(name)
    (cell,) = [cell for cell in code(notebook, "solution") if right in cell.source]
    cell.source = cell.source.replace(right, wrong)
    return notebook


def brief(notebook, *more):
    """Assignment 3 as if the student had deleted all but their answers, checks included. It needs only NumPy."""
    imports = new_code_cell("import re\nimport numpy as np")
    notebook.cells = [notebook.cells[0], imports, *code(notebook, "solution"), *map(new_code_cell, more)]
    return notebook


def command(script, *arguments):
    if not find_spec("nbgrader") and not os.environ.get("CI"):
        pytest.skip("needs the `assignments` extra, which `make assignments` installs")
    with mock.patch.object(sys, "path", [str(ROOT / "assignments"), *sys.path]):
        import_module(script).main([str(argument) for argument in arguments])


def marked(folder, submissions, *flags):
    """The CSV's rows, by file, for these notebooks and other texts."""
    for name, content in submissions.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else nbformat.writes(content), "utf-8")
    command("grade", folder, "--out", folder / "grades.csv", *flags)
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


@cache
def solved(name):
    """The names that a solution defines, after every one of its cells has run."""
    names = {}
    with chdir(ROOT / "data"), mock.patch.object(pyplot, "show"):
        for cell in code(source(name)):
            exec(cell.source, names)
    pyplot.close("all")
    return names


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handout")
    command("build", "--out", folder)
    return folder


def test_the_solutions_get_full_marks_and_a_blank_copy_none(handout, tmp_path):
    submissions = {f"solved/{name}.ipynb": source(name) for name in NAMES}
    submissions["blank.ipynb"] = (handout / "1_influence.ipynb").read_text("utf-8")
    rows = marked(tmp_path, submissions).values()
    found = [[row[column] for column in ("student", "assignment", "marks", "out_of", "note")] for row in rows]
    assert found == [["blank", "1_influence", "0", "20", ""], *(["solved", name, "20", "20", ""] for name in NAMES)]


@pytest.mark.parametrize("name", NAMES)
def test_a_blank_copy_passes_no_check(handout, name):
    blank, names = nbformat.read(handout / f"{name}.ipynb", 4), dict(solved(name))
    for cell in code(blank, "solution"):
        exec(cell.source, names)
    for check in code(source(name), "grade"):
        with pytest.raises(NotImplementedError):
            exec(check.source, names)


def test_three_plausible_mistakes_each_lose_marks_though_the_student_rewrote_the_checks(tmp_path):
    submissions = {}
    for name, right, wrong, question, _ in MISTAKES:
        if question in ("plant", "correctness", "control"):
            notebook = brief(mistaken(name, right, wrong))
            notebook.cells += [new_code_cell("pass", metadata=check.metadata) for check in code(source(name), "grade")]
            submissions[f"{question}.ipynb"] = notebook
    found = {row["student"]: (row["marks"], row["failed"]) for row in marked(tmp_path, submissions).values()}
    assert found == {
        "plant": ("16", "plant"),
        "correctness": ("11", "correctness control"),
        "control": ("15", "control"),
    }


@pytest.mark.parametrize(("name", "right", "wrong", "question", "hint"), MISTAKES)
def test_a_mistake_gets_its_hint_and_fails_the_hidden_test_too(name, right, wrong, question, hint):
    notebook, names = mistaken(name, right, wrong), dict(solved(name))
    for cell in code(notebook, "solution"):
        exec(cell.source, names)
    (check,) = [cell.source for cell in code(notebook, "grade") if cell.metadata.nbgrader.grade_id == question]
    with pytest.raises(AssertionError, match=hint):
        exec(check, names)
    public, marker, hidden = check.partition("# BEGIN HIDDEN TESTS")
    with pytest.raises(AssertionError):
        exec(public.replace("    assert ", "    assert True or ") + marker + hidden, names)


@pytest.mark.parametrize("name", NAMES)
def test_a_students_copy_holds_no_solution_hidden_test_or_output(handout, name):
    ours, theirs = source(name), nbformat.read(handout / f"{name}.ipynb", 4)
    for original, copy in zip(ours.cells, theirs.cells, strict=True):
        assert not copy.get("outputs") and "BEGIN" not in copy.source
        kind = original.metadata.get("nbgrader", {})
        if kind.get("solution") and original.cell_type == "markdown":
            assert copy.source == "YOUR ANSWER HERE"
        elif kind.get("solution"):
            starts = ("def ", '"""', "# YOUR CODE HERE", "raise NotImplementedError")
            assert all(line.strip().startswith(starts) for line in copy.source.splitlines() if line)
        elif kind.get("grade"):
            public = original.source.partition("    # BEGIN HIDDEN TESTS")[0]
            assert copy.source == public + '    print("The public checks pass.")\n\n\ncheck()'
    assert not any("exemplars" in cell.source or "../" in cell.source for cell in theirs.cells)


def test_the_handout_has_its_data_and_work_in_it_is_not_replaced(handout, tmp_path):
    assert {path.name for path in handout.iterdir()} == {f"{n}.ipynb" for n in NAMES} | {"sms.tsv", "adult.data.gz"}
    (tmp_path / "2_metrics.ipynb").write_text("my work")
    with pytest.raises(SystemExit, match="--overwrite"):
        command("build", "--out", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my work"]


def test_a_bad_submission_stops_no_other_and_names_stay_text(tmp_path):
    def quick(*more):
        return brief(source("3_planted_rule"), *more)

    warns = "import sys\nquiet = plant\ndef plant(*a):\n    print('careful', file=sys.stderr)\n    return quiet(*a)"
    deaf = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(600)"
    submissions = {
        "+hangs.ipynb": quick(deaf),
        "-crashes.ipynb": quick("import os; os._exit(1)"),
        "00417.ipynb": "{not JSON",
        "=1+1, Zoë.ipynb": quick(warns, "1 / 0"),
        "Ada/essay.pdf": "",
        "Ada/.ipynb_checkpoints/old.ipynb": quick(),
        "other.ipynb": new_notebook(cells=[new_code_cell("print(1)")]),
    }
    rows = marked(tmp_path, submissions, "--timeout", 8)
    assert [(row["student"], row["marks"], row["note"]) for row in rows.values()] == [
        ("'+hangs", "0", "a cell ran for over 8 seconds"),
        ("'-crashes", "0", "it crashed Python"),
        ("00417", "0", "not a readable notebook"),
        ("'=1+1, Zoë", "20", ""),
        ("Ada", "0", "not a readable notebook"),
        ("other", "0", "not one of the assignments"),
    ]
    assert "'=1+1, Zoë.ipynb" in rows
    before = (tmp_path / "grades.csv").read_bytes()
    with pytest.raises(SystemExit, match="--overwrite"):
        command("grade", tmp_path, "--out", tmp_path / "grades.csv")
    assert (tmp_path / "grades.csv").read_bytes() == before


def test_influence_follows_retraining_and_favours_outliers_as_the_text_says():
    run = solved("1_influence")
    truth, scores, theta = run["truth"].ravel(), run["scores"], run["theta"]
    assert np.corrcoef(scores.ravel(), truth)[0, 1] > 0.95 and np.polyfit(scores.ravel(), truth, 1)[0] > 1.1
    assert np.corrcoef((run["g_test"] @ run["g_train"].T).ravel(), truth)[0, 1] < 0.6
    relative = run["relative_influence"](run["g_test"], run["g_train"], run["hessian"](theta, run["x_train"], 1.0))
    plain, tamed = (metrics.popularity(np.argsort(-s)[:, :5], 250) for s in (scores, relative))
    losses = run["losses"](theta, run["x_train"], run["y_train"])
    assert plain.max() > 2 * tamed.max()
    assert losses[np.argsort(-plain)[:6]].min() > np.quantile(losses, 0.9) > np.median(losses[np.argsort(-tamed)[:6]])


def test_the_metrics_are_the_librarys_and_the_cheat_wins_them_until_we_retrain():
    run = solved("2_metrics")
    explanations, data = run["explanations"], (run["x_train"], run["y_train"], run["x_test"][:30])
    tracin, random, cheat = (run["metrics"](explanations[name]) for name in ("TracIn", "random", "cheat"))
    shown, cosine = explanations["TracIn"], metrics.cosine(run["x_test"], run["x_train"])
    popular, domain = metrics.popularity(shown, 1500).max(), metrics.active_domain(shown, 1500, "slot")
    library = [metrics.relevance(shown, cosine), popular, domain, metrics.overlap(shown)]
    np.testing.assert_allclose(list(tracin.values()), library, rtol=1e-5)
    assert cheat["relevance"] > tracin["relevance"] > random["relevance"]
    for name, sign in {"highest popularity": -1, "active domain": 1, "overlap": -1}.items():
        assert sign * cheat[name] > sign * random[name] > sign * tracin[name]
    drops = [run["margin_drop"](explanations[name][:30], *data) for name in ("TracIn", "cheat")]
    assert drops[0] > 10 * abs(drops[1])


def test_the_rule_is_learned_and_only_breakers_let_the_fixed_list_cheat():
    run = solved("3_planted_rule")
    table, meets, x = run["table"], run["train_meets"], run["x_train"]
    assert run["on_rule"] > 0.9 and run["on_others"] > 0.95
    assert table["correctness"]["hardest"] > 0.5 and table["correctness"]["random"] < 0.1
    assert table["specificity"]["hardest"] == pytest.approx(0) and table["specificity"]["nearest"] > 0.4
    labels = run["plant"](run["train_labels"], meets, 1, 0, np.random.default_rng(0))
    errors = abs(labels - run["LogisticRegression"]().fit(x, labels).predict_proba(x)[:, 1])
    assert meets[run["hardest"](errors, 1, 10)].mean() <= 0.1


def test_the_search_buys_precision_with_coverage():
    run = solved("4_anchors")
    high, low = run["explain"](run["person"], "high"), run["explain"](run["test"].loc[10_002], "low")
    assert run["prediction"] == "high" and low["coverage"].iloc[-1] > 5 * high["coverage"].iloc[-1]
    for steps in (high, low):
        assert steps["precision"].is_monotonic_increasing and steps["coverage"].is_monotonic_decreasing
        assert steps["real precision"].iloc[-1] > 0.93
