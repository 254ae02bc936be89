"""Frozen encoders: from pictures, messages and table rows to vectors."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exemplars.encoders import hub
from exemplars.paths import bundled
from exemplars.support.arrays import blocks, fingerprint
from exemplars.support.cache import Arrays, cached
from exemplars.support.pictures import Scaled
from exemplars.support.progress import progress

IMAGE_ENCODER = "microsoft/resnet-50"
TEXT_ENCODER = "google-bert/bert-base-uncased"
TEXT_LAYER = 4
_CHUNK = 256  # items per cache entry, so that an interrupted run resumes


def encode_images(items: Any, encoder: str = IMAGE_ENCODER, device: str = "cpu") -> np.ndarray:
    """The encoder's pooled output for each picture, after the encoder's own preprocessing."""
    return hub.encode(encoder, "pictures", device, items, hub.pooled)


def encode_texts(texts: Any, encoder: str = TEXT_ENCODER, layer: int = TEXT_LAYER, device: str = "cpu") -> np.ndarray:
    """The mean of each text's token vectors after `layer` (-1 is the last). Long texts are cut to fit."""
    texts = list(map(str, texts))
    by_length = np.argsort(list(map(len, texts)), kind="stable")  # less padding
    vectors = hub.encode(encoder, "texts", device, [texts[row] for row in by_length], partial(hub.mean_token, layer))
    return vectors[by_length.argsort()]


def table_encoder(train: pd.DataFrame) -> Any:
    """A scikit-learn transformer fitted on `train`: numbers are imputed and scaled, and each category is a feature.

    Flags, and the marks of missing numbers, stay 0 or 1. Scaled, a rare one would outweigh the rest of its row.
    """
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    imputer, numbers = SimpleImputer(strategy="median", keep_empty_features=True), train.select_dtypes("number")
    flags = (numbers.isin([0, 1]) | numbers.isna()).all()
    return make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), list(numbers.columns[~flags])),
        (imputer, list(numbers.columns[flags])),
        (MissingIndicator(error_on_new=False), list(numbers)),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(train.select_dtypes(exclude="number"))),
    ).fit(train)


def embed(encoder: str, layer: int | None, device: str, recompute: bool, items: np.ndarray) -> np.ndarray:
    """The vectors of texts, or with no `layer` of pictures: those that ship with the project, or cached ones."""
    keys = item_keys(items)
    if not recompute and (shipped := bundled_embeddings(keys, encoder, layer)) is not None:
        return shipped

    def compute(part: Any) -> Arrays:
        if layer is None:
            return {"x": encode_images(part, encoder, device)}
        return {"x": encode_texts(part, encoder, layer, device)}

    source = encoder, hub.version(encoder), layer, device, np.shape(items)[1:]
    chunks = progress(blocks(len(items), _CHUNK), f"Encoding with {encoder}")
    return np.concatenate([cached("embeddings", (source, keys[c]), partial(compute, items[c]))["x"] for c in chunks])


def item_keys(items: Any) -> np.ndarray:
    """A fingerprint of each picture's or text's content."""
    return np.array([fingerprint(_content(item)) for item in items], dtype=np.uint64)


def bundled_embeddings(keys: np.ndarray, encoder: str, layer: int | None) -> np.ndarray | None:
    """The shipped embeddings of the items with these keys, or None unless all of them are there."""
    suffix = "" if layer is None else f"-layer{layer}"
    path = bundled(f"data/embeddings/{encoder.replace('/', '--')}{suffix}.npz")
    if not path.exists():
        return None
    known, vectors = _shipped(path)
    rows = known.get_indexer(keys)
    return vectors[rows] if (rows >= 0).all() else None


@lru_cache(maxsize=4)
def _shipped(path: Path) -> tuple[pd.Index, np.ndarray]:
    with np.load(path) as file:
        return pd.Index(file["keys"]), file["embeddings"].astype(np.float32)


def _content(item: Any) -> bytes:
    if isinstance(item, Scaled):
        return item.path.read_bytes() + f"{item.black} {item.white}".encode()
    if isinstance(item, Path):
        return item.read_bytes()
    return item.encode() if isinstance(item, str) else item.tobytes()
