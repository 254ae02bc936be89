"""English springers against tench, from Imagenette. ImageNet's photographs cannot ship with the project."""

from pathlib import Path, PurePosixPath

import numpy as np
import pooch

from exemplars.errors import InputError
from exemplars.paths import cache_dir
from exemplars.readers import Dataset

IMAGENETTE_URL = "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-160.tgz"
IMAGENETTE_HASH = "md5:e793b78cc4c9e9a4ccc0c1155377a412"
_SYNSETS = {"dog": "n02102040", "fish": "n01440764"}
_TRAIN, _TEST = 900, 300  # per class, as in the paper


def dog_fish(seed: int, path: str | Path | None) -> Dataset:
    """900 + 300 photographs of each class, drawn by `seed`; a smaller folder is split three to one."""
    root = Path(path).expanduser() if path else _download()
    rng = np.random.default_rng(seed)
    files: list[Path] = []
    labels, train, test = [], [], []
    for label, (name, synset) in enumerate(_SYNSETS.items()):
        found = sorted(p for p in root.glob(f"**/{synset}/[!.]*") if p.suffix.lower() in (".jpeg", ".jpg"))
        if len(found) < 2:
            raise InputError(f"{root} has no {name} photographs: expected Imagenette's train/{synset}/*.JPEG.")
        rows = len(files) + rng.permutation(len(found))
        held = min(_TEST, max(1, len(found) // 4))
        test.append(rows[:held])
        train.append(rows[held : held + _TRAIN])
        files += found
        labels += [label] * len(found)
    return Dataset(
        "dog-fish",
        "image",
        np.array(files, dtype=object),
        np.array(labels),
        tuple(_SYNSETS),
        np.array([file.name for file in files]),
        rng.permutation(np.concatenate(train)),
        rng.permutation(np.concatenate(test)),
        shuffled=True,
    )


def dog_fish_is_downloaded() -> bool:
    """Whether `dog-fish` can be loaded without the network."""
    return (cache_dir() / "downloads" / PurePosixPath(IMAGENETTE_URL).name).exists()


def _download() -> Path:
    folder = cache_dir() / "downloads"
    wanted = [f"imagenette2-160/{part}/{synset}" for part in ("train", "val") for synset in _SYNSETS.values()]
    advice = "Unpack imagenette2-160.tgz yourself and pass its folder as `data_path`."
    try:
        pooch.retrieve(
            IMAGENETTE_URL,
            IMAGENETTE_HASH,
            fname=PurePosixPath(IMAGENETTE_URL).name,
            path=folder,
            processor=pooch.Untar(wanted, extract_dir="imagenette"),
            progressbar=True,
        )
    except OSError as error:
        raise InputError(f"The download of {IMAGENETTE_URL} failed ({error}). {advice}") from error
    except ValueError as error:
        raise InputError(f"The download of {IMAGENETTE_URL} has the wrong checksum. {advice}") from error
    return folder / "imagenette"
