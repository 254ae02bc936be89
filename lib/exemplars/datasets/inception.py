"""The paper's own dogs and fish, as Koh and Liang (2017) published them: InceptionV3 features, or pictures."""

import zipfile
import zlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from exemplars.datasets.downloads import download
from exemplars.errors import InputError
from exemplars.readers import Dataset

FEATURES_URL = "http://mitra.stanford.edu/kundaje/pangwei/"
FEATURE_FILES = {part: f"dogfish_900_300_inception_features_{part}.npz" for part in ("train", "test")}


def koh_liang(seed: int, path: str | Path | None) -> Dataset:
    """Their own split; `seed` only orders the rows.

    `path` is the folder of the two feature files (or either of them), or the file of pictures. With none, the
    features are downloaded.
    """
    for name in () if path else FEATURE_FILES.values():  # no checksum is known, so each file is read to check it
        path = download(FEATURES_URL + name, None, lambda file, *_: _arrays(file, "inception_features_val", "labels"))
    source = Path(str(path)).expanduser().resolve()
    source = source.parent if source.name in FEATURE_FILES.values() else source
    files = [source / name for name in FEATURE_FILES.values()] if source.is_dir() else [source]
    if missing := [str(file) for file in files if not file.is_file()]:
        raise InputError(f"koh-liang needs {' and '.join(missing)}. Check `data_path`, or leave it out to download.")
    changed = tuple((stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, files))
    data, rng = _read(*files, changed=changed), np.random.default_rng(seed)
    return replace(data, train=rng.permutation(data.train), test=rng.permutation(data.test))


@lru_cache(maxsize=1)
def _read(*paths: Path, changed: tuple) -> Dataset:
    """The rows in the files' order. They are read again only if the files' times or sizes have `changed`."""
    if pictures := len(paths) == 1:
        parts = [_arrays(*paths, f"X_{part}", f"Y_{part}") for part in FEATURE_FILES]
    else:
        parts = [_arrays(path, "inception_features_val", "labels") for path in paths]
    (train, train_labels), (test, test_labels) = parts
    labels = np.append(train_labels, test_labels)
    if train.shape[1:] != test.shape[1:]:
        raise InputError(f"{paths[0]} has rows shaped {train.shape[1:]}, but the test rows are {test.shape[1:]}.")
    if (len(train), len(test)) != (train_labels.size, test_labels.size) or set(labels) != {0, 1}:
        raise InputError(f"{' and '.join(map(str, paths))} must label each row 0 (dog) or 1 (fish), and hold both.")
    items, labels = np.concatenate([train, test]), labels.astype(int)
    items.flags.writeable = labels.flags.writeable = False  # every Study of these files shares them
    sizes = {"train": len(train), "test": len(test)}
    origins = np.array([f"{'X_' if pictures else ''}{part}[{row}]" for part in sizes for row in range(sizes[part])])
    rows = np.split(np.arange(len(labels)), [len(train)])
    kind: Any = "image" if pictures else "embedding"
    return Dataset("koh-liang", kind, items, labels, ("dog", "fish"), origins, rows[0], rows[1], shuffled=True)


def _arrays(path: Path, items: str, labels: str) -> tuple[np.ndarray, np.ndarray]:
    """A file's features or pictures, and their labels."""
    try:
        with np.load(path, allow_pickle=False) as file:
            x, y = file[items], file[labels]
        if x.ndim == 2 and np.isfinite(x).all():
            return x.astype(np.float32), y
        if x.shape[3:] == (3,) and -1.001 <= x.min() <= x.max() <= 1.001:
            return np.stack([np.rint((one + 1) * 127.5).astype(np.uint8) for one in x]), y
        raise ValueError("expected rows of finite features, or RGB pictures with values from -1 to 1")
    except (OSError, EOFError, KeyError, ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz with {items} and {labels} ({error}).") from error
