"""The paper's own dogs and fish, as Koh and Liang (2017) published them: InceptionV3 features, or pictures."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pooch

from exemplars.errors import InputError
from exemplars.paths import cache_dir
from exemplars.readers import Dataset

FEATURES_URL = "http://mitra.stanford.edu/kundaje/pangwei/"
FEATURE_FILES = {part: f"dogfish_900_300_inception_features_{part}.npz" for part in ("train", "test")}


def koh_liang(seed: int, path: str | Path | None) -> Dataset:
    """Their own split; `seed` only orders the rows.

    `path` is the folder of the two feature files (or either of them), or the file of pictures. With none, the
    features are downloaded.
    """
    source = Path(path).expanduser().resolve() if path else _download()
    source = source.parent if source.name in FEATURE_FILES.values() else source
    files = [source / name for name in FEATURE_FILES.values()] if source.is_dir() else [source]
    if missing := [str(file) for file in files if not file.is_file()]:
        raise InputError(f"koh-liang needs {' and '.join(missing)}. Check `data_path`, or leave it out to download.")
    items, labels, cut = _read(tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files))
    kind: Any = "embedding" if source.is_dir() else "image"
    prefix = "" if source.is_dir() else "X_"
    sizes, rng = {"train": cut, "test": len(labels) - cut}, np.random.default_rng(seed)
    origins = np.array([f"{prefix}{part}[{row}]" for part, size in sizes.items() for row in range(size)])
    train, test = rng.permutation(cut), cut + rng.permutation(sizes["test"])
    return Dataset("koh-liang", kind, items, labels, ("dog", "fish"), origins, train, test, shuffled=True)


def koh_liang_is_downloaded() -> bool:
    """Whether the features can be loaded without the network."""
    return all((cache_dir() / "downloads" / name).exists() for name in FEATURE_FILES.values())


def _download() -> Path:
    folder = cache_dir() / "downloads"
    for name in FEATURE_FILES.values():
        try:
            pooch.retrieve(FEATURES_URL + name, None, fname=name, path=folder, progressbar=True)  # no checksum is known
            _features(folder / name)
        except (OSError, InputError) as error:
            (folder / name).unlink(missing_ok=True)  # so that an error page is not kept in its place
            raise InputError(
                f"The download of {FEATURES_URL + name} failed ({error}). "
                "Put the two feature files in a folder, and pass it as `data_path`."
            ) from error
    return folder


@lru_cache(maxsize=1)
def _read(files: tuple[tuple[Path, int, int], ...]) -> tuple[np.ndarray, np.ndarray, int]:
    """Items, labels and the number of training rows. The key holds each file's time and size, so a change is seen."""
    paths = [file[0] for file in files]
    (train, train_labels), (test, test_labels) = _pictures(*paths) if len(paths) == 1 else map(_features, paths)
    labels = np.concatenate([train_labels, test_labels])
    if train.shape[1:] != test.shape[1:]:
        raise InputError(f"{paths[0]} has rows shaped {train.shape[1:]}, but the test rows are {test.shape[1:]}.")
    if (len(train), len(test)) != (len(train_labels), len(test_labels)) or set(labels) != {0, 1}:
        raise InputError(f"{' and '.join(map(str, paths))} must label each row 0 (dog) or 1 (fish), and hold both.")
    items, labels = np.concatenate([train, test]), labels.astype(int)
    items.flags.writeable = labels.flags.writeable = False  # every Study of these files shares them
    return items, labels, len(train)


def _features(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with _opened(path, "inception_features_val and labels") as file:
        features = file["inception_features_val"].astype(np.float32)
        if features.ndim != 2 or not features.size or not np.isfinite(features).all():
            raise ValueError("the features must be finite numbers, shaped rows x features")
        return features, file["labels"].ravel()


def _pictures(path: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    with _opened(path, "X_train, Y_train, X_test and Y_test") as file:
        return [(_as_bytes(file[f"X_{part}"]), file[f"Y_{part}"].ravel()) for part in ("train", "test")]


@contextmanager
def _opened(path: Path, arrays: str) -> Iterator[Any]:
    try:
        with np.load(path, allow_pickle=False) as file:
            yield file
    except (OSError, EOFError, KeyError, ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz with {arrays} ({error}).") from error


def _as_bytes(pictures: np.ndarray) -> np.ndarray:
    if pictures.ndim != 4 or pictures.shape[3] != 3 or not -1.001 <= pictures.min() <= pictures.max() <= 1.001:
        raise ValueError("the pictures must be shaped N x height x width x 3, with values from -1 to 1")
    return np.stack([np.rint((one + 1) * 127.5).astype(np.uint8) for one in pictures])
