"""Codes, identifiers and missing headers; the columns that a user names; and a split of the user's own."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from exemplars.datasets import Dataset
from exemplars.errors import InputError
from exemplars.readers import read
from exemplars.readers.limits import LIMITS

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "height": RNG.normal(170, 9, 60).round(1),
        "age": RNG.integers(20, 50, 60),
        "town": RNG.choice(["Oslo", "Rome"], 60),
        "kind": ["no", "yes"] * 30,
    }
)
NUMBERS = RNG.integers(10_000, 99_999, 60)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="train.csv", **options):
        (tmp_path / name).write_text(content if isinstance(content, str) else content.to_csv(index=False, **options))
        return tmp_path / name

    return save


def note(data, *parts):
    (found,) = [note for note in data.notes if all(part in note for part in parts)]
    return found


@pytest.mark.parametrize("code", ["PC {}", "A/5. {}", "STON/O2. {}", "c{}", "inv-{}", "{}B", "{}-0042", "1-{}-X"])
def test_codes_among_numbers_are_left_out(saved, code):
    cells = [code.format(n) if i % 5 == 0 else n for i, n in enumerate(NUMBERS)]
    data = read(saved(PEOPLE.assign(tag=cells)), "kind")
    assert list(data.items) == ["height", "age", "town"] and note(data, "Left out", "'tag'")


@pytest.mark.parametrize("damaged", ["about 30", "About 30", "12 kg", "10-20", "<5", "1O0", "unknown"])
def test_damaged_numbers_are_not_codes(saved, damaged):
    with pytest.raises(InputError, match=f"'{damaged}' in row 2"):
        read(saved(PEOPLE.assign(mass=[damaged, *NUMBERS[1:]])), "kind")


def test_identifiers_with_no_bearing_on_the_label_are_left_out(saved):
    repeating = RNG.integers(1, 9, 60)
    extra = {"patient_id": repeating, "cardNo": NUMBERS, "n": range(60), "income": NUMBERS, "visits": repeating}
    data = read(saved(PEOPLE.assign(**extra)), "kind")
    assert list(data.items) == ["height", "age", "town", "income", "visits"]
    assert note(data, "may be an identifier").endswith(": 'patient_id', 'cardNo', 'n'.")


def test_use_overrules_the_guesses(saved):
    data = read(saved(PEOPLE.assign(id=NUMBERS)), "kind", use=["ID", "age"])
    assert data.items.to_dict("list") == {"age": PEOPLE["age"].tolist(), "id": NUMBERS.tolist()}
    assert note(data, "as asked", "'height', 'town'")


def test_the_notes_name_every_column(saved):
    columns = {f"{kind}{i}": PEOPLE[kind] for kind in ("height", "town") for i in range(15)}
    table = PEOPLE.assign(**columns, **{f"same{i}": 1 for i in range(15)})
    notes = " ".join(read(saved(table), "kind", ignore="age").notes)
    assert [name for name in table if repr(name) not in notes] == ["kind"]


def test_a_text_that_runs_on_is_made_whole(saved):
    lines = [f"{'ab'[i % 2]},we shall meet again on day {i},," for i in range(9)]
    lines[3] = "b,call now, or tomorrow, and win"
    path = saved("kind,body,,\n" + "\n".join(lines))
    data = read(path, "kind")
    assert data.items[3] == "call now, or tomorrow, and win" and note(data, "runs on", "row 5")
    assert read(path, "kind", ignore=["Unnamed: 2", "Unnamed: 3"]).items[3] == "call now"
    shifted = saved(
        "body,kind,\n" + "".join(f"we shall meet again on day {i},{i % 2},\n" for i in range(9)) + "so,on,1"
    )
    with pytest.raises(InputError, match="too few or too many in row 11"):
        read(shifted, "kind")


@pytest.mark.parametrize("label", ["1", "2", "class"])
def test_a_file_without_a_header_is_told_so(saved, label):
    with pytest.raises(InputError, match="no header row"):
        read(saved("7,1,1,2\n3,2,5,4\n4,1,1,2\n5,5,2,4\n"), label)


def test_a_file_without_a_header_can_be_read(saved):
    data = read(saved(PEOPLE, header=False), 4, header=False)
    assert data.items.to_numpy().tolist() == PEOPLE.iloc[:, :3].to_numpy().tolist() and data.origins[0] == "row 1"
    years = PEOPLE.set_axis(["2019", "2020", "town", "kind"], axis=1)
    assert "header" not in " ".join(read(saved(years), "kind").notes)


def test_too_many_cells_are_refused_before_they_are_kept(saved, monkeypatch):
    path = saved(",".join(f"c{i}" for i in range(21)) + "\n" + ("1.25," * 20 + "a\n") * 5001)
    monkeypatch.setitem(LIMITS, "cells", 100_000)
    tracemalloc.start()
    with pytest.raises(InputError, match="100,020 cells"):
        read(path, "c20")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000  # the cells would take 6 MB


@pytest.mark.parametrize("labelled", [True, False])
def test_a_test_file_in_another_order_and_locale(saved, labelled):
    new = PEOPLE[50:][["town", "kind", "age", "height"]].assign(town=lambda t: t["town"].str.upper(), spare=1)
    new = (new if labelled else new.drop(columns="kind")).rename(columns=str.title)
    data = read(saved(PEOPLE[:50]), "kind", test=saved(new, "new.csv", sep=";", decimal=","))
    assert data.items.to_dict("list") == PEOPLE.drop(columns="kind").to_dict("list")
    assert (sorted(data.train), data.test.tolist()) == (list(range(50)), list(range(50, 60)))
    assert data.origins[data.test].tolist() == [f"row {i}" for i in range(2, 12)]
    assert data.labels[data.test].tolist() == ([0, 1] * 5 if labelled else [-1] * 10)


def test_test_rows_do_not_change_how_the_training_rows_are_read(saved):
    train = saved('x,town,kind\n"1,5",Oslo,a\n"2,5",Rome,b\n3,Oslo,a\n')
    data = read(train, "kind", test=saved("x,town,kind\n1.234,Bern,c\n,Rome,B.\n", "new.csv"), decimal=",")
    assert data.classes == ("a", "b") and data.labels[data.test].tolist() == [-1, 1]
    assert note(data, "No training row", "'Bern'") and note(data, "count as unknown", "'c'")
    assert read(train, "kind", test=saved("x,town\n1.234,Oslo\n", "new.csv")).items["x"][3] == 1234
    for content, message in {
        "x,town\nlarge,Oslo\n": "test rows.*'large' in row 2",
        "x,y\n1,2\n": "lacks.*'town'",
    }.items():
        with pytest.raises(InputError, match=message):
            read(train, "kind", test=saved(content, "new.csv"))


def test_a_column_fixes_the_split_and_another_names_the_rows(saved):
    table = PEOPLE.assign(part=["Train", "train", "TEST"] * 20, who=[f"p{i}" for i in range(60)])
    table.loc[2, "kind"] = ""
    data = read(saved(table), "kind", split="part", names="who", seed=3)
    assert data.origins[data.test].tolist() == [f"p{i}" for i in range(2, 60, 3)] and data.labels[data.test[0]] == -1
    assert list(data.items) == ["height", "age", "town"]
    assert read(saved(table), "kind").test.tolist() == data.test.tolist()
    with pytest.raises(InputError, match="'oslo' in row"):
        read(saved(table), "kind", split="town")


@pytest.mark.parametrize("content", ["body\nyes, soon\nno, never\n", 'New ones\n\nBody,\n"yes, soon",\n"no, never",\n'])
def test_a_test_file_of_texts_alone(saved, content):
    train = saved("body,kind\nok then,a\nwin now,b\n")
    assert read(train, "kind", test=saved(content, "new.csv")).items[2:].tolist() == ["yes, soon", "no, never"]


def test_a_frame_is_read_like_its_file(saved):
    table = PEOPLE.assign(age=PEOPLE["age"].astype("Int64").mask(PEOPLE.index == 3), id=NUMBERS).set_axis(NUMBERS)
    before, data, file = table.copy(), Dataset.from_frame(table, "kind", seed=2), read(saved(table), "kind", seed=2)
    pd.testing.assert_frame_equal(data.items, file.items)
    pd.testing.assert_frame_equal(table, before)
    assert data.test.tolist() == file.test.tolist() and data.origins.tolist() == NUMBERS.tolist()
    coded = Dataset.from_frame(PEOPLE.astype({"age": "category"})[:50], "kind", test=PEOPLE[50:], use="age")
    assert coded.items["age"].tolist() == PEOPLE["age"].astype(str).tolist() and len(coded.test) == 10


def test_test_embeddings_and_pictures_need_no_labels(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.eye(4), y=[0, 1, 0, 1])
    np.savez(tmp_path / "b.npz", x=np.ones((2, 4)))
    assert read(tmp_path / "a.npz", "y", test=tmp_path / "b.npz").labels.tolist() == [0, 1, 0, 1, -1, -1]
    np.savez(tmp_path / "b.npz", x=np.ones((2, 3)))
    with pytest.raises(InputError, match="3 values each"):
        read(tmp_path / "a.npz", test=tmp_path / "b.npz")
    for shade, name in enumerate(["old/cat/1.png", "old/dog/2.png", "new/3.png", "new/Dog/4.png"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), shade).save(tmp_path / name)
    data = read(tmp_path / "old", test=tmp_path / "new")
    assert dict(zip(data.origins[data.test], data.labels[data.test], strict=True)) == {"3.png": -1, "Dog/4.png": 1}
