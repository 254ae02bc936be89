"""A folder with one subfolder of pictures per class."""

import hashlib
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from exemplars.errors import InputError
from exemplars.readers.labels import Rows
from exemplars.readers.limits import LIMITS, check_limit
from exemplars.readers.names import find_all, listing, quoted
from exemplars.readers.reading import Reading
from exemplars.support.pictures import BROKEN, opened, pixel_values

_PICTURE = re.compile(r"(?is).*\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|avif|pgm|ppm)")
_HIDDEN = re.compile(r"(?i)(^|/)(\.|(__macosx|thumbs\.db|desktop\.ini)(/|$))")
_SPLIT = re.compile(r"(?i)train(ing)?|test(ing)?|val|valid|validation")


def read_images(folder: Path, reading: Reading) -> Rows:
    """Every picture that decodes, labelled with the subfolder it is in, at whatever depth.

    In a test folder, pictures may also lie outside the subfolders, and have no label.
    """
    names, reading.label = _subfolders(folder), "folders"
    if not reading.testing:
        reading.ignore = find_all(reading.ignore, names, "subfolder")
    names = [name for name in names if name not in reading.ignore]
    nested = [name for name in names if _subfolders(folder / name)]
    splits = list(filter(_SPLIT.fullmatch, nested))
    if nested and not reading.testing and (len(names) == 1 or len(splits) > 1):
        inner = folder / next((name for name in nested if name.lower().startswith("train")), nested[0])
        raise InputError(
            f"{folder} holds {quoted(names)}, not a subfolder per class. Try a folder inside it, such as {inner}. "
            "Give a folder of test pictures as `test`."
        )

    files: list[str] = []
    others: list[str] = []
    for path in chain(folder.iterdir(), *((folder / name).rglob("*") for name in names)):
        file = path.relative_to(folder).as_posix()
        if not _HIDDEN.search(file) and not path.is_dir():
            (files if _PICTURE.fullmatch(file) and (reading.testing or "/" in file) else others).append(file)
            check_limit(len(files), "rows", f"With a row per picture, {folder}", "Use a sample.")
    check_limit(len({file.split("/")[0] for file in files if "/" in file}), "classes", folder)
    for file in files:
        _check_pixels(folder / file)
    pixels = {file: _fingerprint(folder / file) for file in sorted(files)}
    origins = list(filter(pixels.get, pixels))
    labels = [origin.split("/")[0] if "/" in origin else "" for origin in origins]

    skipped = {
        "broken pictures": [file for file in pixels if not pixels[file]],
        "files of another type, or outside the class folders": sorted(others),
        "folders with no readable picture": sorted(set(names) - set(labels)),
    }
    reading.notes += [f"Skipped {what}: {listing(found, 30)}." for what, found in skipped.items() if found]
    if len(set(labels)) < (1 if reading.testing else 2):
        raise InputError(
            f"{folder} holds {f'a single class, {labels[0]!r}' if labels else 'no picture that can be used'}. Training "
            f"needs two or more subfolders, one per class, of pictures such as JPEG or PNG. {' '.join(reading.notes)}"
        )
    paths = np.array([folder.absolute() / origin for origin in origins], dtype=object)
    meets = reading.matching(path.name for path in paths) if reading.rule else None
    return Rows(
        folder.resolve().name, "image", paths, pd.Series(labels, origins), list(map(pixels.get, origins)), meets
    )


def _subfolders(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_dir() and not _HIDDEN.search(path.name))


def _check_pixels(path: Path) -> None:
    """Refuse a huge picture from its header. A broken one is left for `_fingerprint` to find."""
    count = 0
    try:
        with suppress(*BROKEN), opened(path) as file:
            count = file.width * file.height
    except Image.DecompressionBombError:
        count = LIMITS["pixels"] + 1
    check_limit(count, "pixels", path, "Shrink it or remove it.")


def _fingerprint(path: Path) -> str | None:
    """A digest of the pixels, or None if they cannot be decoded. A cut-off file shows only when it is decoded whole."""
    with suppress(*BROKEN):
        decoded = pixel_values(path)
        return f"{hashlib.sha256(decoded.tobytes()).hexdigest()} {decoded.shape}"
    return None
