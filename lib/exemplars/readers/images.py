"""A folder with one subfolder of pictures per class."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from exemplars.errors import InputError
from exemplars.readers.limits import check_limit
from exemplars.readers.names import find_all, listing, quoted
from exemplars.readers.reading import Reading
from exemplars.readers.rows import Rows
from exemplars.support.pictures import BROKEN, opened, pixel_values

_PICTURE = re.compile(r"(?is).*\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|avif|pgm|ppm)")
_HIDDEN = re.compile(r"(?i)(^|/)(\.|(__macosx|thumbs\.db|desktop\.ini)(/|$))")
_SPLIT = re.compile(r"(?i)train(ing)?|test(ing)?|val|valid|validation")


def read_images(folder: Path, reading: Reading) -> Rows:
    """Every picture that decodes, labelled with the subfolder it is in, at whatever depth.

    In a test folder, pictures may also lie outside the subfolders, and have no label.
    """
    reading.label = "folders"  # the column of the table that is made below
    subfolders = _subfolders(folder)
    if not reading.testing:
        reading.ignore = find_all(reading.ignore, subfolders, "subfolder")
    subfolders = [name for name in subfolders if name not in reading.ignore]
    if not reading.testing:
        _check_subfolders_are_classes(folder, subfolders)

    label_of = _labels_of_files(folder, subfolders)
    pictures = [file for file, label in label_of.items() if _PICTURE.fullmatch(file) and (label or reading.testing)]
    check_limit(len(pictures), "rows", f"With a row per picture, {folder}", "Use a sample.")
    check_limit(len({label_of[file] for file in pictures} - {""}), "classes", folder)
    fingerprints = {file: _fingerprint(folder / file) for file in pictures}
    readable = [file for file in pictures if fingerprints[file] is not None]
    classes = {label_of[file] for file in readable}

    skipped = {
        "broken pictures": set(pictures) - set(readable),
        "files of another type, or outside the class folders": set(label_of) - set(pictures),
        "folders with no readable picture": set(subfolders) - classes,
    }
    for what, names in skipped.items():
        if names:
            reading.note(f"Skipped {what}: {listing(sorted(names), 30)}.")
    if len(classes) < (1 if reading.testing else 2):
        found = f"a single class, {quoted(classes)}" if classes else "no usable picture"
        raise InputError(
            f"{folder} holds {found}. Training needs two or more subfolders, one per class, of pictures such as JPEG "
            f"or PNG. {' '.join(reading.notes)}"
        )
    items = np.array([folder.absolute() / file for file in readable])
    cells = pd.DataFrame({reading.label: [label_of[file] for file in readable]}, index=readable)
    return Rows(folder.resolve().name, "image", items, cells, [fingerprints[file] for file in readable])


def _check_subfolders_are_classes(folder: Path, subfolders: list[str]) -> None:
    """Refuse a folder that only wraps another, or that holds the parts of a split."""
    nested = [name for name in subfolders if _subfolders(folder / name)]
    splits = [name for name in nested if _SPLIT.fullmatch(name)]
    if nested and (len(subfolders) == 1 or len(splits) > 1):
        inner = next((name for name in nested if name.lower().startswith("train")), nested[0])
        raise InputError(
            f"{folder} holds {quoted(subfolders)}, not a subfolder per class. Try a folder inside it, such as "
            f"{folder / inner}. Give a folder of test pictures as `test`."
        )


def _labels_of_files(folder: Path, subfolders: list[str]) -> dict[str, str]:
    """Each file that is not hidden, such as "cat/tom.jpg", with its subfolder. That is empty for a file in none."""
    paths = list(folder.iterdir())
    for name in subfolders:
        paths += (folder / name).rglob("*")
    files = sorted(path.relative_to(folder).as_posix() for path in paths if not path.is_dir())
    return {file: file.split("/")[0] if "/" in file else "" for file in files if not _HIDDEN.search(file)}


def _subfolders(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_dir() and not _HIDDEN.search(path.name))


def _fingerprint(path: Path) -> int | None:
    """A hash of the pixels, or None if they cannot be decoded. A huge picture is refused from its header."""
    try:
        with opened(path) as file:
            check_limit(file.width * file.height, "pixels", "It")
        decoded = pixel_values(path)
    except (InputError, Image.DecompressionBombError) as error:
        raise InputError(f"Shrink or remove {path}. {error}") from error
    except BROKEN:
        return None
    return hash((decoded.tobytes(), decoded.shape))
