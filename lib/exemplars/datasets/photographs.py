"""English springers against tench, from Imagenette. ImageNet's photographs cannot ship with the project."""

from pathlib import Path

import numpy as np
import pooch

from exemplars.datasets.dataset import Dataset
from exemplars.datasets.downloads import download
from exemplars.errors import InputError

IMAGENETTE_URL = "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-160.tgz"
IMAGENETTE_HASH = "md5:e793b78cc4c9e9a4ccc0c1155377a412"
_SYNSETS = {"dog": "n02102040", "fish": "n01440764"}
_TRAIN_PER_CLASS = 900  # as in the paper
_TEST_PER_CLASS = 300


def dog_fish(seed: int, path: str | Path | None) -> Dataset:
    """900 + 300 photographs of each class, drawn by `seed`; a smaller folder is split three to one."""
    root = Path(path).expanduser() if path else _download()
    rng = np.random.default_rng(seed)
    files: list[Path] = []
    labels = []
    train = []
    test = []
    for label, (name, synset) in enumerate(_SYNSETS.items()):
        found = sorted(p for p in root.glob(f"**/{synset}/[!.]*") if p.suffix.lower() in (".jpeg", ".jpg"))
        if len(found) < 2:
            raise InputError(f"{root} has no {name} photographs: expected Imagenette's train/{synset}/*.JPEG.")
        rows = len(files) + rng.permutation(len(found))
        held = min(_TEST_PER_CLASS, max(1, len(found) // 4))
        test.append(rows[:held])
        train.append(rows[held : held + _TRAIN_PER_CLASS])
        files += found
        labels += [label] * len(found)
    return Dataset(
        name="dog-fish",
        kind="image",
        items=np.array(files, dtype=object),
        labels=np.array(labels),
        classes=tuple(_SYNSETS),
        origins=np.array([file.name for file in files]),
        train=rng.permutation(np.concatenate(train)),
        test=rng.permutation(np.concatenate(test)),
        shuffled=True,
    )


def _download() -> Path:
    wanted = [f"imagenette2-160/{part}/{synset}" for part in ("train", "val") for synset in _SYNSETS.values()]
    return download(IMAGENETTE_URL, IMAGENETTE_HASH, pooch.Untar(wanted, "imagenette")) / "imagenette"
