"""The four assignments: their checks catch what they should, their copies give nothing away, and their text is true."""

import re
from contextlib import chdir, contextmanager
from functools import cache
from unittest import mock

import nbformat
import numpy as np
import pytest
from course import ASSIGNMENTS, command, needs_extra, rows_of, write
from matplotlib import pyplot
from natural_answers import RIGHT, WRONG

from exemplars import metrics

NAMES = ["1_influence", "2_metrics", "3_planted_rule", "4_anchors"]
pytestmark = pytest.mark.xdist_group("assignments")


@cache
def source(name):
    return nbformat.read(ASSIGNMENTS / f"{name}.ipynb", 4)


def code(notebook, kind=None):
    """The code cells, or those that nbgrader knows as a "solution" or a "grade"."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell for cell in cells if kind is None or cell.metadata.get("nbgrader", {}).get(kind)]


def text_of(name, grade_id):
    return next(
        cell.source for cell in source(name).cells if cell.metadata.get("nbgrader", {}).get("grade_id") == grade_id
    )


def public_part(check):
    return re.sub(r"    # BEGIN HIDDEN TESTS.*# END HIDDEN TESTS\n", "", check, flags=re.S)


def hidden_part(check):
    """The check with the public asserts turned off. The hidden ones may still use the public data."""
    public, marker, hidden = check.partition("# BEGIN HIDDEN TESTS")
    return public.replace("    assert ", "    assert True or ") + marker + hidden


@cache
def solved(name):
    """The names that a solution defines, after every one of its cells has run."""
    names = {}
    with chdir(ASSIGNMENTS.parent / "data"), mock.patch.object(pyplot, "show"):
        for cell in code(source(name)):
            exec(cell.source, names)
    pyplot.close("all")
    return names


@contextmanager
def edited(name, question, ours, theirs):
    """The solved notebook's names, with one answer edited."""
    answer = text_of(name, f"{question}_solution")
    assert answer.count(ours) == 1
    with mock.patch.dict(solved(name)) as names, np.errstate(all="ignore"):
        exec(answer.replace(ours, theirs), names)
        yield names


def cases(table):
    return [(*question, *edit) for question, edits in table.items() for edit in edits]


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    """Building also requires that each solution gets full marks, and each blank copy none."""
    folder = tmp_path_factory.mktemp("handout")
    command("build", "--out", folder)
    return folder


def test_every_question_has_its_natural_mistakes():
    assert set(WRONG) == {(name, c.metadata.nbgrader.grade_id) for name in NAMES for c in code(source(name), "grade")}


@pytest.mark.parametrize(("name", "question", "ours", "theirs", "hint"), cases(WRONG))
def test_the_public_check_stops_a_natural_mistake_with_its_hint(name, question, ours, theirs, hint):
    with edited(name, question, ours, theirs) as names, pytest.raises(AssertionError, match=re.escape(hint)):
        exec(public_part(text_of(name, question)), names)


@pytest.mark.parametrize(("name", "question", "ours", "theirs"), cases(RIGHT))
def test_another_right_answer_passes(name, question, ours, theirs, capsys):
    with edited(name, question, ours, theirs) as names:
        exec(text_of(name, question), names)
    assert capsys.readouterr().out.endswith("The public checks pass.\n")


@pytest.mark.parametrize(("name", "question"), WRONG)
def test_the_hidden_check_alone_stops_a_mistake_and_says_why(name, question):
    check = text_of(name, question)
    ours, theirs, _ = WRONG[name, question][0]
    with edited(name, question, ours, theirs) as names, pytest.raises(AssertionError, match=r"\w+ \w+ \w+"):
        exec(hidden_part(check), names)
    assert all(line.endswith('"') for line in check.splitlines() if line.lstrip().startswith("assert "))


@needs_extra
@pytest.mark.parametrize("name", NAMES)
def test_a_blank_copy_passes_no_check(handout, name):
    with mock.patch.dict(solved(name)) as names:
        for cell in code(nbformat.read(handout / f"{name}.ipynb", 4), "solution"):
            exec(cell.source, names)
        for check in code(source(name), "grade"):
            with pytest.raises(NotImplementedError):
                exec(check.source, names)


@needs_extra
@pytest.mark.parametrize("name", NAMES)
def test_a_students_copy_holds_no_solution_hidden_test_or_output(handout, name):
    ours, theirs = source(name), nbformat.read(handout / f"{name}.ipynb", 4)
    assert sum(check.metadata.nbgrader.points for check in code(ours, "grade")) == 20
    for original, copy in zip(ours.cells, theirs.cells, strict=True):
        assert not copy.get("outputs") and "BEGIN" not in copy.source
        kind = original.metadata.get("nbgrader", {})
        if kind.get("solution") and original.cell_type == "markdown":
            assert copy.source == "YOUR ANSWER HERE"
        elif kind.get("solution"):
            starts = ("def ", '"""', "# YOUR CODE HERE", "raise NotImplementedError")
            assert all(line.strip().startswith(starts) for line in copy.source.splitlines() if line)
        elif kind.get("grade"):
            assert copy.source == public_part(original.source) != original.source
    assert not any("exemplars" in cell.source or "../" in cell.source for cell in theirs.cells)


@needs_extra
def test_the_handout_has_its_data(handout):
    assert {path.name for path in handout.iterdir()} == {f"{n}.ipynb" for n in NAMES} | {"sms.tsv", "adult.data.gz"}


@needs_extra
def test_a_real_assignment_loses_only_its_wrong_questions(tmp_path):
    notebook = nbformat.read(ASSIGNMENTS / "3_planted_rule.ipynb", 4)
    for cell in code(notebook, "solution"):
        cell.source = cell.source.replace("shown[test_meets]", "shown").replace("round(", "int(")
    command("grade", write(tmp_path, {"Ada.ipynb": notebook}), "--out", tmp_path / "grades.csv")
    (row,) = rows_of(tmp_path / "grades.csv")
    found = [row[column] for column in ("assignment", "marks", "out_of", "failed", "note")]
    assert found == ["3_planted_rule", "12", "20", "plant correctness", ""]  # `control` calls `correctness`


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
