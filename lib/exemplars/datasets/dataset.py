"""The one shape that every data set takes, and how it is split."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from exemplars.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled items, split into training and test rows.

    `items` holds one entry per row: pictures (paths, or uint8 arrays), strings, the rows of a
    DataFrame, or embeddings, as `kind` says.
    """

    name: str
    kind: Literal["image", "text", "table", "embedding"]
    items: Any
    labels: np.ndarray  # positions in `classes`
    classes: tuple[str, ...]
    origins: np.ndarray  # where each item came from, such as "row 17" or "cat/tom.jpg"
    train: np.ndarray  # positions in `items`
    test: np.ndarray
    meets_rule: np.ndarray | None = None  # the condition c(x), for correctness
    notes: tuple[str, ...] = ()  # what the reader should know about how the data were read
    l2: float = 1e-4  # the weight decay that suits it; the project's sets chose theirs on validation folds
    planted: bool = False  # the labels were changed to follow the rule

    def take(self, rows: np.ndarray) -> Any:
        """The items at these positions."""
        return self.items.iloc[rows] if isinstance(self.items, pd.DataFrame) else self.items[rows]

    def validation(self, fold: int, folds: int = 4) -> Self:
        """The same data without the test rows: one fold of the training rows takes their place."""
        held = np.arange(len(self.train)) % folds == fold
        return replace(self, train=self.train[~held], test=self.train[held])


def split(labels: np.ndarray, seed: int, test_share: float = 0.25) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled training and test positions, class by class.

    Every class keeps a training row, and a class of two or more gets a test row too.
    """
    if len(np.unique(labels)) < 2:
        raise InputError("The labels hold a single class. A classifier needs at least two.")
    rng = np.random.default_rng(seed)
    train, test = [], []
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        held = min(max(1, round(test_share * len(rows))), len(rows) - 1)
        test.append(rows[:held])
        train.append(rows[held:])
    return rng.permutation(np.concatenate(train)), rng.permutation(np.concatenate(test))


def picture(item: Path | np.ndarray) -> Image.Image:
    """An image item as an upright RGB picture, with any transparency laid over white."""
    if isinstance(item, np.ndarray):
        return Image.fromarray(item)
    # The readers set their own limit on pixels, a little above the size at which Pillow starts to warn.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning), Image.open(item) as file:
        upright = ImageOps.exif_transpose(file)
    if upright.mode[0] in "IF":  # 16-bit, 32-bit and float greys, which `convert` would clip at 255
        grey = np.nan_to_num(np.asarray(upright, dtype=np.float32)).clip(min=0)
        whites = (65535,) if upright.mode.startswith("I;16") else (1, 255, 65535, grey.max())
        white = next(value for value in whites if value >= grey.max())
        upright = Image.fromarray((grey * (255 / white)).round().astype(np.uint8))
    if upright.has_transparency_data:
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    return upright.convert("RGB")
