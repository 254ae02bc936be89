"""`exemplars explain` and `exemplars suspects`."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import exemplars as ex
from exemplars import encoders
from exemplars.cli import main
from exemplars.datasets import Dataset, picture

KIND = np.arange(90) % 2
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)).round(3) + 4 * KIND[:, None], columns=list("abc"))
TABLE["kind"] = np.array(["=low", "high\x1b[2J"])[KIND]
EXPLAIN = ["explain", "train.csv", "--label", "kind"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("train.csv", index=False)


def test_every_row_of_an_unlabelled_file_is_explained_and_named(capsys):
    copies = np.arange(630) % 90
    new = TABLE.loc[copies, ["c", "a", "b"]]
    new.to_csv("new.csv", index=False)
    assert main([*EXPLAIN, "--test", "new.csv", "--explainer", "knn", "--n", "2", "--out", "why.csv"]) == 0
    why = pd.read_csv("why.csv")
    assert " ".join(why).startswith("explainer explanandum predicted rank example label score similarity loss outlier")
    assert why["true_label"].isna().all() and set(why["why"]) == {"supports"}
    first = why[why["rank"] == 1]
    assert first["explanandum"].tolist() == [f"row {i + 2}" for i in range(630)]
    assert first["example"].tolist() == [f"row {i + 2}" for i in copies]  # a row's nearest neighbour is its copy
    assert first["predicted"].tolist() == first["label"].tolist() and why["label"][0] == "'=low"
    assert "630 of 630" in capsys.readouterr().out


def test_one_row_gets_what_the_whole_file_and_python_give_it():
    TABLE[:20].assign(a=TABLE["a"] + 1).to_csv("new.csv", index=False)
    assert main([*EXPLAIN, "--test", "new.csv", "--out", "all.csv"]) == 0
    assert main([*EXPLAIN, "--test", "new.csv", "--row", "7", "--out", "one.csv"]) == 0
    every, one = pd.read_csv("all.csv"), pd.read_csv("one.csv")
    pd.testing.assert_frame_equal(one, every[every["explanandum"] == "row 7"].reset_index(drop=True))
    python = ex.Study(Dataset.from_frame(TABLE, "kind", test=pd.read_csv("new.csv"))).explanations(10, "shortlist")
    assert every["example"].tolist() == [f"row {i + 2}" for i in python["example"]]
    assert every["score"].tolist() == pytest.approx(python["score"].tolist(), rel=1e-5)


@pytest.mark.parametrize("row", (2, 3))
def test_a_row_never_explains_itself(row, capsys):
    assert main([*EXPLAIN, "--row", f"Row {row}", "--explainer", "knn"]) == 0
    printed = capsys.readouterr().out
    assert f"row {row}: predicted" in printed and f" row {row} " not in printed and "\x1b" not in printed
    assert "Trained on 89 rows" in printed


def test_a_sample_is_announced(capsys):
    assert main([*EXPLAIN, "-p", "explananda", "3"]) == 0
    printed = capsys.readouterr().out
    assert "explained 3 of 22 test rows" in printed and "random quarter" in printed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--row", "92"], "No rows are named '92'"),
        (["--n", "0"], "--n must be"),
        (["--n", "500"], "500"),
        (["--explainer", "shap"], "Unknown explainer 'shap'"),
        (["--use", "a,z"], "'z'"),
        (["--label", "a"], "regression, which exemplars does not explain"),
        (["--ragged", "pad"], "ragged must be"),
        (["--out", "why.xlsx"], ".csv file"),
        (["--out", "train.csv"], "left as it is"),
    ],
)
def test_mistakes(flags, message, capsys):
    assert main([*EXPLAIN, *flags]) == 1
    assert message in capsys.readouterr().err
    pd.testing.assert_frame_equal(pd.read_csv("train.csv"), TABLE)


def test_the_suspects_of_a_spreadsheet_come_with_their_values(capsys):
    table = TABLE.rename(columns={"c": "label"}).assign(kind=np.array(["no", "yes"])[KIND])
    table.loc[[10, 31], "kind"] = ["yes", "no"]
    table.to_excel("mine.xlsx", index=False, startrow=2)
    assert main(["suspects", "mine.xlsx", "--label", "kind", "--out", "wrong.csv"]) == 0
    wrong = pd.read_csv("wrong.csv").sort_values("origin")
    assert wrong[["origin", "label", "suggested"]].to_numpy().tolist() == [
        ["row 14", "yes", "no"],
        ["row 35", "no", "yes"],
    ]
    assert wrong["label (yours)"].tolist() == table["label"][[10, 31]].tolist()
    assert main(["suspects", "train.csv", "--label", "kind"]) == 0
    printed = capsys.readouterr().out
    assert "None of the 90 labels" in printed and printed.count("\n  row ") == 10


def test_the_ranking_gives_rows_back_as_they_were_typed(capsys):
    typed = TABLE.assign(
        id=[f"{i:05}" for i in range(90)], pay=[f"{29088989 + 7919 * i**3 % 10**7}.50" for i in KIND.cumsum()]
    )
    typed.assign(kind=np.array(["-1", "+1"])[KIND]).to_csv("typed.csv", index=False)
    assert main(["suspects", "typed.csv", "--label", "kind", "--top", "7", "--out", "top.csv"]) == 0
    top, given = (pd.read_csv(name, dtype=str) for name in ("top.csv", "typed.csv"))
    rows = top["origin"].str[4:].astype(int) - 2
    assert len(top) == 7 and top["chance_wrong"].astype(float).is_monotonic_decreasing
    assert top[["a", "b", "c", "label", "id", "pay"]].to_numpy().tolist() == given.loc[rows].to_numpy().tolist()
    written = Path("top.csv").read_bytes()
    assert (
        main(["suspects", "typed.csv", "--label", "kind", "--test", "top.csv", "--out", "./top.csv", "--overwrite"])
        == 1
    )
    assert Path("top.csv").read_bytes() == written and "is being read" in capsys.readouterr().err


def test_a_question_names_flags_that_answer_it(capsys):
    TABLE.sort_values("kind").assign(**{"dose [mg]": range(90)}).to_csv("doses.csv", index=False)
    assert main(["suspects", "doses.csv", "--label", "kind"]) == 1
    assert re.search(r"--ignore to 'dose \[mg\]'.*--keep", capsys.readouterr().err)
    assert main(["suspects", "doses.csv", "--label", "kind", "--keep", "dose [mg]"]) == 0


def test_mistakes_alone_and_what_retraining_without_their_supporters_does(capsys):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(90, 2)).round(3) + KIND[:, None], columns=["a", "b"]).assign(kind=KIND)
    table[:60].assign(who="twin").to_csv("old.csv", index=False)
    table[60:].to_csv("new.csv", index=False)
    command = ["explain", "old.csv", "--label", "kind", "--test", "new.csv", "--wrong", "--what-if"]
    assert main([*command, "--out", "why.csv"]) == 0
    why = pd.read_csv("why.csv")
    x = StandardScaler().fit(table[["a", "b"]][:60]).transform(table[["a", "b"]])

    def logits(kept):
        return LogisticRegression(C=1 / (1e-4 * 60), tol=1e-10).fit(x[kept], KIND[kept]).decision_function(x)

    before, turned = logits(np.arange(60)), 0
    assert set(why["explanandum"]) == {f"row {i - 58}" for i in range(60, 90) if (before[i] > 0) != KIND[i]}
    for name, part in why.groupby("explanandum"):
        row, shown, first = int(name[4:]) + 58, part["example"].str[4:].astype(int) - 2, part.iloc[0]
        after = logits(np.setdiff1d(np.arange(60), shown[part["score"] > 0]))[row]
        assert (first["true_label"], first["predicted_after"]) == (KIND[row], after > 0)
        assert first["probability"] == pytest.approx(expit(abs(before[row])), abs=1e-3)
        assert first["margin_after"] == pytest.approx(after * np.sign(before[row]), abs=0.01)
        assert part["a"].tolist() == pytest.approx(table["a"][shown].tolist(), abs=1e-12)  # pandas' parser rounds
        assert first["explanandum_b"] == pytest.approx(table["b"][row], abs=1e-12)
        turned += (after > 0) != (before[row] > 0)
    assert f"{turned} of {why['explanandum'].nunique()} predictions turn" in capsys.readouterr().out and turned
    assert main([*command, "--names", "who"]) == 0 and "Without its supporters" in capsys.readouterr().out
    assert main([*EXPLAIN, "--wrong", "--what-if", "--out", "none.csv"]) == 0 and pd.read_csv("none.csv").empty


def test_suspect_pictures_are_drawn(monkeypatch):
    for i in range(12):
        Path("pets", "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 200 * (i % 2) + i).save(f"pets/{'ab'[i % 2]}/{i}.png")
    monkeypatch.setattr(
        encoders, "embed", lambda *given: np.array([picture(p).getpixel((0, 0)) for p in given[-1]]) / 99
    )
    assert main(["suspects", "pets", "--top", "5", "--out", "top.csv"]) == 0
    assert len(pd.read_csv("top.csv")) == 5 and Image.open("top.png").width > 200


def test_chance_outcomes_are_called_unusual_and_wrong_only_under_an_assumption(capsys):
    rng = np.random.default_rng(2)
    member = rng.random(400) < 0.4
    bought = rng.random(400) < np.where(member, 0.9, 0.15)
    pd.DataFrame({"member": member, "age": rng.integers(20, 60, 400), "bought": bought}).to_csv("t.csv", index=False)
    assert main(["suspects", "t.csv", "--label", "bought", "--out", "list.csv"]) == 0
    listed, printed = pd.read_csv("list.csv"), capsys.readouterr().out
    assert f"{len(listed)} of 400 labels are unlike those of rows like them. If the features decide" in printed
    assert "partly chance" in printed
    assert listed["share_with_label"].mean() == pytest.approx((member != bought).mean(), abs=0.04)


def a_function_of_the_model(trained):
    return ex.EXPLAINERS["shortlist"](trained)


@pytest.mark.parametrize(
    ("entry", "same_as"),
    [
        (partial(ex.Influence, damping=0.5), "if(damping=0.5)"),
        (partial(ex.EXPLAINERS["shortlist"]), "shortlist"),
        (a_function_of_the_model, "shortlist"),
    ],
    ids=["partial", "partial of shortlist", "function"],
)
def test_an_explainer_is_used_however_it_was_registered(entry, same_as, monkeypatch):
    monkeypatch.setitem(ex.EXPLAINERS, "mine", entry)
    assert main([*EXPLAIN, "--explainer", "mine", "--explainer", same_as, "--n", "10", "--out", "why.csv"]) == 0
    why = pd.read_csv("why.csv", index_col="explainer")[["explanandum", "example", "why"]]
    assert why.loc["mine"].to_numpy().tolist() == why.loc[same_as].to_numpy().tolist()


def forest(x, y, seed):
    return ex.wrap(RandomForestClassifier(3, random_state=seed).fit(x, y), x, y)


def test_a_registered_model_gets_an_explainer_that_serves_it_and_a_control_for_retraining(monkeypatch, capsys):
    monkeypatch.setitem(ex.MODELS, "forest", forest)
    flags = [*EXPLAIN, "--row", "5", "-p", "model", "forest", "-p", "subsets", "20"]
    assert main([*flags, "--out", "why.csv"]) == 0
    assert "dm shows nothing for 1 of 1 rows" in capsys.readouterr().out  # no half of the rows changes this answer
    assert main([*flags, "--explainer", "knn", "--what-if", "--out", "after.csv"]) == 0
    assert pd.read_csv("after.csv")["beyond_noise"].tolist() == [False] * 5  # the classes lie far apart
    assert main([*flags, "--explainer", "if"]) == 1
    assert "No explainer is left" in capsys.readouterr().err
