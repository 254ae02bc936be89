"""The paper's Table 1 for pictures, with its own encoder: writes figures/inception.csv and inception_two_layers.csv.

`dog-fish` is an easier task than the paper's, so the pictures are also shrunk to make it harder. Encoding needs the
`timm` extra. The features are kept in FOLDER, and may not be passed on, since the photographs are ImageNet's.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

import exemplars as ex
from exemplars import datasets
from exemplars.experiments.evidence import evidence

ROOT = Path(__file__).resolve().parents[1]
FULL_SIZE = 160  # the shorter side of Imagenette's photographs
AS_HARD = 56  # the size at which the model's accuracy is nearest the paper's
PIXELS = (FULL_SIZE, AS_HARD, 40, 28)
SEEDS = range(5)
EXPLAINERS = ["if", "dm", "tracin_p", "rif_loss", "tracin", "rif", "random"]


def prepared(file: Path, pixels: int) -> torch.Tensor:
    """A picture as the authors' code gives it to InceptionV3: 299 pixels square, from -1 to 1."""
    picture = datasets.picture(file)
    if pixels < FULL_SIZE:
        picture = picture.resize((pixels, pixels), Image.Resampling.BILINEAR)
    picture = picture.resize((299, 299), Image.Resampling.BILINEAR)
    return torch.tensor(np.asarray(picture)).permute(2, 0, 1) / 127.5 - 1


@torch.no_grad()
def encode(files: Sequence[Path], pixels: int) -> np.ndarray:
    """The pooled features of torchvision's InceptionV3."""
    import timm

    network = timm.create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0).eval()
    network = network.to(memory_format=torch.channels_last)
    parts = []
    for start in range(0, len(files), 4):
        batch = torch.stack([prepared(file, pixels) for file in files[start : start + 4]])
        parts.append(network(batch.contiguous(memory_format=torch.channels_last)))
    return torch.cat(parts).numpy()


def features(folder: Path, pixels: int) -> np.ndarray:
    """The features of every photograph, encoded once."""
    path = folder / f"inception-{pixels}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, encode(datasets.load("dog-fish").items, pixels))
    return np.load(path)


def study_of(x: np.ndarray, settings: ex.Settings) -> ex.Study:
    """A study of `dog-fish` with these features."""
    return ex.Study(replace(datasets.load("dog-fish", settings.seed), kind="embedding", items=x), settings)


def measure(x: np.ndarray, seed: int, solver: str) -> pd.DataFrame:
    """Every metric and the test accuracy, with the damping that LiSSA amounts to or with the exact inverse."""
    settings = ex.Settings(protocol="authors", seed=seed, explainers=EXPLAINERS, backend="closed_form")
    study = study_of(x, settings if solver == "lissa" else settings.but(damping=settings.l2))
    return pd.concat([study.table(), evidence(study)]).assign(solver=solver, accuracy=study.accuracy)


def measure_two_layers(x: np.ndarray, seed: int) -> pd.DataFrame:
    """The same for the head that the paper's text describes. Retraining it is slow, so DM has seed 0 alone."""
    explainers = [name for name in EXPLAINERS if name != "dm" or seed == 0]
    study = study_of(x, ex.Settings(protocol="paper", seed=seed, explainers=explainers, backend="closed_form"))
    return study.table().assign(accuracy=study.accuracy, pixels=AS_HARD)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the features are kept")
    folder = parser.parse_args().folder
    tables = [
        measure(features(folder, pixels), seed, solver).assign(pixels=pixels)
        for pixels, seed, solver in product(PIXELS, SEEDS, ("lissa", "exact"))
    ]
    pd.concat(tables).round(5).to_csv(ROOT / "figures" / "inception.csv", index=False)
    tables = [measure_two_layers(features(folder, AS_HARD), seed) for seed in SEEDS]
    pd.concat(tables).round(5).to_csv(ROOT / "figures" / "inception_two_layers.csv", index=False)
