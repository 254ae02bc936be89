"""Frozen encoders: from pictures, messages and table rows to vectors."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exemplars.encoders import hub
from exemplars.encoders.tables import table_encoder as table_encoder
from exemplars.paths import bundled
from exemplars.support.arrays import blocks, fingerprint
from exemplars.support.cache import cached_arrays
from exemplars.support.pictures import Scaled, picture
from exemplars.support.progress import progress

IMAGE_ENCODER = "microsoft/resnet-50"
TEXT_ENCODER = "google-bert/bert-base-uncased"
TEXT_LAYER = 4
_BATCH = 16
_CHUNK = 256  # items per cache entry, so that an interrupted run resumes


def embed(encoder: str, layer: int | None, device: str, recompute: bool, items: np.ndarray) -> np.ndarray:
    """The vectors of texts, or with no `layer` of pictures: those that ship with the project, or cached ones."""
    keys = item_keys(items)
    if not recompute and (shipped := bundled_embeddings(keys, encoder, layer)) is not None:
        return shipped

    def compute(part: np.ndarray) -> dict[str, np.ndarray]:
        if layer is None:
            return {"x": encode_images(part, encoder, device)}
        return {"x": encode_texts(part, encoder, layer, device)}

    source = (encoder, hub.version(encoder), layer, device, np.shape(items)[1:])
    chunks = progress(blocks(len(items), _CHUNK), f"Encoding with {encoder}")
    return np.concatenate(
        [cached_arrays("embeddings", (source, keys[c]), partial(compute, items[c]))["x"] for c in chunks]
    )


def encode_images(items: Any, encoder: str = IMAGE_ENCODER, device: str = "cpu") -> np.ndarray:
    """The encoder's pooled output for each picture, after the encoder's own preprocessing."""
    loaded = hub.load(encoder, "pictures", device)
    return np.concatenate([loaded.pooled(list(map(picture, items[block]))) for block in blocks(len(items), _BATCH)])


def encode_texts(texts: Any, encoder: str = TEXT_ENCODER, layer: int = TEXT_LAYER, device: str = "cpu") -> np.ndarray:
    """The mean of each text's token vectors after `layer` (-1 is the last). Long texts are cut to fit."""
    loaded, texts = hub.load(encoder, "texts", device), [str(text) for text in texts]
    by_length = np.argsort([len(text) for text in texts], kind="stable")  # less padding
    parts = [loaded.mean_token([texts[row] for row in by_length[block]], layer) for block in blocks(len(texts), _BATCH)]
    return np.concatenate(parts)[np.argsort(by_length)]


def item_keys(items: Any) -> np.ndarray:
    """A fingerprint of each picture's or text's content."""
    return np.array([fingerprint(_content(item)) for item in items], dtype=np.uint64)


def bundled_file(encoder: str, layer: int | None) -> Path:
    """Where the embeddings that ship with the project would be for this encoder."""
    suffix = "" if layer is None else f"-layer{layer}"
    return bundled("data/embeddings") / f"{encoder.replace('/', '--')}{suffix}.npz"


def bundled_embeddings(keys: np.ndarray, encoder: str, layer: int | None) -> np.ndarray | None:
    """The shipped embeddings of the items with these keys, or None unless all of them are there."""
    if not bundled_file(encoder, layer).exists():
        return None
    known, vectors = _shipped(bundled_file(encoder, layer))
    rows = known.get_indexer(keys)
    return vectors[rows] if (rows >= 0).all() else None


@lru_cache(maxsize=4)
def _shipped(path: Path) -> tuple[pd.Index, np.ndarray]:
    with np.load(path) as file:
        return pd.Index(file["keys"]), file["embeddings"].astype(np.float32)


def _content(item: Path | Scaled | str | np.ndarray) -> bytes:
    if isinstance(item, Scaled):
        return item.path.read_bytes() + f"{item.black} {item.white}".encode()
    if isinstance(item, Path):
        return item.read_bytes()
    return item.encode() if isinstance(item, str) else item.tobytes()
