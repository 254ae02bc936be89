"""The paper's own dogs and fish, as Koh and Liang (2017) published them: InceptionV3 features, or pictures."""

import zipfile
import zlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from exemplars.datasets.dataset import Dataset
from exemplars.datasets.downloads import download
from exemplars.errors import InputError

FEATURES_URL = "http://mitra.stanford.edu/kundaje/pangwei/"
FEATURE_FILES = {part: f"dogfish_900_300_inception_features_{part}.npz" for part in ("train", "test")}


def koh_liang(seed: int, path: str | Path | None) -> Dataset:
    """Their own split; `seed` only orders the rows.

    `path` is the folder of the two feature files (or either of them), or the file of pictures. With none, the
    features are downloaded.
    """
    source = Path(path or _download()).expanduser().resolve()
    if source.name in FEATURE_FILES.values():
        source = source.parent
    files = tuple(source / name for name in FEATURE_FILES.values()) if source.is_dir() else (source,)
    missing = [str(file) for file in files if not file.is_file()]
    if missing:
        raise InputError(f"koh-liang needs {' and '.join(missing)}. Check `data_path`, or leave it out to download.")
    versions = tuple((file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    data = _read(files, versions)
    rng = np.random.default_rng(seed)
    return replace(data, train=rng.permutation(data.train), test=rng.permutation(data.test))


def _download() -> Path:
    """The folder with the two feature files. No checksum is known, so each file is read to check it."""

    def check(file: str, action: str, downloader: object) -> None:
        _arrays(Path(file), "inception_features_val", "labels")

    for name in FEATURE_FILES.values():
        folder = download(FEATURES_URL + name, checksum=None, unpack=check)
    return folder


@lru_cache(maxsize=1)
def _read(files: tuple[Path, ...], versions: tuple[tuple[int, int], ...]) -> Dataset:
    """The rows in the files' order. `versions` only makes the cache read them again when they have changed."""
    are_pictures = len(files) == 1
    if are_pictures:
        x_train, y_train = _arrays(files[0], "X_train", "Y_train")
        x_test, y_test = _arrays(files[0], "X_test", "Y_test")
    else:
        x_train, y_train = _arrays(files[0], "inception_features_val", "labels")
        x_test, y_test = _arrays(files[1], "inception_features_val", "labels")
    labels = np.append(y_train, y_test)
    if x_train.shape[1:] != x_test.shape[1:]:
        raise InputError(f"{files[0]} has rows shaped {x_train.shape[1:]}, but the test rows are {x_test.shape[1:]}.")
    if len(x_train) != y_train.size or len(x_test) != y_test.size or set(labels) != {0, 1}:
        raise InputError(f"{' and '.join(map(str, files))} must label each row 0 (dog) or 1 (fish), and hold both.")

    items = np.concatenate([x_train, x_test])
    labels = labels.astype(int)
    for shared in (items, labels):  # every Study of these files uses the same arrays
        shared.flags.writeable = False
    prefix = "X_" if are_pictures else ""
    origins = [f"{prefix}train[{row}]" for row in range(len(x_train))]
    origins += [f"{prefix}test[{row}]" for row in range(len(x_test))]
    return Dataset(
        name="koh-liang",
        kind="image" if are_pictures else "embedding",
        items=items,
        labels=labels,
        classes=("dog", "fish"),
        origins=np.array(origins),
        train=np.arange(len(x_train)),
        test=np.arange(len(x_train), len(labels)),
        shuffled=True,
    )


def _arrays(path: Path, items: str, labels: str) -> tuple[np.ndarray, np.ndarray]:
    """A file's features or pictures, and their labels."""
    try:
        with np.load(path, allow_pickle=False) as file:
            x = file[items]
            y = file[labels]
        if x.ndim == 2 and np.isfinite(x).all():
            return x.astype(np.float32), y
        if x.shape[3:] == (3,) and -1.001 <= x.min() <= x.max() <= 1.001:
            pictures = [np.rint((one + 1) * 127.5).astype(np.uint8) for one in x]
            return np.stack(pictures), y
        raise ValueError("expected rows of finite features, or RGB pictures with values from -1 to 1")
    except (OSError, EOFError, KeyError, ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz with {items} and {labels} ({error}).") from error
