"""What is plain is read so. What is in doubt, and matters, is a question, and each answer to it works."""

import re
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from exemplars.datasets import Dataset, picture, shrunk
from exemplars.encoders import table_encoder
from exemplars.errors import InputError
from exemplars.readers import read

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1], 60)
TABLE = pd.DataFrame({"mass": RNG.normal(3 * Y).round(2), "noise": RNG.normal(size=120).round(2)})
TABLE["kind"] = np.array(["ant", "bee"])[Y]
frame = Dataset.from_frame


@pytest.fixture
def saved(tmp_path):
    def save(content, name="rows.csv"):
        (tmp_path / name).write_text(content if isinstance(content, str) else content.to_csv(index=False))
        return tmp_path / name

    return save


def workbook(path, rows, merges=(), percent=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for area in merges:
        book.active.merge_cells(area)
    for cell in book.active[percent] if percent else ():
        cell.number_format = "0.0%"
    book.save(path)
    return path


@pytest.mark.parametrize("mark", ["NA", "n/a", "?", "NaN", "NULL", "-", "\\N", "#N/A"])
def test_a_mark_for_an_unknown_label_is_no_class_unless_the_user_says_so(saved, mark):
    path = saved(TABLE.assign(kind=TABLE["kind"].mask(TABLE.index % 3 == 0, mark)))
    assert (read(path, "kind").classes, len(read(path, "kind").labels)) == (("ant", "bee"), 80)
    assert mark in read(path, "kind", as_written="kind").classes


@pytest.mark.parametrize(
    ("labels", "count"), [("none mild severe", 3), ("+ - 0", 3), ("yes no None", 2), ("1 2 none", 2)]
)
def test_none_and_minus_are_classes_where_they_belong(labels, count):
    assert len(frame(TABLE.assign(kind=labels.split() * 40), "kind").classes) == count


@pytest.mark.parametrize(
    "column",
    [{"set": ["Training", "train", "val"]}, {"is_test": [0, 0, 1]}, {"isTrain": [True, True, False]}],
    ids=str,
)
def test_a_column_that_marks_the_split_is_obeyed(column):
    table = TABLE.assign(**{name: values * 40 for name, values in column.items()})
    data = frame(table, "kind")
    assert (data.origins[data.test].tolist(), list(data.items)) == (list(range(2, 120, 3)), ["mass", "noise"])
    assert len(frame(table, "kind", ignore=list(column)).test) == 30
    with pytest.raises(InputError, match="given twice"):
        frame(table, "kind", test=TABLE)
    assert "by" in frame(TABLE.assign(by=["train", "bus", "car"] * 40, test=[0, 1] * 60), "kind").items
    assert "is_tested" in frame(TABLE.assign(is_tested=[0, 1] * 60), "kind").items


@pytest.mark.parametrize(("name", "tested"), [("train", 90), ("Split", 30)])
def test_a_flag_that_may_mark_the_split_is_a_question(name, tested):
    table = TABLE.assign(**{name: [True, False, False, False] * 30})
    with pytest.raises(InputError, match=f"'{name}'.*`split`.*`keep`"):
        frame(table, "kind")
    assert len(frame(table, "kind", split=name).test) == tested and name in frame(table, "kind", keep=name).items


def test_copies_stay_together_but_rows_that_are_equal_by_chance_do_not():
    data = frame(pd.concat([TABLE] * 3), "kind")
    assert len(data.test) == 90 and not set(data.origins[data.test]) & set(data.origins[data.train])
    few = frame(TABLE.assign(mass=Y, noise=[1, 2] * 60), "kind")
    assert len(few.test) == 30 and len(few.take(few.train).drop_duplicates()) == 4


def test_training_rows_keep_their_order_and_small_still_samples_them():
    assert frame(TABLE, "kind", test=TABLE[:5]).train.tolist() == list(range(120))
    small = shrunk(frame(TABLE, "kind", test=TABLE), 40)
    assert min(np.bincount(small.labels[small.train])) > 12 < min(np.bincount(small.labels[small.test]))
    assert small.cells["mass"].tolist() == TABLE["mass"][small.origins].tolist()


def test_a_percentage_is_the_same_in_every_format(saved, tmp_path):
    text = saved("rate,kind\n84%,a\n7.5 %,b\n60,a\n12%,b\n")
    sheet = workbook(tmp_path / "new.xlsx", [["rate"], [0.84], [1.5]], percent="A")
    assert read(text, "kind", test=sheet).items["rate"].tolist() == [0.84, 0.075, 0.6, 0.12, 0.84, 1.5]
    assert read(text, "kind", test=pd.DataFrame({"rate": [0.84]})).items["rate"][4] == 0.84
    with pytest.raises(InputError, match="percent signs in one file"):
        read(text, "kind", test=pd.DataFrame({"rate": [84]}))


def test_every_category_gets_a_feature():
    items = frame(pd.DataFrame({"town": [f"Bury {i}" for i in range(150)] * 2, "kind": [0, 1] * 150}), "kind").items
    np.testing.assert_array_equal(table_encoder(items).transform(items).sum(0), np.full(150, 2))


def test_merged_cells_count_for_each_of_their_rows(tmp_path):
    rows = [["Insects"], ["kind", "size", None], [None, "long", "wide"]]
    rows += [["ant", 1, 2], [None, 3, None], [None, 5, 6], ["bee", 7, 8], [None, 9, 1]]
    data = read(workbook(tmp_path / "m.xlsx", rows, ["A1:C1", "A2:A3", "B2:C2", "A4:A6", "A7:A8", "C4:C5"]), "kind")
    assert data.items.to_dict("list") == {"long": [1, 3, 5, 7, 9], "wide": [2, 2, 6, 8, 1]}
    assert data.labels.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("ignore", "left"),
    [("kg [a]", 'n, m|15"|n'), ("n, m", 'kg [a]|15"|n'), ('15", kg [a]', "n, m|n"), ("[n, 'kg [a]']", 'n, m|15"')],
)
def test_a_columns_name_may_hold_anything(ignore, left):
    table = TABLE[["kind"]].assign(**dict.fromkeys(["kg [a]", "n, m", '15"', "n"], TABLE["mass"]))
    assert "|".join(frame(table, "kind", ignore=ignore).items) == left


@pytest.mark.parametrize(
    "column",
    [
        {"dose": np.arange(120)},
        {"konto": 700_000 + 9_000 * Y + RNG.permutation(500)[:120]},
        {"accountNo": RNG.integers(100, 500, 120) + 400 * Y},
        {"shop_id": 2 * RNG.integers(0, 6, 120) + Y},
        {"patient_id": [f"P{i // 4}x" for i in range(120)]},
        {"Unnamed: 7": RNG.normal(4 * Y)},
    ],
    ids=lambda column: next(iter(column)),
)
def test_a_possible_identifier_that_predicts_the_label_is_a_question(column):
    (name,), table = column, TABLE.assign(**column)
    with pytest.raises(InputError, match=f"'{name}'.*`ignore`.*`keep`"):
        frame(table, "kind")
    assert name in frame(table, "kind", keep=name).items and name not in frame(table, "kind", ignore=name).items
    assert name not in frame(table.assign(kind=RNG.permutation(Y)), "kind").items


def test_plain_identifiers_and_plain_measurements_are_no_question():
    extra = {"Id": np.arange(120), "salary": RNG.integers(20_000, 60_000, 120) + 30_000 * Y, "school-num": 5 * Y + 3}
    assert list(frame(TABLE.assign(**extra), "kind").items) == ["mass", "noise", "salary", "school-num"]


@pytest.mark.parametrize(
    "serial",
    [
        np.sort(np.r_[1:106, RNG.integers(1, 106, 15)]),
        np.sort(RNG.integers(5000, 5800, 120))[::-1],
        np.arange(120) // 3 + 1,
        np.r_[300:330, 7, 331:419, 2],
        np.r_[RNG.permutation(np.r_[0:50, 0:10]), RNG.permutation(np.r_[50:100, 60:70])],
    ],
    ids=["a few repeats", "falling, with gaps", "three rows each", "two out of order", "shuffled within each class"],
)
def test_a_serial_number_with_repeats_never_becomes_a_feature(serial):
    table = TABLE.assign(lfd=serial)
    with pytest.raises(InputError, match="'lfd' looks like an identifier"):
        frame(table, "kind")
    assert "lfd" not in frame(table.assign(kind=np.random.default_rng(0).permutation(Y)), "kind").items


@pytest.mark.parametrize("name", ["SN", "Sr. No.", "case_no", "id"])
def test_a_serial_number_that_is_named_as_one_is_no_question(name):
    table = TABLE.assign(**{name: np.sort(np.r_[1:106, np.random.default_rng(1).integers(1, 106, 15)])})
    assert list(frame(table, "kind").items) == ["mass", "noise"]


def test_a_file_may_be_sorted_by_a_measurement():
    assert "age" in frame(TABLE.assign(age=np.sort(np.random.default_rng(1).integers(18, 65, 120))), "kind").items
    assert (
        "grams"
        in frame(TABLE.assign(grams=np.sort(10 * np.random.default_rng(1).integers(200, 320, 120))), "kind").items
    )


TELLING = [f"we saw it {'crawl' if y == 0 else 'fly'} past the shed on day {i}" for i, y in enumerate(Y)]
IDLE = [f"we saw it come past the shed on day {i}" for i in range(120)]
MEASURES = pd.DataFrame(RNG.normal(2 * Y, size=(20, 120)).T).add_prefix("m")


@pytest.mark.parametrize(
    ("name", "texts", "others", "kind"),
    [
        ("Review Text", TELLING, 4, "text"),
        ("review", IDLE, 2, "text"),
        ("tweet", TELLING, 12, "text"),
        ("Beobachtung", TELLING, 2, "text"),
        ("address", IDLE, 2, "table"),
        ("name", TELLING, 12, "table"),
        ("description", IDLE, 12, "table"),
        ("notes", TELLING, 2, None),
        ("comment", IDLE, 2, None),
        ("review", IDLE, 5, None),
        ("Beobachtung", TELLING, 5, None),
        ("Beobachtung", IDLE, 2, None),
        ("text", TELLING, 20, None),
    ],
    ids=lambda value: "words" if isinstance(value, list) else None,
)
def test_a_text_beside_columns_that_predict_the_label_is_a_question_only_where_both_are_plausible(
    name, texts, others, kind
):
    table = MEASURES.iloc[:, :others].assign(**{name: texts}, kind=Y)
    if kind is None:
        with pytest.raises(InputError, match=f"'{name}'.*'m0'.*`text`.*`ignore`"):
            frame(table, "kind")
    else:
        data = frame(table, "kind")
        assert data.kind == kind
        assert ("Chose the text over 'm0'" if kind == "text" else "free text beside the features") in str(data.notes)
    assert frame(table, "kind", text=name).items.tolist() == texts
    assert list(frame(table, "kind", ignore=name).items) == list(MEASURES)[:others]


def test_of_several_texts_the_plain_one_is_read():
    long = [f"{text}, and then {text}, twice" for text in TELLING]
    assert frame(pd.DataFrame({"title": IDLE, "story": long, "kind": Y}), "kind").items.tolist() == long
    assert frame(pd.DataFrame({"user_bio": long, "story": IDLE, "kind": Y}), "kind").items.tolist() == IDLE


@pytest.mark.parametrize("other", ["dictionary", "codebook", "across", "summary", "hidden", "percent formula"])
@pytest.mark.parametrize("first", [True, False])
def test_the_sheet_with_the_data_is_found_among_others_that_name_the_label(tmp_path, other, first):
    rows = [list(TABLE), *TABLE[::10].to_numpy().tolist()]
    sheets = {
        "dictionary": [["Column", "Meaning"], ["kind", "The insect"], ["mass", "In mg"], ["noise", "In dB"]],
        "codebook": [["kind", "ant", "Crawls"], ["mass", "0", "Light"], ["mass", "1", "Heavy"], ["noise", "0", "None"]],
        "across": [list(TABLE), ["In mg", "In dB", "The insect"]],
        "summary": [["kind", "ant", "bee"], ["ant", 5, 1], ["bee", 0, 6]],
        "hidden": rows[:5],
        "percent formula": [["Share of ants", '=COUNTIF(Sheet!C:C,"ant")/12']],
    }
    book = openpyxl.load_workbook(workbook(tmp_path / "book.xlsx", rows))
    page = book.create_sheet("About", 0 if first else 1)
    for row in sheets[other]:
        page.append(row)
    page["B1"].number_format = "0.0%"
    page.sheet_state = "hidden" if other == "hidden" else "visible"
    book.active = book["Sheet"]
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx", "kind").items["mass"].tolist() == TABLE["mass"][::10].tolist()


@pytest.mark.parametrize("spelling", [("1", "0", "2"), ("zebra", "Mole", "ant"), ("10", "9", "x")], ids=str)
def test_the_spelling_of_the_classes_does_not_change_the_split(spelling):
    classes = np.random.default_rng(1).integers(0, 3, 120)
    plain, respelt = (frame(TABLE.assign(kind=np.array(names)[classes]), "kind") for names in (list("abc"), spelling))
    assert plain.test.tolist() == respelt.test.tolist()


def test_values_that_differ_in_case_are_a_question_if_their_rows_differ():
    genes = np.array(["AA", "Aa"])[Y]
    for table, name in ((TABLE.assign(gene=genes), "gene"), (TABLE.assign(kind=[*genes[:-9], *"b" * 9]), "kind")):
        with pytest.raises(InputError, match=f"'AA', 'Aa' of '{name}'.*`as_written`.*`merge`"):
            frame(table, "kind")
    assert frame(TABLE.assign(gene=genes), "kind", as_written="gene").items["gene"].tolist() == genes.tolist()
    assert frame(table, "kind", merge="kind").classes == ("AA", "b")
    for alleles in (["AA", "Aa", "bb"], ["AaBb", "AABB", "cc"]):  # whatever the features say
        with pytest.raises(InputError, match="differ only in letter case"):
            frame(TABLE.assign(kind=alleles * 40), "kind")
    sloppy = TABLE.assign(
        sex=["male", "Male", "female", "female"] * 30,
        kind=TABLE["kind"].mask(TABLE.index % 3 == 0, TABLE["kind"].str.upper()),
    )
    assert frame(sloppy, "kind").items["sex"].nunique() == len(frame(sloppy, "kind").classes) == 2


@pytest.mark.parametrize(
    ("end", "odd"),
    [("", "a,5200,2"), (",", "a,5200,2,"), (",", "a,41,5,200,2"), ("", "a,41,5,200,"), ("", "a,41,5,200,2")],
)
def test_a_row_of_another_length_is_a_question(saved, end, odd):
    lines = ["kind,age,pay,children", *(f"{'ab'[i % 2]},{20 + i},{i}.5,{i % 3}" for i in range(6))]
    path = saved("".join(f"{line}{end}\n" for line in lines) + odd)
    with pytest.raises(InputError, match="row 8.*`ragged` to skip.*keep"):
        read(path, "kind")
    assert [len(read(path, "kind", ragged=answer).labels) for answer in ("skip", "keep")] == [6, 7]


def test_a_short_row_whose_cells_cannot_have_moved_is_no_question(saved):
    data = read(saved("kind,age,town\na,30,Oslo\nb,41\na,25,Rome,\nb,19,Oslo\nEnd of report\n"), "kind")
    assert data.items.to_dict("list") == {"age": [30, 41, 25, 19], "town": ["Oslo", "", "Rome", "Oslo"]}


def test_a_formula_with_no_result_is_a_question(tmp_path):
    path = workbook(tmp_path / "f.xlsx", [["x", "y", "kind"], *([i, f"=A{i}*2", "ab"[i % 2]] for i in range(2, 8))])
    with ZipFile(path) as source, ZipFile(tmp_path / "zero.xlsx", "w") as zero:  # as XlsxWriter saves it
        for name in source.namelist():
            zero.writestr(name, re.sub(rb"</f><v(></v| ?/)>", b"</f><v>0</v>", source.read(name)))
    for file in (path, tmp_path / "zero.xlsx"):
        with pytest.raises(InputError, match="'y' holds formulas with no saved result, in row 2"):
            read(file, "kind")
    assert list(read(path, "kind", ignore="y").items) == list(read(path, "kind", use="x").items) == ["x"]


@pytest.mark.parametrize(
    "target",
    [TABLE["mass"], RNG.integers(18, 52, 120), RNG.poisson(5, 120), [f"{i % 30 * 3}%" for i in range(120)]],
    ids=["real", "age", "count", "percent"],
)
def test_a_numeric_target_is_refused_by_name(target, tmp_path):
    np.savez(tmp_path / "e.npz", x=np.eye(120), y=target)
    for source in (TABLE.assign(y=target), tmp_path / "e.npz"):
        with pytest.raises(InputError, match="'y' holds .* regression"):
            read(source, "y")


def test_numbered_classes_are_no_numeric_target():
    assert len(frame(TABLE.assign(kind=np.arange(120) % 30), "kind").classes) == 30
    assert len(frame(TABLE.assign(kind=np.arange(120) % 30 * 7), "kind", as_written="kind").classes) == 30


def pictures(folder, levels, change=lambda values, name: None):
    for kind, level in zip("ab", levels, strict=True):
        (folder / kind).mkdir()
        for i in range(3):
            values = (level + abs(levels[1] - levels[0]) * RNG.normal(0, 0.05, (32, 32))).astype(np.float32)
            change(values, f"{kind}{i}")
            Image.fromarray(values).save(folder / kind / f"{i}.tif")
    return folder


@pytest.mark.parametrize("levels", [(-900, -100), (-1, 1), (0.2, 0.7), (2e-7, 9e-7), (290, 300)])
@pytest.mark.parametrize("pixel", [None, 65535, -1e6, np.nan])
def test_floating_point_pictures_keep_their_content(tmp_path, levels, pixel):
    data = read(pictures(tmp_path, levels, lambda values, _: pixel and values.put(0, pixel)))
    seen = np.array([np.asarray(picture(item))[1:] for item in data.items])
    assert np.median(seen[3:]) - np.median(seen[:3]) > 100 and seen[0].std() > 3


def test_one_picture_on_another_scale_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"flat grey.*b.1\.tif"):
        read(pictures(tmp_path, (0.2, 0.7), lambda values, name: name == "b1" and np.multiply(values, 6e4, values)))
