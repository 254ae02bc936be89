"""Picture folders as cameras, scanners and file managers leave them."""

import numpy as np
import pytest
from PIL import Image

from exemplars.datasets import picture
from exemplars.errors import InputError
from exemplars.readers import read
from exemplars.readers.limits import LIMITS

FILES = ["cat/a.png", "cat/old/b.PNG", "cat/c.JPG", "dog/a_cat.png", "dog/b.jpeg"]


@pytest.fixture
def pets(tmp_path):
    rng = np.random.default_rng(0)
    for file in FILES:
        (tmp_path / "pets" / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (32, 48, 3), dtype=np.uint8)).save(tmp_path / "pets" / file)
    return tmp_path / "pets"


def test_untidy_folder(pets):
    whole = (pets / "cat/c.JPG").read_bytes()
    extras = {
        "cat/._a.png": b"",
        ".cache/x.jpg": whole,
        "dog/cut.jpg": whole[:-300],
        "dog/list.txt": b"",
        "x.jpg": whole,
    }
    for file, content in (extras | {"owl/1.jpg": whole, "owl/2.jpg": whole, "bee/empty.png": b""}).items():
        (pets / file).parent.mkdir(exist_ok=True)
        (pets / file).write_bytes(content)
    data = read(pets, rule="cat")
    assert (data.name, data.kind, data.classes) == ("pets", "image", ("cat", "dog", "owl"))
    assert data.origins.tolist() == [*sorted(FILES), "owl/1.jpg", "owl/2.jpg"]
    assert data.items.tolist() == [pets / origin for origin in data.origins]
    assert data.labels.tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert data.origins[data.meets_rule].tolist() == ["dog/a_cat.png"]
    notes = " ".join(data.notes)
    for part in ["broken pictures: bee/empty.png, dog/cut.jpg", "dog/list.txt, x.jpg", "picture: bee."]:
        assert part in notes
    assert "owl/2.jpg = cat/c.JPG" in notes and "._a" not in notes and ".cache" not in notes
    assert read(pets, ignore="OWL").classes == ("cat", "dog")


def test_folders_that_are_not_classes(pets, tmp_path):
    with pytest.raises(InputError, match="such as .*pets"):
        read(tmp_path)
    with pytest.raises(InputError, match="one per class"):
        read(pets / "dog")
    with pytest.raises(InputError, match="single class, 'dog'"):
        read(pets, ignore="cat")
    pets.rename(tmp_path / "train")
    (tmp_path / "test/cat").mkdir(parents=True)
    with pytest.raises(InputError, match="such as .*train"):
        read(tmp_path)


@pytest.mark.parametrize(("what", "limit"), {"pixels": 1535, "rows": 4, "classes": 1}.items())
def test_limits_come_before_decoding(pets, monkeypatch, what, limit):
    monkeypatch.setitem(LIMITS, what, limit)
    monkeypatch.setattr("exemplars.readers.images.pixel_values", pytest.fail)
    with pytest.raises(InputError, match=f"{what} or more"):
        read(pets)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("L", 100, "png", (100, 100, 100)),
        ("I;16", 25700, "png", (100, 100, 100)),
        ("I", 25700, "tif", (100, 100, 100)),
        ("F", 0.2, "tif", (51, 51, 51)),
        ("RGBA", (9, 9, 9, 0), "png", (255, 255, 255)),
        ("LA", (9, 0), "png", (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "tif", (0, 255, 255)),
    ],
)
def test_picture_modes(tmp_path, mode, colour, suffix, expected):
    Image.new(mode, (2, 2), colour).save(tmp_path / f"p.{suffix}")
    assert picture(tmp_path / f"p.{suffix}").getpixel((0, 0)) == expected


def test_picture_is_turned_upright(tmp_path):
    stored, exif = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), Image.Exif()
    exif[0x0112] = 6  # shown after a quarter turn clockwise
    Image.fromarray(stored).save(tmp_path / "p.png", exif=exif)
    np.testing.assert_array_equal(picture(tmp_path / "p.png"), np.rot90(stored, -1))
