"""Pictures of more than 8 bits, and pictures that are marked as turned."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from exemplars.datasets import picture
from exemplars.encoders import item_keys
from exemplars.readers import read

RAMP = np.linspace(0, 1, 24).reshape(4, 6)
UPRIGHT = {  # from the TIFF standard's table of orientations
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: a[::-1, ::-1],
    4: np.flipud,
    5: lambda a: a.T,
    6: lambda a: np.rot90(a, -1),
    7: lambda a: a[::-1, ::-1].T,
    8: np.rot90,
}


def grey(item):
    return np.asarray(picture(item))[..., 0].astype(int)


def save(path, values):
    """Pillow writes no 16-bit colour, so that PNG is put together here."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if values.ndim == 2:
        return Image.fromarray(values).save(path)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = b"IHDR" + struct.pack(">IIBBBBB", 6, 4, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return path.write_bytes(b"\x89PNG\r\n\x1a\n" + body)


@pytest.mark.parametrize(
    ("white", "kind", "suffix"),
    [
        (4095, "uint16", "png"),
        (4095, "uint16", "tif"),
        (4095, "colour", "png"),
        (65535, "colour", "png"),
        (1023, "uint16", "png"),
        (65535, "uint16", "pgm"),
        (16383, "int32", "tif"),
        (10**6, "int32", "tif"),
        (1, "float32", "tif"),
        (3.5, "float32", "tif"),
        (255, "float32", "tif"),
    ],
)
def test_a_folder_shares_one_white(tmp_path, white, kind, suffix):
    shares = {"dark/0": 0.003, "dark/1": 0.05, "dark/2": 0.2, "light/0": 0.5, "light/1": 1}
    for name, share in shares.items():
        values = RAMP * share * white
        save(tmp_path / f"{name}.{suffix}", np.dstack([values] * 3) if kind == "colour" else values.astype(kind))
    data = read(tmp_path)
    for item, share in zip(data.items, shares.values(), strict=True):
        np.testing.assert_allclose(grey(item), RAMP * share * 255, atol=1)
    assert f"0 as black and {white:,g} as white in 5 " in " ".join(data.notes)
    np.testing.assert_allclose(grey(tmp_path / f"light/1.{suffix}"), RAMP * 255, atol=1)


def test_the_same_file_under_another_white_is_encoded_anew(tmp_path):
    for name, top in {"a/0": 900, "a/1": 800, "b/0": 700, "b/1": 600}.items():
        save(tmp_path / f"{name}.png", (RAMP * top).astype("uint16"))
    before = item_keys(read(tmp_path).items)[0]
    save(tmp_path / "b/2.png", (RAMP * 4000).astype("uint16"))
    assert item_keys(read(tmp_path).items)[0] != before


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("mode", ["L", "P", "I;16", "F", "RGB", "RGBA"])
def test_a_turned_tiff_is_set_upright(tmp_path, mode, compression):
    stored = (RAMP * 255).astype("uint8")
    for orientation, turn in UPRIGHT.items():
        image = Image.fromarray(stored).convert(mode)
        image.save(tmp_path / "p.tif", compression=compression, tiffinfo={274: orientation})
        np.testing.assert_array_equal(grey(tmp_path / "p.tif"), turn(stored))
