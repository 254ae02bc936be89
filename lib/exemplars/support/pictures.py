"""From a file or an array to a picture that an encoder can read."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps

from exemplars.errors import InputError

BROKEN = (OSError, SyntaxError, ValueError, EOFError, TypeError)  # what Pillow's decoders raise
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_NO_DATA = (-9999, -32768)


@dataclass(frozen=True)
class Scaled:
    """A picture of more than 8 bits, with the values that stand for black and white in its collection."""

    path: Path
    black: float
    white: float

    def __fspath__(self) -> str:
        return str(self.path)


def picture(item: Path | Scaled | np.ndarray) -> Image.Image:
    """Open one item of a data set of pictures.

    Parameters
    ----------
    item : pathlib.Path or numpy.ndarray
        One of the data set's ``items``: a file, or an array of 8-bit pixels.

    Returns
    -------
    PIL.Image.Image
        The picture. That of a file is upright and in RGB, with any transparency laid over white.

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars.datasets import picture
    >>> picture(np.zeros((32, 48, 3), dtype=np.uint8)).size
    (48, 32)
    """
    if isinstance(item, np.ndarray):
        return Image.fromarray(item)
    upright, values = _decoded(Path(item))
    if values is not None:
        black_and_white = (item.black, item.white) if isinstance(item, Scaled) else _scale([_span(values)])
        levels = np.nan_to_num(np.interp(values, black_and_white, (0, 255)))
        eight_bit = Image.fromarray(levels.round().astype(np.uint8))
        if upright.mode == "RGBA":
            eight_bit.putalpha(upright.getchannel("A"))
        upright = eight_bit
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
    groups: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for row, path in enumerate(paths):
        with opened(path) as file:
            kind = "floats" if file.mode == "F" else "integers"
            values = _decoded(path)[1] if _is_deep(file) else None
        if values is not None:
            groups[kind][row] = _span(values)

    items = paths.copy()
    for spans in groups.values():
        rows = list(spans)
        black, white = _scale(list(spans.values()))
        widths = [brightest - darkest for darkest, brightest in spans.values()]
        if 0 < np.median(widths) < (white - black) / 128:
            raise InputError(
                f"Most of the pictures would be a flat grey on one scale from {black:,g} to {white:,g}. That of "
                f"{paths[rows[np.argmax(widths)]]} is the widest. Leave it out, or save them all with 8 bits."
            )
        note(f"Took {black:,g} as black and {white:,g} as white in {len(rows):,} picture(s) of more than 8 bits.")
        for row in rows:
            items[row] = Scaled(paths[row], black, white)
    return items


def _span(values: np.ndarray) -> np.ndarray:
    """A picture's darkest and brightest value, but for a few hot or dead pixels that lie far from the rest."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return np.zeros(2)
    low = np.quantile(finite, 0.002, method="higher")
    high = np.quantile(finite, 0.998, method="lower")
    width = (high - low) or abs(high) or np.inf  # a flat picture has no width of its own
    near = finite[abs(finite - (low + high) / 2) <= 2 * width]
    return np.array([near.min(), near.max()], dtype=float)


def _scale(spans: Sequence[np.ndarray]) -> tuple[float, float]:
    """Black and white: a usual range, such as 0 to 1 or 12 bits, if the values fill enough of it, or else their own."""
    low = float(np.min(spans))
    high = float(np.max(spans))
    filled = (high - low) or high
    for white in _WHITES:
        if low >= 0 and high <= white and filled >= white / 8:
            return 0, white
    return low, high if high > low else low + 1


def _is_deep(file: ImageFile.ImageFile) -> bool:
    """Whether it has more than 8 bits. Pillow opens 16-bit colour as 8-bit, and only its raw layout tells."""
    return file.mode[0] in "IF" or bool(re.search(r"'RGB[AX]?;16[BLN]'", str(file.tile)))


def _decoded(path: Path) -> tuple[Image.Image, np.ndarray | None]:
    """The upright picture, and its values if they have more than 8 bits. A mark for "no data" becomes NaN."""
    with opened(path) as file:
        is_deep = _is_deep(file)
        upright = ImageOps.exif_transpose(file)
    if not is_deep:
        return upright, None
    values = np.asarray(upright, dtype=np.float32)
    if values.ndim == 2:
        no_data = np.isin(values, _NO_DATA) | (abs(values) > 1e38)
        return upright, np.where(no_data, np.nan, values)
    with opened(path) as file:  # Pillow keeps the high byte of 16-bit colour. Told the other order, it keeps the low.
        file.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in file.tile]
        low_bytes = np.asarray(ImageOps.exif_transpose(file))
    return upright, (values * 256 + low_bytes)[..., :3]


def _other_byte_order(layout: tuple | str | None) -> tuple | str:
    if isinstance(layout, tuple):
        return (_other_byte_order(layout[0]), *layout[1:])
    mode = str(layout)
    return mode[:-1] + ("L" if mode.endswith("B") else "B")  # N, the machine's own order, is L


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Given a name, Pillow maps an uncompressed file into memory, and garbles one that is marked as turned."""
    # The readers set their own limit on pixels, a little above the size at which Pillow starts to warn.
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with quiet, path.open("rb") as stream, Image.open(stream) as file:
        yield file
