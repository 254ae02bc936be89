"""A folder with one subfolder of pictures per class."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from exemplars.errors import InputError
from exemplars.readers.labels import Rows
from exemplars.readers.limits import check_limit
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

    paths = chain(folder.iterdir(), *((folder / name).rglob("*") for name in names))
    found = sorted(path.relative_to(folder).as_posix() for path in paths if not path.is_dir())
    labels = {file: file.split("/")[0] if "/" in file else "" for file in found if not _HIDDEN.search(file)}
    files = {file: label for file, label in labels.items() if _PICTURE.fullmatch(file) and (label or reading.testing)}
    check_limit(len(files), "rows", f"With a row per picture, {folder}", "Use a sample.")
    check_limit(len(set(files.values()) - {""}), "classes", folder)
    pixels = {file: pixel for file in files if (pixel := _fingerprint(folder / file))}
    classes = {labels[file] for file in pixels}
    skipped = {
        "broken pictures": files.keys() - pixels,
        "files of another type, or outside the class folders": labels.keys() - files,
        "folders with no readable picture": set(names) - classes,
    }
    reading.notes += [f"Skipped {what}: {listing(sorted(which), 30)}." for what, which in skipped.items() if which]
    if len(classes) < (1 if reading.testing else 2):
        raise InputError(
            f"{folder} holds {f'a single class, {quoted(classes)}' if classes else 'no usable picture'}. Training "
            f"needs two or more subfolders, one per class, of pictures such as JPEG or PNG. {' '.join(reading.notes)}"
        )
    items, cells = np.array([folder.absolute() / file for file in pixels]), pd.DataFrame({"folders": labels}, [*pixels])
    return Rows(folder.resolve().name, "image", items, cells, pixels.values())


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
