"""Embeddings and labels in an .npz file."""

from zipfile import ZipFile

import numpy as np
import pytest

from exemplars.errors import InputError
from exemplars.readers import read

X = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
Y = np.array([2, 0, 1, 2, 0, 1])
WORDS = np.array(["ant", "bee", "cow"])[Y]


@pytest.mark.parametrize(
    ("arrays", "label", "classes"),
    [
        ({"embeddings": X, "labels": Y}, None, ("0", "1", "2")),
        ({"arr_0": X.astype(float), "arr_1": Y[:, None] * 1.0}, None, ("0", "1", "2")),
        ({"X": X, "y": WORDS.astype("S"), "logits": X[:, :3], "ids": np.arange(6)}, None, ("ant", "bee", "cow")),
        ({"vectors": X, "y": Y * 0, "Species": WORDS}, "species", ("ant", "bee", "cow")),
    ],
)
def test_layouts(tmp_path, arrays, label, classes):
    np.savez_compressed(tmp_path / "e.npz", odd=Y == 1, **arrays)
    data = read(tmp_path / "e.npz", label, rule="odd")
    np.testing.assert_array_equal(data.items, X)
    assert (data.kind, data.classes, data.labels.tolist()) == ("embedding", classes, Y.tolist())
    assert data.origins[data.meets_rule].tolist() == ["index 2", "index 5"]


def test_unlabelled_rows_are_reported(tmp_path):
    np.savez(tmp_path / "e.npz", x=X, y=np.where(Y == 0, np.nan, Y))
    data = read(tmp_path / "e.npz")
    np.testing.assert_array_equal(data.items, X[Y != 0])
    assert "Left out 2 rows with no label: index 1, index 4." in data.notes


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.where(Y[:, None] == 1, np.nan, X), "y": Y}, "NaN.*index 2, index 5"),
        ({"x": X.astype(float) * 1e300, "y": Y}, "overflowing"),
        ({"x": X, "y": WORDS.astype(object)}, "Python objects"),
        ({"x": X, "y": Y[:5]}, "each of the 6"),
        ({"x": X, "y": np.eye(3)[Y]}, "one value for each"),
        ({"x": X, "y": Y * 0}, "single class"),
        ({"x": X.astype(str), "y": Y}, "real numbers"),
        ({"x": X}, r"Set `label`.*'x' \(6, 4\)"),
        ({"x_train": X, "x_test": X, "y": Y}, "one matrix"),
    ],
)
def test_refusals(tmp_path, arrays, message):
    np.savez(tmp_path / "e.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "e.npz")


@pytest.mark.parametrize(
    ("shape", "message"), [((200_001, 2), "200,001 rows"), ((5, 10_001), "10,001 features"), ((10**5, 9000), "values")]
)
def test_limits_are_read_from_the_header(tmp_path, shape, message):
    with ZipFile(tmp_path / "e.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=message):
        read(tmp_path / "e.npz")
