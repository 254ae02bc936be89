"""Tables as people save them give the clean file's result, or a message that names the cause."""

import csv
import re
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from exemplars.errors import InputError
from exemplars.paths import bundled
from exemplars.readers import read
from exemplars.readers.limits import LIMITS

CLEAN = "size,price,city,kind\n3,1200.5,Oslo,b\n1,-0.25,Rome,a\n7,30,Oslo,b\n2,4.75,NA,a\n"
FEATURES = {"size": [3.0, 1.0, 7.0, 2.0], "price": [1200.5, -0.25, 30.0, 4.75], "city": ["Oslo", "Rome", "Oslo", "NA"]}
COMMAS = CLEAN.replace(",", ";").replace(".", ",")
TEXTS = ['She said "no", twice', "two\nlines", "NA", "<script>", "$5 or $6", "=1+1", "0042", "déjà vu; encore"]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="mine.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return save


def export(frame, path):
    writers = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
    frame.to_csv(path, sep="\t") if path.suffix == ".tsv" else writers[path.suffix](path)
    return path


def with_first_column(cells):
    return "".join(f"{cell},{line}\n" for cell, line in zip(cells, CLEAN.splitlines(), strict=True))


def one_column(values, separator=";"):
    return f"x{separator}kind\n" + "".join(f"{v}{separator}{'ab'[i % 2]}\n" for i, v in enumerate(values))


def noted(data, *parts):
    return any(all(part in note for part in parts) for note in data.notes)


SAME = {
    "clean": (CLEAN, [2, 3, 4, 5]),
    "byte-order mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3, 4, 5]),
    "tabs": (CLEAN.replace(",", "\t"), [2, 3, 4, 5]),
    "spaces": (CLEAN.replace(",", " , "), [2, 3, 4, 5]),
    "decimal commas": (COMMAS, [2, 3, 4, 5]),
    "thousands points": (COMMAS.replace("1200", "1.200"), [2, 3, 4, 5]),
    "thousands commas": (CLEAN.replace("1200.5", '"$1,200.5"').replace("-0", "−0"), [2, 3, 4, 5]),
    "separator line": ("sep=;\n" + COMMAS, [3, 4, 5, 6]),
    "title": ("Sales, by kind\n\n" + CLEAN, [4, 5, 6, 7]),
    "title of two lines": ('"Sales,\nby kind"\n' + CLEAN, [3, 4, 5, 6]),
    "quotes after spaces": (CLEAN.replace("Oslo", ' "Oslo"'), [2, 3, 4, 5]),
    "blank last rows": (CLEAN + ",,,\n\n", [2, 3, 4, 5]),
    "blank rows": (CLEAN.replace("\n7", "\n\n,,,\n7") + " \n", [2, 3, 6, 7]),
    "units": (CLEAN.replace("kind\n", "kind\nm,EUR,,\n"), [3, 4, 5, 6]),
    "repeated header": (CLEAN.replace("\n7", "\nsize,price,city,kind\n7"), [2, 3, 5, 6]),
    "trailing separators": (CLEAN.replace("\n", ",\n"), [2, 3, 4, 5]),
    "letter case": (CLEAN.replace("kind", "KIND ").replace("30,Oslo,b", "30,OSLO, B."), [2, 3, 4, 5]),
    "index": (with_first_column(["", 9, 4, 0, 2]), [2, 3, 4, 5]),
    "identifier": (with_first_column(["customerId", 9, 4, 0, 2]), [2, 3, 4, 5]),
    "row names from R": (with_first_column(["", 1, 2, 3, 4])[1:], [2, 3, 4, 5]),
    "dates": (with_first_column(["day", "2024-01-31", "1/2/2024", "3 Feb 2024", "04.02.2024"]), [2, 3, 4, 5]),
    "constant": (with_first_column(["state", *["ok"] * 4]), [2, 3, 4, 5]),
}


@pytest.mark.parametrize(("content", "rows"), SAME.values(), ids=SAME)
def test_same_table(saved, content, rows):
    data = read(saved(content), "kind")
    assert (data.name, data.kind, data.classes) == ("mine", "table", ("a", "b"))
    assert data.items.to_dict("list") == FEATURES
    assert data.labels.tolist() == [1, 0, 1, 0]
    assert data.origins.tolist() == [f"row {row}" for row in rows]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_formats(tmp_path, suffix):
    frame = pd.DataFrame(FEATURES | {"gap": [1.5, None, 1.234, 2], "flag": [True, False, False, True]}, [9, 4, 0, 2])
    data = read(export(frame.assign(kind=[10, 2, 10, 2]), tmp_path / f"t{suffix}"), "kind", ignore="flag", rule="Flag")
    assert list(data.items) == [*FEATURES, "gap"]
    assert data.items[list(FEATURES)].to_dict("list") == FEATURES
    np.testing.assert_array_equal(data.items["gap"], [1.5, np.nan, 1.234, 2])
    assert (data.classes, data.labels.tolist()) == (("2", "10"), [1, 0, 1, 0])
    assert data.meets_rule.tolist() == [True, False, False, True]
    assert noted(data, "true/false column 'flag'", "2 of 4") and noted(data, "1 in 'gap'")

    texts = read(export(pd.DataFrame({"body": TEXTS, "kind": list("ab") * 4}), tmp_path / f"x{suffix}"), "kind")
    assert (texts.kind, texts.items.dtype, texts.items.tolist()) == ("text", object, TEXTS)
    assert texts.origins[-1] == ("row 8" if suffix == ".parquet" else "row 9")


def test_unquoted_tsv_keeps_rows_between_stray_quotes(saved):
    data = read(saved('kind\ttext\na\t"opens here\nb\tplain\na\tcloses here"\nb\tlast\n', "t.tsv"), "kind")
    assert data.items.tolist() == ['"opens here', "plain", 'closes here"', "last"]


def test_missing_header_is_suspected(saved):
    with pytest.raises(InputError, match="no header row"):
        read(saved(CLEAN.split("\n", 1)[1]), "b")


def test_formulas_give_their_saved_results(tmp_path):
    path = export(pd.DataFrame({"x": [5, "=1+1", 9, "=2+2"], "kind": list("abab")}), tmp_path / "unsolved.xlsx")
    with ZipFile(path) as source, ZipFile(tmp_path / "solved.xlsx", "w") as solved:
        for name in source.namelist():
            xml = re.sub(
                r"(<f>(\d)\+\d</f>)<v(></v| ?/)>", lambda m: f"{m[1]}<v>{2 * int(m[2])}</v>", source.read(name).decode()
            )
            solved.writestr(name, xml)
    assert read(tmp_path / "solved.xlsx", "kind").items["x"].tolist() == [5, 2, 9, 4]


@pytest.mark.parametrize("other", ["c", "c\nd"], ids=["a line for each row", "a cell of two lines"])
@pytest.mark.parametrize(
    "style",
    [
        {},
        {"na_rep": "NA", "quoting": csv.QUOTE_ALL},
        {"na_rep": "nan", "sep": "\t", "float_format": "%.17e"},
        {"na_rep": "?", "sep": ";", "decimal": ","},
    ],
    ids=str,
)
def test_numbers_are_read_to_the_last_bit_whichever_parser_takes_them(saved, style, other):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(40, 6)) * 10.0 ** rng.integers(-9, 9, 6)).add_prefix("x")
    numbers.iloc[25:, 2] = np.nan
    content = numbers.assign(kind=['a, "b"', other] * 20).to_csv(index=False, lineterminator="\n", **style)
    data = read(saved(content + "\nEnd of report\n"), "kind")
    pd.testing.assert_frame_equal(data.items, numbers, check_exact=True)
    assert data.classes == ('a, "b"', other) and data.origins[-1] == "row 41" and noted(data, "no label: row 43")


def test_the_last_cell_of_a_long_column_can_settle_its_decimal_mark(saved):
    thousands = [f"{i}.250" for i in range(1, 40)]
    assert read(saved(one_column([*thousands, "1.5"])), "kind").items["x"][0] == 1.25
    assert read(saved(one_column([*thousands, "1,5"])), "kind").items["x"][0] == 1250
    with pytest.raises(InputError, match="`decimal`"):
        read(saved(one_column(thousands)), "kind")


def test_long_document(saved):
    limit = csv.field_size_limit()
    assert len(read(saved(one_column(["a " * 100_000 + "z", "b", "c", "d"])), "kind").items[0]) == 200_001
    assert csv.field_size_limit() == limit


def test_notes_locate_what_was_left_out_or_is_doubtful(saved):
    rows = ["one,a", "two,", ",a", "same,b", "same,b", "three,A", "four,none", "one,rare", "six,b"]
    data = read(saved("text,kind\n" + "\n".join(rows)), "kind", rule="^t|ur")
    assert data.classes == ("a", "b", "none", "rare")
    assert data.origins[data.meets_rule].tolist() == ["row 7", "row 8"]
    assert set(data.labels[data.train]) == {0, 1, 2, 3}
    assert noted(data, "1 row with no label: row 3.") and noted(data, "1 row with no text: row 4.")
    assert noted(data, "'a' = 'A'") and noted(data, "too rare", "'rare' (row 9)")
    assert noted(data, "duplicate", "row 6 = row 5") and noted(data, "another label: row 2, row 9.")
    assert noted(data, "regular expression", "2 of 7")


def test_numbers_as_names_and_labels(saved):
    data = read(saved("0,1,2\n5,9,1\n6,8,1.0\n2,7,0\n3,1,0\n4,4,NA\n"), 2, ignore=0)
    assert (data.classes, data.items.to_dict("list")) == (("0", "1"), {"1": [9, 8, 7, 1]})
    assert noted(data, "no label: row 6")


@pytest.mark.parametrize(
    ("content", "decimal", "first"),
    [
        (one_column(["1,234", "5", "7", "2"]), ",", 1.234),
        (one_column(["1,234", "5", "7", "2"]), ".", 1234),
        (one_column(["1,234", "0,500", "7", "2"]), None, 1.234),
        (one_column(["1.234", "5", "7", "2"], ","), None, 1.234),
        ("x;y;kind\n1.234;1,5;a\n5;2;a\n7;3;b\n2;1;b\n", None, 1234),
    ],
)
def test_decimal_mark(saved, content, decimal, first):
    assert read(saved(content), "kind", decimal=decimal).items["x"][0] == first


def test_codes_are_categories(saved):
    for codes in (["2", "3", "4", "5more"] * 3, ["1_2", "2_1"] * 3):
        assert read(saved(one_column(codes)), "kind").items["x"].tolist() == codes


def test_which_column_is_the_text(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"n": range(24), "who": [f"Ms Ann Lee{i}" for i in range(24)], "age": rng.integers(9, 90, 24)})
    frame["kind"] = list("ab") * 12
    assert list(read(export(frame, tmp_path / "t.csv"), "kind").items) == ["age"]
    assert read(tmp_path / "t.csv", "kind", text="WHO").items[3] == "Ms Ann Lee3"
    frame["body"] = [f"This is the note that came with parcel {i}" for i in range(24)]
    assert read(export(frame, tmp_path / "t.csv"), "kind").items.tolist() == frame["body"].tolist()
    with pytest.raises(InputError, match="'body', 'reply' all hold free text"):
        read(export(frame.assign(reply=frame["body"]), tmp_path / "t.csv"), "kind")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"label": None}, "'size', 'price', 'city', 'kind'"),
        (CLEAN, {"label": "kinds"}, "Did you mean 'kind'.*'size', 'price'"),
        (CLEAN, {"label": "a"}, "no label column 'a'"),
        (CLEAN, {"ignore": ["size", "town"]}, "'town'"),
        (CLEAN, {"rule": "city"}, "row 2 holds 'Oslo'"),
        (CLEAN, {"rule": "O.*"}, "needs a text column"),
        (CLEAN, {"rule": "(", "text": "city"}, "not a valid regular expression"),
        (CLEAN, {"decimal": ";"}, "decimal must be"),
        (CLEAN, {"encoding": "klingon"}, "`encoding`"),
        (CLEAN.replace(",b", ",a"), {}, "single class, 'a'"),
        (CLEAN.replace("price", "size"), {}, "Several columns are named 'size'"),
        (CLEAN.replace("4.75", "4,75"), {}, "too few or too many in row 5"),
        (CLEAN.replace("Rome", '"Rome'), {}, "stray quote.*line 3"),
        (CLEAN.replace("Rome", '"Old" Rome'), {}, "stray quote.*line 3"),
        (CLEAN.replace("30", "about 30"), {}, "'about 30' in row 4"),
        (CLEAN, {"label": "size"}, "No two different rows share a label"),
        (one_column(["1,234", "5", "7", "2"]), {}, "'1,234' in row 2.*`decimal`"),
        (one_column(["5", "1.234", "7", "2"]), {}, "'1.234' in row 3.*`decimal`"),
        ("size,kind\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
)
def test_refusals(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        read(saved(content), **{"label": "kind"} | options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding(saved, encoding):
    path = saved(CLEAN.replace("Rome", "Zürich"), encoding=encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read(path, "kind")
    assert read(path, "kind", encoding=encoding).items["city"][1] == "Zürich"


def test_unreadable_paths(saved, tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        read(tmp_path / "absent.csv", "kind")
    for name, message in {"t.xls": r"\.xlsx", "t.xlsx": "damaged", "t.parquet": "damaged", "t.npz": "damaged"}.items():
        with pytest.raises(InputError, match=message):
            read(saved(CLEAN, name), "kind")


def test_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Notes", "on", "the", "data", "below"])
    page = book.create_sheet("2024")
    for row in [["Sales"], [], *([None, *line.split(",")] for line in CLEAN.splitlines())]:
        page.append(row)
    book.save(path)
    data = read(path, "kind")
    assert (data.items.to_dict("list"), data.origins[0]) == (FEATURES, "row 4")
    book.copy_worksheet(page)
    book.save(path)
    with pytest.raises(InputError, match="`sheet`"):
        read(path, "kind")
    assert noted(read(path, "kind", sheet=2024), "Read sheet '2024'")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize(("what", "limit"), {"rows": 3, "features": 2, "cells": 11, "classes": 1, "bytes": 50}.items())
def test_limits(tmp_path, monkeypatch, suffix, what, limit):
    path = export(pd.DataFrame(FEATURES | {"kind": list("baba")}), tmp_path / f"t{suffix}")
    monkeypatch.setitem(LIMITS, what, limit)
    with pytest.raises(InputError, match=f"{what} or more; the limit is {limit}"):
        read(path, "kind")


def test_bundled_example_is_a_verbatim_sample_of_the_sms_collection():
    lines = set(bundled("data/sms.tsv").read_text(encoding="utf-8").split("\n"))
    data, again, other = (read(bundled("data/example.csv"), "label", seed=seed) for seed in (0, 0, 1))
    assert (len(set(data.items)), len(data.test), data.classes) == (800, 200, ("ham", "spam"))
    assert {f"{data.classes[label]}\t{text}" for label, text in zip(data.labels, data.items, strict=True)} <= lines
    assert data.test.tolist() == again.test.tolist() != other.test.tolist()
