"""From a file or an array to a picture that an encoder can read."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from exemplars.errors import InputError

BROKEN = (OSError, SyntaxError, ValueError, EOFError, TypeError)  # what Pillow's decoders raise
_WHITES = (1, 255, 1023, 4095, 16383, 65535)


@dataclass(frozen=True)
class Scaled:
    """A picture of more than 8 bits, with the values that stand for black and white in its collection."""

    path: Path
    black: float
    white: float

    def __fspath__(self) -> str:
        return str(self.path)


def picture(item: Path | Scaled | np.ndarray) -> Image.Image:
    """An image item as an upright RGB picture, with any transparency laid over white."""
    if isinstance(item, np.ndarray):
        return Image.fromarray(item)
    upright, values = _decoded(Path(item))
    if values is not None:
        scale = (item.black, item.white) if isinstance(item, Scaled) else _scale([_span(values)])
        grey = Image.fromarray(np.nan_to_num(np.interp(values, scale, (0, 255))).round().astype(np.uint8))
        if upright.mode == "RGBA":
            grey.putalpha(upright.getchannel("A"))
        upright = grey
    if upright.has_transparency_data:
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    return upright.convert("RGB")


def pixel_values(path: Path) -> np.ndarray:
    """The upright pixels of a file, at their full depth."""
    upright, values = _decoded(path)
    return np.asarray(upright.convert("RGBA")) if values is None else values


def on_one_scale(paths: np.ndarray, note: Callable[[str], None]) -> np.ndarray:
    """The files, where those of more than 8 bits share a black and a white, and so stay comparable.

    A file seldom says how much of its range it uses: a 12-bit camera saves 16-bit files. So the pictures decide.
    """
    items, groups = paths.copy(), defaultdict(list)
    for row, path in enumerate(paths):
        with opened(path) as file:
            if _is_deep(file):
                groups[file.mode == "F"].append((row, _span(_decoded(path)[1])))
    for group in groups.values():
        rows, spans = zip(*group, strict=True)
        black, white = _scale(spans)
        if 0 < np.median(np.diff(spans)) < (white - black) / 128:
            raise InputError(
                f"Most of the pictures would be a flat grey on one scale from {black:,g} to {white:,g}. That of "
                f"{paths[rows[np.diff(spans).argmax()]]} is the widest. Leave it out, or save them all with 8 bits."
            )
        note(f"Took {black:,g} as black and {white:,g} as white in {len(rows):,} picture(s) of more than 8 bits.")
        for row in rows:
            items[row] = Scaled(paths[row], black, white)
    return items


def _span(values: np.ndarray) -> np.ndarray:
    """A picture's darkest and brightest value, but for a few hot or dead pixels that lie far from the rest."""
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = np.quantile(finite, 0.002, method="higher"), np.quantile(finite, 0.998, method="lower")
    near = finite[abs(finite - (low + high) / 2) <= 2 * (high - low or abs(high) or np.inf)]
    return np.array([near.min(), near.max()], dtype=float)


def _scale(spans: Any) -> tuple[float, float]:
    """Black and white: a usual range, such as 0 to 1 or 12 bits, if the values fill enough of it, or else their own."""
    low, high = np.min(spans), np.max(spans)
    usual = [white for white in _WHITES if low >= 0 and white / 8 <= (high - low or high) and high <= white]
    return (0, usual[0]) if usual else (low, high if high > low else low + 1)


def _is_deep(file: Any) -> bool:
    return file.mode[0] in "IF" or bool(re.search(r"'RGB[AX]?;16[BLN]'", str(file.tile)))


def _decoded(path: Path) -> tuple[Image.Image, Any]:
    """The upright picture, and its values if they have more than 8 bits. A mark for "no data" becomes NaN."""
    with opened(path) as file:
        deep, upright = _is_deep(file), ImageOps.exif_transpose(file)
    if not deep:
        return upright, None
    values = np.asarray(upright, dtype=np.float32)
    if values.ndim == 2:
        return upright, np.where(np.isin(values, (-9999, -32768)) | (abs(values) > 1e38), np.nan, values)
    with opened(path) as file:  # Pillow keeps the high byte of 16-bit colour. Told the other order, it keeps the low.
        file.tile = [tile._replace(args=_other_order(tile.args)) for tile in file.tile]
        return upright, (values * 256 + np.asarray(ImageOps.exif_transpose(file)))[..., :3]


def _other_order(layout: Any) -> Any:
    if isinstance(layout, tuple):
        return (_other_order(layout[0]), *layout[1:])
    return layout[:-1] + ("L" if layout[-1] == "B" else "B")  # N, the machine's own order, is L


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Given a name, Pillow maps an uncompressed file into memory, and garbles one that is marked as turned."""
    # The readers set their own limit on pixels, a little above the size at which Pillow starts to warn.
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with quiet, path.open("rb") as stream, Image.open(stream) as file:
        yield file
